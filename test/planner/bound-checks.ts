import { expect } from 'vitest';
import { Random } from '../../src/core/random.ts';
import { boundsByHost } from '../../src/planner/bounds/by-host/tolls.ts';
import { branchAndBound } from '../../src/planner/bounds/exact/branch-and-bound.ts';
import { lowerBoundOf } from '../../src/planner/bounds/lower-bound.ts';
import { refute } from '../../src/planner/bounds/refute.ts';
import { Budget } from '../../src/planner/budget.ts';
import { drain, tryFirstPlan } from '../../src/planner/first-plan.ts';
import { Incumbent } from '../../src/planner/incumbent.ts';
import { placementInstance } from '../../src/planner/minizinc/data/placement.ts';
import { scheduleInstance } from '../../src/planner/minizinc/data/schedule.ts';
import { runModels } from '../../src/planner/minizinc/run-models.ts';
import { solve } from '../../src/planner/minizinc/solver/solver.ts';
import { sortIntoKinds } from '../../src/planner/minizinc/subproblem/kinds.ts';
import { reducedScope } from '../../src/planner/minizinc/subproblem/reduction.ts';
import { wholeScope } from '../../src/planner/minizinc/subproblem/scope.ts';
import { Subproblem } from '../../src/planner/minizinc/subproblem/subproblem.ts';
import { relaxCpu } from '../../src/planner/problem/variants.ts';
import { compile } from '../../src/rules/compile.ts';
import { luckiestPlan, oddProblem } from '../minizinc/odd-clusters.ts';
import { exhaustive } from '../support/exhaustive.ts';
import { mixedCluster, tinyCluster } from '../support/tiny-clusters.ts';
import { searchOnly } from './clusters.ts';
import { crampedCluster, mixedCluster as widelyMixedCluster } from './mixed-clusters.ts';

export function boundByHost(problem) {
  return Math.max(...Array.from(boundsByHost(problem), ({ bound }) => bound ?? 0));
}

/** What branch and bound proves, with no plan to start from, about the scores below `score`. */
function exactBound(problem, score) {
  if (problem.wantedBy.size > 0) return 0;
  const rival: any = { problem, best: { score }, lowerBound: 0, offer() {} };
  for (const { bound, work } of branchAndBound(rival)) if (bound !== undefined || work > 200_000) return bound ?? 0;
  return 0;
}

export function bestBound(problem, below = Infinity) {
  if (refute(problem)) return Infinity;
  return Math.max(
    lowerBoundOf(problem),
    ...(problem.objective === 'cost' ? [boundByHost(problem), exactBound(problem, below)] : []),
  );
}

/** Returns how many of the bounds meet the optimum. */
export function expectSoundBounds(first, count) {
  let tight = 0;
  for (let seed = first; seed < first + count; seed++) {
    const { cluster, goal } = seed % 4 === 3 ? tinyCluster(seed >> 2) : mixedCluster(seed);
    const objective = (['cost', 'cost', 'cost', 'makespan', 'migrations'] as const)[seed % 5];
    const optimum = exhaustive(cluster, goal, objective);
    if (optimum === 'impossible') continue;
    const strict = compile(cluster, goal, objective);
    const bound = bestBound(optimum.cpuExceededInPassing ? relaxCpu(strict) : strict);
    expect(bound, `seed ${seed}`).toBeLessThanOrEqual(optimum.score);
    if (bound === optimum.score) tight++;
  }
  return tight;
}

export function expectNoPlanBelowBounds(first, count) {
  for (let seed = first; seed < first + count; seed++) {
    const problem = oddProblem(seed);
    expect(bestBound(problem), `seed ${seed}`).toBeLessThanOrEqual(luckiestPlan(problem, 600)?.score ?? Infinity);
  }
}

/** A cluster under any of the features, and the best plan of a search that no bound or refutation has cut short. */
export function searchedProblem(seed) {
  const { cluster, goal, objective } = (seed % 3 === 0 ? widelyMixedCluster : crampedCluster)(seed);
  const strict = compile(cluster, goal, objective);
  const problem = (seed % 4 === 0 && relaxCpu(strict)) || strict;
  const [incumbent, budget] = [new Incumbent(problem), new Budget(searchOnly(4000))];
  const search = drain(tryFirstPlan(problem, incumbent, budget, new Random(seed), { triesPerVm: 100 }));
  const first = incumbent.best;
  if (first) drain(search.improve(budget));
  return { problem, first, best: incumbent.best };
}

/** Returns how many of the bounds meet the search's plan. */
export function expectNoSearchBelowBounds(first, count) {
  let tight = 0;
  for (let seed = first; seed < first + count; seed++) {
    const { problem, best } = searchedProblem(seed);
    if (!best) continue;
    const bound = bestBound(problem, best.score + 1);
    expect(bound, `seed ${seed}`).toBeLessThanOrEqual(best.score);
    if (bound === best.score && bound > 0) tight++;
    if (problem.objective !== 'cost') continue;
    const { free } = drain(reducedScope(problem, [], best.score + 1));
    const isLeftOut = ({ vm, end }) => vm >= 0 && !(end <= free.get(vm)?.latestEnd);
    expect(best.steps.filter(isLeftOut), `seed ${seed}`).toEqual([]);
  }
  return tight;
}

/** A solve that runs out of time shows nothing, and passes. */
async function isRefuted(instance, solver) {
  const found = new AbortController();
  const budget = new Budget({ timeLimitMs: 10_000, signal: found.signal });
  const { complete, best } = await solve(instance, budget, { solver, seed: 1 }, { onSolution: () => found.abort() });
  return complete && !best;
}

/** Each model has a solution as good as the search's plan: the placement model with every wait that it knows. */
export async function expectModelsAdmitSearch(seed, solver?) {
  const { problem, best } = searchedProblem(seed);
  if (!best?.steps.length) return;
  const below = best.score + 1;
  const whole = new Subproblem(problem, wholeScope(problem));
  const aim = { below, departureTimesPerHost: problem.objective === 'cost' ? 3 : 0 };
  const placement = placementInstance(whole, sortIntoKinds(whole, Infinity)!.kinds, aim);
  expect(await isRefuted(placement, solver), `placement, seed ${seed}`).toBe(false);
  const hinted = new Subproblem(problem, wholeScope(problem, best.steps));
  const schedule = scheduleInstance(hinted, { kind: 'proof', floor: 0, below });
  expect(await isRefuted(schedule, solver), `schedule, seed ${seed}`).toBe(false);
}

/** Given the search's first plan, the models prove no bound that its best plan beats. */
export async function expectModelsBelowSearch(seed, limits) {
  const { problem, first, best } = searchedProblem(seed);
  if (!first || first.score === best!.score) return;
  const incumbent = new Incumbent(problem);
  incumbent.offer(first.steps, 'first-plan');
  await runModels(incumbent, new Budget(limits), { seed, workers: 1, besideSearch: true });
  expect(incumbent.lowerBound, `seed ${seed}`).toBeLessThanOrEqual(best!.score);
}
