// Problems too large for the schedule model to take whole.
import { expect, test } from 'vitest';
import { range } from '../../src/core/collections.ts';
import { lowerBoundOf } from '../../src/planner/bounds/lower-bound.ts';
import { Budget } from '../../src/planner/budget.ts';
import { Incumbent } from '../../src/planner/incumbent.ts';
import { Subproblem } from '../../src/planner/minizinc/subproblem/subproblem.ts';
import { sortIntoKinds } from '../../src/planner/minizinc/subproblem/kinds.ts';
import { placementInstance } from '../../src/planner/minizinc/data/placement.ts';
import { improve } from '../../src/planner/minizinc/stages/improving.ts';
import { wholeScope } from '../../src/planner/minizinc/subproblem/scope.ts';
import { Session } from '../../src/planner/minizinc/stages/session.ts';
import { solve } from '../../src/planner/minizinc/solver/solver.ts';
import { stepAt } from '../../src/planner/minizinc/data/steps.ts';
import { compile } from '../../src/rules/compile.ts';
import { host, vm } from '../planner/clusters.ts';
import { AMPLE, modelsAlone, verdictOf } from './models-alone.ts';

const durations = { migrate: { seconds: 0, secondsPerGiB: 1 } };

/** Each even host is overloaded by a VM of 1 GiB that fits nowhere, so one of 4 GiB has to leave instead. */
function pairs(count, rules: any[] = []) {
  const hosts = range(2 * count).map((index) => host(`h${index}`, 16, { cpu: 10 }));
  const vms = range(count).flatMap((index) => [
    vm(`busy${index}`, 1, `h${2 * index}`, { cpu: 9 }),
    vm(`large${index}`, 4, `h${2 * index}`, { cpu: 2 + index / 100 }),
    vm(`anchor${index}`, 8, `h${2 * index + 1}`, { cpu: 7, migratable: false }),
  ]);
  return compile({ hosts, vms, durations }, { rules });
}

test('the placement model proves an optimum that the cheapest cure of each host misses', async () => {
  // The flow model knows no limit on the whole cluster's migrations, so it leaves this to the placement model.
  const problem = pairs(10, [{ maxMigrations: { perCluster: 10 } }]);
  const placements: Int32Array[] = [];
  const incumbent = await modelsAlone(problem, AMPLE, { onPlacement: (hosts) => placements.push(hosts) });
  expect([lowerBoundOf(problem), verdictOf(incumbent), incumbent.boundBy]).toEqual([10, 40, 'placement-model']);
  expect([...placements.at(-1)!].filter((place, index) => place !== problem.origin[index])).toHaveLength(10);
});

test('the placement model counts the queues that a migration limit forces', async () => {
  const incumbent = await modelsAlone(pairs(4, [{ maxMigrations: { perCluster: 2 } }]));
  expect([verdictOf(incumbent), incumbent.boundBy]).toEqual([4 + 4 + 8 + 8, 'placement-model']);
});

test('kinds of VMs of near sizes still give a bound', async () => {
  const problem = pairs(10);
  const subproblem = new Subproblem(problem, wholeScope(problem));
  const { kinds, exact } = sortIntoKinds(subproblem, 100)!;
  const instance = placementInstance(subproblem, kinds, { below: Infinity, departureTimesPerHost: 0 })!;
  const { complete, best } = await solve(instance, new Budget(AMPLE), { seed: 1 });
  expect({ exact, complete, bound: best?.score }).toEqual({ exact: false, complete: true, bound: 40 });
});

/** Improves a valid plan whose migrations wait for each other for no reason. */
async function improved(limits, isDone: (incumbent: Incumbent) => boolean = () => false, workers = 1) {
  const problem = pairs(10);
  const incumbent = new Incumbent(problem);
  const dawdling = range(10).map((index) =>
    stepAt(problem, 4 * index, 'migrate', 3 * index + 1, 2 * index, 2 * index + 1),
  );
  incumbent.offer(dawdling, 'first-plan');
  expect(incumbent.best!.score).toBe(220);
  const session = new Session(incumbent, new Budget(limits), { seed: 3, workers }, () => isDone(incumbent));
  await session.run(() => improve(session, 'to the end'));
  return incumbent;
}

test('neighbourhoods improve a plan, and prove nothing', async () => {
  const { best, lowerBound } = await improved(AMPLE, (incumbent) => incumbent.best!.score < 150);
  expect(best!.score).toBeLessThan(150);
  expect([best!.foundBy, lowerBound]).toEqual([expect.stringMatching(/-model$/), 0]);
});

test('a work budget gives the same plan every time', async () => {
  const work = { iterations: 0, solves: 2, failsPerSolve: 300 };
  const [one, other] = await Promise.all([improved({ work }), improved({ work }, undefined, 4)]);
  expect(one.best!.score).toBeLessThan(220);
  expect(other.best!.steps).toEqual(one.best!.steps);
});
