import { defineBuiltIn } from '../../define.ts';

/** At the end, the VMs of any one of the hosts, or of all hosts, could restart on the other online hosts, within the rules. */
export const nPlusOne = defineBuiltIn({
  fields: { hosts: 'hosts?' },
  shorthand: 'hosts',
  expand({ hosts }, draft, rule) {
    draft.add({ kind: 'failover', rule, hosts: hosts ?? draft.allHosts });
  },
});
