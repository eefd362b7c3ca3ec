import { expect, test } from 'vitest';
import { checkPlan } from '../../src/check/check-plan.ts';
import { Random } from '../../src/core/random.ts';
import { compile, plan } from '../../src/index.ts';
import { refute } from '../../src/planner/bounds/refute.ts';
import { drain } from '../../src/planner/first-plan.ts';
import { buildGraph } from '../../src/planner/graph/graph.ts';
import { Annealer } from '../../src/planner/search/annealer.ts';
import { Candidate } from '../../src/planner/search/candidate.ts';
import { placeGreedily } from '../../src/planner/search/greedy.ts';
import { relaxCpu } from '../../src/planner/problem/variants.ts';
import { expectModelsAdmitSearch, expectModelsBelowSearch } from './bound-checks.ts';
import { searchOnly } from './clusters.ts';
import { mixedCluster } from './mixed-clusters.ts';

const seeds = (count, first = 0) => Array.from({ length: count }, (_, index) => first + index);

test('with any features together, a plan is valid, and a partial one is safe', async () => {
  let planned = 0;
  for (const seed of seeds(300)) {
    const { cluster, goal, objective } = mixedCluster(seed);
    const result = await plan(cluster, goal, { ...searchOnly(2000), objective, bestEffort: true }).catch((cause) => {
      throw new Error(`seed ${seed}`, { cause });
    });
    const strict = compile(cluster, goal, objective);
    const faults = checkPlan(result.plan.cpuExceededInPassing ? relaxCpu(strict) : strict, result.plan);
    expect(
      faults.filter(({ when }) => when === 'during' || result.outcome === 'planned'),
      `seed ${seed}`,
    ).toEqual([]);
    if (result.outcome === 'planned') planned++;
  }
  expect(planned).toBeGreaterThan(150);
});

// In 3, a VM that needs no GPU arrives on a host that has too few.
test.each([0, 3, 5])('both models admit the plan of the search, on mixed cluster %i', (seed) =>
  expectModelsAdmitSearch(seed),
);

test('no use of the models proves a bound that the search beats', async () => {
  const work = { iterations: 0, solves: 3, failsPerSolve: 200 };
  for (const seed of seeds(8)) await expectModelsBelowSearch(seed, { work });
});

test('every step that the exact timing lets start is safe', () => {
  let timed = 0;
  for (const seed of seeds(300)) {
    const { cluster, goal } = mixedCluster(seed);
    const problem = compile(cluster, goal);
    const [candidate, random] = [new Candidate(problem, false), new Random(seed)];
    if (candidate.space.choosers.length === 0 || refute(problem)) continue;
    drain(placeGreedily(candidate, random));
    candidate.adopt(candidate.routes(), true);
    new Annealer(candidate, random).anneal(300, 0, 300);
    if (!candidate.valid) continue;
    const faults = checkPlan(problem, buildGraph(problem, candidate.steps()));
    expect(
      faults.filter(({ when }) => when === 'during').map(({ message }) => message),
      `seed ${seed}`,
    ).toEqual([]);
    timed++;
  }
  expect(timed).toBeGreaterThan(50);
});
