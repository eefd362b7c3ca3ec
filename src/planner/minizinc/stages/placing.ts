// The uses of the placement model.
import { getOrCreate, sumOf } from '../../../core/collections.ts';
import { Subproblem } from '../subproblem/subproblem.ts';
import { sortIntoKinds, type Sorting } from '../subproblem/kinds.ts';
import { placementInstance, type Placement } from '../data/placement.ts';
import { varietyOf, wholeScope, type Freedom, type Scope } from '../subproblem/scope.ts';
import type { Session } from './session.ts';

/** What the embedded build can flatten and bound in a given time, and at the most. */
const CANDIDATES_PER_SECOND = 1200;
const CANDIDATES = { least: 3000, most: 40_000 };
/** Departure times make the model several times slower to solve. */
const DEPARTURE_TIME_SLOWDOWN = 2;
const MAX_DEPARTURE_TIMES_PER_HOST = 3;
/** The most entries in the VMs' lists of hosts, which are made on the main thread. */
const MAX_LISTED_HOSTS = 300_000;

export interface Placed {
  /** The best end state found, which is viable. */
  readonly placement?: Placement;
  /** True when the solver finished in time. */
  readonly complete: boolean;
}

function affordableCandidates({ budget }: Session, share: number): number {
  const inTime = budget.work ? 0 : (budget.remainingMs / 1000) * share * CANDIDATES_PER_SECOND;
  return Math.min(CANDIDATES.most, Math.max(CANDIDATES.least, inTime));
}

/** `onBound` hears of scores that no plan within the subproblem's scope beats. */
async function place(
  session: Session,
  subproblem: Subproblem,
  { kinds, exact }: Sorting,
  {
    share,
    departureTimesPerHost,
    onBound,
  }: { share: number; departureTimesPerHost: number; onBound?: (score: number) => void },
): Promise<Placed> {
  const { offersAtOnce } = session;
  // Knowing that no end state beats the best plan proves it, and is quicker to find out than the optimum.
  const below = session.bestScore;
  const instance = placementInstance(subproblem, kinds, { below, departureTimesPerHost });
  if (!instance) return { complete: false };
  let bound = 0;
  const { complete, best } = await session.solve(instance, session.budget.portion(share), {
    onSolution({ steps }) {
      if (offersAtOnce) session.offerEndState(steps);
    },
    onBound(objectiveBound) {
      bound = Math.max(bound, Math.min(below, instance.scoreBound(objectiveBound)));
      if (offersAtOnce) onBound?.(bound);
    },
  });
  if (best && !offersAtOnce) session.offerEndState(best.steps);
  onBound?.(complete ? (best?.score ?? below) : bound);
  return { complete, placement: exact ? best : undefined };
}

/** VMs on different hosts are of one kind only if each may also come back to its own. */
function sharingLists({ free, switchable }: Scope): Scope {
  const shared = new Map<boolean, Freedom>();
  const widened = ({ places, migrations }: Freedom): Freedom =>
    getOrCreate(shared, migrations > 0, () => ({ places, migrations: migrations > 0 ? 2 : 0 }));
  return { base: [], switchable, free: new Map(Array.from(free, ([vm, freedom]) => [vm, widened(freedom)])) };
}

/** Places the whole problem, so that what it finds is a bound. */
export class WholePlacement {
  private readonly session: Session;
  private readonly subproblem: Subproblem | undefined;

  /** `reduced` holds every plan that beats the best one. */
  constructor(session: Session, reduced?: Scope) {
    const { problem } = session;
    const isTooLarge =
      problem.origin.length > CANDIDATES.most || varietyOf(problem) * problem.imageCapacity.length > MAX_LISTED_HOSTS;
    this.session = session;
    this.subproblem = isTooLarge
      ? undefined
      : new Subproblem(problem, reduced ? sharingLists(reduced) : wholeScope(problem));
  }

  /** The finest kinds that can be placed in a share of the budget. */
  sort(share: number): Sorting | undefined {
    return this.subproblem && sortIntoKinds(this.subproblem, affordableCandidates(this.session, share));
  }

  /** How many departure times for each host can be added in a share of the budget. */
  affordableDepartureTimes({ kinds }: Sorting, share: number): number {
    if (this.session.problem.objective !== 'cost') return 0;
    const candidates = sumOf(kinds, (kind) => kind.candidates.length);
    const count = Math.floor(affordableCandidates(this.session, share) / candidates / DEPARTURE_TIME_SLOWDOWN);
    return Math.min(MAX_DEPARTURE_TIMES_PER_HOST, count);
  }

  async solve(sorting: Sorting, share: number, departureTimesPerHost = 0): Promise<Placed> {
    const { session, subproblem } = this;
    if (!subproblem || !session.goesOn()) return { complete: false };
    const onBound = (score: number): void => session.incumbent.raiseBound(score, 'placement-model');
    return place(session, subproblem, sorting, { share, departureTimesPerHost, onBound });
  }
}
