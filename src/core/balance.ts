/** What the `balance` objective measures. */
import { memoize, sumOf } from './collections.ts';
import type { Weights } from './primitives.ts';
import type { Problem, Step } from './problem.ts';
import { migrationSeconds } from './timing.ts';

export interface Balance {
  /**
   * What to even out, and how much each counts: `memory`, `cpu`, a named resource, `vcpus` (allocated for each core) or
   * `vms` (their number). Default: memory and CPU, 1 each.
   */
  readonly weights?: Readonly<Record<string, number>>;
  /** The most migrations in the plan, those that the rules force included. */
  readonly maxMoves?: number;
  /** The seconds of migration that one point of unevenness is worth. Default: any number. */
  readonly secondsPerPoint?: number;
}

/** Scores are whole numbers, so under `balance` they count hundredths of a point. */
export const SCORE_PER_POINT = 100;

/** Something that hosts use a share of. A host with no capacity for it is left out of its deviation. */
export interface Gauge {
  readonly name: string;
  readonly weight: number;
  readonly amounts: Weights;
  readonly capacity: Float64Array;
}

export const COUNTED_GAUGES = ['vcpus', 'vms'];

function defaultWeights({ resources }: Problem): Record<string, number> {
  const usual = resources.filter(({ name }) => name === 'memory' || name === 'cpu');
  return Object.fromEntries((usual.length > 0 ? usual : resources).map(({ name }) => [name, 1]));
}

function gaugeOf(problem: Problem, name: string, weight: number): Gauge {
  const resource = problem.resources.find((each) => each.name === name);
  if (resource) return { name, weight, amounts: resource, capacity: resource.capacity };
  const { hosts, vms } = problem.cluster;
  const next = Float64Array.from(vms, ({ vcpus }) => (name === 'vcpus' ? vcpus : 1));
  // A host with the present average number of VMs stands at 100 points.
  const running = sumOf(vms, ({ state }) => Number(state === 'running'));
  const average = Math.max(1, running / (sumOf(balancedHosts(problem, []), Number) || 1));
  const capacity = Float64Array.from(hosts, ({ cores, cpu }) =>
    name === 'vcpus' ? (cores ?? Math.ceil(cpu)) : average,
  );
  return { name, weight, amounts: { now: next, next }, capacity };
}

export const gaugesOf = memoize((problem: Problem): readonly Gauge[] =>
  Object.entries(problem.balance?.weights ?? defaultWeights(problem))
    .filter(([, weight]) => weight > 0)
    .map(([name, weight]) => gaugeOf(problem, name, weight)),
);

/** Marks the hosts that end online, and that no rule closes to every VM. */
export function balancedHosts(
  { cluster, primitives }: Problem,
  steps: readonly Pick<Step, 'kind' | 'vm' | 'to'>[],
): Uint8Array {
  const counts = Uint8Array.from(cluster.hosts, ({ state }) => Number(state === 'online'));
  for (const { vm, kind, to } of steps) if (vm < 0) counts[to] = Number(kind === 'powerOn');
  for (const each of primitives) {
    if (each.kind !== 'allowedHosts' || each.vms !== 'all') continue;
    const listed = new Set(each.hosts);
    for (const host of each.exclude ? listed : counts.keys()) if (listed.has(host) === each.exclude) counts[host] = 0;
  }
  return counts;
}

/** Each host's use of a gauge in points, when each VM runs on its entry of `hosts`. */
export function usesOf({ amounts, capacity }: Gauge, hosts: Int32Array): Float64Array {
  const loads = new Float64Array(capacity.length);
  for (let vm = 0; vm < hosts.length; vm++) if (hosts[vm] >= 0) loads[hosts[vm]] += amounts.next[vm];
  return loads.map((load, host) => (capacity[host] > 0 ? (100 * load) / capacity[host] : 0));
}

/** The weighted sum of each gauge's standard deviation over the `counted` hosts, in points. */
export function unevennessOf(problem: Problem, hosts: Int32Array, counted: Uint8Array): number {
  return sumOf(gaugesOf(problem), (gauge) => {
    const uses = usesOf(gauge, hosts).filter((_, host) => counted[host] === 1 && gauge.capacity[host] > 0);
    const mean = sumOf(uses, Number) / uses.length;
    return uses.length === 0 ? 0 : gauge.weight * Math.sqrt(sumOf(uses, (use) => (use - mean) ** 2) / uses.length);
  });
}

/** The points that `secondsPerPoint` charges for a VM that keeps running to end on a host. */
export function tollOf(problem: Problem, vm: number, host: number): number {
  const { balance, origin, cluster, objective } = problem;
  const moves = host >= 0 && host !== origin[vm] && cluster.vms[vm].state === 'running';
  if (!moves || objective !== 'balance' || balance?.secondsPerPoint === undefined) return 0;
  return migrationSeconds(problem, vm, origin[vm], host) / balance.secondsPerPoint;
}

/** The objective's part of the score. */
export function balanceScore(problem: Problem, hosts: Int32Array, counted: Uint8Array): number {
  const tolls = sumOf(hosts.keys(), (vm) => tollOf(problem, vm, hosts[vm]));
  // An exact half, such as 3.125 points, must round the same way in whatever order it was summed.
  return Math.round(SCORE_PER_POINT * (unevennessOf(problem, hosts, counted) + tolls) + 1e-6);
}

/** The most migrations that a plan may have. */
export function maxMovesOf({ objective, balance }: Problem): number {
  return (objective === 'balance' ? balance?.maxMoves : undefined) ?? Infinity;
}
