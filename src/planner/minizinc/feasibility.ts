import type { Problem } from '../../core/problem.ts';
import { lowerBoundOf } from '../bounds/lower-bound.ts';
import type { Budget } from '../budget.ts';
import { Incumbent } from '../incumbent.ts';
import { ModelSearch, sizeOfProblem, TINY } from './run-models.ts';

/** Whether a problem has any plan. `impossible` is proved, and `feasible` means that the checker accepted one. */
export async function decideFeasibility(
  problem: Problem,
  budget: Budget,
  { solver }: { readonly solver?: string },
): Promise<'feasible' | 'impossible' | 'unknown'> {
  const incumbent = new Incumbent(problem);
  if (incumbent.offer([], 'bound') === 'kept') return 'feasible';
  incumbent.raiseBound(lowerBoundOf(problem), 'bound');
  const isDecided = (): boolean => incumbent.best !== undefined || incumbent.settled;
  const search = new ModelSearch(incumbent, budget, { solver, seed: 0, workers: 1 }, isDecided);
  // Starting MiniZinc is most of the cost of a tiny problem, and the schedule model alone can give either answer.
  await search.run(() => (sizeOfProblem(problem) <= TINY ? search.scheduleWhole(1) : search.solveInStages()));
  if (incumbent.best) return 'feasible';
  return incumbent.settled ? 'impossible' : 'unknown';
}
