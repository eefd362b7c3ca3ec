import { defineBuiltIn } from '../../define.ts';

/** The VMs share their hosts with no other VM. At the end, by default. */
export const lonely = defineBuiltIn({
  fields: { vms: 'vms', continuous: 'flag?', soft: 'softness?' },
  shorthand: 'vms',
  btrplace: { vms: 'vms', continuous: 'continuous' },
  expand({ vms, continuous = false }, draft, rule) {
    draft.add({ kind: 'disjoint', rule, sets: [vms], againstOthers: true, continuous });
  },
});
