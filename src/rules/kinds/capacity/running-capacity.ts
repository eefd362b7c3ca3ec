import { defineBuiltIn } from '../../define.ts';

/** The hosts, taken together, run at most this many VMs. At the end, by default. */
export const runningCapacity = defineBuiltIn({
  fields: { hosts: 'hosts', count: 'count', continuous: 'flag?', soft: 'softness?' },
  btrplace: { hosts: 'nodes', count: 'amount', continuous: 'continuous' },
  expand({ hosts, count, continuous = false }, draft, rule) {
    draft.add({ kind: 'limit', rule, hosts, weights: draft.ones, max: count, continuous });
  },
});
