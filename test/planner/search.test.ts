import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { everydayCluster } from '../../experiments/bench/everyday/families.ts';
import { shapedCluster } from '../../experiments/bench/everyday/shapes.ts';
import { generate } from '../../experiments/bench/generate.ts';
import { checkPlan } from '../../src/check/check-plan.ts';
import { costOf } from '../../src/core/plan.ts';
import { Random } from '../../src/core/random.ts';
import { parseProblemFile } from '../../src/formats/problem-file.ts';
import { compile, plan } from '../../src/index.ts';
import { Budget } from '../../src/planner/budget.ts';
import { drain } from '../../src/planner/first-plan.ts';
import { buildGraph } from '../../src/planner/graph/graph.ts';
import { Annealer } from '../../src/planner/search/annealer.ts';
import { Candidate } from '../../src/planner/search/candidate.ts';
import { placeGreedily } from '../../src/planner/search/greedy.ts';
import { Goods } from '../../src/planner/search/market/goods.ts';
import { Market, suitsMarket } from '../../src/planner/search/market/market.ts';
import { MarketShare } from '../../src/planner/search/market/market-share.ts';
import { sortIntoSizes } from '../../src/planner/search/market/sizes.ts';
import { vmOfLeg } from '../../src/planner/search/timing/legs.ts';
import { Team } from '../../src/planner/search/parallel/team.ts';
import { relaxCpu } from '../../src/planner/problem/variants.ts';
import { crowdedCluster, host, moves, searchOnly, vm } from './clusters.ts';

const twoPerHost = { rules: [{ maxMigrations: { perHost: 2 } }] };

describe('on a crowded cluster', () => {
  const cluster = crowdedCluster(40, 2);

  test.each(['cost', 'makespan', 'migrations'])('the search improves its first plan for %s', async (objective) => {
    const scores = [];
    const onProgress = ({ score }) => score !== undefined && scores.push(score);
    const result = await plan(cluster, twoPerHost, { ...searchOnly(30_000), objective, onProgress });
    expect(checkPlan(compile(cluster, twoPerHost), result.plan)).toEqual([]);
    expect(result.plan.score).toBeLessThan(scores[0]);
    expect(result.plan.score).toBeGreaterThanOrEqual(result.plan.lowerBound);
    expect(result.plan).toMatchObject({ objective, foundBy: 'local-search' });
  });

  test('one seed and one amount of work give one plan', async () => {
    const [first, again, other] = await Promise.all(
      [1, 1, 2].map((seed) => plan(cluster, {}, { ...searchOnly(), seed })),
    );
    expect(again).toEqual(first);
    expect(other).not.toEqual(first);
  });

  test('an abort gives the best plan so far', async () => {
    const stop = new AbortController();
    const onProgress = ({ stage }) => stage === 'local-search' && stop.abort();
    const result = await plan(cluster, {}, { timeLimitMs: 3_600_000, signal: stop.signal, onProgress });
    expect(result.plan.status).toBe('feasible');
    expect(checkPlan(compile(cluster, {}), result.plan)).toEqual([]);
  });

  test('a limit on migrations in the whole cluster holds', async () => {
    const { plan: found } = await plan(cluster, { rules: [{ maxMigrations: { perCluster: 3 } }] }, searchOnly());
    const underWay = (time) => found.actions.filter(({ start, end }) => start <= time && time < end).length;
    expect(Math.max(...found.actions.map(({ start }) => underWay(start)))).toBe(3);
  });
});

describe('power', () => {
  const hosts = Array.from({ length: 40 }, (_, index) => host(`h${index}`, 32));

  test('a limit on powered hosts empties the hosts that are cheapest to empty', async () => {
    const vms = hosts.map(({ name }, index) => vm(`v${index}`, index < 10 ? 1 : 8, name));
    const rules = [{ maxOnline: { hosts: hosts.map(({ name }) => name), count: 30 } }];
    const result = await plan({ hosts, vms }, { rules }, searchOnly());
    const off = result.plan.actions.filter(({ kind }) => kind === 'powerOff').map((action) => action.host);
    expect(off.sort()).toEqual(hosts.slice(0, 10).map(({ name }) => name));
  });

  test('N+1 powers on a spare, and only one', async () => {
    const spares = ['s0', 's1', 's2'].map((name) => host(name, 32, { state: 'offline' }));
    const vms = hosts.map(({ name }, index) => vm(`v${index}`, 30, name));
    const result = await plan({ hosts: [...hosts, ...spares], vms }, { rules: [{ nPlusOne: true }] }, searchOnly());
    expect(result.plan.actions).toMatchObject([{ kind: 'powerOn', reason: 'nPlusOne' }]);
  });
});

test('CPU is exceeded in passing only where nothing else works, and the plan says so', async () => {
  const busy = { vcpus: 2, cpu: 2 };
  const hosts = [host('a', 16, { cpu: 2 }), host('b', 16, { cpu: 2 })];
  const vms = [vm('x', 1, 'a', busy), vm('y', 1, 'b', busy)];
  const rules = [{ ban: { vms: ['x'], hosts: ['a'] } }];
  const forced = await plan({ hosts, vms }, { rules }, searchOnly());
  expect(forced.plan.cpuExceededInPassing).toBe(true);
  expect(moves(forced.plan).sort()).toEqual(['migrate x a b', 'migrate y b a']);

  const far = host('far', 16, { cpu: 2, state: 'offline' });
  const avoided = await plan({ hosts: [...hosts, far], vms }, { rules }, searchOnly());
  expect(avoided.plan.cpuExceededInPassing).toBe(false);
  expect(avoided.plan.cost).toBeGreaterThan(forced.plan.cost);
});

test.each([
  ['too small for either VM', 2, 0],
  ['full', 16, 16],
])('a swap finds the one spare host among 500 that are %s', async (_, memoryGiB, usedGiB) => {
  const others = Array.from({ length: 500 }, (_, index) => host(`o${index}`, memoryGiB));
  const hosts = [host('a', 9), host('b', 9), ...others, host('spare', 8)];
  const fillers = usedGiB > 0 ? others.map(({ name }) => vm(`on-${name}`, usedGiB, name)) : [];
  const vms = [vm('x', 8, 'a'), vm('y', 8, 'b'), vm('by-y', 1, 'a'), vm('by-x', 1, 'b'), ...fillers];
  const stay = (name, on) => ({ fence: { vms: [name], hosts: [on] } });
  const rules = [{ gather: ['x', 'by-x'] }, { gather: ['y', 'by-y'] }, stay('by-x', 'b'), stay('by-y', 'a')];
  for (const seed of [1, 2, 3]) {
    const result = await plan({ hosts, vms }, { rules }, { ...searchOnly(3000), seed });
    expect(result.plan.actions.map(({ to }) => to).sort()).toEqual(['a', 'b', 'spare']);
  }
});

test('a VM finds a partner to swap with among 500 hosts that are too small for it', async () => {
  const hosts = [host('a', 12), ...Array.from({ length: 500 }, (_, index) => host(`o${index}`, 7)), host('b', 12)];
  const vms = [vm('x', 8, 'a'), vm('y', 8, 'a'), vm('z', 6, 'b'), vm('w', 6, 'b')];
  for (const seed of [1, 2, 3]) {
    const result = await plan({ hosts, vms }, {}, { ...searchOnly(3000), seed });
    expect(result.plan.actions).toHaveLength(3);
  }
});

test('each action has its reason', async () => {
  const hosts = [host('a', 8), host('b', 8), host('c', 4)];
  const vms = [vm('x', 6, 'a'), vm('y', 4, 'b'), vm('new', 2, undefined, { job: 'j' })];
  const result = await plan({ hosts, vms }, { jobs: { j: 'running' }, rules: [{ drain: 'a' }] }, searchOnly());
  expect(Object.fromEntries(result.plan.actions.map((action) => [action.vm, action.reason]))).toEqual({
    x: 'drain(a)',
    y: expect.stringMatching(/^makes way on b for .*x/),
    new: 'job j is wanted running',
  });
});

test('a misspelt key in a rule is refused', async () => {
  const planning = plan({ hosts: [host('a', 8)], vms: [] }, { rules: [{ maxMigrations: { perhost: 1 } }] });
  await expect(planning).rejects.toThrow(/perhost/);
});

test('an image stays on its host when nothing is gained by sending it away', async () => {
  const vms = [0, 1, 2].map((index) => vm(`v${index}`, 2, 'b', { job: 'j', durations: { suspend: 5 } }));
  const result = await plan({ hosts: [host('a', 64), host('b', 8), host('c', 8)], vms }, { jobs: { j: 'sleeping' } });
  expect(result.plan.actions.map(({ to }) => to)).toEqual(['b', 'b', 'b']);
});

test('a VM resumes from a store in a cluster with a network', async () => {
  const hosts = [host('h0', 8), host('h1', 8)];
  const links = hosts.map(({ name }) => ({ name: `nic-${name}`, hosts: [name], bandwidthMbps: 1000 }));
  const vms = [vm('a', 4, 'h0'), vm('b', 4, 'h1'), vm('s', 6, undefined, { state: 'sleeping', store: 'nas' })];
  const result = await plan({ hosts, vms, links, stores: [{ name: 'nas' }] }, { vms: { s: 'running' } }, searchOnly());
  expect(result.plan).toMatchObject({ cost: 496, actions: [{ kind: 'migrate' }, { kind: 'resume' }] });
});

test.each([
  ['lonely', 500, 50 * 5],
  ['chain', 1000, 2000],
  ['stages', 1000, 2000],
  ['serial', 1000, 600],
])('the shape %s on %i hosts needs no search', async (shape, hosts, actions) => {
  const { cluster, goal } = await parseProblemFile({ name: shape, text: JSON.stringify(shapedCluster(shape, hosts)) });
  const result = await plan(cluster, goal, searchOnly(0));
  expect(result.plan.actions).toHaveLength(actions);
});

test.each([1, 2, 3])('with %i slots on each host, the search prices a plan at what it costs', (perHost) => {
  const problem = compile(crowdedCluster(30, perHost), { rules: [{ maxMigrations: { perHost } }, { drain: 'h0' }] });
  const [candidate, random] = [new Candidate(relaxCpu(problem), false), new Random(perHost)];
  const annealer = new Annealer(candidate, random);
  drain(placeGreedily(candidate, random));
  for (let round = 0; round < 10; round++) {
    annealer.anneal(500, 0.5, 5000);
    annealer.repair(200_000);
    const { legs, timing } = candidate;
    const steps = legs.active.items.map((leg) => {
      const [from, to, start] = [legs.from[leg], legs.to[leg], timing.start[leg]];
      return { kind: 'migrate', vm: vmOfLeg(leg), from, to, start, end: start + legs.seconds[leg] };
    });
    expect(checkPlan(relaxCpu(problem), buildGraph(relaxCpu(problem), steps))).toEqual([]);
    expect(costOf(steps)).toBe(timing.total);
    expect(costOf(candidate.steps())).toBeLessThanOrEqual(timing.total);
  }
});

test('a second thread improves its part of a plan, and the parts make a valid whole', async () => {
  const problem = compile(crowdedCluster(200, 1), twoPerHost);
  const [candidate, random] = [new Candidate(problem, false), new Random(1)];
  const annealer = new Annealer(candidate, random);
  drain(placeGreedily(candidate, random));
  annealer.repair(1e6);
  const before = candidate.worth;
  const team = new Team(candidate, annealer, random, 1);
  onTestFinished(() => team.close());
  // This thread makes no tries, so any gain is the other's.
  await vi.waitUntil(() => (team.steer(0.95, 1e5), candidate.worth < 0.95 * before), { timeout: 120_000 });
  await vi.waitUntil(() => team.finishShift(), { timeout: 60_000 });
  annealer.repair(1e6);
  expect(checkPlan(problem, buildGraph(problem, candidate.steps()))).toEqual([]);
});

describe('the market', () => {
  function firstPlan(problem) {
    const [candidate, random] = [new Candidate(problem, false), new Random(1)];
    const annealer = new Annealer(candidate, random);
    drain(placeGreedily(candidate, random));
    annealer.repair(1e6);
    return { candidate, annealer, random };
  }
  const read = (content) => parseProblemFile({ name: 'cluster', text: JSON.stringify(content) });
  const tight = async (hosts) => {
    const { cluster, goal } = await read(generate('tight', hosts, 5));
    return { cluster, goal, problem: compile(cluster, goal) };
  };
  function trade(candidate, random) {
    const market = new Market(candidate, drain(sortIntoSizes(candidate.assignment)), random);
    for (let step = 0; step < 400 || (!market.best && step < 2000); step++) {
      market.trade(1000, Math.min(1, step / 400), 400_000);
    }
    candidate.adopt(market.routes());
    return market;
  }

  test('sells everything, and the plan costs no more than the offers said', async () => {
    const { problem } = await tight(60);
    const { candidate, random } = firstPlan(problem);
    const before = candidate.worth;
    const { best } = trade(candidate, random);
    expect(checkPlan(problem, buildGraph(problem, candidate.steps()))).toEqual([]);
    expect(costOf(candidate.steps())).toBeLessThanOrEqual(best.seconds);
    expect(best.seconds).toBeLessThan(0.85 * before);
  });

  test('leaves the VMs that have rules where they were going, and empties a drained host', async () => {
    const { cluster, goal } = await tight(60);
    const [drained, banned] = cluster.hosts.filter(({ memoryMiB }) => memoryMiB === cluster.hosts[0].memoryMiB);
    const ruled = cluster.vms.filter((each) => each.host === banned.name).slice(0, 2);
    const rules = [{ drain: drained.name }, { ban: { vms: ruled.map(({ name }) => name), hosts: [banned.name] } }];
    const problem = compile(cluster, { ...goal, rules: [...(goal.rules ?? []), ...rules] });
    const { candidate, random } = firstPlan(problem);
    const destinations = () => ruled.map((each) => candidate.assignment.to[cluster.vms.indexOf(each)]);
    const before = destinations();
    trade(candidate, random);
    expect(destinations()).toEqual(before);
    expect(checkPlan(problem, buildGraph(problem, candidate.steps()))).toEqual([]);
  });

  test('places starts and resumes around the suspends of a context switch, at the cost that the offers said', async () => {
    const { cluster, goal } = await read(everydayCluster('switch', 60, 1));
    const problem = compile(cluster, goal);
    const { candidate, random } = firstPlan(problem);
    const before = candidate.worth;
    const { best } = trade(candidate, random);
    const steps = candidate.steps();
    expect(checkPlan(problem, buildGraph(problem, steps))).toEqual([]);
    expect(costOf(steps)).toBeLessThan(0.95 * before);
    // The offers leave out what does not depend on them: the suspends, and starting or resuming away from the image.
    const changes = steps.filter(({ kind }) => kind !== 'migrate');
    const given = changes.reduce(
      (sum, step) => sum + (step.kind === 'suspend' ? step.end : candidate.space.awayPrice[step.vm]),
      0,
    );
    expect(costOf(steps) / (given + best.seconds)).toBeCloseTo(1, 1);
  });

  test('is used where VMs make way for others, and not where all have room', async () => {
    const { cluster, goal } = await read(everydayCluster('hotspots', 100, 1));
    expect(suitsMarket(firstPlan(compile(cluster, goal)).candidate)).toBe(false);
    expect(suitsMarket(firstPlan((await tight(60)).problem).candidate)).toBe(true);
  });

  test('trades the VMs of a spread rule only if it already holds for them', () => {
    const vms = [vm('x', 1, 'a'), vm('y', 1, 'a'), vm('z', 1, 'b')];
    const hosts = ['a', 'b', 'c'].map((name) => host(name, 8));
    const { assignment } = new Candidate(compile({ hosts, vms }, { rules: [{ spread: ['x', 'y', 'z'] }] }), false);
    expect([...drain(sortIntoSizes(assignment))]).toEqual([-1, -1, 0]);
  });

  test('keeps its rounds while they gain, and lends one to annealing when they do not', () => {
    const share = new MarketShare(100);
    const isItsTurn = (left = 1e7) => share.triesFor(1e5, left) > 0;
    expect([isItsTurn(1000), isItsTurn()]).toEqual([false, true]);
    share.traded(true, 0.9);
    expect(isItsTurn()).toBe(true);
    share.traded(false, 1);
    // The last round is never lent.
    expect([isItsTurn(), isItsTurn(1e5)]).toEqual([false, true]);
    share.annealed(true);
    expect(isItsTurn()).toBe(false);
    share.annealed(false);
    expect(isItsTurn()).toBe(true);
  });

  test('is given up after a trial that ends far from the best plan', () => {
    const share = new MarketShare(100);
    share.traded(false, 1.2);
    share.annealed(false);
    expect(share.triesFor(1e5, 1e7)).toBe(0);
  });

  test('pauses often while it sorts VMs with many resources into sizes', () => {
    const random = new Random(1);
    const resources = (amount) => Object.fromEntries(Array.from({ length: 12 }, (_, at) => [`r${at}`, amount()]));
    const vms = Array.from({ length: 500 }, (_, index) =>
      vm(`v${index}`, 1, 'a', { resources: resources(() => random.below(20)) }),
    );
    const hosts = ['a', 'b'].map((name) => host(name, 999, { resources: resources(() => 9999) }));
    const { assignment } = new Candidate(compile({ hosts, vms }, {}), false);
    expect([...sortIntoSizes(assignment)].length).toBeGreaterThan(100);
    expect(new Set(drain(sortIntoSizes(assignment))).size).toBeLessThanOrEqual(160);
  });

  test('rounds VMs that all differ up to a few sizes', () => {
    const vms = Array.from({ length: 3000 }, (_, index) =>
      vm(`v${index}`, 1, 'a', { memoryMiB: 512 + index * 7, cpu: ((index * 37) % 101) / 101 }),
    );
    const { assignment, space } = new Candidate(compile({ hosts: [host('a', 64), host('b', 64)], vms }, {}), false);
    const { count, sizeOf, amounts } = new Goods(space, drain(sortIntoSizes(assignment)));
    expect(count).toBeGreaterThan(100);
    expect(count).toBeLessThan(400);
    const { width, landing } = space;
    expect(
      landing.every((amount, at) => amount <= amounts[sizeOf[Math.floor(at / width)] * width + (at % width)]),
    ).toBe(true);
  });
});

describe('with no stated limit', () => {
  const cluster = crowdedCluster(40, 2);

  test('planning stops by itself, with no proof and long before its ceiling', async () => {
    const result = await plan(cluster, twoPerHost, { maxTimeMs: 3_600_000 });
    expect(result.plan.status).toBe('feasible');
  });

  test('only a budget with neither time nor work stops early, in all its portions', () => {
    const stops = (options) => new Budget(options).portion(0.5).stopsEarly;
    expect([{}, { maxTimeMs: 500 }, { timeLimitMs: 500 }, searchOnly()].map(stops)).toEqual([true, true, false, false]);
    expect(new Budget({ maxTimeMs: 500 }).remainingMs).toBeLessThanOrEqual(500);
  });
});

test('a small plan is kicked out of a rut in which annealing alone stays at 1,620', async () => {
  const text = JSON.stringify(everydayCluster('hotspots', 12, 10));
  const { cluster, goal } = await parseProblemFile({ path: 'cluster.json', text } as any);
  expect((await plan(cluster, goal, searchOnly(300_000))).plan.cost).toBeLessThan(1550);
});
