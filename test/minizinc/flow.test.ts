import { describe, expect, test } from 'vitest';
import { everydayCluster } from '../../experiments/bench/everyday/families.ts';
import { range } from '../../src/core/collections.ts';
import { Random } from '../../src/core/random.ts';
import { parseProblemFile } from '../../src/formats/problem-file.ts';
import { compile, plan } from '../../src/index.ts';
import { lowerBoundOf } from '../../src/planner/bounds/lower-bound.ts';
import { roundDown } from '../../src/planner/bounds/rounding.ts';
import { Budget } from '../../src/planner/budget.ts';
import { drain, tryFirstPlan } from '../../src/planner/first-plan.ts';
import { Incumbent } from '../../src/planner/incumbent.ts';
import { flowInstance } from '../../src/planner/minizinc/flow/data.ts';
import { finerPeriods } from '../../src/planner/minizinc/flow/periods.ts';
import { solve } from '../../src/planner/minizinc/solver/solver.ts';
import { solveFlows, suitsFlow } from '../../src/planner/minizinc/stages/flowing.ts';
import { Session } from '../../src/planner/minizinc/stages/session.ts';
import { host, searchOnly, vm } from '../planner/clusters.ts';
import { seeds } from './comparisons.ts';
import { cheapestFlow, expectFlowBelowOptimum, expectFlowBelowSearch, networkFor } from './flow-checks.ts';
import { AMPLE } from './models-alone.ts';

const everyday = (family, hosts, seed) =>
  parseProblemFile({ path: 'cluster.json', text: JSON.stringify(everydayCluster(family, hosts, seed)) } as any);

test.each(seeds(0, 4))('no flow is dearer than a known plan, seed %i', async (seed) => {
  await Promise.all([expectFlowBelowOptimum(seed), expectFlowBelowSearch(seed)]);
});

test('rounding keeps apart what weighs most, and stops when nothing is lost', () => {
  const items = [
    [1, 1],
    [2, 1],
    [10, 5],
    [11, 5],
    [11, 0.1],
  ].map(([value, weight]) => ({ values: [value], weight }));
  const classes = (most) => roundDown([items], most).map((members) => members.map(({ values }) => values[0]));
  expect(classes(3)).toEqual([[1, 2], [10], [11, 11]]);
  expect(classes(9)).toHaveLength(4);
});

// A VM of 1 GiB migrates in 14 s, starts in 6 s, is suspended in 35 s and resumes in 21 s, or in 65 s from afar.
describe('the flow model knows that', () => {
  const oneSlot = { maxMigrations: { perHost: 1 } };

  test('arrivals take slots, and shows the period that it lacks for that', async () => {
    const hosts = [host('a', 1), host('b', 1), host('c', 1), host('spare', 8)];
    const vms = ['a', 'b', 'c'].map((name) => vm(`on-${name}`, 1, name));
    const network = networkFor(compile({ hosts, vms }, { rules: [oneSlot, { drain: ['a', 'b', 'c'] }] }));
    const coarse = await cheapestFlow(network, [0, 14]);
    expect(coarse!.cost).toBe(14 + 28 + 28);
    const periods = finerPeriods(network, [0, 14], coarse!, [], 5);
    expect(periods).toEqual([0, 14, 28]);
    expect((await cheapestFlow(network, periods))!.cost).toBe(14 + 28 + 42);
  });

  test("a VM that migrates before it is suspended holds up its whole job's suspends", async () => {
    const leaving = ['x', 'y'].map((name, at) => vm(name, 4, `h${at}`, { job: 'out' }));
    const coming = ['p', 'q', 'r', 's'].map((name) => vm(name, 1, undefined, { job: 'in' }));
    const cluster = {
      hosts: [host('h0', 4), host('h1', 4), host('h2', 4)],
      vms: [...leaving, ...coming],
      jobs: [{ name: 'out' }, { name: 'in' }],
    };
    const rules = [{ fence: { vms: ['p', 'q', 'r', 's'], hosts: 'h0' } }];
    const network = networkFor(compile(cluster, { jobs: { out: 'sleeping', in: 'running' }, rules }));
    // The migration takes 53 s, and a suspend 140 s.
    expect((await cheapestFlow(network, [0, 53, 140]))!.cost).toBe(53 + 2 * (53 + 140) + 4 * (53 + 6));
  });

  test('a resume and a migration can be cheaper than a resume from afar', async () => {
    const vms = [vm('sleeper', 1, 'h0', { state: 'sleeping' }), vm('old', 2, 'h0'), vm('new', 3)];
    const goal = { vms: { sleeper: 'running', old: 'sleeping', new: 'running' } };
    const network = networkFor(compile({ hosts: [host('h0', 3), host('h1', 1)], vms }, goal as any));
    expect((await cheapestFlow(network, [0, 21, 35, 70]))!.cost).toBe(21 + 35 + 70 + 76);
  });
});

test('hundreds of evacuees are bounded by the slots of the hosts that take them', async () => {
  const hosts = range(10).map((at) => host(`h${at}`, 256, { cpu: 256 }));
  const vms = range(420).map((at) => vm(`v${at}`, 1, `h${at % 7}`));
  const namesOf = (items) => items.map(({ name }) => name);
  const rules = [
    { drain: 'h0' },
    { ban: { vms: namesOf(vms), hosts: namesOf(hosts.slice(1, 7)) } },
    { maxMigrations: { perHost: 2 } },
  ];
  const incumbent = new Incumbent(compile({ hosts, vms }, { rules }));
  const search = drain(
    tryFirstPlan(incumbent.problem, incumbent, new Budget(AMPLE), new Random(0), { triesPerVm: 50 }),
  );
  drain(search.improve(new Budget(searchOnly(20_000))));
  const bySources = lowerBoundOf(incumbent.problem);
  const session = new Session(
    incumbent,
    new Budget(AMPLE),
    { seed: 1, workers: 1 },
    () => incumbent.lowerBound > 1.5 * bySources,
  );
  expect(suitsFlow(session)).toBe(true);
  await session.run(() => solveFlows(session));
  expect(incumbent.lowerBound).toBeGreaterThan(1.5 * bySources);
  expect(incumbent.lowerBound).toBeLessThanOrEqual(incumbent.best!.score);
});

test("HiGHS's bounds are heard while it searches, and none is above its optimum", async () => {
  const network = networkFor((await everyday('switch', 4, 1)).problem);
  const bounds: number[] = [];
  const listeners = { onBound: (bound) => bounds.push(bound) };
  const { best } = await solve(
    flowInstance(network, [0, 27, 53, 140], Infinity),
    new Budget(AMPLE),
    { seed: 1 },
    listeners,
  );
  expect(Math.min(...bounds)).toBeLessThan(best!.cost);
  expect(Math.max(...bounds)).toBe(best!.cost);
});

test.each([
  ['affinity', 12, 11],
  ['switch', 4, 1],
])('flows find and prove the optimum of %s on %i hosts', async (family, hosts, seed) => {
  const { cluster, goal } = await everyday(family, hosts, seed);
  const result: any = await plan(cluster, goal, { ...AMPLE, engine: 'minizinc' });
  expect(result.plan).toMatchObject({ status: 'optimal', provedBy: 'flow-model' });
  expect(result.plan.cost).toBeLessThanOrEqual((await plan(cluster, goal, searchOnly(200_000))).plan!.cost);
});
