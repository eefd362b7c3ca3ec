import { Budget } from '../../src/planner/budget.ts';
import { Incumbent } from '../../src/planner/incumbent.ts';
import { runModels } from '../../src/planner/minizinc/run-models.ts';

export const AMPLE = { timeLimitMs: 170_000 };

/** The models with no plan and no bound to start from. */
export async function modelsAlone(problem, limits: any = AMPLE, options = {}) {
  const incumbent = new Incumbent(problem);
  await runModels(incumbent, new Budget(limits), { seed: 1, workers: 1, ...options });
  return incumbent;
}

/** The optimum or 'impossible', whichever is proved. */
export function verdictOf({ best, lowerBound }: Incumbent) {
  if (lowerBound !== (best?.score ?? Infinity)) return `a score of ${best?.score} and a bound of ${lowerBound}`;
  return best?.score ?? 'impossible';
}
