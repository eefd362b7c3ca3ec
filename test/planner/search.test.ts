import { describe, expect, test } from 'vitest';
import { checkPlan } from '../../src/check/check-plan.ts';
import { compile, plan } from '../../src/index.ts';
import { crowdedCluster, host, moves, searchOnly, vm } from './clusters.ts';

const twoPerHost = { rules: [{ maxMigrations: { perHost: 2 } }] };

describe('on a crowded cluster', () => {
  const cluster = crowdedCluster(40, 1);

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
