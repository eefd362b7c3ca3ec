import { expect } from 'vitest';
import { Random } from '../../src/core/random.ts';
import { scoreOf } from '../../src/core/score.ts';
import { Budget } from '../../src/planner/budget.ts';
import { Incumbent } from '../../src/planner/incumbent.ts';
import { Subproblem } from '../../src/planner/minizinc/subproblem/subproblem.ts';
import { sortIntoKinds } from '../../src/planner/minizinc/subproblem/kinds.ts';
import { neighbourhood } from '../../src/planner/minizinc/subproblem/neighbourhoods.ts';
import { placementInstance } from '../../src/planner/minizinc/data/placement.ts';
import { scheduleInstance } from '../../src/planner/minizinc/data/schedule.ts';
import { patched, wholeScope } from '../../src/planner/minizinc/subproblem/scope.ts';
import { solve } from '../../src/planner/minizinc/solver/solver.ts';
import { relaxCpu } from '../../src/planner/problem/variants.ts';
import { compile } from '../../src/rules/compile.ts';
import { exhaustive } from '../support/exhaustive.ts';
import { tinyCluster } from '../support/tiny-clusters.ts';
import { AMPLE, modelsAlone, verdictOf } from './models-alone.ts';
import { luckiestPlan, oddProblem } from './odd-clusters.ts';

export const OBJECTIVES = ['cost', 'makespan', 'migrations'] as const;

export const seeds = (first, count) => Array.from({ length: count }, (_, index) => first + index);

export async function expectExhaustiveOptimum(seed, objective) {
  const { cluster, goal } = tinyCluster(seed);
  const optimum = exhaustive(cluster, goal, objective);
  const strict = compile(cluster, goal, objective);
  if (optimum !== 'impossible' && optimum.cpuExceededInPassing) {
    expect(verdictOf(await modelsAlone(strict))).toBe('impossible');
  }
  const isStrict = optimum !== 'impossible' && !optimum.cpuExceededInPassing;
  const problem = isStrict ? strict : (relaxCpu(strict) ?? strict);
  expect(verdictOf(await modelsAlone(problem))).toBe(optimum === 'impossible' ? optimum : optimum.score);
}

async function solveToTheEnd(instance, onSolution?) {
  const { complete, best } = await solve<any>(instance, new Budget(AMPLE), { seed: 1 }, { onSolution });
  expect(complete).toBe(true);
  return best;
}

/** The schedule model allows no plan that the checker refuses, and neither model rules out one that it accepts. */
export async function expectNoLuckierPlan(seed) {
  const problem = oddProblem(seed);
  const expectValid = (steps) => expect(new Incumbent(problem).offer(steps, 'schedule-model')).toBe('kept');
  const lucky = luckiestPlan(problem, 2000);
  const whole = new Subproblem(problem, wholeScope(problem));

  const best = await solveToTheEnd(scheduleInstance(whole, { kind: 'proof', floor: 0, below: Infinity }), expectValid);
  const optimum = best ? scoreOf(problem, best) : Infinity;
  expect(optimum).toBeLessThanOrEqual(lucky?.score ?? Infinity);
  if (!lucky) return;

  const { kinds } = sortIntoKinds(whole, Infinity)!;
  const placement = await solveToTheEnd(placementInstance(whole, kinds, { below: Infinity, departureTimesPerHost: 3 }));
  expect(placement.score).toBeLessThanOrEqual(optimum);

  const scope = neighbourhood(problem, lucky.steps, 4, new Random(seed));
  const near = await solveToTheEnd(scheduleInstance(new Subproblem(problem, scope), { kind: 'improvement' }), (steps) =>
    expectValid(patched(lucky.steps, scope, steps)),
  );
  expect(scoreOf(problem, patched(lucky.steps, scope, near))).toBeLessThanOrEqual(lucky.score);
}
