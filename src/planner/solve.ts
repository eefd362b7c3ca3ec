import { availableParallelism } from 'node:os';
import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import type { Problem, Step } from '../core/problem.ts';
import { Random } from '../core/random.ts';
import { lowerBoundOf } from './bounds/lower-bound.ts';
import { refute } from './bounds/refute.ts';
import { tightenBound } from './bounds/tighten.ts';
import type { Budget } from './budget.ts';
import { tryFirstPlan } from './first-plan.ts';
import { Incumbent } from './incumbent.ts';
import type { PlanOptions } from './options.ts';
import { improveWhileItPays, modelsTrial, whenModelsStopPaying } from './payoff.ts';
import { LocalSearch } from './search/local-search.ts';

/** The longest that a search holds the thread, so that timers, signals and requests are served. */
const TURN_MS = 8;
/** The first plan gets this many tries for each VM before anything dearer is started. */
const FIRST_TRIES_PER_VM = 50;
/** Starting a solver takes half a second, in which the local search often meets the bound. */
const HEAD_START_MS = 150;
/** Each solver holds about 200 MB, and more neighbourhoods than this of one plan mostly overlap. */
const MOST_WORKERS = 16;

/** Runs a search to its end, sharing the thread. */
export async function share<T>(search: Generator<void, T>): Promise<T> {
  for (let turnEndsMs = performance.now() + TURN_MS; ;) {
    const { done, value } = search.next();
    if (done) return value;
    if (performance.now() < turnEndsMs) continue;
    await nextTurn();
    turnEndsMs = performance.now() + TURN_MS;
  }
}

async function useModels(
  incumbent: Incumbent,
  budget: Budget,
  { engine, solver, seed = 0 }: PlanOptions,
  search?: LocalSearch,
): Promise<void> {
  if (engine === 'search' || incumbent.settled || budget.expired || budget.solvesLeft === 0) return;
  const { runModels } = await import('./minizinc/run-models.ts');
  // A work budget must give one result on every machine.
  const workers = budget.work ? 1 : Math.max(1, Math.min(MOST_WORKERS, availableParallelism() - (search ? 1 : 0)));
  const polish = (draft: readonly Step[]): Promise<void> =>
    share(new LocalSearch(incumbent.problem, incumbent, new Random(seed)).polish(draft, budget));
  await runModels(incumbent, budget, {
    solver,
    seed,
    workers,
    besideSearch: search !== undefined,
    onPlacement: (hosts) => search?.suggest(hosts),
    polish: search && polish,
  });
}

/** One stage after another, so that the result depends on the work alone. */
async function inTurn(
  incumbent: Incumbent,
  search: LocalSearch,
  budget: Budget,
  patience: number,
  options: PlanOptions,
): Promise<void> {
  await share(tightenBound(incumbent, budget));
  await share(search.firstPlan(budget.portion(patience / 2)));
  if (incumbent.best) await share(search.improve(budget));
  const hadPlan = incumbent.best !== undefined;
  await useModels(incumbent, hadPlan ? budget : budget.portion(patience), options, search);
  if (hadPlan) return;
  await share(search.firstPlan(budget.portion(patience / 2)));
  if (incumbent.best) await share(search.improve(budget));
}

/** The local search, if there is one, on this thread and the models on others, each building on what the other finds. */
async function together(
  incumbent: Incumbent,
  search: LocalSearch | undefined,
  budget: Budget,
  options: PlanOptions,
): Promise<void> {
  const over = new AbortController();
  const shared = budget.portion(1, over.signal);
  let isSearching = false;
  const searching = async (): Promise<void> => {
    if (!search) return;
    isSearching = true;
    await share(search.firstPlan(shared));
    if (incumbent.best)
      await share(budget.stopsEarly ? improveWhileItPays(search, incumbent, shared) : search.improve(shared));
    isSearching = false;
    if (incumbent.settled) over.abort();
  };
  if (budget.stopsEarly) whenModelsStopPaying(incumbent, over, () => isSearching);
  const bounding = async (): Promise<void> => {
    await share(tightenBound(incumbent, shared, search !== undefined));
    if (incumbent.settled) over.abort();
  };
  const firstSearch = Promise.all([bounding(), searching()]);
  // A failure of either ends the models too, and is thrown below.
  firstSearch.catch(() => over.abort());
  try {
    await Promise.race([firstSearch, delay(HEAD_START_MS, undefined, { ref: false })]);
    await useModels(incumbent, search ? modelsTrial(incumbent, shared) : shared, options, search);
    if (isSearching) search!.lend(Math.min(MOST_WORKERS, availableParallelism() - 1), over.signal);
    await firstSearch;
    // A search that had stalled may have been given a placement since.
    if (search?.hasSuggestion) await searching();
  } finally {
    over.abort();
  }
}

/**
 * Searches until the best plan is proved, the goal is proved impossible, or the budget is spent.
 * It gives up once it has spent `patience`, a share of the budget, with no plan at all.
 */
export async function solve(problem: Problem, whole: Budget, options: PlanOptions, patience = 1): Promise<Incumbent> {
  if (problem.objective === 'balance')
    return (await import('./balance/solve.ts')).solveBalance(problem, whole, options, patience);
  const incumbent = new Incumbent(problem, options.onProgress);
  const impatient = new AbortController();
  const budget = whole.portion(1, impatient.signal);
  const patienceMs = patience * budget.remainingMs;
  const timer = patienceMs < 2 ** 31 ? setTimeout(() => incumbent.best ?? impatient.abort(), patienceMs) : undefined;
  try {
    const tryToRefute = (): void => incumbent.raiseBound(refute(problem) ? Infinity : 0, 'bound');
    incumbent.raiseBound(lowerBoundOf(problem), 'bound');
    if (options.engine === 'minizinc') {
      tryToRefute();
      await together(incumbent, undefined, budget, options);
      return incumbent;
    }
    if (incumbent.settled || budget.overdue) return incumbent;
    const effort = { triesPerVm: FIRST_TRIES_PER_VM, whenStuck: tryToRefute };
    const search = await share(tryFirstPlan(problem, incumbent, budget, new Random(options.seed ?? 0), effort));
    if (!incumbent.settled && budget.work) await inTurn(incumbent, search, budget, patience, options);
    else if (!incumbent.settled) await together(incumbent, search, budget, options);
    if (problem.objective !== 'cost' && incumbent.settled && incumbent.best?.steps.length)
      await share(search.breakTies(budget));
    return incumbent;
  } finally {
    clearTimeout(timer);
  }
}
