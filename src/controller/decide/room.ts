import type { Cluster, Vm } from '../../core/cluster.ts';
import { append } from '../../core/collections.ts';
import { suits } from '../../plugin/policy/host-loads.ts';
import { jobsByName, reservedCpu, type SchedulingSnapshot, type Switches, withReservations } from './snapshot.ts';
import { hostLoads } from '../../plugin/policy/host-loads.ts';

const milli = (cpu: number): number => Math.round(cpu * 1000);

/** The room left on each host, to settle most of a policy's questions without the planner. */
export class Room {
  private readonly snapshot: SchedulingSnapshot;
  private readonly cluster: Cluster;
  private readonly reserve?: 'vcpus';
  private readonly hostIndex = new Map<string | undefined, number>();
  private readonly freeCpu: number[] = [];
  private readonly freeMiB: number[] = [];
  private readonly running = new Map<string, Vm[]>();
  /** The planner must cure such a host too, and that takes room on the others. */
  private readonly isClosedHostOver: boolean;
  private spareCpu = 0;
  private spareMiB = 0;

  constructor(snapshot: SchedulingSnapshot, reserve?: 'vcpus') {
    this.snapshot = snapshot;
    this.reserve = reserve;
    this.cluster = withReservations(snapshot.cluster, reserve);
    const closed = new Set(snapshot.closed);
    this.isClosedHostOver =
      closed.size > 0 &&
      hostLoads(this.cluster).some(
        ({ host, cpu, memoryMiB }) =>
          closed.has(host.name) && (memoryMiB > host.memoryMiB || milli(cpu) > milli(host.cpu)),
      );
    this.cluster.hosts.forEach((host, index) => {
      const isOffForGood = host.state === 'offline' && host.powerControl === false;
      const usable = host.state !== 'unreachable' && !isOffForGood && !host.takenBack && !closed.has(host.name);
      if (usable) this.hostIndex.set(host.name, index);
      this.spareCpu += this.freeCpu[index] = usable ? milli(host.cpu) : 0;
      this.spareMiB += this.freeMiB[index] = usable ? host.memoryMiB : 0;
    });
    for (const vm of this.cluster.vms) {
      if (vm.state !== 'running') continue;
      if (vm.job !== undefined) append(this.running, vm.job, vm);
      this.occupy(vm, vm.host);
      if (vm.migratingTo !== undefined) this.occupy(vm, vm.migratingTo);
    }
  }

  /** False proves that the cluster as a whole is too small. */
  hasEnoughInAll(wanted: Switches['wanted']): boolean {
    const { cpu, memoryMiB } = this.spareAfter(wanted);
    return cpu >= 0 && memoryMiB >= 0;
  }

  spareAfter(wanted: Switches['wanted']): { cpu: number; memoryMiB: number } {
    const { leaving, arriving } = this.traffic(wanted);
    let { spareCpu, spareMiB } = this;
    for (const vm of leaving) {
      if (!this.hostIndex.has(vm.host)) continue;
      spareCpu += milli(vm.cpu);
      spareMiB += vm.memoryMiB;
    }
    for (const vm of arriving) {
      spareCpu -= milli(reservedCpu(vm, this.reserve));
      spareMiB -= vm.memoryMiB;
    }
    return { cpu: spareCpu / 1000, memoryMiB: spareMiB };
  }

  /** Hosts for the arriving VMs, by first-fit decreasing, such that nothing else has to move. It knows no rules. */
  placeWithoutMoving(wanted: Switches['wanted']): [vm: string, host: string][] | undefined {
    const { hosts } = this.cluster;
    if (this.isClosedHostOver) return undefined;
    const { leaving, arriving } = this.traffic(wanted);
    const [freeCpu, freeMiB] = [[...this.freeCpu], [...this.freeMiB]];
    for (const vm of leaving) {
      const host = this.hostIndex.get(vm.host);
      if (host === undefined || hosts[host].imageCapacityMiB !== undefined) return undefined;
      freeCpu[host] += milli(vm.cpu);
      freeMiB[host] += vm.memoryMiB;
    }
    if (freeCpu.some((cpu, host) => cpu < 0 || freeMiB[host] < 0)) return undefined;

    const placement: [string, string][] = [];
    let host = 0;
    let last: Vm | undefined;
    for (const vm of arriving.sort((a, b) => b.memoryMiB - a.memoryMiB || b.cpu - a.cpu)) {
      if (vm.resources) return undefined;
      const cpu = milli(reservedCpu(vm, this.reserve));
      if (last?.memoryMiB !== vm.memoryMiB || last.cpu !== vm.cpu) host = 0;
      last = vm;
      const takes = (at: number): boolean =>
        freeCpu[at] >= cpu && freeMiB[at] >= vm.memoryMiB && hosts[at].state === 'online' && suits(hosts[at], vm);
      while (host < hosts.length && !takes(host)) host++;
      if (host === hosts.length) return undefined;
      freeCpu[host] -= cpu;
      freeMiB[host] -= vm.memoryMiB;
      placement.push([vm.name, hosts[host].name]);
    }
    return placement;
  }

  private occupy(vm: Vm, name: string | undefined): void {
    const host = this.hostIndex.get(name);
    if (host === undefined) return;
    this.freeCpu[host] -= milli(vm.cpu);
    this.freeMiB[host] -= vm.memoryMiB;
    this.spareCpu -= milli(vm.cpu);
    this.spareMiB -= vm.memoryMiB;
  }

  private traffic(wanted: Switches['wanted']): { leaving: Vm[]; arriving: Vm[] } {
    const leaving: Vm[] = [];
    const arriving: Vm[] = [];
    for (const [name, state] of wanted) {
      if (state !== 'running') for (const vm of this.running.get(name) ?? []) leaving.push(vm);
      else for (const vm of jobsByName(this.snapshot).get(name)!.vms) if (vm.state !== 'running') arriving.push(vm);
    }
    return { leaving, arriving };
  }
}
