/** The flow model, solved with ever finer periods and streams. Each solve gives a bound, and end states to give times to. */
import { largest, sumOf } from '../../../core/collections.ts';
import { costOf } from '../../../core/plan.ts';
import type { Primitive } from '../../../core/primitives.ts';
import type { Problem, Step } from '../../../core/problem.ts';
import { crowdedHostsOf } from '../../bounds/obligations.ts';
import { likelyActors } from '../../bounds/sizes.ts';
import { runningDimensionsOf } from '../../problem/loads.ts';
import { isSlotLimit } from '../../search/space.ts';
import { UNLIMITED } from '../data/dzn.ts';
import { flowInstance } from '../flow/data.ts';
import type { Flow } from '../flow/decode.ts';
import { stepsOf } from '../flow/matching.ts';
import { networkOf, type Network } from '../flow/network.ts';
import { finerPeriods, firstPeriods, periodStartAt } from '../flow/periods.ts';
import { sortIntoStreams } from '../flow/streams.ts';
import type { Session } from './session.ts';

/** A variable counts one departure or arrival in one period. The embedded build solves the first number of them in about 3 s. */
const VARIABLES = { first: 3000, firstPerSecond: 300, growth: 1.75, most: 20_000, toPresolve: 1500 };
const PERIODS = { least: 3, first: 9, more: 5 };
/** Periods that hide more than this share of the best plan's cost give no better bound than cheaper arguments do. */
const MOST_HIDDEN = 0.04;
/** A small cluster can afford more streams: so many for all its hosts together. */
const STREAMS = { usual: 12, onAllHosts: 200 };
const MOST_HOSTS = 100;
/** A flow with more arrivals gives only a bound: matching them takes the main thread for too long. */
const MOST_DRAFTED = 400;
/** Larger amounts would strain a solver's tolerances. */
const LARGEST_AMOUNT = 1e7;
/** One solve may take this long, or this share of what is left. */
const SOLVE = { ms: 10_000, share: 0.5 };

/** Whether the model knows what makes this problem's plans dear. Its bound holds for any, but would be weak. */
export function suitsFlow({ problem, budget, options }: Session): boolean {
  const known = ['allowedHosts', 'pinned', 'limit', 'disjoint', 'sameGroup'];
  const keepsOn = (each: Primitive): boolean =>
    each.kind === 'hostPower' &&
    each.online &&
    each.hosts.every((host) => problem.cluster.hosts[host].state !== 'offline');
  const isLinearSolver = !budget.work && !/gecode|chuffed/.test(options.solver ?? '');
  return (
    isLinearSolver &&
    problem.objective === 'cost' &&
    problem.cluster.hosts.length <= MOST_HOSTS &&
    problem.network.linkMbps.length === 0 &&
    problem.primitives.every((each) => known.includes(each.kind) || isSlotLimit(each) || keepsOn(each)) &&
    isCountable(problem)
  );
}

function isCountable(problem: Problem): boolean {
  const amounts = runningDimensionsOf(problem).flatMap(({ weights }) => [
    largest(weights!.now),
    largest(weights!.next),
  ]);
  const longest = largest(Object.values(problem.seconds).map(largest));
  return largest(amounts) <= LARGEST_AMOUNT && longest * problem.origin.length < UNLIMITED;
}

const widthOf = ({ departures, arrivals }: Network): number =>
  sumOf([...departures, ...arrivals], ({ length }) => length);

/** Gives a flow that is cheaper than the best plan and shows what to refine: the cheapest, or one under a known bound. */
async function solveFlow(session: Session, network: Network, periods: readonly number[]): Promise<Flow | undefined> {
  const { incumbent, budget, options, bestScore: below } = session;
  const onBound = (bound: number): void => incumbent.raiseBound(Math.min(below, bound), 'flow-model');
  let newest: Flow | undefined;
  const useDraft = async (flow: Flow): Promise<void> => {
    if (flow !== newest || flow.arriving.length > MOST_DRAFTED || !session.goesOn()) return;
    const steps = stepsOf(network, flow);
    session.offerEndState(steps, 'flow-model');
    if (flow.cost < session.bestScore) await options.polish?.(steps);
  };
  let drafting = Promise.resolve();
  const futile = new AbortController();
  const onSolution = (flow: Flow): void => {
    newest = flow;
    if (flow.cost <= incumbent.lowerBound) futile.abort();
    drafting = drafting.then(() => useDraft(flow));
    // A failure is thrown once the solver has ended.
    drafting.catch(() => {});
  };
  const skipsPresolve = widthOf(network) * periods.length > VARIABLES.toPresolve;
  const slice = session.slice(Math.max(SOLVE.ms, SOLVE.share * budget.remainingMs)).portion(1, futile.signal);
  const instance = { ...flowInstance(network, periods, below), skipsPresolve };
  const { complete, best } = await session.solve(instance, slice, { onSolution, onBound });
  if (complete) onBound(best?.cost ?? below);
  await drafting;
  return complete || futile.signal.aborted ? best : undefined;
}

/** The model sees the queues of crowded hosts whatever its periods are, and other waits only as far as they reach a period. */
function isTooCoarse(problem: Problem, steps: readonly Step[], periods: readonly number[]): boolean {
  const crowded = crowdedHostsOf(problem);
  const waiters = steps.filter(({ kind, from }) => kind !== 'migrate' || !crowded.has(from));
  return sumOf(waiters, ({ start }) => start - periodStartAt(periods, start)) > MOST_HIDDEN * costOf(steps);
}

/** Starts from the best plan, and goes on while each solve shows where the model was too coarse. False if the problem is too large for it. */
export async function solveFlows(session: Session): Promise<boolean> {
  const { problem, incumbent, budget } = session;
  const known = (): readonly Step[] => incumbent.best!.steps;
  const expected = new Set(likelyActors(problem));
  const networkNow = (): Network => {
    for (const { vm } of known()) expected.add(vm);
    return networkOf(
      problem,
      sortIntoStreams(problem, expected, Math.max(STREAMS.usual, STREAMS.onAllHosts / problem.cluster.hosts.length)),
    );
  };
  let network = networkNow();
  let variables = Math.max(VARIABLES.first, (VARIABLES.firstPerSecond * budget.remainingMs) / 1000);
  const affordable = (wanted: number): number =>
    Math.min(wanted, Math.round(Math.min(VARIABLES.most, variables) / widthOf(network)));
  if (network.streams.length === 0 || affordable(PERIODS.first) < PERIODS.least - 1) return false;
  let periods = firstPeriods(network, known(), Math.max(PERIODS.least, affordable(PERIODS.first)));
  if (affordable(PERIODS.first) < PERIODS.first && isTooCoarse(problem, known(), periods)) return false;
  for (let flow; session.goesOn() && (flow = await solveFlow(session, network, periods));) {
    for (const { group } of flow.leaving) if (group.vms.length > 0) expected.add(group.vms[0]);
    variables *= VARIABLES.growth;
    const finer = finerPeriods(network, periods, flow, known(), affordable(periods.length + PERIODS.more));
    const before = JSON.stringify([network.streams, periods]);
    [network, periods] = [networkNow(), finer];
    if (JSON.stringify([network.streams, periods]) === before) break;
  }
  return true;
}
