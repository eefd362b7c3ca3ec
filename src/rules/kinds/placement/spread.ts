import { defineBuiltIn } from '../../define.ts';

/**
 * No two of the VMs share a host or, with `by`, a group of hosts. Throughout, by default.
 * Hosts that are in no group count as one more group: for all we know, they share a rack.
 */
export const spread = defineBuiltIn({
  fields: { vms: 'vms', by: 'hostGroups?', continuous: 'flag?', soft: 'softness?' },
  shorthand: 'vms',
  btrplace: { vms: 'vms', continuous: 'continuous' },
  expand({ vms, by, continuous = true }, draft, rule) {
    const groups = by && draft.names.completed(by);
    draft.add({ kind: 'disjoint', rule, sets: vms.map((vm) => [vm]), againstOthers: false, groups, continuous });
  },
});
