import type { Problem } from '../core/problem.ts';
import type { Random } from '../core/random.ts';
import type { Budget } from './budget.ts';
import { LocalSearch, type Judge } from './search/local-search.ts';
import { powerChoices } from './search/power-choice.ts';

/** Runs a search to its end without pausing. */
export function drain<T>(search: Generator<void, T>): T {
  for (;;) {
    const { done, value } = search.next();
    if (done) return value;
  }
}

/** For each VM. Most greedy plans are mended in these, at less cost than an attempt to refute the goal. */
const TRIES_BEFORE_DOUBT = 5;

interface FirstEffort {
  readonly triesPerVm: number;
  readonly bestEffort?: boolean;
  /** Called once if placing the VMs greedily, and a few tries at mending that, give no plan. It may settle the judge. */
  readonly whenStuck?: () => void;
}

/**
 * Tries each choice of powered hosts briefly. It returns the search that found the best plan or, failing that, the one with
 * the most hosts to work with.
 */
export function* tryFirstPlan(
  problem: Problem,
  judge: Judge,
  budget: Budget,
  random: Random,
  { triesPerVm, bestEffort, whenStuck }: FirstEffort,
): Generator<void, LocalSearch> {
  let chosen: LocalSearch | undefined;
  for (const choice of powerChoices(problem)) {
    const bestBefore = judge.best;
    const search = new LocalSearch(choice, judge, random, bestEffort);
    yield* search.firstPlan(budget, Math.min(triesPerVm, TRIES_BEFORE_DOUBT));
    if (!judge.best && !chosen) whenStuck?.();
    yield* search.firstPlan(budget, triesPerVm);
    if (!judge.best || judge.best !== bestBefore) chosen = search;
    if (judge.settled || budget.expired) break;
  }
  return chosen!;
}
