import {
  canMove,
  definePolicy,
  type DemandHistory,
  type Host,
  type HostLoad,
  hostLoads,
  hostWatts,
  type Improvement,
  shift,
  suits,
  type Vm,
  watchDemand,
  z,
} from '../src/plugin/policy/index.ts';

const sum = <T>(items: readonly T[], of: (item: T) => number): number =>
  items.reduce((total, item) => total + of(item), 0);

/** The share of a host's power that one that is off must save, to be powered on in its place. */
const LEAST_SAVING = 0.25;

/**
 * Empties the least efficient hosts, and of equal ones the least used, and powers them off. Each VM keeps room for its usual swings, so that a host is seldom
 * overloaded afterwards. The planner powers hosts on again when an overload or a job needs them.
 */
export default definePolicy({
  name: 'consolidate',
  options: {
    /** The room that a host keeps above its mean demand, in standard deviations. */
    headroom: z.number().min(0).default(3),
    /** How far back a VM's demand is remembered. */
    windowSeconds: z.number().positive().default(14_400),
    /** How long a host that was powered on, or a cluster in which a job had to wait, is left as it is. */
    holdSeconds: z.number().min(0).default(900),
    /** The seconds of migration that are worth spending to power one host off. */
    gainPerHost: z.number().min(0).default(3600),
    minHosts: z.int().min(0).default(1),
  },
  initialState: () => ({ history: new Map() as DemandHistory, offAt: new Map<string, number>(), queuedAt: -Infinity }),
  decide({ cluster, jobs, nowSeconds, resting, earlier, options, state }) {
    const { hosts, vms } = cluster;
    state.history = watchDemand(state.history, vms, nowSeconds, options.windowSeconds);
    for (const host of hosts) if (host.state === 'offline') state.offAt.set(host.name, nowSeconds);

    // Headroom must not keep out a job that the queue's policy has found room for.
    if (jobs.some(({ name, state }) => state !== 'running' || (earlier.jobs?.[name] ?? state) !== state))
      state.queuedAt = nowSeconds;
    if (nowSeconds - state.queuedAt <= options.holdSeconds) return { wakeInSeconds: options.holdSeconds + 1 };

    const running = vms.filter((vm) => vm.state === 'running');
    const cpuShare = sum(running, (vm) => state.history.get(vm.name)!.mean) / sum(hosts, (host) => host.cpu);
    const memoryShare = sum(running, (vm) => vm.memoryMiB) / sum(hosts, (host) => host.memoryMiB);
    // VMs seldom peak together, so the more of them share a full host, the less room each needs.
    const sharers = Math.max(1, running.length / (hosts.length * Math.max(cpuShare, memoryShare)));
    const need = (vm: Vm): number => {
      const { mean, variance } = state.history.get(vm.name)!;
      const isReserved = earlier.reserve === 'vcpus' && vm.job !== undefined;
      return Math.max(
        vm.cpu,
        Math.min(vm.vcpus, isReserved ? Infinity : mean + options.headroom * Math.sqrt(variance / sharers)),
      );
    };
    const knowsPower = hosts.some(({ watts }) => watts);
    const whole = { cpu: sum(running, need), memoryMiB: sum(running, (vm) => vm.memoryMiB) };
    const waste = new Map(hosts.map((host) => [host, knowsPower ? wattsToCarry(host, whole) : 1 / (host.speed ?? 1)]));
    const bestFit = (a: HostLoad, b: HostLoad): number =>
      waste.get(a.host)! - waste.get(b.host)! ||
      (cpuShare > memoryShare
        ? b.host.cpu - a.host.cpu || b.cpu - a.cpu
        : freeMiB(a) - freeMiB(b) || b.host.cpu - b.cpu - (a.host.cpu - a.cpu));

    const holdsImage = new Set(vms.filter((vm) => vm.state === 'sleeping').map((vm) => vm.host));
    const mayGo = ({ host, vms }: HostLoad): boolean =>
      host.powerControl !== false &&
      !holdsImage.has(host.name) &&
      nowSeconds - (state.offAt.get(host.name) ?? -Infinity) > options.holdSeconds &&
      vms.every((vm) => vm.host === host.name && canMove(vm, resting));

    // Otherwise the planner could meet a rule that the tallies ignore by swapping one powered host for another.
    const off = hosts.filter((host) => host.state === 'offline').map((host) => host.name);
    const stayOff = off.length > 0 ? [{ offline: { hosts: off } }] : [];
    let staying = hostLoads(cluster, need).filter(({ host }) => host.state === 'online');
    const improvements: Improvement[] = [];
    const example = new Map<string, string>();
    for (const from of staying.toSorted((a, b) => bestFit(b, a))) {
      if (staying.length <= options.minHosts || !mayGo(from)) continue;
      const others = staying.filter((load) => load !== from);
      const moves = empty(from, others, need, bestFit);
      if (!moves) continue;
      staying = others;
      improvements.push({
        rules: [{ offline: { hosts: [from.host.name] } }, ...stayOff],
        gain: options.gainPerHost,
        reason: `the cluster can do without ${from.host.name}`,
      });
      for (const [vm, to] of moves) example.set(vm.name, to.host.name);
    }
    if (knowsPower && improvements.length === 0) {
      const spares = hostLoads(cluster).filter(({ host }) => host.state === 'offline' && host.powerControl !== false);
      const swap = bestSwap(staying.filter(mayGo), spares, need);
      if (swap) {
        const { from, to, saving } = swap;
        improvements.push({
          rules: [{ offline: { hosts: [from.host.name, ...off.filter((name) => name !== to.name)] } }],
          gain: saving * options.gainPerHost,
          reason: `${to.name} would draw ${Math.round(100 * saving)}% less than ${from.host.name}`,
        });
        for (const vm of from.vms) example.set(vm.name, to.name);
      }
    }
    const reserve = Object.fromEntries(running.map((vm) => [vm.name, need(vm)]));
    return { improvements, reserve, example: Object.fromEntries(example) };
  },
});

/** What hosts of this kind would draw for a load, over their speed. A large host gains nothing by room that it would not use. */
function wattsToCarry(host: Host, { cpu, memoryMiB }: Pick<HostLoad, 'cpu' | 'memoryMiB'>): number {
  const count = Math.max(1, cpu && cpu / host.cpu, memoryMiB && memoryMiB / host.memoryMiB);
  return count < Infinity ? (count * hostWatts(host, cpu / count)) / (host.speed ?? 1) : Number.MAX_VALUE;
}

/** The host whose VMs would save the most by all moving to one that is off. */
function bestSwap(
  powered: readonly HostLoad[],
  spares: readonly HostLoad[],
  need: (vm: Vm) => number,
): { from: HostLoad; to: Host; saving: number } | undefined {
  let best: ReturnType<typeof bestSwap>;
  for (const from of powered) {
    const load = { cpu: sum(from.vms, need), memoryMiB: from.memoryMiB };
    const watts = wattsToCarry(from.host, load);
    for (const { host: to } of spares) {
      if (from.vms.length === 0 || load.cpu > to.cpu || load.memoryMiB > to.memoryMiB) continue;
      const saving = 1 - wattsToCarry(to, load) / watts;
      if (saving > (best?.saving ?? LEAST_SAVING) && from.vms.every((vm) => suits(to, vm))) best = { from, to, saving };
    }
  }
  return best;
}

function freeMiB({ host, memoryMiB }: HostLoad): number {
  return host.memoryMiB - memoryMiB;
}

/** Moves all of a host's VMs in the tallies, or none. */
function empty(
  from: HostLoad,
  others: readonly HostLoad[],
  need: (vm: Vm) => number,
  order: (a: HostLoad, b: HostLoad) => number,
): [Vm, HostLoad][] | undefined {
  const moves: [Vm, HostLoad][] = [];
  for (const vm of from.vms.toSorted((a, b) => b.memoryMiB - a.memoryMiB)) {
    const cpu = need(vm);
    const [to] = others
      .filter((load) => freeMiB(load) >= vm.memoryMiB && load.cpu + cpu <= load.host.cpu && suits(load.host, vm))
      .sort(order);
    if (!to) {
      for (const [moved, back] of moves) shift(moved, back, from, need(moved));
      return undefined;
    }
    shift(vm, from, to, cpu);
    moves.push([vm, to]);
  }
  return moves;
}
