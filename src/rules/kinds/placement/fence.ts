import { defineBuiltIn } from '../../define.ts';

/** The VMs arrive and end only on the hosts. */
export const fence = defineBuiltIn({
  fields: { vms: 'vms', hosts: 'hosts', soft: 'softness?' },
  btrplace: { vms: 'vm', hosts: 'nodes' },
  expand({ vms, hosts }, draft, rule) {
    draft.add({ kind: 'allowedHosts', rule, vms, hosts, exclude: false, arrivalsOnly: false });
  },
});
