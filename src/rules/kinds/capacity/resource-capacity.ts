import { defineBuiltIn } from '../../define.ts';

/** The VMs on the hosts, taken together, use at most this much of a resource. At the end, by default. */
export const resourceCapacity = defineBuiltIn({
  fields: { hosts: 'hosts', resource: 'resource', amount: 'amount', continuous: 'flag?', soft: 'softness?' },
  btrplace: { hosts: 'nodes', resource: 'rc', amount: 'amount', continuous: 'continuous' },
  expand({ hosts, resource, amount, continuous = false }, draft, rule) {
    draft.add({ kind: 'limit', rule, hosts, weights: resource, max: Math.floor(amount), continuous });
  },
});
