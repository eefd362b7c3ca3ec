import { range } from '../../core/collections.ts';
import type { Budget } from '../budget.ts';
import type { Incumbent } from '../incumbent.ts';
import { placeTroubleSpots, WholePlacement } from './stages/placing.ts';
import { follow, improve, scheduleWhole } from './stages/scheduling.ts';
import { Session, type ModelOptions } from './stages/session.ts';

/** Up to so many pairs of a VM and a place, the schedule model is left to finish its proof. */
export const TINY = 60;
/** Up to this size it is tried on the whole problem, and up to the next when nothing else has found a plan. */
const SMALL = 400;
const LAST_RESORT = 5000;

/** Each stage's share of the budget that is left when it starts. */
const SHARE = { placement: 0.6, waits: 0.5, firstPlan: 0.4, betterPlan: 0.15, whole: 0.5 };
const BYSTANDERS = [30, 100, 300];

async function solveTiny(session: Session): Promise<void> {
  const whole = new WholePlacement(session);
  const sorting = whole.sort(SHARE.placement);
  const placed =
    sorting && (await whole.solve(sorting, SHARE.placement, whole.affordableDepartureTimes(sorting, SHARE.placement)));
  await scheduleWhole(session, 1, placed?.placement);
}

/** Bounds the score and looks for a first plan, going on to dearer models only while there is a gap. */
export async function solveWhole(session: Session): Promise<void> {
  const { incumbent, size } = session;
  if (size <= TINY) return solveTiny(session);
  const followShare = (): number => (incumbent.best ? SHARE.betterPlan : SHARE.firstPlan);

  const whole = new WholePlacement(session);
  const sorting = whole.sort(SHARE.placement);
  const placed = sorting?.exact ? await whole.solve(sorting, SHARE.placement) : undefined;
  let placement = placed?.placement;
  if (!placed && !incumbent.best) placement = await placeTroubleSpots(session, SHARE.placement);
  if (placement) await follow(session, placement, 0, followShare());

  const departureTimes = sorting && placed?.complete ? whole.affordableDepartureTimes(sorting, SHARE.waits) : 0;
  if (sorting && departureTimes > 0) {
    const patient = await whole.solve(sorting, SHARE.waits, departureTimes);
    if (patient.placement) await follow(session, (placement = patient.placement), 0, followShare());
  }
  if (size <= SMALL) await scheduleWhole(session, SHARE.whole, placement);

  for (const bystanders of BYSTANDERS) {
    if (!placement || incumbent.best || !(await follow(session, placement, bystanders, SHARE.firstPlan))) break;
  }
  if (!incumbent.best && size <= LAST_RESORT) await scheduleWhole(session, 1, placement);

  const coarse = !placed && session.goesOn() ? whole.sort(SHARE.placement) : undefined;
  if (coarse) await whole.solve(coarse, SHARE.placement);
}

/**
 * Offers the incumbent plans and bounds from the two models, until it is settled or the budget ends.
 * It needs no plan to start from, and takes up the plans that others offer in the meantime.
 */
export async function runModels(incumbent: Incumbent, budget: Budget, options: ModelOptions): Promise<void> {
  const session = new Session(incumbent, budget, options, () => incumbent.settled);
  const helpers = range(budget.work || session.size <= TINY ? 0 : options.workers - 1);
  await session.run(() =>
    Promise.all([solveWhole(session).then(() => improve(session)), ...helpers.map(() => improve(session))]),
  );
}
