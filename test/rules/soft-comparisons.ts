import { expect } from 'vitest';
import { Random } from '../../src/core/random.ts';
import { planProblem } from '../../src/planner/plan.ts';
import { relaxCpu } from '../../src/planner/problem/variants.ts';
import { compile } from '../../src/rules/compile.ts';
import { modelsAlone, verdictOf } from '../minizinc/models-alone.ts';
import { bestBound } from '../planner/bound-checks.ts';
import { exhaustive } from '../support/exhaustive.ts';
import { softCases } from '../support/plain-breaches.ts';
import { mixedCluster } from '../support/tiny-clusters.ts';

const names = (items) => items.map(({ name }) => name);

/** A tiny cluster under hard rules and a few soft ones. Consecutive seeds go through the soft rules in turn. */
export function softCluster(seed: number) {
  const { cluster, goal } = mixedCluster(seed);
  const random = new Random(seed + 1);
  const draw = () =>
    Object.entries(
      softCases(random, names(cluster.vms), names(cluster.hosts), {
        resource: 'memory',
        amount: `${2.5 + random.below(3)}GiB`,
      }),
    );
  const first = draw();
  const drawn = [first[seed % first.length], ...random.shuffled(draw()).slice(0, random.below(3))];
  const soft = drawn.map(([key, body]) => ({ [key]: { ...body, soft: random.pick([true, true, 1, 2, 5, 40]) } }));
  const objective = (['cost', 'cost', 'makespan', 'migrations'] as const)[seed % 4];
  return { cluster, goal: { ...goal, rules: [...goal.rules, ...soft] }, objective };
}

/** Nothing where the hard rules are impossible. */
export function solvedExhaustively(seed: number) {
  const { cluster, goal, objective } = softCluster(seed);
  const optimum = exhaustive(cluster, goal, objective);
  if (optimum === 'impossible') return undefined;
  const strict = compile(cluster, goal, objective);
  return { problem: optimum.cpuExceededInPassing ? relaxCpu(strict) : strict, score: optimum.score };
}

/** Counts the clusters with a plan, and those on which the search and the bound each meet the optimum. */
export async function compareSearchAndBounds(first: number, count: number) {
  const tally = { possible: 0, found: 0, tight: 0 };
  for (let seed = first; seed < first + count; seed++) {
    const solved = solvedExhaustively(seed);
    if (!solved) continue;
    const { problem, score } = solved;
    const bound = bestBound(problem);
    expect(bound, `seed ${seed}`).toBeLessThanOrEqual(score);
    const { plan } = await planProblem(problem, { seed, work: { iterations: 6000, solves: 0, failsPerSolve: 0 } });
    expect(plan?.score, `seed ${seed}`).toBeGreaterThanOrEqual(plan?.cpuExceededInPassing ? 0 : score);
    expect(plan.lowerBound, `seed ${seed}`).toBeLessThanOrEqual(score);
    tally.possible++;
    tally.found += Number(plan.score === score);
    tally.tight += Number(bound === score);
  }
  return tally;
}

export async function expectModelsFindOptimum(seed: number) {
  const solved = solvedExhaustively(seed);
  if (solved) expect(verdictOf(await modelsAlone(solved.problem)), `seed ${seed}`).toBe(solved.score);
  return solved !== undefined;
}
