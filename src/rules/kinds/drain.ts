import { defineRule } from '../define.ts';

/** No VM arrives or ends on the hosts. Those that are online stay so, unless an `offline` rule names them. */
export const drain = defineRule({
  fields: { hosts: 'hosts' },
  shorthand: 'hosts',
  late: true,
  expand({ hosts }, draft, rule) {
    draft.add({ kind: 'allowedHosts', rule, vms: 'all', hosts, exclude: true, arrivalsOnly: false });
    const goingOff = draft.shared(
      'going off',
      () =>
        new Set(draft.primitives.flatMap((other) => (other.kind === 'hostPower' && !other.online ? other.hosts : []))),
    );
    const staying = hosts.filter((host) => draft.cluster.hosts[host].state === 'online' && !goingOff.has(host));
    if (staying.length > 0) draft.add({ kind: 'hostPower', rule, hosts: staying, online: true });
  },
});
