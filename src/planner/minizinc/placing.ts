// The uses of the placement model.
import { sumOf } from '../../core/collections.ts';
import { finalHosts } from '../../core/score.ts';
import { Cast } from './cast.ts';
import { sortIntoKinds, type Sorting } from './kinds.ts';
import { troubleSpots } from './neighbourhoods.ts';
import { placementInstance, type Placement } from './placement-model.ts';
import { sizeOf, varietyOf, wholeScope } from './scope.ts';
import type { Session } from './session.ts';

/** What the embedded build can flatten and bound in a given time, and at the most. */
const BERTHS_PER_SECOND = 1200;
const BERTHS = { least: 3000, most: 40_000 };
/** Checkpoints make the model several times slower to solve. */
const CHECKPOINT_SLOWDOWN = 2;
const MAX_CHECKPOINTS_PER_HOST = 3;
/** The most entries in the VMs' lists of hosts, which are made on the main thread. */
const MAX_LISTED_HOSTS = 300_000;

export interface Placed {
  /** The best end state found, which is viable. */
  readonly placement?: Placement;
  /** True when the solver finished in time. */
  readonly complete: boolean;
}

function affordableBerths({ budget }: Session, share: number): number {
  const inTime = budget.work ? 0 : (budget.remainingMs / 1000) * share * BERTHS_PER_SECOND;
  return Math.min(BERTHS.most, Math.max(BERTHS.least, inTime));
}

/** `onBound` hears of scores that no plan within the cast's scope beats. */
async function place(
  session: Session,
  cast: Cast,
  { kinds, exact }: Sorting,
  {
    share,
    checkpointsPerHost,
    onBound,
  }: { share: number; checkpointsPerHost: number; onBound?: (score: number) => void },
): Promise<Placed> {
  const { problem, options, offersAtOnce } = session;
  // Knowing that no end state beats the best plan proves it, and is quicker to find out than the optimum.
  const below = session.bestScore;
  const instance = placementInstance(cast, kinds, { below, checkpointsPerHost });
  if (!instance) return { complete: false };
  let bound = 0;
  const { complete, best } = await session.solve(instance, session.budget.portion(share), {
    onSolution({ steps }) {
      if (exact) options.onPlacement?.(finalHosts(problem, steps));
      if (offersAtOnce) session.offer(steps, 'placement-model');
    },
    onBound(objectiveBound) {
      bound = Math.max(bound, Math.min(below, instance.scoreBound(objectiveBound)));
      if (offersAtOnce) onBound?.(bound);
    },
  });
  if (best && !offersAtOnce) session.offer(best.steps, 'placement-model');
  onBound?.(complete ? (best?.score ?? below) : bound);
  return { complete, placement: exact ? best : undefined };
}

/** Places the whole problem, so that what it finds is a bound. */
export class WholePlacement {
  private readonly session: Session;
  private readonly cast: Cast | undefined;

  constructor(session: Session) {
    const { problem } = session;
    const isTooLarge =
      problem.origin.length > BERTHS.most || varietyOf(problem) * problem.imageCapacity.length > MAX_LISTED_HOSTS;
    this.session = session;
    this.cast = isTooLarge ? undefined : new Cast(problem, wholeScope(problem));
  }

  /** The finest kinds that can be placed in a share of the budget. */
  sort(share: number): Sorting | undefined {
    return this.cast && sortIntoKinds(this.cast, affordableBerths(this.session, share));
  }

  /** How many checkpoints for each host can be added in a share of the budget. */
  affordableCheckpoints({ kinds }: Sorting, share: number): number {
    if (this.session.problem.objective !== 'cost') return 0;
    const berths = sumOf(kinds, (kind) => kind.berths.length);
    const count = Math.floor(affordableBerths(this.session, share) / berths / CHECKPOINT_SLOWDOWN);
    return Math.min(MAX_CHECKPOINTS_PER_HOST, count);
  }

  async solve(sorting: Sorting, share: number, checkpointsPerHost = 0): Promise<Placed> {
    const { session, cast } = this;
    if (!cast || !session.goesOn()) return { complete: false };
    const onBound = (score: number): void => session.incumbent.raiseBound(score, 'placement-model');
    return place(session, cast, sorting, { share, checkpointsPerHost, onBound });
  }
}

/** Places the VMs at fault on a few hosts each, with more freedom at each attempt. That proves nothing. */
export async function placeTroubleSpots(session: Session, share: number): Promise<Placement | undefined> {
  const { problem, random } = session;
  for (let attempt = 0; attempt < 3 && session.goesOn(); attempt++) {
    const scope = troubleSpots(problem, 4 + 2 * attempt, (attempt * problem.origin.length) / 2, random);
    if (sizeOf(scope) > BERTHS.most) break;
    const cast = new Cast(problem, scope);
    const sorting = sortIntoKinds(cast, Infinity)!;
    const { complete, placement } = await place(session, cast, sorting, { share, checkpointsPerHost: 0 });
    if (placement || !complete) return placement;
  }
  return undefined;
}
