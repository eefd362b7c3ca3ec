/** Proves a small problem by trying every end state. That leaves out time and N+1, so what it finds is a bound. */
import { balanceScore, gaugesOf, maxMovesOf, SCORE_PER_POINT } from '../../core/balance.ts';
import { sumOf } from '../../core/collections.ts';
import { NOWHERE } from '../../core/problem.ts';
import { finalHosts, penaltyOf } from '../../core/score.ts';
import { leastPenalty } from '../bounds/penalties.ts';
import type { Budget } from '../budget.ts';
import type { Incumbent } from '../incumbent.ts';
import type { Balancer } from './balancer.ts';
import { stepsTo } from './end-states.ts';

/** A few tenths of a second of work. */
const MOST_STATES = 600_000;
/** An end state that its unevenness does not rule out is read whole. So many VMs and hosts are read in all. */
const MOST_READ = 3_000_000;
/** The recursion is as deep as there are VMs. */
const MOST_VMS = 1000;
/** How many of the best end states are given times, until one can be. */
const MOST_OFFERS = 40;

interface EndState {
  readonly hosts: Int32Array;
  readonly score: number;
  readonly price: number;
}

function choose(items: number, taken: number): number {
  return taken === 0 ? 1 : (choose(items - 1, taken - 1) * items) / taken;
}

/** VMs that nothing tells apart, so that it matters only how many of them go where. */
function twinsOf({ candidate: { space, assignment } }: Balancer, { problem }: Incumbent): number[][] {
  const twins = new Map<string, number[]>();
  const amounts = [...gaugesOf(problem).map((gauge) => gauge.amounts.next), problem.seconds.migrate];
  for (const vm of space.choosers.filter((each) => space.action[each] !== 'suspend')) {
    const isPlain = space.keepsRunning[vm] && !space.domains.isRestricted(vm) && !assignment.occupancy;
    const terms = assignment.termsOf(vm);
    const needs = space.landing.subarray(vm * space.width, (vm + 1) * space.width);
    const key =
      isPlain && terms.length === 0
        ? [problem.origin[vm], needs, amounts.map((each) => each[vm]), problem.cluster.vms[vm].durations?.migrate]
        : [-1, vm];
    twins.set(key.join(' '), [...(twins.get(key.join(' ')) ?? []), vm]);
  }
  return [...twins.values()];
}

/** Raises the bound and offers the best end states, and returns false if it could not try them all. */
export function* enumerateEndStates(
  balancer: Balancer,
  incumbent: Incumbent,
  budget: Budget,
): Generator<void, boolean> {
  const { problem } = incumbent;
  const { evenness, counted, candidate } = balancer;
  const { space, assignment } = candidate;
  if (space.choosers.length > MOST_VMS) return false;
  const maxMoves = maxMovesOf(problem);
  const twins = twinsOf(balancer, incumbent);
  const homeOf = (vm: number): number => (space.keepsRunning[vm] ? problem.origin[vm] : NOWHERE);
  const elsewhere = twins.map(([vm]) =>
    [...counted.keys()].filter((host) => host !== homeOf(vm) && space.mayEnd(vm, host)),
  );

  // The number of end states with each number of migrations.
  let counts = [1];
  for (const [kind, vms] of twins.entries()) {
    const places = elsewhere[kind].length;
    const ways = space.keepsRunning[vms[0]]
      ? Array.from({ length: vms.length + 1 }, (_, gone) => choose(places + gone - 1, gone))
      : [places];
    const before = counts;
    counts = Array.from({ length: Math.min(maxMoves + 1, before.length + ways.length - 1) }, (_, moves) =>
      sumOf(ways.keys(), (gone) => ways[gone] * (before[moves - gone] ?? 0)),
    );
    if (sumOf(counts, Number) > MOST_STATES) return false;
  }

  const best = incumbent.best!;
  balancer.adopt(best.steps);
  const known = finalHosts(problem, best.steps);
  const order = twins.flatMap((vms, kind) => vms.map((vm, nth) => ({ vm, kind, left: vms.length - nth })));
  order.sort((a, b) => space.keepsRunning[a.vm] - space.keepsRunning[b.vm]);
  const hosts = known.slice();
  for (const { vm } of order) hosts[vm] = homeOf(vm);
  evenness.reset(hosts);
  let found: EndState[] = [];
  let limit = best.score;
  const ranked = (): EndState[] => found.sort((a, b) => a.score - b.score || a.price - b.price).slice(0, MOST_OFFERS);

  const unescapable = leastPenalty(problem, () => 0);
  let [read, gaveUp] = [0, false];

  const judge = (): void => {
    if (SCORE_PER_POINT * (evenness.value + unescapable) > limit + 1) return;
    read += hosts.length + counted.length;
    gaveUp ||= read > MOST_READ || budget.expired;
    const score = balanceScore(problem, hosts, counted) + SCORE_PER_POINT * penaltyOf(problem, hosts);
    const price = sumOf(order, ({ vm }) => space.price(vm, hosts[vm], NOWHERE));
    if (score > limit || (score === best.score && price >= best.cost)) return;
    for (const { vm } of order) if (hosts[vm] !== assignment.to[vm]) assignment.set(vm, hosts[vm]);
    const isViable =
      assignment.terms.every(({ soft, value }) => soft || value === 0) &&
      counted.every((_, host) => !assignment.isOverloaded(host));
    assignment.undo();
    if (isViable) found.push({ hosts: hosts.slice(), score, price });
    if (found.length < 2 * MOST_OFFERS) return;
    found = ranked();
    limit = found.at(-1)!.score;
  };
  /** Sends the VM at `at` to each of its hosts from the `first` on. Its later twins go no lower, or stay. */
  const send = (at: number, first: number, moves: number): void => {
    const { vm, kind, left } = order[at];
    const home = homeOf(vm);
    for (let choice = first; choice < elsewhere[kind].length && !gaveUp; choice++) {
      evenness.move(vm, home, (hosts[vm] = elsewhere[kind][choice]));
      const made = moves + space.keepsRunning[vm];
      if (left > 1 && made < maxMoves) send(at + 1, choice, made);
      visit(at + left, made);
      evenness.move(vm, hosts[vm], home);
    }
    hosts[vm] = home;
  };
  /** Tries every end state in which only VMs from `from` on go elsewhere. */
  const visit = (from: number, moves: number): void => {
    if (from < order.length && !space.keepsRunning[order[from].vm]) return send(from, 0, moves);
    judge();
    for (let at = from; at < order.length && moves < maxMoves; at += order[at].left) send(at, 0, moves);
  };
  visit(0, 0);

  found = ranked();
  for (const state of found) {
    if ((state.score - incumbent.best!.score || state.price - incumbent.best!.cost) >= 0) break;
    const steps = stepsTo(balancer, best.steps, state.hosts);
    if (steps) incumbent.offer(steps, 'branch-and-bound');
    yield;
  }
  if (!gaveUp) incumbent.raiseBound(found[0]?.score ?? best.score, 'branch-and-bound');
  return !gaveUp;
}
