import type { Cluster, Host, Vm } from '../core/cluster.ts';
import type { Change } from '../core/plan.ts';
import type { Operation } from '../plugin/backend/driver.ts';

/** One observation, indexed to answer whether an action is still safe and whether it has happened. */
export class FreshState {
  readonly vms = new Map<string, Vm>();
  private readonly hosts = new Map<string, Host>();
  private readonly usedMiB = new Map<string, number>();

  constructor(cluster: Cluster) {
    for (const host of cluster.hosts) this.hosts.set(host.name, host);
    for (const vm of cluster.vms) {
      this.vms.set(vm.name, vm);
      if (vm.state !== 'running') continue;
      for (const host of [vm.host, vm.migratingTo]) {
        if (host !== undefined) this.usedMiB.set(host, (this.usedMiB.get(host) ?? 0) + vm.memoryMiB);
      }
    }
  }

  /** True when the cluster is as the operation would leave it. What an unreachable host last showed proves nothing. */
  shows(operation: Operation): boolean {
    if (!('vm' in operation)) {
      const wanted = operation.kind === 'powerOn' ? 'online' : 'offline';
      return this.hosts.get(operation.host)?.state === wanted;
    }
    const vm = this.vms.get(operation.vm);
    if (vm?.frozen !== undefined || vm?.migratingTo !== undefined || this.isUnreachable(vm?.host)) return false;
    switch (operation.kind) {
      case 'start':
      case 'migrate':
      case 'resume':
        return vm?.state === 'running' && vm.host === operation.to;
      case 'suspend':
        return vm?.state === 'sleeping';
      case 'stop':
        return !this.isUnreachable(operation.from) && vm?.state !== 'running' && vm?.state !== 'sleeping';
      case 'pause':
        return vm?.state === 'running' && vm.paused === true;
      case 'unpause':
        return vm?.state === 'running' && !vm.paused;
    }
  }

  /** True when the VM sleeps, and `host` is there to confirm that it does not have it. */
  isAsleepAwayFrom(vm: string, host: string): boolean {
    return this.vms.get(vm)?.state === 'sleeping' && !this.isUnreachable(host);
  }

  /**
   * Why the change must not start, if it must not. `planned` is its VM as the plan knew it. `arrivals` is the memory
   * of each VM that this execution has sent to the destination, which the observation may be too early to show.
   */
  obstacleTo(change: Change, planned: Vm | undefined, arrivals?: ReadonlyMap<string, number>): string | undefined {
    if (!('vm' in change)) return this.obstacleToPower(change, arrivals);
    // A VM that has yet to be created is in no observation.
    const vm = this.vms.get(change.vm) ?? (planned?.state === 'waiting' ? planned : undefined);
    if (!vm) return `${change.vm} no longer exists`;
    if (vm.frozen !== undefined) return `${vm.name} is frozen: ${vm.frozen}`;
    if (vm.migratingTo !== undefined) return `${vm.name} is already migrating to ${vm.migratingTo}`;

    const from = 'from' in change ? change.from : undefined;
    const to = 'to' in change ? change.to : undefined;
    const place = vm.state === 'running' || vm.state === 'sleeping' ? (vm.store ?? vm.host) : undefined;
    const expected = change.kind === 'start' ? 'waiting' : change.kind === 'resume' ? 'sleeping' : 'running';
    if (place !== from || (change.kind !== 'stop' && vm.state !== expected)) {
      return `${vm.name} is now ${vm.state}${place === undefined ? '' : ` on ${place}`}`;
    }
    for (const name of [from, to]) {
      const host = name === undefined ? undefined : this.hosts.get(name);
      if (host && host.state !== 'online') return `${host.name} is ${host.state}`;
    }
    if (to === undefined || change.kind === 'suspend') return undefined;

    const destination = this.hosts.get(to);
    if (!destination) return `${to} is no longer in the cluster`;
    const freeMiB = destination.memoryMiB - this.heldMiB(to, arrivals);
    return vm.memoryMiB > freeMiB ? `${to} has ${freeMiB} MiB free, and ${vm.name} needs ${vm.memoryMiB}` : undefined;
  }

  private obstacleToPower(
    change: Extract<Change, { host: string }>,
    arrivals?: ReadonlyMap<string, number>,
  ): string | undefined {
    const host = this.hosts.get(change.host);
    if (!host) return `${change.host} is no longer in the cluster`;
    if (host.state === 'unreachable') return `${host.name} is unreachable`;
    if (change.kind === 'powerOn') return undefined;
    for (const vm of this.vms.values()) {
      const holdsRoom = vm.state === 'running' || vm.state === 'sleeping';
      if (holdsRoom && (vm.host === host.name || vm.migratingTo === host.name)) return `${host.name} holds ${vm.name}`;
    }
    return arrivals?.size ? `a VM is arriving on ${host.name}` : undefined;
  }

  private heldMiB(host: string, arrivals?: ReadonlyMap<string, number>): number {
    let total = this.usedMiB.get(host) ?? 0;
    for (const [name, memoryMiB] of arrivals ?? []) {
      const vm = this.vms.get(name);
      if (vm?.state !== 'running' || (vm.host !== host && vm.migratingTo !== host)) total += memoryMiB;
    }
    return total;
  }

  private isUnreachable(host: string | undefined): boolean {
    return host !== undefined && this.hosts.get(host)?.state === 'unreachable';
  }
}
