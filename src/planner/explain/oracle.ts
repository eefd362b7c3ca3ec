import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Problem } from '../../core/problem.ts';
import type { Budget } from '../budget.ts';
import { quickVerdict } from '../quick-plan.ts';

export type Feasibility = 'feasible' | 'impossible' | 'unknown';

/** Decides variants of a problem within one budget: by a quick search or argument if it can, or else by the models. */
export class Oracle {
  /** How many questions it could not answer. */
  unknowns = 0;
  private readonly budget: Budget;
  private readonly solver: string | undefined;

  constructor(budget: Budget, solver: string | undefined) {
    this.budget = budget;
    this.solver = solver;
  }

  get deadlineMs(): number {
    return this.budget.deadlineMs;
  }

  /** Counts as a question that it could not answer. */
  readonly isOutOfTime = (): boolean => {
    if (this.budget.expired) this.unknowns++;
    return this.budget.expired;
  };

  /** `variant` is not built once time is up. */
  async decide(variant: () => Problem, effort: 'quick' | 'full' = 'full'): Promise<Feasibility> {
    await nextTurn();
    const answer = this.budget.expired ? 'unknown' : await this.answer(variant(), effort);
    if (answer === 'unknown') this.unknowns++;
    return answer;
  }

  private async answer(problem: Problem, effort: 'quick' | 'full'): Promise<Feasibility> {
    const verdict = quickVerdict(problem, this.budget);
    if (verdict !== undefined) return verdict === 'impossible' ? verdict : 'feasible';
    if (effort === 'quick' || this.budget.solvesLeft === 0) return 'unknown';
    const { decideFeasibility } = await import('../minizinc/feasibility.ts');
    return decideFeasibility(problem, this.budget.portion(0.5), { solver: this.solver });
  }
}

/**
 * A subset of `items` that is still impossible, and from which no item can be dropped if `isImpossible` always knew.
 * It halves the items, so a conflict of k among n takes about 2k log(n/k) questions.
 */
export async function irreducible<T>(
  items: readonly T[],
  isImpossible: (kept: readonly T[]) => boolean | Promise<boolean>,
  isOutOfTime: () => boolean,
): Promise<T[]> {
  const search = async (given: readonly T[], hasGrown: boolean, open: readonly T[]): Promise<T[]> => {
    if (open.length === 0 || (hasGrown && (await isImpossible(given)))) return [];
    if (open.length === 1 || isOutOfTime()) return [...open];
    const [first, second] = [open.slice(0, open.length >> 1), open.slice(open.length >> 1)];
    const ofSecond = await search([...given, ...first], true, second);
    const ofFirst = await search([...given, ...ofSecond], ofSecond.length > 0, first);
    return [...ofFirst, ...ofSecond];
  };
  return search([], true, items);
}
