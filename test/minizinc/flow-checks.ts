import { expect } from 'vitest';
import { range } from '../../src/core/collections.ts';
import { Random } from '../../src/core/random.ts';
import { Budget } from '../../src/planner/budget.ts';
import { flowInstance } from '../../src/planner/minizinc/flow/data.ts';
import { stepsOf } from '../../src/planner/minizinc/flow/matching.ts';
import { networkOf } from '../../src/planner/minizinc/flow/network.ts';
import { firstPeriods } from '../../src/planner/minizinc/flow/periods.ts';
import { sortIntoStreams } from '../../src/planner/minizinc/flow/streams.ts';
import { solve } from '../../src/planner/minizinc/solver/solver.ts';
import { relaxCpu } from '../../src/planner/problem/variants.ts';
import { compile } from '../../src/rules/compile.ts';
import { searchedProblem } from '../planner/bound-checks.ts';
import { exhaustive } from '../support/exhaustive.ts';
import { mixedCluster, tinyCluster } from '../support/tiny-clusters.ts';
import { AMPLE } from './models-alone.ts';

export const networkFor = (problem, streams = 12) =>
  networkOf(problem, sortIntoStreams(problem, new Set(range(problem.origin.length)), streams));

export async function cheapestFlow(network, periods, below = Infinity, solver?) {
  const { complete, best } = await solve(flowInstance(network, periods, below), new Budget(AMPLE), { seed: 1, solver });
  expect(complete).toBe(true);
  return best;
}

/** Whatever its streams and periods, the model admits a plan of this cost. True if it admits none that is cheaper. */
async function expectAdmits(problem, cost, steps, seed) {
  const random = new Random(seed);
  const network = networkFor(problem, random.pick([2, 3, 12, 12]));
  if (network.streams.length === 0) return false;
  const anyTimes = [0, ...range(random.below(8)).map(() => random.below(cost + 1) >> random.below(4))];
  const periods =
    random.below(3) > 0
      ? steps.length > 0
        ? firstPeriods(network, steps, 10)
        : range(12)
      : [...new Set(anyTimes)].sort((a, b) => a - b);
  const flow = await cheapestFlow(network, periods, cost + 1);
  expect(flow?.cost, `seed ${seed}`).toBeLessThanOrEqual(cost);
  const actors = stepsOf(network, flow!).map(({ vm }) => vm);
  expect(new Set(actors).size, `seed ${seed}`).toBe(actors.length);
  return flow!.cost === cost;
}

export async function expectFlowBelowOptimum(seed) {
  const { cluster, goal } = seed % 2 === 0 ? tinyCluster(seed >> 1) : mixedCluster(seed);
  const optimum = exhaustive(cluster, goal, 'cost');
  if (optimum === 'impossible' || optimum.score === 0) return false;
  const strict = compile(cluster, goal, 'cost');
  return expectAdmits(optimum.cpuExceededInPassing ? relaxCpu(strict) : strict, optimum.score, [], seed);
}

export async function expectFlowBelowSearch(seed) {
  const { problem, best } = searchedProblem(seed);
  return best !== undefined && best.cost > 0 && expectAdmits(problem, best.cost, best.steps, seed);
}
