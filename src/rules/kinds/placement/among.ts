import { defineBuiltIn } from '../../define.ts';

/** The VMs that run are all in one of the groups of hosts. At the end, by default. */
export const among = defineBuiltIn({
  fields: { vms: 'vms', by: 'hostGroups', continuous: 'flag?', soft: 'softness?' },
  btrplace: { vms: 'vms', by: 'parts', continuous: 'continuous' },
  expand({ vms, by, continuous = false }, draft, rule) {
    draft.add({ kind: 'sameGroup', rule, vms, groups: by, continuous });
  },
});
