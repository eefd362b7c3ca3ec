import type { Cluster, Host, Vm } from '../../core/cluster.ts';

export interface HostLoad {
  readonly host: Host;
  /** The VMs that run on the host, or are migrating to it. */
  vms: Vm[];
  cpu: number;
  memoryMiB: number;
}

/** A new tally for each host, in the cluster's order, which the caller may change to try moves out. */
export function hostLoads(cluster: Cluster, cpuOf: (vm: Vm) => number = (vm) => vm.cpu): HostLoad[] {
  const loads = new Map<string | undefined, HostLoad>();
  for (const host of cluster.hosts) loads.set(host.name, { host, vms: [], cpu: 0, memoryMiB: 0 });
  const add = (load: HostLoad | undefined, vm: Vm): void => {
    if (!load) return;
    load.vms.push(vm);
    load.cpu += cpuOf(vm);
    load.memoryMiB += vm.memoryMiB;
  };
  for (const vm of cluster.vms) {
    if (vm.state !== 'running') continue;
    add(loads.get(vm.host), vm);
    if (vm.migratingTo !== undefined) add(loads.get(vm.migratingTo), vm);
  }
  return [...loads.values()];
}

/** Moves a VM in the tallies only. `cpu` is what it counts for in them. */
export function shift(vm: Vm, from: HostLoad, to: HostLoad, cpu: number = vm.cpu): void {
  from.vms = from.vms.filter((other) => other !== vm);
  from.cpu -= cpu;
  from.memoryMiB -= vm.memoryMiB;
  to.vms = [...to.vms, vm];
  to.cpu += cpu;
  to.memoryMiB += vm.memoryMiB;
}

/** True if the host has what the VM needs, whatever else runs on it. */
export function suits(host: Host, vm: Vm): boolean {
  const offers = (needed?: readonly string[], offered?: readonly string[]): boolean =>
    needed?.every((item) => offered?.includes(item)) ?? true;
  return (
    vm.memoryMiB <= host.memoryMiB &&
    vm.vcpus <= (host.cores ?? Math.ceil(host.cpu)) &&
    offers(vm.cpuFeatures, host.cpuFeatures) &&
    offers(vm.storage, host.storage) &&
    offers(vm.networks, host.networks)
  );
}

export function canMove(vm: Vm, resting: ReadonlySet<string>): boolean {
  return vm.migratable !== false && vm.frozen === undefined && vm.migratingTo === undefined && !resting.has(vm.name);
}
