import { describe, expect, it } from 'vitest';
import { range } from '../../src/core/collections.ts';
import {
  askPolicy,
  combine,
  configure,
  definePolicy,
  policies,
  type PolicyAnswer,
  simulate,
  type Vm,
} from '../../src/index.ts';
import { hosts, job, scenario, vm } from '../support/scenarios.ts';

const { fcfs, backfill, entropy, gang, priority, repair, balance, consolidate } = policies;

const member = (name: string, host?: string, more: Partial<Vm> = {}) => vm(name, host, { job: name[0], ...more });
const done = ({ actions }: PolicyAnswer) =>
  actions.map((action) => `${action.kind} ${'vm' in action ? action.vm : action.host}`).sort();

describe('queue policies', () => {
  const idle = {
    hosts: hosts(1),
    vms: [member('a1', 'n1', { cpu: 0.1 }), member('a2', 'n1', { cpu: 0.1 }), member('b1')],
  };

  it('fcfs keeps a core for an idle VM, and entropy lends it', async () => {
    const answer = await askPolicy(fcfs, { cluster: idle });
    expect(done(answer)).toEqual([]);
    expect(answer.decision.reasons).toEqual({ b: 'it is first in line, and waits for room' });
    expect(done(await askPolicy(entropy, { cluster: idle }))).toEqual(['start b1']);
  });

  it('entropy suspends the younger job when demand rises, and lets a small one overtake', async () => {
    const vms = [member('a1', 'n1'), member('b1', 'n1'), member('b2', 'n1'), member('c1', undefined, { cpu: 0.5 })];
    expect(done(await askPolicy(entropy, { cluster: { hosts: hosts(1), vms } }))).toEqual([
      'start c1',
      'suspend b1',
      'suspend b2',
    ]);
  });

  it('entropy can put the smallest job first, until another has run out of patience', async () => {
    const question = {
      cluster: { hosts: hosts(1, { cpu: 1 }), vms: [member('a1'), member('b1')] },
      jobs: { a: { estimateSeconds: 900 }, b: { estimateSeconds: 100, submittedAtSeconds: 1000 } },
    };
    const policy = configure(entropy, { order: 'smallest' });
    expect(done(await askPolicy(policy, { ...question, nowSeconds: 1000 }))).toEqual(['start b1']);
    expect(done(await askPolicy(policy, { ...question, nowSeconds: 3600 }))).toEqual(['start a1']);
  });

  it.each([
    [90, ['start c1']],
    [110, []],
    [undefined, []],
  ])('backfill, with a gap of 100 s and an estimate of %s', async (estimateSeconds, actions) => {
    const cluster = { hosts: hosts(1), vms: [member('a1', 'n1'), member('b1'), member('b2'), member('c1')] };
    expect(
      done(await askPolicy(backfill, { cluster, jobs: { a: { estimateSeconds: 100 }, c: { estimateSeconds } } })),
    ).toEqual(actions);
  });

  it('gang gives whole jobs turns', async () => {
    const input = scenario(hosts(1), { jobs: [job('a', 2, 1000), job('b', 2, 1000)], physics: { instant: true } });
    const { jobRecords } = await simulate(input, { policy: configure(gang, { sliceSeconds: 400 }) });
    const turns = jobRecords.map(({ spans }) => spans.filter(({ state }) => state === 'running'));
    expect(turns.map((each) => each.length)).toEqual([3, 3]);
    expect(turns[1][0].fromSeconds).toBe(turns[0][0].toSeconds);
    expect(turns[0][0].toSeconds).toBeCloseTo(400, -2);
  });
});

describe('priority', () => {
  const cluster = { hosts: hosts(1, { cpu: 1 }), vms: [member('a1', 'n1'), member('b1')] };
  const swap = ['start b1', 'suspend a1'];

  it('preempts for a higher priority, and not for an equal one', async () => {
    expect(done(await askPolicy(priority, { cluster, jobs: { b: { priority: 1 } } }))).toEqual(swap);
    expect(done(await askPolicy(priority, { cluster }))).toEqual([]);
  });

  it('ages a waiting job past a higher priority', async () => {
    const after = (hours: number) =>
      askPolicy(priority, {
        cluster,
        nowSeconds: hours * 3600,
        jobs: { a: { priority: 2, ranSeconds: hours * 3600 } },
      });
    expect(done(await after(2))).toEqual([]);
    expect(done(await after(3))).toEqual(swap);
  });

  it('serves first the owner who has used less, which it remembers', async () => {
    const { state } = await askPolicy(priority, { cluster, nowSeconds: 3600, jobs: { a: { owner: 'heavy' } } });
    const next = {
      cluster: { ...cluster, vms: [member('c1'), member('d1')] },
      nowSeconds: 3600,
      jobs: { c: { owner: 'heavy' }, d: { owner: 'light' } },
    };
    expect(done(await askPolicy(priority, next))).toEqual(['start c1']);
    expect(done(await askPolicy(priority, { ...next, state }))).toEqual(['start d1']);
  });
});

describe('placement policies', () => {
  const pair = [vm('a', 'n1', { cpu: 0.8 }), vm('b', 'n1', { cpu: 0.8, memoryMiB: 512 })];

  it('repair moves only for an overload or a broken rule', async () => {
    const cluster = { hosts: hosts(2), vms: pair };
    expect(done(await askPolicy(repair, { cluster }))).toEqual([]);
    expect(done(await askPolicy(repair, { cluster, rules: [{ spread: { vms: ['a', 'b'] } }] }))).toEqual(['migrate b']);
    expect(done(await askPolicy(repair, { cluster: { ...cluster, vms: [...pair, vm('c', 'n1')] } }))).toEqual([
      'migrate b',
    ]);
  });

  it('balance evens hosts out, within the rules, and spares a resting VM', async () => {
    const eager = configure(balance, { sustainSeconds: 0 });
    const cluster = { hosts: hosts(2), vms: pair };
    expect(done(await askPolicy(eager, { cluster }))).toEqual(['migrate b']);
    expect(done(await askPolicy(eager, { cluster, resting: ['b'] }))).toEqual(['migrate a']);
    expect(done(await askPolicy(eager, { cluster, rules: [{ ban: { vms: ['b'], hosts: ['n2'] } }] }))).toEqual([
      'migrate a',
    ]);
  });

  const thin = [vm('a', 'n1', { cpu: 0.1, memoryMiB: 2048 }), vm('b', 'n2', { cpu: 0.1 })];

  it('consolidate empties hosts and powers them off', async () => {
    const answer = await askPolicy(consolidate, { cluster: { hosts: hosts(3), vms: thin } });
    expect(done(answer)).toEqual(['migrate b', 'powerOff n2', 'powerOff n3']);
  });

  it('consolidate does not swap one powered host for another to keep a rule', async () => {
    const cluster = { hosts: [...hosts(2), { ...hosts(3)[2], state: 'offline' as const }], vms: thin };
    expect(done(await askPolicy(consolidate, { cluster, rules: [{ spread: { vms: ['a', 'b'] } }] }))).toEqual([]);
  });

  it('consolidate leaves a drained host, and one without power control, on', async () => {
    const [n1, n2, n3, n4] = hosts(4);
    const cluster = { hosts: [n1, n2, { ...n3, powerControl: false }, n4], vms: [thin[0]] };
    const actions = done(await askPolicy(consolidate, { cluster, rules: [{ drain: { hosts: ['n2'] } }] }));
    expect(actions).toContain('powerOff n4');
    expect(actions.join()).not.toMatch(/n2|n3/);
  });

  it('a queue policy with consolidate saves energy, and hosts come back for a job', async () => {
    const input = scenario(hosts(4), {
      jobs: [job('early', 1, 3000), job('late', 8, 600, { submitSeconds: 7200 })],
      loop: { intervalSeconds: 60 },
    });
    const [plain, thrifty] = [
      await simulate(input, { policy: fcfs }),
      await simulate(input, { policy: combine(fcfs, consolidate) }),
    ];
    expect(thrifty).toMatchObject({ jobs: { completed: 2 }, actionsByKind: { powerOff: 3, powerOn: 3 } });
    expect(thrifty.energyKWh).toBeLessThan(plain.energyKWh / 2);
  });

  it('headroom does not stand in the way of a repair', async () => {
    const vms = [...range(3).map((index) => vm(`v${index}`, 'n1', { cpu: 0.9 })), vm('w', 'n2', { vcpus: 2, cpu: 1 })];
    const cautious = definePolicy({ name: 'cautious', decide: () => ({ reserve: { w: 2 } }) });
    expect(done(await askPolicy(cautious, { cluster: { hosts: hosts(2), vms } }))).toHaveLength(1);
  });
});

describe("an author's tools", () => {
  const cluster = { hosts: hosts(1), vms: [member('a1', 'n1'), member('b1'), member('c1')] };

  it('fits and estimateCost count what earlier policies decided', async () => {
    const answers: unknown[] = [];
    const first = definePolicy({ name: 'first', decide: () => ({ jobs: { b: 'running' } }) });
    const second = definePolicy({
      name: 'second',
      decide({ fits, estimateCost, earlier }) {
        answers.push(
          earlier.jobs,
          fits({ jobs: { c: 'running' } }),
          estimateCost({}),
          estimateCost({ jobs: { c: 'running' } }),
        );
        answers.push(fits({ jobs: { a: 'sleeping', c: 'running' } }));
        return {};
      },
    });
    await askPolicy(combine(first, second), { cluster });
    expect(answers).toEqual([{ b: 'running' }, false, 6, Infinity, true]);
  });

  it('a combined policy that had no state when that was stored starts with its own', async () => {
    const stored = [undefined, undefined];
    const { state } = await askPolicy(combine(policies.entropy, policies.repair), { cluster, state: stored });
    expect(state).toEqual([expect.any(Map), undefined]);
  });

  it('askPolicy throws for a decision that cannot be met', async () => {
    const greedy = definePolicy({ name: 'greedy', decide: () => ({ jobs: { b: 'running', c: 'running' } }) });
    await expect(askPolicy(greedy, { cluster })).rejects.toThrow('policy greedy asks for too much');
  });

  it('options are checked', () => {
    expect(() => configure(gang, { sliceSeconds: -1 })).toThrow('policy gang, option sliceSeconds');
    expect(() => configure(fcfs, { x: 1 })).toThrow('policy fcfs has no option "x". It takes none.');
  });
});

describe('shortest', () => {
  const cluster = { hosts: hosts(1, { cpu: 1 }), vms: [member('a1', 'n1'), member('b1')] };
  const ask = (a: object, b: object, nowSeconds = 10_000) =>
    askPolicy(policies.shortest, { cluster, nowSeconds, jobs: { a: { sinceSeconds: 0, ...a }, b } }).then(done);
  const long = { estimateSeconds: 50_000, ranSeconds: 10_000 };

  it('suspends a long job for a new one, but not one that is about to end or has just begun', async () => {
    const fresh = { estimateSeconds: 50_000, submittedAtSeconds: 10_000 };
    expect(await ask(long, fresh)).toEqual(['start b1', 'suspend a1']);
    expect(await ask({ ...long, estimateSeconds: 10_030 }, fresh)).toEqual([]);
    expect(await ask({ ...long, sinceSeconds: 9990 }, fresh)).toEqual([]);
    expect(await ask({ ...long, priority: 1 }, fresh)).toEqual([]);
  });

  it('lets no stream of short jobs starve a long, wide one', async () => {
    const short = range(200).map((at) => job(`s${at}`, 1, 250, { submitSeconds: 150 * at, estimateSeconds: 260 }));
    const wide = job('wide', 4, 2000, { submitSeconds: 200, estimateSeconds: 2000 });
    const { jobRecords } = await simulate(scenario(hosts(2), { jobs: [...short, wide] }), {
      policy: policies.shortest,
    });
    expect(jobRecords.find(({ name }) => name === 'wide')!.endSeconds).toBeLessThan(150 * 200);
  });
});

it('entropy would rather not send a VM back to the host that it has just left', async () => {
  const state = entropy.initialState!();
  const decide = (vms: Vm[]) => {
    const jobs = vms.map((each) => ({ name: each.job, state: 'running', vms: [each], priority: 0 }));
    const context = {
      cluster: { hosts: hosts(2, { cpu: 1 }), vms },
      jobs,
      state,
      fits: () => true,
      hasAskedEnough: () => false,
    };
    return configure(entropy).decide(context as any) as any;
  };
  decide([member('a1', 'n1'), member('b1', 'n2', { cpu: 0 })]);
  expect(decide([member('a1', 'n2'), member('b1', 'n2', { cpu: 0 })]).preferences).toBeUndefined();
  expect(decide([member('a1', 'n2'), member('b1', 'n2')]).preferences).toMatchObject([
    { vms: ['a1'], hosts: ['n1'], avoid: true },
  ]);
});
