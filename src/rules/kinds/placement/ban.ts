import { defineBuiltIn } from '../../define.ts';

/** The VMs neither arrive nor end on any of the hosts. */
export const ban = defineBuiltIn({
  fields: { vms: 'vms', hosts: 'hosts', soft: 'softness?' },
  btrplace: { vms: 'vm', hosts: 'nodes' },
  expand({ vms, hosts }, draft, rule) {
    draft.add({ kind: 'allowedHosts', rule, vms, hosts, exclude: true, arrivalsOnly: false });
  },
});
