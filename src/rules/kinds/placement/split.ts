import { defineBuiltIn } from '../../define.ts';

/** No host or, with `by`, no group of hosts runs VMs of two of the sets. At the end, by default. */
export const split = defineBuiltIn({
  fields: { sets: 'vmSets', by: 'hostGroups?', continuous: 'flag?', soft: 'softness?' },
  shorthand: 'sets',
  btrplace: { sets: 'parts', continuous: 'continuous' },
  expand({ sets, by, continuous = false }, draft, rule) {
    const groups = by && draft.names.completed(by);
    draft.add({ kind: 'disjoint', rule, sets, againstOthers: false, groups, continuous });
  },
});
