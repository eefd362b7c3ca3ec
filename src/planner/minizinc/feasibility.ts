import type { Problem } from '../../core/problem.ts';
import { lowerBoundOf } from '../bounds/lower-bound.ts';
import type { Budget } from '../budget.ts';
import { Incumbent } from '../incumbent.ts';
import { findPlan, TINY } from './run-models.ts';
import { scheduleWhole } from './stages/scheduling.ts';
import { Session } from './stages/session.ts';

/** Whether a problem has any plan. `impossible` is proved, and `feasible` means that the checker accepted one. */
export async function decideFeasibility(
  problem: Problem,
  budget: Budget,
  { solver }: { readonly solver?: string },
): Promise<'feasible' | 'impossible' | 'unknown'> {
  // Under this objective the models offer the first plan that they find.
  const incumbent = new Incumbent(problem.objective === 'cost' ? problem : { ...problem, objective: 'cost' });
  if (incumbent.offer([], 'bound') === 'kept') return 'feasible';
  incumbent.raiseBound(lowerBoundOf(incumbent.problem), 'bound');
  const isDecided = (): boolean => incumbent.best !== undefined || incumbent.settled;
  const session = new Session(incumbent, budget, { solver, seed: 0, workers: 1 }, isDecided);
  // Starting MiniZinc is most of the cost of a tiny problem, and the schedule model alone can give either answer.
  await session.run(() => (session.size <= TINY ? scheduleWhole(session, 1) : findPlan(session)));
  if (incumbent.best) return 'feasible';
  return incumbent.settled ? 'impossible' : 'unknown';
}
