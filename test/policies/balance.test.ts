// The cases in which other balancers failed their users, through the whole engine.
import { describe, expect, it } from 'vitest';
import { range } from '../../src/core/collections.ts';
import { askPolicy, configure, definePolicy, policies, simulate } from '../../src/index.ts';
import { hosts, scenario, vm } from '../support/scenarios.ts';

const { balance, repair } = policies;
const GiB = 1024;
const FAST = { migrate: { seconds: 1, secondsPerGiB: 1.5 } };

/** So many like VMs on `n1`, `n2` and so on. */
const spreadOver = (counts, size) =>
  counts.flatMap((count, host) => range(count).map((index) => vm(`v${host + 1}-${index}`, `n${host + 1}`, size)));

async function run(cluster, policy = balance, more = {}) {
  const input = {
    ...scenario(cluster.hosts, { durationSeconds: 3600, loop: { intervalSeconds: 60 }, ...more }),
    cluster,
  };
  const result = await simulate(input, { policy, record: { switches: 1000 } });
  expect([result.policyFault, result.failedActions]).toEqual([undefined, 0]);
  const places = Object.values(result.placement);
  return {
    counts: cluster.hosts.map(({ name }) => places.filter((host) => host === name).length),
    plans: result.switches.map(({ plan }) => plan.actions),
    times: result.switches.map(({ atSeconds }) => atSeconds),
  };
}

describe('the balance policy', () => {
  const busy = {
    hosts: hosts(3, { cpu: 32, memoryMiB: 256 * GiB }),
    vms: spreadOver([12, 2], { vcpus: 4, cpu: 2.25, memoryMiB: 4 * GiB }),
  };
  const drained = { goal: { rules: [{ drain: 'n3' }] } };

  it('works beside a drained host, says why each VM moves, and then leaves steady demand alone', async () => {
    const { counts, plans, times } = await run(busy, balance, drained);
    expect([counts, times]).toEqual([[7, 7, 0], [120]]);
    expect(plans[0].map(({ reason }) => reason)).toEqual(range(5).map(() => 'balance: n1 is at 84% CPU and n2 at 14%'));
  });

  it('goes on from the state that 0.1.0 stored for it', async () => {
    const state = { busySince: new Map([['n1', 0]]) };
    expect((await askPolicy(balance, { cluster: busy, state })).decision.wakeInSeconds).toBe(120);
  });

  it('evens out memory while CPU is even', async () => {
    const sized = hosts(4, { cpu: 64 }).map((host, index) => ({ ...host, memoryMiB: (index < 2 ? 768 : 256) * GiB }));
    const vms = spreadOver([14, 14, 14, 14], { vcpus: 2, cpu: 0.5, memoryMiB: 16 * GiB });
    const { counts, plans } = await run({ hosts: sized, vms, durations: FAST });
    const uses = counts.map((count, index) => (count * 16 * GiB) / sized[index].memoryMiB);
    expect(Math.max(...uses) - Math.min(...uses)).toBeLessThanOrEqual(0.2);
    expect(plans[0][0].reason).toMatch(/^balance: n[34] is at 88% memory and n[12] at 29%$/);
  });

  it('moves VMs of under 1% of a host, in as many plans as it takes, and none twice', async () => {
    const vms = spreadOver([80, 57, 3], { vcpus: 4, cpu: 0.5, memoryMiB: 8 * GiB });
    const { counts, plans } = await run({ hosts: hosts(3, { cpu: 64, memoryMiB: 768 * GiB }), vms, durations: FAST });
    expect(((Math.max(...counts) - Math.min(...counts)) * 8) / 768).toBeLessThanOrEqual(0.2);
    expect(Math.max(...plans.map(({ length }) => length))).toBe(8);
    expect(new Set(plans.flat().map((action) => action.vm)).size).toBe(plans.flat().length);
  });

  it('goes on beside a VM that cannot leave a drained host', async () => {
    const cluster = { ...busy, vms: [...busy.vms, vm('stuck', 'n3', { migratable: false })] };
    expect((await run(cluster, balance, drained)).counts).toEqual([7, 7, 1]);
  });

  it.each([
    [{ tolerance: 0.75 }, []],
    [{ gainPerPoint: 0 }, []],
    [{ gainPerPoint: 1 }, []],
    [{ moves: 3 }, [3, 2]],
    [{ weights: { memory: 1 } }, []],
    [{ weights: { vms: 1 } }, [5]],
    [{ sustainSeconds: 4000 }, []],
  ])('with %j makes plans of %j moves', async (options, sizes) => {
    const { plans } = await run(busy, configure(balance, options), drained);
    expect(plans.map(({ length }) => length)).toEqual(sizes);
  });
});

describe("a policy's own wish for balance", () => {
  const cluster = { hosts: hosts(2), vms: spreadOver([4], { cpu: 0.1 }) };
  const ask = (wish) => askPolicy(definePolicy({ name: 'even', decide: () => ({ balance: wish }) }), { cluster });

  it('is planned within its limit', async () => {
    expect((await ask({})).actions).toHaveLength(2);
    expect((await ask({ maxMoves: 1 })).actions).toHaveLength(1);
  });

  it.each([
    [{ weights: { ram: 1 } }, 'balance.weights.ram: unknown resource'],
    [{ maxMoves: 0.5 }, 'balance.maxMoves: expected a whole number'],
  ])('is refused as %j', async (wish, message) => {
    await expect(ask(wish)).rejects.toThrow(message);
  });
});

describe('the engine lessens a fault that it cannot cure, once', () => {
  it('when every host is overloaded', async () => {
    const vms = spreadOver([24, 9, 9], { memoryMiB: 2 * GiB });
    const { counts, plans } = await run({ hosts: hosts(3, { cpu: 8, memoryMiB: 256 * GiB }), vms }, repair, {
      durationSeconds: 900,
    });
    expect([counts, plans.flat().length]).toEqual([[14, 14, 14], 10]);
  });

  it('when there are more replicas than hosts', async () => {
    const vms = spreadOver([6], { cpu: 0.1, memoryMiB: 512 });
    const goal = { rules: [{ spread: vms.map(({ name }) => name) }] };
    const { counts, plans } = await run({ hosts: hosts(3), vms }, repair, { goal, durationSeconds: 900 });
    expect([counts, plans.flat().length]).toEqual([[2, 2, 2], 4]);
  });
});
