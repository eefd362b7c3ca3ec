import { describe, expect, test } from 'vitest';
import { measureUnevenness } from '../../src/check/balance.ts';
import { checkPlan } from '../../src/check/check-plan.ts';
import { Replay } from '../../src/check/replay.ts';
import { compile, plan } from '../../src/index.ts';
import { arePenaltiesCountable } from '../../src/planner/minizinc/subproblem/penalties.ts';
import { wholeScope } from '../../src/planner/minizinc/subproblem/scope.ts';
import { Subproblem } from '../../src/planner/minizinc/subproblem/subproblem.ts';
import { relaxCpu } from '../../src/planner/problem/variants.ts';
import { withDefaultRules } from '../../src/rules/defaults.ts';
import { mostEven, plainUnevenness } from '../support/most-even.ts';
import { tinyCluster } from '../support/tiny-clusters.ts';
import { crowdedCluster, host, moves, searchOnly, vm } from './clusters.ts';
import { mixedCluster } from './mixed-clusters.ts';

const seeds = (count) => [...Array(count).keys()];
const many = (count, prefix, memoryGiB, on?, more = {}) =>
  seeds(count).map((n) => vm(`${prefix}${n + 1}`, memoryGiB, on, more));
const hostsOf = (count, memoryGiB, more = {}) => seeds(count).map((n) => host(`h${n + 1}`, memoryGiB, more));
const moved = ({ vms }, { actions }) =>
  vms.map((each) => ({ ...each, host: actions.findLast((action) => action.vm === each.name)?.to ?? each.host }));
const counts = (cluster, planned) =>
  cluster.hosts.map(({ name }) => moved(cluster, planned).filter((each) => each.host === name).length);
const balanced = async (cluster, goal = {}, options = {}) =>
  (await plan(cluster, { balance: {}, ...goal }, { ...searchOnly(), ...options })).plan;

describe('the balance objective', () => {
  const lopsided = { hosts: hostsOf(3, 64), vms: many(9, 'a', 4, 'h1') };

  test('evens the hosts out in the fewest moves, says why, and then has nothing to do', async () => {
    const planned = await balanced(lopsided);
    expect(counts(lopsided, planned)).toEqual([3, 3, 3]);
    expect(planned).toMatchObject({
      status: 'optimal',
      objective: 'balance',
      score: 0,
      unevenness: { before: 33.15, after: 0 },
    });
    expect(planned.actions).toHaveLength(6);
    expect(planned.actions.find(({ to }) => to === 'h2').reason).toBe('balance: h1 is at 56% memory and h2 at 0%');
    expect((await balanced({ ...lopsided, vms: moved(lopsided, planned) })).actions).toEqual([]);
  });

  test('keeps to the most moves, and the checker refuses one more', async () => {
    const planned = await balanced(lopsided, { balance: { maxMoves: 2 } });
    expect([planned.status, counts(lopsided, planned)]).toEqual(['optimal', [7, 1, 1]]);
    expect(checkPlan(compile(lopsided, { balance: { maxMoves: 1 } }), planned)).toMatchObject([
      { rule: 'maxMoves(1)' },
    ]);
    expect((await balanced(lopsided, { balance: { maxMoves: 0 } })).actions).toEqual([]);
  });

  test('names the limit when the rules need more moves, and keeps to it with best effort', async () => {
    const goal = { rules: [{ drain: 'h1' }], balance: { maxMoves: 4 } };
    const result = await plan(lopsided, goal, { ...searchOnly(), bestEffort: true });
    expect(result.outcome).toBe('impossible');
    expect(result.explanation).toMatchObject({ rules: ['maxMoves(4)'], remedies: ['allow 9 moves'] });
    expect(counts(lopsided, result.plan)).toEqual([5, 2, 2]);
  });

  test('of two equally even plans, takes the cheaper', async () => {
    const vms = [vm('slow', 4, 'h1', { durations: { migrate: 500 } }), vm('quick', 4, 'h1')];
    expect(moves(await balanced({ hosts: hostsOf(2, 64), vms }))).toEqual(['migrate quick h1 h2']);
  });

  test('makes no move that takes longer than it is worth', async () => {
    const vms = many(2, 'a', 4, 'h1', { durations: { migrate: 100 } });
    const actionsAt = async (secondsPerPoint) =>
      (await balanced({ hosts: hostsOf(2, 64), vms }, { balance: { secondsPerPoint } })).actions.length;
    // The move gains 7.81 points.
    expect([await actionsAt(12), await actionsAt(13)]).toEqual([0, 1]);
  });

  test.each([
    [{ memory: 1 }, 'large', 'h1 is at 47% memory and h2 at 3%'],
    [{ cpu: 1 }, 'busy', 'h1 is at 19% CPU and h2 at 2%'],
    [{ vcpus: 1 }, 'wide', 'h1 has 0.5 vCPUs for each core and h2 has 0.02'],
    [{ gpu: 1 }, 'drawing', 'h1 is at 100% gpu and h2 at 0%'],
    [{ vms: 1 }, 'tiny', 'h1 runs 9 VMs and h2 runs 1'],
    [{ memory: 1, cpu: 10 }, 'busy', 'h1 is at 19% CPU and h2 at 2%'],
  ])('with the weights %j it moves a %s VM', async (weights, kind, reason) => {
    const idle = { cpu: 0 };
    const vms = [
      ...many(2, 'large', 11.75, 'h1', idle),
      ...many(2, 'busy', 1, 'h1', { cpu: 6 }),
      ...many(2, 'wide', 1, 'h1', { ...idle, vcpus: 12.5 }),
      ...many(2, 'drawing', 1, 'h1', { ...idle, resources: { gpu: 1 } }),
      vm('tiny1', 0.5, 'h1', idle),
      vm('other', 2, 'h2'),
    ];
    const hosts = hostsOf(2, 64, { resources: { gpu: 2 } });
    const { actions } = await balanced({ hosts, vms }, { balance: { weights, maxMoves: 1 } });
    expect(actions).toMatchObject([{ vm: expect.stringContaining(kind), reason: `balance: ${reason}` }]);
  });

  test('leaves out hosts that are drained, off or unreachable, and switches none on', async () => {
    const hosts = [
      ...hostsOf(3, 64),
      host('off', 64, { state: 'offline' }),
      host('lost', 64, { state: 'unreachable' }),
    ];
    const cluster = { hosts, vms: [...many(8, 'a', 4, 'h1'), vm('far', 4, 'lost')] };
    const planned = await balanced(cluster, { rules: [{ drain: 'h3' }] });
    expect([counts(cluster, planned), planned.actions.length, planned.score]).toEqual([[4, 4, 0, 0, 1], 4, 0]);
  });

  test('moves VMs that must stay together as one', async () => {
    const cluster = { hosts: hostsOf(8, 64), vms: many(16, 'a', 4, 'h1') };
    const rules = seeds(8).map((n) => ({ gather: [`a${2 * n + 1}`, `a${2 * n + 2}`] }));
    expect(counts(cluster, await balanced(cluster, { rules }))).toEqual(seeds(8).fill(2));
  });

  test('bends no soft rule to be more even', async () => {
    const rules = [{ gather: { vms: ['a1', 'a2', 'a3', 'a4', 'a5'], soft: true } }];
    expect(counts(lopsided, await balanced(lopsided, { rules }))).toEqual([5, 2, 2]);
  });

  test('is not optimal while a host that is off could mend a soft rule', async () => {
    const cluster = { hosts: [host('h1', 64), host('h2', 64, { state: 'offline' })], vms: many(2, 'a', 4, 'h1') };
    const rules = [{ spread: { vms: ['a1', 'a2'], soft: 5 } }];
    expect(await balanced(cluster, { rules })).toMatchObject({ status: 'feasible', score: 500, lowerBound: 0 });
    expect((await balanced(cluster, { rules: [...rules, { online: 'h2' }] })).score).toBe(0);
  });

  test('gives up a proof in which a bent soft rule leaves every end state to be read whole', async () => {
    const vms = seeds(100).map((n) => vm(`v${n}`, 1 + n / 16, `h${(n % 10) + 1}`));
    const rules = [{ ban: { vms: seeds(10).map((n) => `v${10 * n}`), hosts: ['h1'], soft: true } }];
    const planned = await balanced(
      { hosts: hostsOf(10, 256), vms },
      { rules, balance: { maxMoves: 2 } },
      searchOnly(2000),
    );
    expect([planned.status, planned.actions.map(({ from }) => from)]).toEqual(['feasible', ['h1', 'h1']]);
  });

  test('penalties that count a hundredfold are kept from a solver that would overflow', () => {
    const goal = { rules: [{ spread: { vms: lopsided.vms.map(({ name }) => name), soft: true } }] };
    const areCountable = (objective) => {
      const problem = compile(lopsided, goal, objective);
      return arePenaltiesCountable(new Subproblem(problem, wholeScope(problem)));
    };
    expect([areCountable('cost'), areCountable('balance')]).toEqual([true, false]);
  });

  test('goes on beside a fault that has no cure', async () => {
    const cluster = {
      hosts: hostsOf(3, 64),
      vms: [...many(8, 'a', 4, 'h1'), vm('stuck', 4, 'h3', { migratable: false })],
    };
    const planned = await balanced(cluster, { rules: [{ drain: 'h3' }] }, { bestEffort: true });
    expect([planned.status, counts(cluster, planned)]).toEqual(['partial', [4, 4, 1]]);
  });

  test.each([
    [{ weights: { memroy: 1 } }, /balance\.weights\.memroy: unknown resource "memroy".*memory/],
    [{ weights: { cpu: 0 } }, /nothing is left to balance/],
    [{ maxMoves: -1 }, /balance\.maxMoves: expected a whole number/],
    [{ moves: 1 }, /unknown key "moves"/],
  ])('refuses %j', async (balance, message) => {
    await expect(plan(lopsided, { balance })).rejects.toThrow(message);
  });

  test('is optimal only where trying every order of moves finds nothing more even', async () => {
    let [proved, matched] = [0, 0];
    for (const seed of seeds(30)) {
      const { cluster, goal } = tinyCluster(seed);
      const maxMoves = 1 + (seed % 3);
      const result = await plan(cluster, { ...goal, balance: { maxMoves } }, searchOnly(3000));
      const least = mostEven(cluster, goal, maxMoves);
      if (result.outcome === 'impossible') expect(least, `seed ${seed}`).toBe(Infinity);
      if (result.outcome !== 'planned' || result.plan.cpuExceededInPassing || least === Infinity) continue;
      expect(result.plan.lowerBound, `seed ${seed}`).toBeLessThanOrEqual(least);
      if (result.plan.status === 'optimal') expect(result.plan.score, `seed ${seed}`).toBe(least);
      proved += Number(result.plan.status === 'optimal');
      matched += Number(result.plan.score === least);
    }
    expect(proved).toBeGreaterThan(10);
    expect(matched).toBeGreaterThanOrEqual(proved);
  });

  test('with any features together, plans are safe, and the checker measures what the planner does', async () => {
    let gains = 0;
    for (const seed of seeds(150)) {
      const mixed = mixedCluster(seed);
      const weights = [undefined, { vms: 1, cpu: 0.5 }, { vcpus: 2 }][seed % 3];
      const goal = { ...mixed.goal, balance: { weights, maxMoves: seed % 2 ? 4 : undefined } };
      const result = await plan(mixed.cluster, goal, { ...searchOnly(1000), bestEffort: true });
      const strict = compile(mixed.cluster, goal);
      const faults = checkPlan(result.plan.cpuExceededInPassing ? relaxCpu(strict) : strict, result.plan);
      expect(
        faults.filter(({ when }) => when === 'during' || result.outcome === 'planned'),
        `seed ${seed}`,
      ).toEqual([]);
      const { before, after } = measureUnevenness(new Replay(strict, result.plan.actions));
      // Penalties are whole points.
      expect((result.plan.score - Math.round(100 * after)) % 100, `seed ${seed}`).toBe(0);
      gains += Number(after < before);
    }
    expect(gains).toBeGreaterThan(50);
  });

  test('a crowded cluster ends more even than its cheapest repair leaves it, and one seed gives one plan', async () => {
    const cluster = crowdedCluster(12, 1);
    const unevenness = (planned) => plainUnevenness(cluster.hosts, moved(cluster, planned));
    const [first, second] = [await balanced(cluster), await balanced(cluster)];
    expect(first).toEqual(second);
    expect(first.unevenness.after).toBeCloseTo(unevenness(first), 2);
    expect(unevenness(first)).toBeLessThan(unevenness((await plan(cluster, {}, searchOnly())).plan));
  });
});

describe('headroom', () => {
  const small = { vcpus: 2, cpu: 0.3 };

  test.each([128, 96])('a drain leaves hosts of %i GiB even, at the least cost', async (memoryGiB) => {
    const vms = [12, 10, 2, 2].flatMap((count, n) => many(count, 'abcd'[n], 8, `h${n + 1}`, small));
    const cluster = { hosts: hostsOf(4, memoryGiB, { cpu: 32 }), vms };
    const { plan: planned } = await plan(cluster, { rules: withDefaultRules([{ drain: 'h1' }]) });
    expect([planned.status, planned.cost, counts(cluster, planned)]).toEqual(['optimal', 4410, [0, 10, 8, 8]]);
  });

  test('new VMs go to the emptiest hosts, but for those that follow the example', async () => {
    const cluster = {
      hosts: hostsOf(3, 32),
      vms: [...many(6, 'a', 4, 'h1'), ...many(5, 'b', 4, 'h2'), ...many(4, 'c', 4, 'h3'), ...many(3, 'new', 4)],
    };
    const vms = { new1: 'running', new2: 'running', new3: 'running' };
    expect(counts(cluster, (await plan(cluster, { vms })).plan)).toEqual([6, 6, 6]);
    expect(counts(cluster, (await plan(cluster, { vms, example: { new1: 'h1' } })).plan)[0]).toBe(7);
  });

  test('is never bought with cost', async () => {
    const cluster = {
      hosts: hostsOf(2, 64),
      vms: [...many(6, 'a', 8, 'h1'), vm('asleep', 8, 'h1', { state: 'sleeping' })],
    };
    expect((await plan(cluster, { vms: { asleep: 'running' } })).plan.actions).toMatchObject([
      { kind: 'resume', to: 'h1' },
    ]);
  });
});

describe('best effort lessens a fault that it cannot cure', () => {
  const partial = async (cluster, goal = {}) => (await plan(cluster, goal, { ...searchOnly(), bestEffort: true })).plan;
  const loaded = (...sizes) => ({
    hosts: hostsOf(sizes.length, 256, { cpu: 8 }),
    vms: sizes.flatMap((count, n) => many(count, 'abcd'[n], 2, `h${n + 1}`)),
  });

  test('when every host is overloaded the worst is relieved, the plan says how, and then nothing moves', async () => {
    const cluster = loaded(24, 9, 9);
    const planned = await partial(cluster);
    expect(counts(cluster, planned)).toEqual([14, 14, 14]);
    expect(planned).toMatchObject({ status: 'partial', cpuExceededInPassing: true });
    expect(planned.unmet.map(({ when }) => when)).toEqual(['end', 'end', 'end']);
    expect((await partial({ ...cluster, vms: moved(cluster, planned) })).actions).toEqual([]);
  });

  test('free room is used first, and a host that was within its CPU stays so', async () => {
    const cluster = loaded(24, 10, 2);
    expect(counts(cluster, await partial(cluster))).toEqual([14, 14, 8]);
  });

  test('overloads that are nearly equal are left', async () => {
    expect((await partial(loaded(21, 19, 20))).actions).toEqual([]);
  });

  test('replicas that outnumber the hosts are spread as far as they go', async () => {
    const cluster = { hosts: hostsOf(3, 64), vms: many(6, 'r', 4, 'h1') };
    const goal = { rules: [{ spread: cluster.vms.map(({ name }) => name) }] };
    const planned = await partial(cluster, goal);
    expect([counts(cluster, planned), planned.actions.length]).toEqual([[2, 2, 2], 4]);
    expect(planned.unmet.every(({ when }) => when === 'end')).toBe(true);
    expect((await partial({ ...cluster, vms: moved(cluster, planned) }, goal)).actions).toEqual([]);
  });

  test('the checker lets a replica join another only to thin a larger crowd', () => {
    const faultsOfJoining = (crowd) => {
      const cluster = { hosts: hostsOf(2, 64), vms: [...many(crowd, 'r', 4, 'h1'), vm('alone', 4, 'h2')] };
      const problem = compile(cluster, { rules: [{ spread: cluster.vms.map(({ name }) => name) }] });
      const joining = {
        id: 'a1',
        kind: 'migrate',
        vm: 'r1',
        from: 'h1',
        to: 'h2',
        start: 0,
        end: 53,
        after: [],
        reason: '',
      };
      return checkPlan(problem, { actions: [joining], barriers: [] }).filter(({ when }) => when === 'during').length;
    };
    expect([1, 2, 3].map(faultsOfJoining)).toEqual([1, 1, 0]);
  });
});
