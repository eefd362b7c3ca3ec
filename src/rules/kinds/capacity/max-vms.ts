import { defineBuiltIn } from '../../define.ts';

/** Each of the hosts, or of all hosts, runs at most this many VMs. Throughout, by default. */
export const maxVms = defineBuiltIn({
  fields: { hosts: 'hosts?', count: 'count', continuous: 'flag?', soft: 'softness?' },
  shorthand: 'count',
  expand({ hosts, count, continuous = true }, draft, rule) {
    for (const host of hosts ?? draft.allHosts) {
      draft.add({ kind: 'limit', rule, hosts: [host], weights: draft.ones, max: count, continuous });
    }
  },
});
