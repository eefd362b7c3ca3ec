import type { Cluster, Vm } from '../../core/cluster.ts';
import type { LoopSettings } from '../../core/loop-settings.ts';
import { hostLoads } from '../../plugin/policy/host-loads.ts';

/** The planner counts whole millicores, so smaller differences are rounding. */
const HALF_MILLICORE = 0.0005;

export const exceeds = (cpu: number, capacity: number): boolean => cpu > capacity + HALF_MILLICORE;

/** Rounds down, so that shares of a capacity never add up to more than it. */
export const wholeMillicores = (cpu: number): number => Math.floor(cpu * 1000 + 1e-6) / 1000;

interface Average {
  readonly cpu: number;
  readonly atMs: number;
}

export interface Smoothed {
  readonly cluster: Cluster;
  /** Hosts whose CPU overload has lasted, or whose memory is exceeded. */
  readonly overloaded: readonly string[];
  /** When an overload that is being watched will have lasted long enough. */
  readonly confirmAtMs: number;
}

/** Turns readings into the demand to plan for. A host whose overload has not lasted is shown as exactly full. */
export class Smoother {
  private readonly settings: () => LoopSettings;
  private averages = new Map<string, Average>();
  private overloadedSinceMs = new Map<string, number>();

  constructor(settings: () => LoopSettings) {
    this.settings = settings;
  }

  /** A guest that has just arrived reads as idle until monitoring catches up, so its expected demand stands for it. */
  expect(vm: string, cpu: number, nowMs: number): void {
    this.averages.set(vm, { cpu, atMs: nowMs + this.settings().sustainSeconds * 1000 });
  }

  /** Takes a reading into the averages. */
  update(cluster: Cluster, nowMs: number): void {
    const averages = new Map<string, Average>();
    for (const vm of cluster.vms) {
      if (vm.state === 'running' || vm.state === 'sleeping') averages.set(vm.name, this.average(vm, nowMs));
    }
    this.averages = averages;
  }

  private readonly demandOf = (vm: Vm): number => Math.round((this.averages.get(vm.name)?.cpu ?? vm.cpu) * 1000) / 1000;

  /** Each VM with its average demand, however long an overload has lasted. */
  averaged(cluster: Cluster): Smoothed {
    const vms = cluster.vms.map((vm) => ({ ...vm, cpu: this.demandOf(vm) }));
    return { cluster: { ...cluster, vms }, overloaded: [], confirmAtMs: Infinity };
  }

  /** With `watch`, the overloads that it finds begin or go on to count as lasting. */
  smooth(cluster: Cluster, nowMs: number, watch: boolean): Smoothed {
    const demand = this.demandOf;
    const overloaded: string[] = [];
    const since = new Map<string, number>();
    const scales = new Map<string | undefined, number>();
    let confirmAtMs = Infinity;
    for (const { host, vms, cpu, memoryMiB } of hostLoads(cluster, demand)) {
      if (host.state !== 'online') continue;
      const nowOver = exceeds(
        vms.reduce((sum, vm) => sum + vm.cpu, 0),
        host.cpu,
      );
      const over = exceeds(cpu, host.cpu);
      if (nowOver || over) since.set(host.name, this.overloadedSinceMs.get(host.name) ?? nowMs);
      const dueMs = (since.get(host.name) ?? Infinity) + this.settings().sustainSeconds * 1000;
      const sustained = nowOver && over && dueMs <= nowMs;
      if (sustained || memoryMiB > host.memoryMiB) overloaded.push(host.name);
      if (over && !sustained) scales.set(host.name, host.cpu / cpu);
      if (nowOver && dueMs > nowMs) confirmAtMs = Math.min(confirmAtMs, dueMs);
    }
    if (watch) this.overloadedSinceMs = since;

    const vms = cluster.vms.map((vm) => {
      const scale = vm.state === 'running' ? scales.get(vm.host) : undefined;
      const cpu = scale === undefined ? demand(vm) : wholeMillicores(demand(vm) * scale);
      return cpu === vm.cpu ? vm : { ...vm, cpu };
    });
    return { cluster: { ...cluster, vms }, overloaded, confirmAtMs };
  }

  private average(vm: Vm, nowMs: number): Average {
    const last = this.averages.get(vm.name);
    if (!last) return { cpu: vm.cpu, atMs: nowMs };
    if (nowMs < last.atMs) return last;
    // A VM that is not computing says nothing of what it will need.
    if (vm.state !== 'running' || vm.paused) return { cpu: last.cpu, atMs: nowMs };
    const { smoothingSeconds } = this.settings();
    const kept = smoothingSeconds > 0 ? Math.exp((last.atMs - nowMs) / (smoothingSeconds * 1000)) : 0;
    return { cpu: vm.cpu + kept * (last.cpu - vm.cpu), atMs: nowMs };
  }
}
