import { Random } from '../../src/index.ts';

interface Machine {
  readonly cpu: number;
  readonly memory: number;
}

interface Guest {
  /** Absent for a VM that is to be started. */
  host?: number;
  readonly memory: number;
  readonly cpuNow: number;
  cpuNext: number;
}

interface Sketch {
  readonly hosts: readonly Machine[];
  readonly vms: readonly Guest[];
  readonly failed: ReadonlySet<number>;
  readonly constraints: readonly object[];
}

const RACK_HOSTS = 25;
const VMS_PER_HOST = 6;
const TIER_VMS = 5;

export const indexes = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

/** Six VMs a host, at about 60% load. They form tiers of five, each spread, and one tier in three is kept in one rack. */
function tieredCluster(hostCount: number, random: Random): Sketch & { readonly tiers: readonly (readonly number[])[] } {
  const vms: Guest[] = [];
  const tiers: number[][] = [];
  const constraints: object[] = [];
  const racks = indexes(Math.ceil(hostCount / RACK_HOSTS)).map((rack) =>
    indexes(Math.min(RACK_HOSTS, hostCount - rack * RACK_HOSTS)).map((offset) => rack * RACK_HOSTS + offset),
  );
  racks.forEach((rack, rackIndex) => {
    for (let round = 0; round < VMS_PER_HOST; round++) {
      const hosts = random.shuffled(rack);
      for (let first = 0; first < hosts.length; first += TIER_VMS) {
        const memory = random.pick([4, 8, 16, 20]);
        const tier = hosts.slice(first, first + TIER_VMS).map((host) => {
          const cpu = 10 + random.below(31);
          return vms.push({ host, memory, cpuNow: cpu, cpuNext: cpu }) - 1;
        });
        tiers.push(tier);
        // Small tiers only: a spread over nearly all of a tiny cluster's hosts could not survive a failure.
        if (rack.length >= 2 * TIER_VMS) constraints.push({ id: 'spread', vms: tier, continuous: true });
        if (tiers.length % 3 > 0 || rack.length < RACK_HOSTS) continue;
        const parts = [...new Set([rack, racks[(rackIndex + 1) % racks.length]])];
        constraints.push({ id: 'among', vms: tier, parts, continuous: true });
      }
    }
  });
  return {
    hosts: indexes(hostCount).map(() => ({ cpu: 240, memory: 128 })),
    vms,
    tiers,
    failed: new Set(),
    constraints,
  };
}

/** One tier in eight triples its CPU demand. */
function loadIncrease(hostCount: number, random: Random): Sketch {
  const sketch = tieredCluster(hostCount, random);
  for (const tier of sketch.tiers) if (random.below(8) === 0) for (const vm of tier) sketch.vms[vm].cpuNext *= 3;
  return sketch;
}

/** One host in twenty fails, and its VMs must restart. */
function hostFailure(hostCount: number, random: Random): Sketch {
  const sketch = tieredCluster(hostCount, random);
  const failed = new Set(
    indexes(Math.ceil(hostCount / 20)).map((group) => group * 20 + random.below(Math.min(20, hostCount - group * 20))),
  );
  for (const vm of sketch.vms) if (failed.has(vm.host!)) vm.host = undefined;
  return { ...sketch, failed };
}

/**
 * About 90% full in CPU and memory, and the hosts with spare CPU lack memory. It starts from a viable placement and
 * makes moves that could be undone one by one, so a plan exists.
 */
function tight(hostCount: number, random: Random): Sketch {
  const hosts = indexes(hostCount).map(() =>
    random.pick([
      { cpu: 320, memory: 128 },
      { cpu: 640, memory: 256 },
    ]),
  );
  const vms: Guest[] = [];
  const free = hosts.map((host) => ({ ...host }));
  hosts.forEach(({ cpu, memory }, host) => {
    for (let attempt = 0; attempt < 200; attempt++) {
      const size = random.pick([4, 8, 8, 16, 16, 32]);
      const cpuNext = 1 + Math.floor(size * (0.3 + 3.9 * random.next()));
      const [cpuLeft, memoryLeft] = [free[host].cpu - cpuNext, free[host].memory - size];
      // The two resources fill up together, or one would run out with the other half empty.
      if (cpuLeft < 0.07 * cpu || memoryLeft < 0.07 * memory || Math.abs(cpuLeft / cpu - memoryLeft / memory) > 0.15)
        continue;
      vms.push({ host, memory: size, cpuNow: Math.floor(cpuNext / 3), cpuNext });
      free[host] = { cpu: cpuLeft, memory: memoryLeft };
    }
  });
  const unmoved = new Set(vms);
  const scramble = (wants: (vm: Guest, fromParity: number, toParity: number) => boolean): void => {
    for (let attempt = 0; attempt < 200 * vms.length; attempt++) {
      const vm = random.pick(vms);
      const [from, to] = [vm.host!, random.below(hostCount)];
      if (!unmoved.has(vm) || !wants(vm, from % 2, to % 2)) continue;
      if (free[to].memory < vm.memory || free[to].cpu < vm.cpuNow) continue;
      free[from] = { cpu: free[from].cpu + vm.cpuNext, memory: free[from].memory + vm.memory };
      free[to] = { cpu: free[to].cpu - vm.cpuNow, memory: free[to].memory - vm.memory };
      vm.host = to;
      unmoved.delete(vm);
    }
  };
  // Even hosts gather the VMs that are heavy on CPU. Odd hosts gather the rest, and are then filled up with memory.
  scramble((vm, from, to) => from !== to && to === (vm.cpuNext > 2.25 * vm.memory ? 0 : 1));
  scramble((_, from, to) => from < to);
  return { hosts, vms, failed: new Set(), constraints: [] };
}

export const FAMILIES = { 'load-increase': loadIncrease, 'host-failure': hostFailure, tight };

export type Family = keyof typeof FAMILIES;

/** An instance in BtrPlace's format. */
export function generate(family: Family, hostCount: number, seed: number): object {
  const { hosts, vms, failed, constraints } = FAMILIES[family](hostCount, new Random(seed));
  const online = indexes(hostCount).filter((host) => !failed.has(host));
  const onlineNodes = Object.fromEntries(online.map((host) => [host, { runningVMs: [] as number[], sleepingVMs: [] }]));
  const readyVMs: number[] = [];
  vms.forEach(({ host }, vm) => (host === undefined ? readyVMs : onlineNodes[host].runningVMs).push(vm));
  const byIndex = <T, V>(items: readonly T[], value: (item: T) => V): Record<string, V> =>
    Object.fromEntries(items.map((item, index) => [index, value(item)]));
  const resource = (rcId: keyof Machine, consumption: 'cpuNow' | 'memory'): object => ({
    id: 'shareableResource',
    rcId,
    defCapacity: 0,
    defConsumption: 0,
    nodes: byIndex(hosts, (host) => host[rcId]),
    vms: byIndex(vms, (vm) => vm[consumption]),
  });
  return {
    model: {
      mapping: { onlineNodes, offlineNodes: [...failed], readyVMs },
      attributes: { nodes: {}, vms: byIndex(vms, ({ memory }) => ({ migrate: 1 + memory / 4, boot: 3 + memory / 4 })) },
      views: [resource('memory', 'memory'), resource('cpu', 'cpuNow')],
    },
    constraints: [
      ...constraints,
      ...Array.from(failed, (node) => ({ id: 'offline', node, continuous: false })),
      ...readyVMs.map((vm) => ({ id: 'running', vm, continuous: false })),
      ...vms.flatMap(({ cpuNow, cpuNext }, vm) =>
        cpuNext === cpuNow ? [] : [{ id: 'preserve', rc: 'cpu', vm, amount: cpuNext }],
      ),
    ],
    objective: { id: 'minimizeMTTR' },
  };
}
