import { defineBuiltIn } from '../../define.ts';

/** At most this many of the hosts, or of all hosts, are powered. At the end, by default. */
export const maxOnline = defineBuiltIn({
  fields: { hosts: 'hosts?', count: 'count', continuous: 'flag?' },
  shorthand: 'count',
  btrplace: { hosts: 'nodes', count: 'amount', continuous: 'continuous' },
  expand({ hosts, count, continuous = false }, draft, rule) {
    draft.add({ kind: 'poweredLimit', rule, hosts: hosts ?? draft.allHosts, max: count, continuous });
  },
});
