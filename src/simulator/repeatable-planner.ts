import type { Planner } from '../controller/decide/plan-with-fallbacks.ts';
import type { WorkBudget } from '../planner/options.ts';
import { plan } from '../planner/plan.ts';
import type { Scenario } from '../rules/scenario.ts';

/** A MiniZinc solve takes about a second, and a run may make thousands of plans, so a scenario has to ask for them. */
const DEFAULT_WORK: WorkBudget = { iterations: 20_000, solves: 0, failsPerSolve: 1000 };

/** Unless it forbids them, the models still get the first few choices of jobs for which the search finds no plan. */
const RESCUES = 3;
const SOLVES_PER_RESCUE = 4;

/** The production planner, bounded by work so that the machine's speed changes nothing. It serves one run. */
export function repeatablePlanner(
  { solvedPlans = Infinity, ...effort }: Scenario['planner'] = {},
  seed: number,
): Planner {
  const {
    iterations = DEFAULT_WORK.iterations,
    solves = DEFAULT_WORK.solves,
    failsPerSolve = DEFAULT_WORK.failsPerSolve,
  } = effort;
  let solvedLeft = solvedPlans;
  let rescuesLeft = effort.solves === 0 ? 0 : RESCUES;
  return async (cluster, goal, options) => {
    if (options.work) return plan(cluster, goal, { seed, ...options });
    const work = { iterations, failsPerSolve, solves: solvedLeft > 0 ? solves : 0 };
    const result = await plan(cluster, goal, { work, seed, ...options });
    if (result.plan?.provedBy !== 'bound') solvedLeft--;
    const startsJobs = Object.values(goal.jobs ?? {}).includes('running');
    if (result.outcome !== 'unsolved' || work.solves > 0 || !startsJobs || rescuesLeft-- <= 0) return result;
    return plan(cluster, goal, { work: { ...work, solves: SOLVES_PER_RESCUE }, seed, ...options });
  };
}
