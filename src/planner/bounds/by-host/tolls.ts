import { range, sumOf } from '../../../core/collections.ts';
import type { Problem } from '../../../core/problem.ts';
import { Random } from '../../../core/random.ts';
import { decompose } from './decompose.ts';
import { Rents, type Bids } from './gatherings.ts';
import { HostSearch, type Outcome } from './host-search.ts';
import type { Amounts, Decomposition, HostPart } from './types.ts';
import { measuresFor } from './valuations.ts';

/** The tolls are adjusted after this much work or more, so in a large cluster each step looks at a sample of the hosts. */
const NODES_PER_STEP = 15_000;
const STEPS_PER_ROUND = 30;
const MOST_ROUNDS = 7;
/** How far a toll moves in one step, as a share of its VMs' migration time. It shrinks after a round in which the tolls settle. */
const [FIRST_STRIDE, LAST_STRIDE, SHRINKAGE] = [0.3, 0.005, 0.3];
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
  nodes = 0;

  constructor(whole: Decomposition) {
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

/**
 * Yields ever better lower bounds on a plan's cost, and its work after each host so that the thread can be shared.
 * It begins with no tolls, then raises those of the sizes that more VMs leave with than arrive, by stochastic subgradient ascent.
 */
export function* boundsByHost(problem: Problem): Generator<BoundProgress, void> {
  const hosts = new Hosts(decompose(problem));
  const { sizes, hostCount } = hosts.whole;
  const order = new Random(0).shuffled(range(hostCount));
  let [next, best] = [0, 0];
  /** Solves the next hosts, all of them at most, and returns the surplus of each size for each host solved. */
  function* sample(tolls: Float64Array, nodes: number): Generator<BoundProgress, Float64Array> {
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
      best = Math.max(best, hosts.bound(bids, tolls));
      yield { work: hosts.nodes, bound: best };
    }
    return surplus.map((count, size) => count / bids.length + sizes[size].newcomers / hostCount);
  }

  const tolls = new Float64Array(sizes.length);
  if ((yield* sample(tolls, Infinity)).every((surplus) => surplus === 0)) return;
  const spread = new Float64Array(sizes.length);
  let steps = 0;
  for (let round = 0, stride = FIRST_STRIDE; round < MOST_ROUNDS && stride >= LAST_STRIDE; round++) {
    const before = best;
    const mean = new Float64Array(sizes.length);
    for (let step = 0; step < STEPS_PER_ROUND; step++) {
      const surplus = yield* sample(tolls, NODES_PER_STEP);
      if (hostCount <= FEW_HOSTS && surplus.every((count) => count === 0)) return;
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
      stride *= SHRINKAGE;
    }
    yield* sample(tolls, Infinity);
    if (best === before) return;
  }
}
