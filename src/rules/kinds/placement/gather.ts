import { defineBuiltIn } from '../../define.ts';

/** The VMs that run share one host. At the end, by default. */
export const gather = defineBuiltIn({
  fields: { vms: 'vms', continuous: 'flag?', soft: 'softness?' },
  shorthand: 'vms',
  btrplace: { vms: 'vms', continuous: 'continuous' },
  expand({ vms, continuous = false }, draft, rule) {
    draft.add({ kind: 'sameGroup', rule, vms, continuous });
  },
});
