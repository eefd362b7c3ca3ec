import { defineBuiltIn } from '../../define.ts';

/** No VM arrives on the hosts, and none migrates off them. */
export const quarantine = defineBuiltIn({
  fields: { hosts: 'hosts', soft: 'softness?' },
  shorthand: 'hosts',
  btrplace: { hosts: 'node' },
  expand({ hosts }, draft, rule) {
    draft.add({ kind: 'allowedHosts', rule, vms: 'all', hosts, exclude: true, arrivalsOnly: true });
    draft.add({ kind: 'pinned', rule, vms: hosts.flatMap((host) => draft.runningOn(host)), frozen: false });
  },
});
