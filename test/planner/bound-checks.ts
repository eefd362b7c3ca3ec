import { expect } from 'vitest';
import { boundsByHost } from '../../src/planner/bounds/by-host/tolls.ts';
import { branchAndBound } from '../../src/planner/bounds/exact/branch-and-bound.ts';
import { lowerBoundOf } from '../../src/planner/bounds/lower-bound.ts';
import { refute } from '../../src/planner/bounds/refute.ts';
import { Incumbent } from '../../src/planner/incumbent.ts';
import { relaxCpu } from '../../src/planner/subproblems.ts';
import { compile } from '../../src/rules/compile.ts';
import { luckiestPlan, oddProblem } from '../minizinc/odd-clusters.ts';
import { exhaustive } from '../support/exhaustive.ts';
import { mixedCluster, tinyCluster } from '../support/tiny-clusters.ts';

export function boundByHost(problem) {
  return Math.max(...Array.from(boundsByHost(problem), ({ bound }) => bound ?? 0));
}

/** What branch and bound proves when it has no plan to start from. */
function exactBound(problem) {
  if (problem.wantedBy.size > 0) return 0;
  return Math.max(...Array.from(branchAndBound(new Incumbent(problem)), ({ bound }) => bound ?? 0));
}

export function bestBound(problem) {
  if (refute(problem)) return Infinity;
  return Math.max(
    lowerBoundOf(problem),
    ...(problem.objective === 'cost' ? [boundByHost(problem), exactBound(problem)] : []),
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
