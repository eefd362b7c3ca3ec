import type { Cluster, Host, Vm } from '../../core/cluster.ts';
import { append, sumOf } from '../../core/collections.ts';
import { type Lending, secondsUntilClosed } from '../../core/lending.ts';

/** Keeps plans off the hosts that their owners are not lending. */
export class Lender {
  /** Why each such host is not lent, as of the last observation. */
  readonly reasons = new Map<string, string>();
  /** For each host whose owner has been at work lately: since when, and when last. */
  private readonly use = new Map<string, { readonly fromMs: number; readonly lastMs: number }>();

  /** `nowMs` counts from 1970. */
  applyTo(cluster: Cluster, nowMs: number): Cluster {
    if (!cluster.hosts.some(({ lend }) => lend)) return cluster;
    const vmsOn = new Map<string | undefined, Vm[]>();
    for (const vm of cluster.vms) for (const host of [vm.host, vm.migratingTo]) append(vmsOn, host, vm);
    const hosts = cluster.hosts.map((host): Host => {
      this.reasons.delete(host.name);
      if (!host.lend || host.state === 'unreachable') return host;
      const [closesIn, usedIn] = [secondsUntilClosed(host.lend, nowMs), this.secondsUntilUsed(host, host.lend, nowMs)];
      const withinSeconds = Math.max(0, Math.min(closesIn, usedIn));
      const here = vmsOn.get(host.name) ?? [];
      // An image would be out of reach whenever the owner switched the host off.
      const imagesMiB = sumOf(here, (vm) => (vm.state === 'sleeping' ? vm.memoryMiB : 0));
      const imageCapacityMiB = cluster.stores?.length ? imagesMiB : host.imageCapacityMiB;
      if (withinSeconds === Infinity) return { ...host, imageCapacityMiB };
      const load =
        host.ownerCpu === undefined ? "its owner's load is not known" : 'its owner is using it, or was lately';
      this.reasons.set(host.name, closesIn < Infinity ? 'its window is closed, or about to close' : load);

      // To a plan and a policy, an empty host that is not lent is one that is off and cannot be switched on.
      if (here.length === 0 || host.state === 'offline') return { ...host, state: 'offline', powerControl: false };
      return { ...host, powerControl: false, imageCapacityMiB, takenBack: { withinSeconds } };
    });
    return { ...cluster, hosts };
  }

  private secondsUntilUsed({ name, state, ownerCpu }: Host, lend: Lending, nowMs: number): number {
    if (lend.belowCpu === undefined) return Infinity;
    const earlier = this.use.get(name);
    // The owner gets the benefit of the doubt.
    if (state === 'online' && !(ownerCpu! < lend.belowCpu))
      this.use.set(name, { fromMs: earlier?.fromMs ?? nowMs, lastMs: nowMs });
    else if (earlier && nowMs >= earlier.lastMs + lend.idleSeconds * 1000) this.use.delete(name);
    const use = this.use.get(name);
    return use ? lend.leaveWithinSeconds - (nowMs - use.fromMs) / 1000 : Infinity;
  }
}
