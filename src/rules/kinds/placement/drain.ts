import { defineBuiltIn } from '../../define.ts';

/**
 * No VM arrives on the hosts, and none ends there but those in `except`. Those that are online stay so, unless an
 * `offline` rule names them.
 */
export const drain = defineBuiltIn({
  fields: { hosts: 'hosts', except: 'vms?', soft: 'softness?' },
  shorthand: 'hosts',
  late: true,
  expand({ hosts, except }, draft, rule) {
    const closed = { kind: 'allowedHosts', rule, hosts, exclude: true } as const;
    draft.add({ ...closed, vms: 'all', arrivalsOnly: except !== undefined });
    if (except) {
      const [drained, exempt] = [new Set(hosts), new Set(except)];
      const leaving = draft.cluster.vms.flatMap((_, vm) =>
        drained.has(draft.origin[vm]) && !exempt.has(vm) ? vm : [],
      );
      if (leaving.length > 0) draft.add({ ...closed, vms: leaving, arrivalsOnly: false });
    }
    const goingOff = draft.shared(
      'going off',
      () =>
        new Set(draft.primitives.flatMap((other) => (other.kind === 'hostPower' && !other.online ? other.hosts : []))),
    );
    const staying = hosts.filter((host) => draft.cluster.hosts[host].state === 'online' && !goingOff.has(host));
    if (staying.length > 0) draft.add({ kind: 'hostPower', rule, hosts: staying, online: true });
  },
});
