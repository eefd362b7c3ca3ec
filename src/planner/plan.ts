import { bentRules } from '../check/bent-rules.ts';
import { measureUnevenness } from '../check/balance.ts';
import { checkPlan } from '../check/check-plan.ts';
import { Replay } from '../check/replay.ts';
import type { Cluster } from '../core/cluster.ts';
import { makespanOf, OBJECTIVES, type Plan } from '../core/plan.ts';
import type { Problem } from '../core/problem.ts';
import { compile } from '../rules/compile.ts';
import type { Goal } from '../rules/goal.ts';
import { validateGoal } from '../rules/input/validate.ts';
import { asChoice } from '../rules/input/values.ts';
import { withHeadroom } from './balance/headroom.ts';
import { type Budget, checkedBudget } from './budget.ts';
import { withNeededEvictions } from './fallbacks/evictions.ts';
import { inPlanOrder } from './graph/graph.ts';
import type { CheckedPlan, Incumbent } from './incumbent.ts';
import { solveNarrowly } from './fallbacks/narrowing.ts';
import { ENGINES, type PlanOptions, type PlanResult } from './options.ts';
import { reasonsFor } from './graph/reasons.ts';
import { share, solve } from './solve.ts';
import { relaxCpu } from './problem/variants.ts';

/** The share of the budget that may pass with no plan while there is something else to fall back on. */
const PATIENCE = 0.6;

type Verdict = Pick<Plan, 'status' | 'lowerBound' | 'provedBy' | 'cpuExceededInPassing' | 'unmet'>;

function present(problem: Problem, { steps, graph, score, cost, foundBy }: CheckedPlan, verdict: Verdict): Plan {
  const reasons = reasonsFor(problem, inPlanOrder(steps));
  const { status, lowerBound, provedBy, cpuExceededInPassing, unmet } = verdict;
  const bent = bentRules(problem, graph);
  return {
    status,
    objective: problem.objective,
    cost,
    makespan: makespanOf(steps),
    score,
    lowerBound,
    ...(problem.objective === 'balance' && { unevenness: measureUnevenness(new Replay(problem, graph.actions)) }),
    foundBy,
    provedBy,
    cpuExceededInPassing,
    actions: graph.actions.map((action, index) => Object.assign({}, action, { reason: reasons[index] })),
    barriers: graph.barriers,
    ...(graph.joins && { joins: graph.joins }),
    unmet,
    ...(bent.length > 0 && { bent }),
  };
}

async function fullPlan(
  incumbent: Incumbent,
  budget: Budget,
  cpuExceededInPassing: boolean,
  mayBeOptimal: boolean,
  kept = incumbent.problem,
): Promise<PlanResult> {
  const best = await share(withHeadroom(kept, incumbent.best!, budget));
  const optimal = best.score <= incumbent.lowerBound && mayBeOptimal;
  const plan = present(incumbent.problem, best, {
    status: optimal ? 'optimal' : 'feasible',
    lowerBound: Math.min(incumbent.lowerBound, best.score),
    provedBy: optimal ? incumbent.boundBy : null,
    cpuExceededInPassing,
    unmet: [],
  });
  return { outcome: 'planned', plan };
}

/** Finds the best plan that takes a cluster to a goal, or says why there is none. Bad input throws an InputError. */
export async function plan(cluster: Cluster, goal: Goal, options: PlanOptions = {}): Promise<PlanResult> {
  const budget = checkedBudget(options);
  const { objective, live } = options;
  // A misspelt key from a JavaScript caller must not silently weaken a rule.
  return planWithin(compile(cluster, validateGoal(goal), objective, { live }), budget, options);
}

/** The same for a cluster and a goal that are compiled already. */
export async function planProblem(problem: Problem, options: PlanOptions = {}): Promise<PlanResult> {
  const objective = options.objective ?? problem.objective;
  return planWithin(
    objective === problem.objective ? problem : { ...problem, objective },
    checkedBudget(options),
    options,
  );
}

async function planWithin(asked: Problem, budget: Budget, options: PlanOptions): Promise<PlanResult> {
  asChoice(asked.objective, 'objective', OBJECTIVES);
  asChoice(options.engine ?? 'auto', 'engine', ENGINES);
  // A solver that is not there is refused even when the first plan would have been enough.
  if (options.solver !== undefined)
    await (await import('./minizinc/solver/native.ts')).requireNativeSolver(options.solver);
  const problem = withNeededEvictions(asked, budget);
  // That a job had to be suspended is not proved.
  const mayBeOptimal = problem === asked;
  if (!problem.ladders?.length) return planAsItIs(problem, budget, options, mayBeOptimal);
  const { incumbent, widened, isProved } = await solveNarrowly(problem, budget, options);
  const result = incumbent
    ? await fullPlan(incumbent, budget, false, mayBeOptimal && isProved)
    : await planAsItIs(problem, budget, options, mayBeOptimal && isProved);
  return result.outcome === 'planned' && widened.length > 0 ? { ...result, plan: { ...result.plan, widened } } : result;
}

async function planAsItIs(
  problem: Problem,
  budget: Budget,
  options: PlanOptions,
  mayBeOptimal: boolean,
): Promise<PlanResult> {
  const lastPatience = options.bestEffort ? PATIENCE : 1;
  const mayRelax = problem.resources.some(({ elastic }) => elastic);
  const strict = await solve(problem, budget, options, mayRelax ? PATIENCE * lastPatience : lastPatience);
  if (strict.best) return fullPlan(strict, budget, false, mayBeOptimal);

  const relaxed = relaxCpu(problem);
  const last = relaxed ? await solve(relaxed, budget, options, lastPatience) : strict;
  if (last.best) {
    const exceeds = checkPlan(problem, last.best.graph).length > 0;
    // A plan that keeps within CPU after all must still do so once it has been given headroom.
    return fullPlan(last, budget, exceeds, mayBeOptimal && (strict.settled || !exceeds), exceeds ? relaxed : problem);
  }

  const outcome = last.settled ? 'impossible' : 'unsolved';
  const { explain } = await import('./explain/explain.ts');
  if (!options.bestEffort) return { outcome, explanation: await explain(last.problem, outcome, budget, options) };
  const { bestEffortPlan } = await import('./fallbacks/best-effort.ts');
  const partial = await bestEffortPlan(problem, budget.portion(outcome === 'impossible' ? 0.5 : 1), options);
  const faults = checkPlan(problem, partial.graph);
  const cpuExceededInPassing = relaxed !== undefined && faults.some(({ when }) => when === 'during');
  const unmet = cpuExceededInPassing ? checkPlan(relaxed, partial.graph) : faults;
  const lowerBound = strict.settled ? 0 : strict.lowerBound;
  const verdict = { lowerBound, provedBy: null, cpuExceededInPassing, unmet };
  if (unmet.length === 0)
    return { outcome: 'planned', plan: present(problem, partial, { ...verdict, status: 'feasible' }) };
  const explanation = await explain(last.problem, outcome, budget, options);
  return { outcome, explanation, plan: present(problem, partial, { ...verdict, status: 'partial' }) };
}
