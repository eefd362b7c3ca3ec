import { getOrCreate, memoize, range } from '../../core/collections.ts';
import { type Limit, ofKind, type Weights } from '../../core/primitives.ts';
import { NOWHERE, type Problem } from '../../core/problem.ts';

/** One thing that places hold a bounded amount of: a resource, what a per-host limit weighs, or images. */
export interface Dimension {
  /** Absent for images. */
  readonly weights?: Weights;
  /** For each place, the most that it may hold after an arrival, and at the end. Either may be Infinity. */
  readonly duringCapacity: Float64Array;
  readonly endCapacity: Float64Array;
  /** The rule behind each end capacity that a limit has lowered. */
  readonly limitedBy: Map<number, string>;
  /** The resource's name, `images`, or the name of the first limit that weighs this. */
  readonly name: string;
  /** What each VM holds on its origin until it has left, and what it holds at the end, wherever that is. */
  readonly leaving: Float64Array;
  readonly landing: Float64Array;
  /** For each place, what its VMs hold during a plan in which none of them leaves. */
  readonly restingLoad: Float64Array;
  /** For each place, what the VMs that keep their state hold at the end, if they all stay. */
  readonly endLoad: Float64Array;
}

export function changesState(problem: Problem, vm: number): boolean {
  return problem.wanted[vm] !== problem.cluster.vms[vm].state;
}

/** A limit on one host is just another capacity of that host. */
export function isPerHost(limit: Limit): boolean {
  return limit.hosts.length === 1;
}

export function createDimension(problem: Problem, name: string, weights?: Weights): Dimension {
  const { cluster, origin, wanted, imageCapacity } = problem;
  const places = imageCapacity.length;
  const dimension = {
    name,
    weights,
    duringCapacity: new Float64Array(places).fill(Infinity),
    endCapacity: new Float64Array(places).fill(Infinity),
    limitedBy: new Map<number, string>(),
    leaving: new Float64Array(origin.length),
    landing: new Float64Array(origin.length),
    restingLoad: new Float64Array(places),
    endLoad: new Float64Array(places),
  };
  const holder = weights ? 'running' : 'sleeping';
  for (let vm = 0; vm < origin.length; vm++) {
    const { state, memoryMiB } = cluster.vms[vm];
    const leaving = state === holder ? (weights?.now[vm] ?? memoryMiB) : 0;
    const landing = wanted[vm] === holder ? (weights?.next[vm] ?? memoryMiB) : 0;
    dimension.leaving[vm] = leaving;
    dimension.landing[vm] = landing;
    if (origin[vm] === NOWHERE) continue;
    const keepsState = state === wanted[vm];
    dimension.restingLoad[origin[vm]] += keepsState ? Math.min(leaving, landing) : leaving;
    if (keepsState) dimension.endLoad[origin[vm]] += landing;
  }
  return dimension;
}

function imageDimension(problem: Problem): Dimension {
  const images = createDimension(problem, 'images');
  images.duringCapacity.set(problem.imageCapacity);
  // Only an arriving image needs room: a store that starts too full may stay so.
  images.endCapacity.set(problem.imageCapacity.map((room, place) => Math.max(room, images.endLoad[place])));
  return images;
}

/** Every capacity of a single place, in one form. */
export const dimensionsOf = memoize((problem: Problem): readonly Dimension[] => {
  const { hosts } = problem.cluster;
  const dimensions = new Map<Weights, Dimension>();
  for (const resource of problem.resources) {
    const dimension = createDimension(problem, resource.name, resource);
    dimensions.set(resource, dimension);
    for (let host = 0; host < hosts.length; host++) {
      if (hosts[host].state === 'unreachable') continue;
      dimension.endCapacity[host] = resource.capacity[host];
      if (!resource.endOnly) dimension.duringCapacity[host] = resource.capacity[host];
    }
  }
  for (const limit of ofKind(problem, 'limit')) {
    if (!isPerHost(limit)) continue;
    const { weights, rule, max, continuous } = limit;
    const host = limit.hosts[0];
    const dimension = getOrCreate(dimensions, weights, () => createDimension(problem, rule, weights));
    if (continuous) dimension.duringCapacity[host] = Math.min(dimension.duringCapacity[host], max);
    if (max >= dimension.endCapacity[host]) continue;
    dimension.endCapacity[host] = max;
    dimension.limitedBy.set(host, rule);
  }
  const weighed = [...dimensions.values()].filter(({ landing }) => landing.some((amount) => amount > 0));
  return problem.imageCapacity.some(Number.isFinite) ? [...weighed, imageDimension(problem)] : weighed;
});

/** The dimensions that running VMs use up, which is all but images. */
export const runningDimensionsOf = memoize((problem: Problem): readonly Dimension[] =>
  dimensionsOf(problem).filter(({ weights }) => weights),
);

/** For each place, the VMs that start there: running on it, or with their image in it. */
export const nativesOf = memoize((problem: Problem): readonly (readonly number[])[] => {
  const natives = range(problem.imageCapacity.length).map((): number[] => []);
  problem.origin.forEach((place, vm) => place !== NOWHERE && natives[place].push(vm));
  return natives;
});
