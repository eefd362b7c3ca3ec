import { getOrCreate, range } from '../../core/collections.ts';
import type { Space } from './space.ts';

/** Where hosts and VMs all differ, there could be a list for each VM. So the lists together hold about this many hosts at most. */
const MOST_LISTED = 1_000_000;

/** The hosts to draw a VM's destination from. As far as memory allows, it leaves out those that could not hold the VM even if they were empty. */
export class HostsBySize {
  private readonly space: Space;
  /** For each dimension, the hosts' distinct capacities, from the least. */
  private readonly capacities: readonly number[][];
  private readonly byVm: (readonly number[] | undefined)[];
  /** VMs share a list if the same hosts are open to them, and the same capacities are too small. */
  private readonly lists = new Map<readonly number[], Map<string, readonly number[]>>();
  private listed = 0;

  constructor(space: Space) {
    const { width, hostCount } = space;
    this.space = space;
    this.capacities = range(width).map((dimension) =>
      [...new Set(range(hostCount).map((host) => this.capacity(host, dimension)))].sort((a, b) => a - b),
    );
    this.byVm = space.action.map(() => undefined);
  }

  of(vm: number): readonly number[] {
    return (this.byVm[vm] ??= this.find(vm));
  }

  /** A pivot may hold more in passing than it could keep. */
  private capacity(host: number, dimension: number): number {
    const { width, endCapacity, duringCapacity } = this.space;
    return Math.max(endCapacity[host * width + dimension], duringCapacity[host * width + dimension]);
  }

  private find(vm: number): readonly number[] {
    const { width, landing, domains } = this.space;
    const open = domains.candidates(vm);
    const holds = (capacity: number, dimension: number): boolean => landing[vm * width + dimension] <= capacity;
    const tooSmall = this.capacities.map((list, dimension) => list.findIndex((each) => holds(each, dimension)));
    if (tooSmall.every((count) => count === 0)) return open;
    const lists = getOrCreate(this.lists, open, () => new Map<string, readonly number[]>());
    const key = tooSmall.join();
    if (this.listed >= MOST_LISTED) return lists.get(key) ?? open;
    return getOrCreate(lists, key, () => {
      const hosts = open.filter((host) => this.capacities.every((_, at) => holds(this.capacity(host, at), at)));
      this.listed += hosts.length;
      return hosts;
    });
  }
}
