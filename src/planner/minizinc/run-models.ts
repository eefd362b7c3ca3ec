import { range } from '../../core/collections.ts';
import type { Budget } from '../budget.ts';
import type { Incumbent } from '../incumbent.ts';
import { maySplit } from '../search/parallel/team.ts';
import { share } from '../solve.ts';
import type { Placement } from './data/placement.ts';
import { placeOnAnyHost, placeShortlist } from './stages/estimating.ts';
import { solveFlows, suitsFlow } from './stages/flowing.ts';
import { improve } from './stages/improving.ts';
import { WholePlacement } from './stages/placing.ts';
import { follow, scheduleWhole } from './stages/scheduling.ts';
import { Session, type ModelOptions } from './stages/session.ts';
import { reducedScope } from './subproblem/reduction.ts';
import { sizeOf, type Scope } from './subproblem/scope.ts';

/** Up to so many pairs of a VM and a place, the schedule model is left to finish its proof. */
export const TINY = 60;
/** Up to this size it is tried on the whole problem, and up to the next when nothing else has found a plan. */
const SMALL = 400;
const LAST_RESORT = 5000;
/** Up to this size a proof is likely, so it is tried before any search for a better plan. */
const PROOF_FIRST = 1200;
/** Reducing a problem works out one bound for each VM. */
const MOST_VMS_TO_REDUCE = 300;

/** Each stage's share of the budget that is left when it starts. */
const SHARE = { shortlist: 0.5, placement: 0.6, waits: 0.5, firstPlan: 0.4, whole: 0.5 };
/** A placement of VMs that are only roughly sized gives no plan, and a bound that narrows no smaller gap than this. */
const WIDE_GAP = 0.1;
const SHORTLISTS = 3;
const BYSTANDERS = [0, 30, 100, 300];

async function solveTiny(session: Session): Promise<void> {
  const whole = new WholePlacement(session);
  const sorting = whole.sort(SHARE.placement);
  const placed =
    sorting && (await whole.solve(sorting, SHARE.placement, whole.affordableDepartureTimes(sorting, SHARE.placement)));
  await scheduleWhole(session, 1, { hint: placed?.placement });
}

/** The placement model on the whole problem, with waits for room if there is still a gap. It gives the last end state. */
async function bound(session: Session, reduced?: Scope): Promise<Placement | undefined> {
  const whole = new WholePlacement(session, reduced);
  const sorting = whole.sort(SHARE.placement);
  if (!sorting) return undefined;
  if (!sorting.exact && session.incumbent.lowerBound > (1 - WIDE_GAP) * session.bestScore) return undefined;
  const { placement, complete } = await whole.solve(sorting, SHARE.placement);
  const departureTimes = complete && sorting.exact ? whole.affordableDepartureTimes(sorting, SHARE.waits) : 0;
  return (departureTimes > 0 && (await whole.solve(sorting, SHARE.waits, departureTimes)).placement) || placement;
}

/** Looks for a first plan, going on to dearer models while there is none. One that finishes proves that there is none. */
export async function findPlan(session: Session): Promise<void> {
  const { incumbent, size } = session;
  let placement: Placement | undefined;
  for (let failures = 0; failures < SHORTLISTS && !incumbent.best; failures++) {
    placement = await placeShortlist(session, failures, SHARE.shortlist);
    if (!placement && failures === 0 && !incumbent.best) placement = await bound(session);
    // An end state that could not be given times takes pivots, or an order that only the schedule model finds.
    if (placement) break;
  }
  if (!incumbent.best && size <= SMALL) await scheduleWhole(session, SHARE.whole, { hint: placement });
  for (const bystanders of BYSTANDERS) {
    if (!placement || incumbent.best || !(await follow(session, placement, bystanders, SHARE.firstPlan))) break;
  }
  if (!incumbent.best && size <= LAST_RESORT) await scheduleWhole(session, 1, { hint: placement });
}

/** Tries to prove the best plan, or at least to raise the bound. */
async function prove(session: Session): Promise<void> {
  const { incumbent, problem, budget } = session;
  if (!incumbent.best || !session.goesOn()) return;
  const mayReduce = problem.objective === 'cost' && problem.origin.length <= MOST_VMS_TO_REDUCE;
  const reduced = mayReduce ? await share(reducedScope(problem, incumbent.best.steps, session.bestScore)) : undefined;
  const isSmall = session.size <= SMALL || (reduced !== undefined && sizeOf(reduced) <= 2 * SMALL);
  const bounding = bound(session, reduced);
  // Either model may be the one with a quick proof, and a start-up is most of what that takes.
  if (budget.work) await bounding;
  await Promise.all([bounding, isSmall && scheduleWhole(session, SHARE.whole, { reduced })]);
}

/** A second thread of search gains more on a large plan than the models' neighbourhoods do. */
function isCoreWanted({ incumbent: { best }, options, budget }: Session): boolean {
  return options.besideSearch === true && !budget.work && best !== undefined && maySplit(best.steps.length);
}

/** The placement model's own idea of a good plan, which may be far from the best one so far. */
async function placeAfresh(session: Session): Promise<void> {
  if (session.size <= PROOF_FIRST || isCoreWanted(session)) return;
  if (session.options.workers > 1 || !(await placeOnAnyHost(session)))
    await placeShortlist(session, 0, SHARE.shortlist);
}

async function lead(session: Session): Promise<void> {
  const { incumbent, size, options } = session;
  if (size <= TINY) return solveTiny(session);
  const hadPlan = incumbent.best !== undefined;
  if (!hadPlan) await findPlan(session);
  const hasFlowed = incumbent.best !== undefined && suitsFlow(session) && (await solveFlows(session));
  if (hadPlan && !hasFlowed) await placeAfresh(session);
  if (size > PROOF_FIRST && !options.besideSearch) await improve(session, 'while it pays');
  await prove(session);
}

/**
 * Offers the incumbent plans and bounds from the models, until it is settled or the budget ends. Beside a local search that
 * can use their cores, it returns once it has tried for a bound. It needs no plan to start from, and takes up those that
 * others offer.
 */
export async function runModels(incumbent: Incumbent, budget: Budget, options: ModelOptions): Promise<void> {
  const session = new Session(incumbent, budget, options, () => incumbent.settled);
  const helpers = range(budget.work || session.size <= TINY || isCoreWanted(session) ? 0 : options.workers - 1);
  const help = async (helper: number): Promise<void> => {
    if (helper === 0 && (await placeOnAnyHost(session))) return;
    if (!incumbent.best) await placeShortlist(session, 1 + helper, SHARE.shortlist);
  };
  const goOn = async (): Promise<void> => {
    if (isCoreWanted(session)) return;
    await improve(session, options.besideSearch && (budget.work || !incumbent.best) ? 'while it pays' : 'to the end');
  };
  await session.run(() => Promise.all([lead(session), ...helpers.map(help)].map((first) => first.then(goOn))));
}
