/** Situations in which other schedulers are known to have decided badly. */
import { describe, expect, it } from 'vitest';
import { range } from '../../src/core/collections.ts';
import {
  askPolicy,
  combine,
  definePolicy,
  policies,
  type Policy,
  Random,
  runInOrder,
  type Scenario,
  simulate,
} from '../../src/index.ts';
import { hosts, job, scenario, vm } from '../support/scenarios.ts';

const run = (input: Scenario, policy: Policy) => simulate(input, { policy, record: { switches: 1000 } });
const { fcfs, backfill, entropy, gang, priority, repair, balance, consolidate } = policies;

describe('a VM does not bounce between hosts', () => {
  it.each([repair, balance, consolidate, combine(balance, consolidate)])(
    'under $name, steady demand comes to rest',
    async (policy) => {
      for (const seed of range(4)) {
        const random = new Random(seed);
        const vms = range(12).map((index) =>
          vm(`v${index}`, `n${1 + (index % 3)}`, { cpu: 0.1 + random.below(9) / 10 }),
        );
        const more = { vms, durationSeconds: 12 * 3600, loop: { intervalSeconds: 300 } };
        const { switches, actionsByKind } = await run(scenario(hosts(6, { memoryMiB: 8192 }), more), policy);
        expect(switches!.filter(({ atSeconds }) => atSeconds > 6 * 3600)).toEqual([]);
        expect(actionsByKind.migrate).toBeLessThan(2 * vms.length);
      }
    },
  );

  it('is left alone when moving it would only move the imbalance', async () => {
    const result = await run(scenario(hosts(2), { vms: [vm('a', 'n1')], durationSeconds: 3600 }), balance);
    expect(result.actions).toBe(0);
  });
});

describe('a short spike sets off nothing', () => {
  const withSpike = (seconds: number) => {
    const cpu = range(120).map((step) => (step >= 10 && step < 10 + seconds / 10 ? 2 : 0.2));
    const vms = [
      vm('spiky', 'n1', { vcpus: 2, cpu: 0.2 }),
      vm('calm', 'n1', { cpu: 0.6 }),
      vm('other', 'n2', { cpu: 0.8 }),
    ];
    return scenario(hosts(2), { vms, demand: [{ vm: 'spiky', stepSeconds: 10, cpu }] });
  };

  it.each([repair, balance])('under $name', async (policy) => {
    expect((await run(withSpike(40), policy)).actions).toBe(0);
  });

  it('but an overload that lasts is mended, a minute after it began', async () => {
    const { switches, overloadedHostSeconds } = await run(withSpike(600), repair);
    expect(switches!.map(({ atSeconds }) => atSeconds)).toEqual([160]);
    expect(overloadedHostSeconds).toBe(74);
  });

  it('and a VM that has moved rests before it moves again', async () => {
    const pinned = { migratable: false, vcpus: 2, cpu: 0 };
    const vms = [vm('ball', 'n1'), vm('left', 'n1', pinned), vm('right', 'n2', pinned)];
    const demand = [
      { vm: 'left', stepSeconds: 100, cpu: [2, 0] },
      { vm: 'right', stepSeconds: 100, cpu: [0, 2] },
    ];
    const { switches } = await run(scenario(hosts(2), { vms, demand, durationSeconds: 900 }), repair);
    expect(switches).toHaveLength(2);
    expect(switches![1].atSeconds - switches![0].endSeconds).toBeGreaterThanOrEqual(300);
  });

  it('and a move is made only if it gains more than it costs', async () => {
    const uneven = (memoryMiB: number) => {
      const vms = ['a', 'b'].map((name) => vm(name, 'n1', { cpu: 0.4, memoryMiB }));
      return scenario(hosts(2, { memoryMiB: 2 ** 18 }), { vms, durationSeconds: 3600 });
    };
    expect((await run(uneven(1024), balance)).actions).toBe(1);
    expect((await run(uneven(65_536), balance)).actions).toBe(0);
  });
});

describe('nobody is preempted for a job that then does not start', () => {
  // The cluster has the cores for it, but its rule cannot be kept.
  const urgent = job('urgent', 3, 100, { submitSeconds: 50, priority: 9 });
  const input = scenario(hosts(2), {
    jobs: [job('humble', 4, 300), urgent],
    goal: { rules: [{ fence: { vms: ['urgent-1', 'urgent-2', 'urgent-3'], hosts: ['n1'] } }] },
    durationSeconds: 1000,
  });

  it.each([priority, entropy])('under $name', async (policy) => {
    const { actionsByKind, jobRecords } = await run(input, policy);
    expect(actionsByKind.suspend).toBe(0);
    expect(jobRecords.map((record) => record.outcome)).toEqual(['completed', 'unfinished']);
  });

  it('even if the policy asks for it', async () => {
    const rash = definePolicy({
      name: 'rash',
      decide: ({ jobs }) => ({
        jobs: jobs.length === 1 ? { humble: 'running' } : { humble: 'sleeping', urgent: 'running' },
      }),
    });
    const { actionsByKind, policyFault } = await run({ ...input, planner: undefined }, rash);
    expect(actionsByKind.suspend).toBe(0);
    expect(policyFault).toMatchObject({ kind: 'impossible' });
  });
});

describe('a job that can never fit is refused, and blocks nobody', () => {
  const vms = (count: number, memoryMiB: number, vcpus = 1) => ({ vms: [{ count, vcpus, cpu: 0.1, memoryMiB }] });
  it.each([
    [{ vms: [{ count: 5, vcpus: 1, memoryMiB: 512 }] }, /needs 5 cores, and the cluster has 4/],
    [vms(9, 1024), /needs 9 ?GiB of memory/],
    [vms(1, 5000), /no host is large enough/],
    [vms(1, 512, 3), /no host is large enough/],
    [vms(3, 2500), /room for 2 such/],
    [
      { ...vms(3, 512), rules: [{ spread: { vms: ['big-1', 'big-2', 'big-3'] } }] },
      /even on the empty cluster.*spread/,
    ],
  ])('%j', async (more, reason) => {
    const { jobRecords } = await run(
      scenario(hosts(2), { jobs: [job('big', 1, 10, more), job('small', 1, 10)] }),
      fcfs,
    );
    expect(jobRecords).toMatchObject([
      { outcome: 'skipped', reason: expect.stringMatching(reason) },
      { waitSeconds: 6 },
    ]);
  });
});

describe('small jobs do not starve a large one', () => {
  // The stream of small jobs overlaps for two hours, so the cluster never empties by itself.
  const small = range(72).map((index) =>
    job(`s${index}`, 1, 250, { submitSeconds: 100 * index, estimateSeconds: 260 }),
  );
  const large = job('large', 4, 200, { submitSeconds: 150, estimateSeconds: 200 });
  it.each([fcfs, backfill, entropy, gang, priority])('under $name', async (policy) => {
    const { jobRecords } = await run(
      scenario(hosts(2), { jobs: [...small, large], loop: { intervalSeconds: 60 } }),
      policy,
    );
    expect(jobRecords.find(({ name }) => name === 'large')!.waitSeconds).toBeLessThan(3600);
  });
});

it('a policy stops asking about a long queue that a fragmented cluster has no room for', async () => {
  // Each host has half a core to spare, so there is room in all and none for any one VM.
  const on = hosts(300, { cpu: 1.5 });
  const queue = Array.from({ length: 600 }, (_, at) => vm(`w${at}`, undefined, { job: `j${at}` }));
  const cluster = { hosts: on, vms: [...on.map(({ name }) => vm(`on-${name}`, name)), ...queue] };
  let questions = 0;
  const counting = definePolicy({
    name: 'counting',
    decide: (context) =>
      runInOrder({ ...context, fits: (decision) => (questions++, context.fits(decision)) }, context.jobs),
  });
  expect((await askPolicy(counting, { cluster })).actions).toEqual([]);
  expect(questions).toBeLessThan(queue.length / 2);
});
