import { describe, expect, test } from 'vitest';
import { checkPlan } from '../../src/check/check-plan.ts';
import { compile, plan } from '../../src/index.ts';
import { refute } from '../../src/planner/bounds/refute.ts';
import { exhaustive } from '../support/exhaustive.ts';
import { tinyCluster } from '../support/tiny-clusters.ts';
import { crowdedCluster, host, moves, searchOnly, vm } from './clusters.ts';

const bestEffort = { ...searchOnly(), bestEffort: true };
const seeds = Array.from({ length: 120 }, (_, seed) => seed);
const refuted = seeds.map(tinyCluster).filter(({ cluster, goal }) => refute(compile(cluster, goal)));

describe('on tiny clusters', () => {
  test('a quick proof of impossibility is always right', () => {
    expect(refuted.length).toBeGreaterThan(15);
    for (const { cluster, goal } of refuted) expect(exhaustive(cluster, goal)).toBe('impossible');
  });

  test('a best-effort plan is safe, lists what it leaves, and changes only whole jobs', async () => {
    for (const { cluster, goal } of refuted) {
      const { plan: partial } = await plan(cluster, goal, { ...searchOnly(2000), bestEffort: true });
      const violations = checkPlan(compile(cluster, goal), partial);
      expect(violations.filter(({ when }) => when === 'during')).toEqual([]);
      expect(partial.unmet).toEqual(violations);
      const changed = new Set(partial.actions.filter(({ kind }) => kind !== 'migrate').map((action) => action.vm));
      for (const job of Object.keys(goal.jobs ?? {})) {
        const members = cluster.vms.filter((each) => each.job === job);
        expect(new Set(members.map(({ name }) => changed.has(name))).size).toBe(1);
      }
    }
  });
});

test('a conflict among hundreds of rules is cut down to those that matter', async () => {
  const hosts = Array.from({ length: 100 }, (_, index) => host(`h${index}`, 64));
  const vms = hosts.flatMap(({ name }, index) => [0, 1, 2].map((each) => vm(`v${index}-${each}`, 4, name)));
  const noise = hosts
    .slice(1)
    .flatMap((_, index) => [
      { spread: [`v${index}-0`, `v${index + 1}-0`] },
      { ban: { vms: [`v${index}-1`], hosts: [`h${index}`] } },
    ]);
  const conflict = [
    { fence: { vms: ['v50-2'], hosts: ['h50', 'h51'] } },
    { drain: 'h50' },
    { ban: { vms: ['v50-2'], hosts: ['h51'] } },
  ];
  const rules = [conflict[0], ...noise.slice(0, 90), conflict[1], ...noise.slice(90), conflict[2]];
  const { explanation } = await plan({ hosts, vms }, { rules }, searchOnly());
  expect(explanation).toMatchObject({
    rules: ['fence(v50-2; h50, h51)', 'ban(v50-2; h51)', 'drain(h50)'],
    vms: ['v50-2'],
    minimal: true,
    causes: [
      { vm: 'v50-2', cause: 'fence(v50-2; h50, h51)', hosts: 98 },
      { vm: 'v50-2', cause: 'ban(v50-2; h51)', hosts: 1 },
    ],
  });
});

test.each([
  [{ objective: 'balanced' }, 'unknown objective "balanced"; did you mean "balance"?'],
  [{ engine: 'mzn' }, 'unknown engine "mzn"'],
])('the option %o is refused', async (options: any, message) => {
  await expect(plan({ hosts: [host('a', 4)], vms: [] }, {}, options)).rejects.toThrow(message);
});

test('an exceeded limit is not given as the reason to move a VM that weighs nothing against it', async () => {
  const hosts = ['a', 'b'].map((name) => ({ ...host(name, 16), resources: { gpu: 1 } }));
  const vms = [
    ...['g1', 'g2'].map((name) => ({ ...vm(name, 1, 'a'), resources: { gpu: 1 } })),
    vm('x', 4, 'a'),
    vm('y', 4, 'a'),
  ];
  const { actions } = (await plan({ hosts, vms }, { balance: {} }, searchOnly())).plan;
  const reasons = Object.fromEntries(
    actions.map((action) => [action.vm.startsWith('g') ? 'gpu' : 'plain', action.reason]),
  );
  expect(reasons).toEqual({ gpu: 'a exceeds capacity(gpu)', plain: expect.stringMatching(/^balance: /) });
});

test('a remedy asks for whole cores where every VM needs whole cores', async () => {
  const hosts = ['a', 'b'].map((name) => ({ ...host(name, 64), cpu: 4 }));
  const vms = Array.from({ length: 13 }, (_, at) => ({ ...vm(`v${at}`, 1, at < 8 ? 'a' : 'b'), vcpus: 1, cpu: 1 }));
  expect((await plan({ hosts, vms }, {}, searchOnly())).explanation.remedies).toContain('add 5 cpu to b');
});

test('the room that a remedy asks for is enough, and no less would be', async () => {
  const cluster = (memoryGiB) => ({
    hosts: [host('old', 16), host('a', memoryGiB), host('b', 4)],
    vms: [vm('big', 12, 'old'), vm('resident', 5, 'a')],
  });
  const goal = { rules: [{ drain: 'old' }] };
  expect((await plan(cluster(14), goal, searchOnly())).explanation.remedies).toContain('add 1 GiB to b');
  const grown = cluster(14);
  grown.hosts[2].memoryMiB += 1024;
  expect((await plan(grown, goal, searchOnly())).outcome).toBe('planned');
});

describe('best effort', () => {
  const job = (name, count, memoryGiB) =>
    Array.from({ length: count }, (_, index) => vm(`${name}${index}`, memoryGiB, undefined, { job: name }));
  const hosts = [host('a', 8), host('b', 8)];

  test('starts the jobs that fit, and no part of one that does not', async () => {
    const vms = [...job('first', 2, 2), ...job('wide', 5, 4), ...job('last', 2, 4)];
    const result = await plan(
      { hosts, vms },
      { jobs: { first: 'running', wide: 'running', last: 'running' } },
      bestEffort,
    );
    expect(result.plan.actions.map((action) => action.vm).sort()).toEqual(['first0', 'first1', 'last0', 'last1']);
    expect(new Set(result.plan.unmet.flatMap((violation) => violation.vms))).toEqual(
      new Set(job('wide', 5, 4).map(({ name }) => name)),
    );
  });

  test('does not start a job before one that it waits for', async () => {
    const cluster = {
      hosts,
      vms: [...job('db', 1, 9), ...job('web', 1, 1), ...job('free', 1, 1)],
      jobs: [{ name: 'web', after: ['db'] }],
    };
    const result = await plan(cluster, { jobs: { db: 'running', web: 'running', free: 'running' } }, bestEffort);
    expect(result.plan.actions.map((action) => action.vm)).toEqual(['free0']);
  });

  test('mends every overload but the one that cannot be mended', async () => {
    const crowded = crowdedCluster(12, 3);
    const cluster = {
      hosts: [...crowded.hosts, host('lost', 4, { cpu: 1 })],
      vms: [...crowded.vms, vm('hog', 1, 'lost', { cpu: 2, migratable: false })],
    };
    const result = await plan(cluster, {}, { ...searchOnly(100_000), bestEffort: true });
    expect(moves(result.plan).length).toBeGreaterThan(2);
    expect(result.plan.unmet).toMatchObject([{ rule: 'capacity(cpu)', hosts: ['lost'] }]);
  });
});

test('a goal that is neither met nor refuted is not called impossible', async () => {
  const hosts = [host('a', 8), host('b', 8)];
  const vms = [vm('x', 8, 'a'), vm('y', 8, 'b')];
  const result = await plan({ hosts, vms }, { rules: [{ ban: { vms: ['x'], hosts: ['a'] } }] }, searchOnly());
  expect(result).toMatchObject({ outcome: 'unsolved', explanation: { minimal: false, rules: ['ban(x; a)'] } });
});
