import { describe, expect, it } from 'vitest';
import { range } from '../../src/core/collections.ts';
import {
  askPolicy,
  combine,
  configure,
  definePolicy,
  plan,
  policies,
  signalAt,
  simulate,
  stressPolicy,
} from '../../src/index.ts';
import type { Cluster, Goal, Host, Policy } from '../../src/index.ts';
import { hosts, job, scenario, vm } from '../support/scenarios.ts';

const host = (name: string, more: Partial<Host>): Host => ({ ...hosts(1, { cpu: 4 })[0], name, ...more });
const [hog, thrifty] = [host('hog', { watts: [500, 600] }), host('thrifty', { watts: [50, 60] })];
const off = (each: Host): Host => ({ ...each, state: 'offline' });
const bothWays = (list: Host[]) => [list, list.toReversed()];

describe('consolidate', () => {
  const vms = [vm('a', 'hog', { cpu: 0.5, memoryMiB: 2048 }), vm('b', 'thrifty', { cpu: 0.4 })];
  const run = (on: Host[], running = vms) =>
    simulate(scenario(on, { vms: running, durationSeconds: 3600 }), { policy: policies.consolidate });

  it('keeps the efficient host', async () => {
    for (const on of bothWays([hog, thrifty]))
      expect(await run(on)).toMatchObject({ placement: { a: 'thrifty', b: 'thrifty' }, finalWatts: 52.25 });
  });

  it('powers an efficient host on in the place of a wasteful one, once', async () => {
    expect(await run([hog, off(thrifty)], [vms[0]])).toMatchObject({ placement: { a: 'thrifty' }, actions: 3 });
  });

  it('keeps a small host for a small load, although a large one draws less for each core', async () => {
    const large = { ...hog, cpu: 128, memoryMiB: 2 ** 20 };
    expect((await run([large, thrifty])).placement).toEqual({ a: 'thrifty', b: 'thrifty' });
  });

  it('keeps the faster of two hosts that draw the same', async () => {
    const on = [
      { ...hog, watts: undefined },
      { ...thrifty, watts: undefined, speed: 2 },
    ];
    expect((await run(on)).placement).toEqual({ a: 'thrifty', b: 'thrifty' });
  });
});

describe('the planner', () => {
  const actionsOf = async (cluster: Cluster, goal: Goal) =>
    (await plan(cluster, goal, { work: { iterations: 5000, solves: 0, failsPerSolve: 0 } })).plan!.actions;
  const start = { vms: { a: 'running' } } as const;

  it('starts a VM on the fastest host that has room, and moves nothing for that', async () => {
    for (const on of bothWays([1, 2, 3].map((speed) => host(`s${speed}`, { speed, cpu: 1 })))) {
      expect(await actionsOf({ hosts: on, vms: [vm('a')] }, start)).toMatchObject([{ to: 's3' }]);
      const vms = [vm('a'), vm('b', 's3', { memoryMiB: 128 })];
      expect(await actionsOf({ hosts: on, vms }, start)).toMatchObject([{ vm: 'a', to: 's2' }]);
    }
  });

  it('powers on the efficient host, and powers off the wasteful one', async () => {
    for (const on of bothWays([hog, thrifty])) {
      expect(await actionsOf({ hosts: on.map(off), vms: [vm('a')] }, start)).toMatchObject([
        { host: 'thrifty' },
        { vm: 'a' },
      ]);
      const rules = [{ maxOnline: { hosts: ['hog', 'thrifty'], count: 1 } }];
      expect(await actionsOf({ hosts: on, vms: [] }, { rules })).toMatchObject([{ kind: 'powerOff', host: 'hog' }]);
    }
  });
});

describe('a policy', () => {
  it("draws by the run's seed", async () => {
    const on = hosts(8, { cpu: 1 }).map((each, at) => ({ ...each, speed: at + 1 }));
    const input = scenario(on, { jobs: range(3).map((at) => job(`j${at}`, 1, 100)) });
    const totals = (policy: Policy) =>
      Promise.all(
        [1, 2, 3, 1].map(async (seed) => (await simulate(input, { policy, seed })).jobs.totalCompletionSeconds),
      );
    const drawn = await totals(policies.random);
    expect([new Set(drawn).size, drawn[3]]).toEqual([3, drawn[0]]);
    expect(new Set(await totals(configure(policies.random, { seed: 5 }))).size).toBe(1);
  });

  it('can wait for a low price', async () => {
    const frugal = definePolicy({
      name: 'frugal',
      decide: ({ signals, nowSeconds }) => ({
        jobs: signalAt(signals.price!, nowSeconds) < 0.2 ? { a: 'running' } : {},
      }),
    });
    const more = {
      jobs: [job('a', 1, 50)],
      signals: { price: { stepSeconds: 100, values: [0.3, 0.1] } },
      durationSeconds: 120,
    };
    expect((await simulate(scenario(hosts(1), more), { policy: frugal })).jobRecords[0].startSeconds).toBe(106);
  });
});

describe('thr-mmt', () => {
  it('moves the smallest VM off a host above its threshold, to where it adds the least power', async () => {
    const vms = [vm('small', 'n1', { memoryMiB: 512 }), vm('large', 'n1', { cpu: 0.7 })];
    const cluster = { hosts: [...hosts(1), off(hog), off(thrifty)], vms };
    const { actions } = await askPolicy(policies['thr-mmt'], { cluster });
    expect(actions).toMatchObject([{ host: 'thrifty' }, { vm: 'small', to: 'thrifty' }]);
  });

  it('decides once in each period', async () => {
    const cluster = { hosts: hosts(2), vms: [vm('a', 'n1')] };
    const actionsAt = async (nowSeconds: number) => {
      const { state } = await askPolicy(policies['thr-mmt'], { cluster, nowSeconds: 10 });
      return (await askPolicy(policies['thr-mmt'], { cluster, nowSeconds, state })).actions.length;
    };
    expect([await actionsAt(299), await actionsAt(300)]).toEqual([0, 1]);
  });

  it('breaks nothing beside a queue, rules and faults', async () => {
    expect(await stressPolicy(combine(policies.fcfs, policies['thr-mmt']), [1, 2])).toEqual([]);
  });
});
