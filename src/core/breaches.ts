/** How far an end state is from what soft primitives ask. `hosts` gives each VM's host, or NOWHERE. */
import { append, getOrCreate, sumOf } from './collections.ts';
import type { Bendable, Ceilings, Disjoint, Partition, Preference, SameGroup } from './primitives.ts';

/** Breaches in one place, and the VMs that take part in them. */
export interface Breach {
  readonly count: number;
  readonly vms: readonly number[];
}

const groupAt = (groups: Partition | undefined, host: number): number => (groups && host >= 0 ? groups[host] : host);

export const pairsAmong = (count: number): number => (count * (count - 1)) / 2;

function misplaced({ vms, hosts: named, exclude }: Preference, hosts: Int32Array): Breach[] {
  const listed = new Set(named);
  const wrong = vms.filter((vm) => hosts[vm] >= 0 && listed.has(hosts[vm]) === exclude);
  return [{ count: wrong.length, vms: wrong }];
}

/** For each group that holds any of the VMs, those of each set that are there. */
export function campsOf({ sets, groups, againstOthers }: Disjoint, hosts: Int32Array): number[][][] {
  const byGroup = new Map<number, Map<number, number[]>>();
  sets.forEach((set, side) => {
    for (const vm of set) {
      const group = groupAt(groups, hosts[vm]);
      if (group >= 0)
        append(
          getOrCreate(byGroup, group, () => new Map<number, number[]>()),
          side,
          vm,
        );
    }
  });
  if (againstOthers) {
    const members = new Set(sets.flat());
    hosts.forEach((host, vm) => {
      const camps = byGroup.get(groupAt(groups, host));
      if (camps && !members.has(vm)) append(camps, sets.length, vm);
    });
  }
  return Array.from(byGroup.values(), (camps) => [...camps.values()]);
}

function clashes(wish: Disjoint, hosts: Int32Array): Breach[] {
  return campsOf(wish, hosts).map((camps) => {
    const vms = camps.flat();
    return { count: pairsAmong(vms.length) - sumOf(camps, ({ length }) => pairsAmong(length)), vms };
  });
}

function strays({ vms, groups }: SameGroup, hosts: Int32Array): Breach[] {
  const running = vms.filter((vm) => hosts[vm] >= 0);
  const sizes = new Map<number, number>();
  let [home, most] = [NaN, 0];
  for (const vm of running) {
    const group = groupAt(groups, hosts[vm]);
    const size = (sizes.get(group) ?? 0) + 1;
    sizes.set(group, size);
    if (group >= 0 && size > most) [home, most] = [group, size];
  }
  return [{ count: running.length - most, vms: running.filter((vm) => groupAt(groups, hosts[vm]) !== home) }];
}

/** For each pool, the VMs there that weigh anything. */
export function guestsOfPools({ weights, pools }: Ceilings, hosts: Int32Array): number[][] {
  const guests = pools.map((): number[] => []);
  const guestsAt = new Map(pools.flatMap((pool, index) => pool.hosts.map((host) => [host, guests[index]])));
  hosts.forEach((host, vm) => weights.next[vm] > 0 && guestsAt.get(host)?.push(vm));
  return guests;
}

export const unitsOver = (excess: number, unit: number): number => Math.max(0, Math.ceil(excess / unit));

function overflows(wish: Ceilings, hosts: Int32Array): Breach[] {
  const { weights, pools, unit } = wish;
  return guestsOfPools(wish, hosts).map((vms, pool) => ({
    count: unitsOver(sumOf(vms, (vm) => weights.next[vm]) - pools[pool].max, unit),
    vms,
  }));
}

export function breachesOf(primitive: Preference | Bendable, hosts: Int32Array): Breach[] {
  const find = (): Breach[] => {
    if (primitive.kind === 'preference') return misplaced(primitive, hosts);
    const { wish } = primitive;
    if (wish.kind === 'ceilings') return overflows(wish, hosts);
    return wish.kind === 'disjoint' ? clashes(wish, hosts) : strays(wish, hosts);
  };
  return find().filter(({ count }) => count > 0);
}
