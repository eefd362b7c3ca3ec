/** Solves one part of the best plan after another, with whichever model has been paying. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Step } from '../../../core/problem.ts';
import { placeRegion } from './estimating.ts';
import { rescheduler } from './scheduling.ts';
import { POLL_MS, type Session } from './session.ts';

const REGION_HOSTS = { first: 12, least: 4, most: 24 };
const REGION_MS = 2500;
/** So many solves in a row may gain nothing before the core is better used for something else. */
const FRUITLESS_SOLVES = 2;

type Until = 'while it pays' | 'to the end';

/** Regions grow for as long as the solver finishes them. */
function replacer(session: Session): (base: readonly Step[]) => Promise<void> {
  let hostCount = REGION_HOSTS.first;
  return async (base) => {
    const isFinished = await placeRegion(session, base, hostCount, REGION_MS);
    hostCount = Math.min(REGION_HOSTS.most, Math.max(REGION_HOSTS.least, hostCount + (isFinished ? 1 : -3)));
  };
}

export async function improve(session: Session, until: Until): Promise<void> {
  const { incumbent, budget, problem } = session;
  // The placement model chooses hosts far faster, but only the schedule model can change routes and the order of actions.
  const [replace, reschedule] = [replacer(session), rescheduler(session)];
  const turns = problem.objective === 'cost' && !budget.work ? [replace, replace, reschedule] : [reschedule];
  for (let [turn, fruitless] = [0, 0]; session.goesOn();) {
    if (!incumbent.best) {
      if (budget.work || until === 'while it pays') return;
      await sleep(Math.min(POLL_MS, budget.remainingMs));
      continue;
    }
    const gains = session.gains;
    await turns[turn % turns.length](incumbent.best.steps);
    fruitless = session.gains > gains ? 0 : fruitless + 1;
    if (fruitless > 0) turn++;
    if (until === 'while it pays' && fruitless >= FRUITLESS_SOLVES) return;
    // A part that was too large to solve has not let anything else run.
    await sleep(POLL_MS);
  }
}
