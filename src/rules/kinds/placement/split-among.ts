import { defineBuiltIn } from '../../define.ts';

/** Each set of VMs runs in one of the groups of hosts, and no two sets in the same. At the end, by default. */
export const splitAmong = defineBuiltIn({
  fields: { sets: 'vmSets', by: 'hostGroups', continuous: 'flag?', soft: 'softness?' },
  btrplace: { sets: 'vParts', by: 'pParts', continuous: 'continuous' },
  expand({ sets, by, continuous = false }, draft, rule) {
    for (const vms of sets) draft.add({ kind: 'sameGroup', rule, vms, groups: by, continuous });
    draft.add({ kind: 'disjoint', rule, sets, againstOthers: false, groups: by, continuous });
  },
});
