/** The placement model as a source of plans: a good end state within a scope, then given times. It proves nothing. */
import type { Problem, Step } from '../../../core/problem.ts';
import { powerChoices } from '../../search/power-choice.ts';
import { placementInstance, type Placement } from '../data/placement.ts';
import { expectedStartsOf } from '../data/slot-waits.ts';
import { sortIntoKinds, type Kind } from '../subproblem/kinds.ts';
import { region } from '../subproblem/neighbourhoods.ts';
import { patched, sizeOf, type Scope } from '../subproblem/scope.ts';
import { anyHost, shortlist } from '../subproblem/shortlist.ts';
import { Subproblem } from '../subproblem/subproblem.ts';
import type { Session } from './session.ts';
import { withPowerOf } from './timing.ts';

/** About what the embedded build flattens and solves in two seconds, and in one if most of them may have to wait. */
const CANDIDATES = { shortlist: 1400, region: 700, most: 40_000 };
const DEPARTURE_TIMES_PER_HOST = 8;
/** The estimate is itself further off than this. */
const GAP = 0.003;
/** Once there is a plan, a shortlist gets this long, and a millisecond more for each choice. */
const SHORTLIST_MS = 2000;
const ANY_HOST_MS = 5000;
const MOST_PAIRS = 200_000;
const FIRST_HELPERS = 3;
/** The VMs at rest that a region frees, when they are too unlike for it to free them all. */
const RESTING_VMS = 20;

interface Sorted {
  readonly subproblem: Subproblem;
  readonly kinds: readonly Kind[];
}

function sorted(problem: Problem, scope: Scope, most: number): Sorted | undefined {
  const subproblem = new Subproblem(problem, scope);
  const sorting = sortIntoKinds(subproblem, most, expectedStartsOf(subproblem));
  return sorting?.exact ? { subproblem, kinds: sorting.kinds } : undefined;
}

interface Estimated {
  readonly placement?: Placement;
  readonly complete: boolean;
}

async function estimate(session: Session, { subproblem, kinds }: Sorted, mostMs: number): Promise<Estimated> {
  const { scope } = subproblem;
  const aim = { below: Infinity, departureTimesPerHost: DEPARTURE_TIMES_PER_HOST, isEstimate: true };
  const instance = placementInstance(subproblem, kinds, aim);
  if (!instance) return { complete: false };
  const onSolution = ({ steps }: Placement): void => {
    // The best plan may have changed elsewhere in the meantime, and then both gains can often be kept.
    const latest = scope.base.length > 0 ? session.incumbent.best!.steps : scope.base;
    for (const plan of new Set([latest, scope.base])) session.offerEndState(patched(plan, scope, steps));
  };
  const listeners = session.offersAtOnce ? { onSolution } : {};
  const { best, complete } = await session.solve({ ...instance, gap: GAP }, session.patientSlice(mostMs), listeners);
  if (best && !session.offersAtOnce) onSolution(best);
  return { placement: best, complete };
}

/**
 * Places every VM that has a reason to act, on hosts that are drawn afresh. After so many `failures` to find a plan, it
 * also lets more VMs make room, and powers other hosts.
 */
export async function placeShortlist(
  session: Session,
  failures: number,
  share: number,
): Promise<Placement | undefined> {
  if (!session.goesOn()) return undefined;
  const { incumbent, random, budget } = session;
  const choices = powerChoices(session.problem);
  const problem = choices[(failures >> 1) % choices.length];
  const known = incumbent.best?.steps ?? [];
  const scope = shortlist(problem, known, CANDIDATES.shortlist, FIRST_HELPERS * (1 + failures), random);
  const chosen = sizeOf(scope) <= CANDIDATES.most ? sorted(problem, scope, Infinity) : undefined;
  return (
    chosen &&
    (await estimate(session, chosen, Math.min(SHORTLIST_MS + sizeOf(scope), share * budget.remainingMs))).placement
  );
}

/** Places the VMs on any host, if they are of few enough kinds for that. */
export async function placeOnAnyHost(session: Session): Promise<boolean> {
  const [problem] = powerChoices(session.problem);
  const chosen = session.size <= MOST_PAIRS ? sorted(problem, anyHost(problem), CANDIDATES.shortlist) : undefined;
  if (chosen) await estimate(session, chosen, Math.min(ANY_HOST_MS, session.budget.remainingMs / 2));
  return chosen !== undefined;
}

/** Places afresh what a plan does on so many hosts. False when the solver did not finish. */
export async function placeRegion(
  session: Session,
  base: readonly Step[],
  hostCount: number,
  mostMs: number,
): Promise<boolean> {
  const problem = withPowerOf(session.problem, base);
  const within = (resting: number, most: number): Sorted | undefined =>
    sorted(problem, region(problem, base, hostCount, resting, session.random), most);
  const chosen = within(Infinity, CANDIDATES.region) ?? within(RESTING_VMS, CANDIDATES.most);
  return chosen !== undefined && (await estimate(session, chosen, mostMs)).complete;
}
