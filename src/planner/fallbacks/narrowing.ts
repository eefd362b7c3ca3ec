/** Chooses a level for each job or group whose `within` lists several. */
import type { Plan } from '../../core/plan.ts';
import type { Primitive } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import type { Budget } from '../budget.ts';
import type { Incumbent } from '../incumbent.ts';
import type { PlanOptions } from '../options.ts';
import { quickVerdict } from '../quick-plan.ts';
import { solve } from '../solve.ts';

/** The share of the budget that may pass with no plan before levels are widened. */
const PATIENCE = 0.3;

export interface Narrowed {
  /** Absent when only the widest levels are left to try. */
  readonly incumbent?: Incumbent;
  readonly widened: NonNullable<Plan['widened']>;
  /** True when each level that was passed over is proved to have no room. */
  readonly isProved: boolean;
}

/** Tries all the narrowest levels together. Failing that, each ladder in turn takes the narrowest that still fits. */
export async function solveNarrowly(problem: Problem, budget: Budget, options: PlanOptions): Promise<Narrowed> {
  const { ladders = [] } = problem;
  const having = (more: readonly Primitive[]): Problem => ({
    ...problem,
    primitives: [...problem.primitives, ...more],
  });
  const narrowest = await solve(having(ladders.map(({ rungs }) => rungs[0].primitive)), budget, options, PATIENCE);
  if (narrowest.best) return { incumbent: narrowest, widened: [], isProved: true };

  const kept: Primitive[] = [];
  const widened: { name: string; to: string }[] = [];
  let isProved = true;
  for (const { name, rungs, widest } of ladders) {
    const rung = rungs.find(({ primitive }, at) => {
      const wasTried = at === 0 && ladders.length === 1 && narrowest.settled;
      const verdict = wasTried ? 'impossible' : quickVerdict(having([...kept, primitive]), budget);
      isProved &&= verdict !== undefined;
      return typeof verdict === 'object';
    });
    if (rung) kept.push(rung.primitive);
    if (rung !== rungs[0]) widened.push({ name, to: rung?.level ?? widest });
  }
  const incumbent = kept.length > 0 ? await solve(having(kept), budget, options, PATIENCE) : undefined;
  if (incumbent?.best) return { incumbent, widened, isProved };
  return { widened: ladders.map(({ name, widest }) => ({ name, to: widest })), isProved: isProved && !incumbent };
}
