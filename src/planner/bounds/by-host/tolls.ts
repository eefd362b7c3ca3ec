import { range, sumOf } from '../../../core/collections.ts';
import type { Problem } from '../../../core/problem.ts';
import { Random } from '../../../core/random.ts';
import { obligationsOf } from '../obligations.ts';
import { decompose } from './decompose.ts';
import { Rents, type Bids } from './gatherings.ts';
import { HostSearch, type Outcome } from './host-search.ts';
import type { Amounts, Decomposition, HostPart } from './types.ts';
import { measuresFor } from './valuations.ts';

/** The tolls are adjusted after this much work or more, so in a large cluster each step looks at a sample of the hosts. */
const NODES_PER_STEP = 15_000;
const STEPS_PER_ROUND = 30;
const MOST_ROUNDS = 7;
/** A round that raises the bound by less than this share is the last. */
const LEAST_GAIN = 0.0005;
/**
 * How far a toll moves in one step, as a share of its VMs' migration time. It shrinks after a round in which the tolls settle.
 * Beside overloads, a toll that overshoots makes every arrival tempting, and the hosts' searches then give up.
 */
const STRIDE = { first: 0.3, besideOverloads: 0.1, ofFineSizes: 0.03, last: 0.0005, shrinkage: 0.3 };
const FINE_SIZES = { most: 48, negligible: 0.0005 };
/** Up to this many hosts are never sampled. */
const FEW_HOSTS = 16;

export interface BoundProgress {
  /** Nodes of search so far, each about as dear as a try of the local search. */
  readonly work: number;
  readonly bound?: number;
}

/** The hosts' parts, solved under tolls. */
class Hosts {
  readonly whole: Decomposition;
  readonly rents: Rents;
  private readonly searches: ({ part: HostPart; list: HostSearch[] } | undefined)[];
  private measures: readonly Amounts[] | undefined;
  nodes: number;

  constructor(whole: Decomposition, nodes = 0) {
    this.nodes = nodes;
    this.whole = whole;
    this.rents = new Rents(whole);
    this.searches = range(whole.hostCount).map(() => undefined);
  }

  /** Solves one host, and adds to `surplus` how many more VMs of each size it sends than it takes. */
  solve(host: number, tolls: Float64Array, surplus: Float64Array): Bids {
    const { whole, rents } = this;
    if (!this.searches[host]) {
      const part = whole.partOf(host);
      this.searches[host] = { part, list: part.alternatives.map((each) => new HostSearch(whole, part, each)) };
    }
    const { part, list } = this.searches[host];
    const { gatherings } = part;
    this.measures ??= measuresFor(whole.sizes, part.room.length);
    const costs = Array<number>(1 << gatherings.length).fill(Infinity);
    let best: Outcome | undefined;
    let least = Infinity;
    for (const search of list) {
      const { homes } = search.alternative;
      const outcome = search.solve(tolls, this.measures, costs[homes]);
      this.nodes += outcome.nodes;
      if (outcome.bound >= costs[homes]) continue;
      costs[homes] = outcome.bound;
      const cost = outcome.bound + rents.of(gatherings, homes);
      if (cost < least - 1e-3) [best, least] = [outcome, cost];
    }
    for (const { size, leastToll } of best?.departures ?? [])
      if (size >= 0 && tolls[size] >= leastToll) surplus[size]++;
    for (const size of best?.arrivals ?? []) surplus[size]--;
    return { gatherings, costs };
  }

  /** The bound from the bids of all the hosts. */
  bound(bids: readonly Bids[], tolls: Float64Array): number {
    const { fixedCost, sizes } = this.whole;
    const newcomers = sumOf(sizes.keys(), (size) => sizes[size].newcomers * tolls[size]);
    return Math.ceil(fixedCost + newcomers + this.rents.settle(bids) - 1e-3);
  }
}

/** The tolls that gave the best bound, for each VM. */
type Tolls = (vm: number) => number;

/**
 * Raises the tolls of the sizes that more VMs leave with than arrive, by stochastic subgradient ascent. It gives the best
 * tolls, or nothing if they balance exactly.
 */
function* ascend(hosts: Hosts, firstStride: number, first: Tolls): Generator<BoundProgress, Tolls | undefined> {
  const { sizes, hostCount } = hosts.whole;
  const order = new Random(0).shuffled(range(hostCount));
  const tolls = Float64Array.from(sizes, ({ vms }) => first(vms[0]));
  let [next, best, bestTolls] = [0, 0, tolls.slice()];
  /** Solves the next hosts, all of them at most, and returns the surplus of each size for each host solved. */
  function* sample(nodes: number): Generator<BoundProgress, Float64Array> {
    const surplus = new Float64Array(sizes.length);
    const bids: Bids[] = [];
    for (
      const enough = hosts.nodes + nodes;
      bids.length < hostCount && (hosts.nodes < enough || hostCount <= FEW_HOSTS);
    ) {
      bids.push(hosts.solve(order[next++ % hostCount], tolls, surplus));
      yield { work: hosts.nodes };
    }
    if (bids.length === hostCount) {
      const bound = hosts.bound(bids, tolls);
      if (bound > best) [best, bestTolls] = [bound, tolls.slice()];
      yield { work: hosts.nodes, bound: best };
    }
    return surplus.map((count, size) => count / bids.length + sizes[size].newcomers / hostCount);
  }

  if ((yield* sample(Infinity)).every((surplus) => surplus === 0)) return undefined;
  const spread = new Float64Array(sizes.length);
  for (let [round, steps, stride] = [0, 0, firstStride]; round < MOST_ROUNDS && stride >= STRIDE.last; round++) {
    const before = best;
    const mean = new Float64Array(sizes.length);
    for (let step = 0; step < STEPS_PER_ROUND; step++) {
      const surplus = yield* sample(NODES_PER_STEP);
      if (hostCount <= FEW_HOSTS && surplus.every((count) => count === 0)) return undefined;
      const weight = Math.max(0.1, 1 / ++steps);
      sizes.forEach(({ seconds }, size) => {
        spread[size] += weight * (surplus[size] ** 2 - spread[size]);
        if (surplus[size] !== 0)
          tolls[size] = Math.max(0, tolls[size] + (stride * seconds * surplus[size]) / Math.sqrt(spread[size]));
        if (step >= STEPS_PER_ROUND / 2) mean[size] += tolls[size] / (STEPS_PER_ROUND / 2);
      });
    }
    const isClimbing = sizes.some(
      ({ seconds }, size) => tolls[size] - mean[size] > (stride * seconds * STEPS_PER_ROUND) / 10,
    );
    if (!isClimbing) {
      tolls.set(mean);
      stride *= STRIDE.shrinkage;
    }
    yield* sample(Infinity);
    if (best <= (1 + LEAST_GAIN) * before) break;
  }
  return (vm) => bestTolls[sizes.findIndex(({ vms }) => vms.includes(vm))];
}

/**
 * Yields ever better lower bounds on a plan's cost, and its work after each host so that the thread can be shared.
 * Tolls settle quickly for a few sizes. Those are then cut finer, which rounds less away, and begin with the same tolls.
 */
export function* boundsByHost(problem: Problem): Generator<BoundProgress, void> {
  const hasOverloads = obligationsOf(problem).faults.some(({ host }) => host !== undefined);
  const coarse = new Hosts(decompose(problem));
  const tolls = yield* ascend(coarse, hasOverloads ? STRIDE.besideOverloads : STRIDE.first, () => 0);
  // Exact amounts matter where an overload is cured by the VMs that need the most of what is lacking.
  if (!tolls || !hasOverloads) return;
  const fine = new Hosts(decompose(problem, FINE_SIZES), coarse.nodes);
  if (fine.whole.sizes.length > coarse.whole.sizes.length) yield* ascend(fine, STRIDE.ofFineSizes, tolls);
}
