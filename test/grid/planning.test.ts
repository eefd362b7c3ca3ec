import { describe, expect, it } from 'vitest';
import { parseWindow, secondsUntilClosed } from '../../src/core/lending.ts';
import { writeClusterFile } from '../../src/formats/cluster-file/write.ts';
import { parseProblemFile } from '../../src/formats/problem-file.ts';
import { planProblem, readProblemFile } from '../../src/index.ts';
import { runCli } from '../support/cli.ts';

const WORK = { iterations: 5000, solves: 0, failsPerSolve: 0 };
const read = (data: object) => parseProblemFile({ name: 'c.json', text: JSON.stringify(data) });
const planOf = async (data: object, options = {}) =>
  planProblem((await read(data)).problem, { work: WORK, ...options });

/** Each host is named by its site, its rack and its number, and holds two VMs. */
const hosts = (...names: string[]) =>
  names.map((name) => ({ name, cpu: 2, memory: '8GiB', labels: { site: name[0], rack: name.slice(0, 2) } }));
const vms = (names: string[], more = {}) =>
  names.map((name) => ({ name, job: 'app', vcpus: 1, memory: '1GiB', ...more }));
const app = (more: object, want = 'running') => [{ name: 'app', want, ...more }];
const byVm = ({ plan }: any) => Object.fromEntries(plan.actions.map((action: any) => [action.vm, action]));

describe('an application', () => {
  it.each(['auto', 'minizinc'] as const)(
    'is placed by its tree and started in order by the %s engine',
    async (engine) => {
      const { problem } = await readProblemFile('examples/application.yaml');
      const result = await planProblem(problem, { engine, timeLimitMs: 60_000 });
      const actions = byVm(result);
      expect([actions['db-1'].to, actions['db-2'].to].sort()).toEqual(['a1', 'a2']);
      expect(actions.shipper.to).toBe('b1');
      for (const vm of ['web-1', 'web-2', 'web-3']) {
        expect(['b1', 'c1']).toContain(actions[vm].to);
        expect(actions[vm].after).toEqual(expect.arrayContaining([actions['db-1'].id, actions['db-2'].id]));
      }
      expect(result.plan!.widened).toEqual([{ name: 'shop/web', to: 'site' }]);
    },
  );

  it.each([
    [2, undefined, 3],
    [3, 'rack', 2],
    [5, 'site', 1],
    [7, 'anywhere', 0],
  ])('of %i VMs falls back to %s, and no further', async (count, level, shared) => {
    const members = vms(Array.from({ length: count }, (_, at) => `v${at}`));
    const jobs = app({ within: ['host', 'rack', 'site', 'anywhere'] });
    const { plan } = await planOf({ hosts: hosts('yc1', 'xb1', 'xa1', 'xa2'), vms: members, jobs });
    expect(plan!.widened).toEqual(level && [{ name: 'app', to: level }]);
    expect(new Set(plan!.actions.map((action: any) => action.to.slice(0, shared))).size).toBe(1);
  });

  it('is not gathered again once it has spread out', async () => {
    const members = [...vms(['a'], { host: 'xa1' }), ...vms(['b'], { host: 'xb1' })];
    const { plan } = await planOf({
      hosts: hosts('xa1', 'xb1'),
      vms: members,
      jobs: app({ within: ['rack', 'site'] }),
    });
    expect(plan!.actions).toEqual([]);
  });

  it('starts whole or not at all, and the conflict names its group', async () => {
    const groups = [
      { name: 'small', vms: ['s'] },
      { name: 'wide', vms: ['a', 'b', 'c'], within: 'rack' },
    ];
    const file = { hosts: hosts('xa1', 'xb1'), vms: vms(['s', 'a', 'b', 'c']), jobs: app({ groups }) };
    const result: any = await planOf(file, { work: undefined, timeLimitMs: 60_000, bestEffort: true });
    expect([result.outcome, result.plan.actions]).toEqual(['impossible', []]);
    expect(result.explanation.rules).toContain('within(app/wide: rack)');
  });

  it('stops in reverse, and before the jobs that it started after', async () => {
    const members = [
      ...vms(['a', 'b'], { host: 'xa1' }),
      ...vms(['c'], { host: 'xa2' }),
      ...vms(['d'], { host: 'xa2', job: 'base' }),
    ];
    const groups = [
      { name: 'a', vms: 'a' },
      { name: 'b', vms: 'b', after: 'a' },
      { name: 'c', vms: 'c', after: 'b' },
    ];
    const jobs = [...app({ groups, after: 'base' }, 'terminated'), { name: 'base', want: 'terminated' }];
    const { plan } = await planOf({ hosts: hosts('xa1', 'xa2'), vms: members, jobs });
    expect(plan!.actions.map((action: any) => `${action.vm} ${action.start}`)).toEqual(['c 0', 'b 25', 'a 50', 'd 75']);
  });

  const pair = (a: object, b: object) => [
    { name: 'a', vms: 'a', ...a },
    { name: 'b', vms: 'b', ...b },
  ];
  it.each([
    [pair({ after: 'b' }, { after: 'a' }), 'in a cycle: a, b'],
    [[{ name: 'top', after: 'a', groups: pair({}, {}) }], 'this group, a part of it'],
    [pair({ apart: { from: 'bb' } }, {}), 'unknown group "bb"; did you mean "b"?'],
    [pair({ name: 'b' }, {}), 'two groups named "b"'],
    [pair({}, { vms: 'a' }), 'in two groups'],
    [pair({ within: 'rakc' }, {}), 'did you mean "rack"?'],
    [pair({ within: ['anywhere', 'rack'] }, {}), 'comes last'],
    [pair({ vms: undefined }, {}), '"vms" is missing'],
    [pair({ groups: pair({}, {}) }, {}), 'no VMs of its own'],
  ])('with a tree that makes no sense is refused (%#)', async (groups, cause) => {
    await expect(read({ hosts: hosts('xa1'), vms: vms(['a', 'b']), jobs: app({ groups }) })).rejects.toThrow(cause);
  });
});

describe('a host that is taken back', () => {
  const file = (within: string, cpu: number) => ({
    hosts: [
      { name: 'desk', cpu: 2, memory: '8GiB', takenBack: { within } },
      { name: 'other', cpu, memory: '8GiB' },
    ],
    vms: [...vms(['a'], { host: 'desk' }), ...vms(['b'], { host: 'desk', job: 'second' })],
    durations: { migrate: '100s', suspendLocal: '30s' },
  });

  it.each([
    ['5m', 2, ['migrate', 'migrate']],
    ['5m', 1, ['migrate', 'suspend']],
    ['1m', 2, ['suspend', 'suspend']],
  ])('within %s, beside room for %i, is left by %j', async (within, room, kinds) => {
    const { a, b } = byVm(await planOf(file(within, room)));
    expect([a.kind, b.kind]).toEqual(kinds);
  });

  it('gives a plan that check accepts', async () => {
    const { stdout } = await runCli(['plan', 'examples/taken-back.yaml', '--format', 'json']);
    expect(
      JSON.parse(stdout)
        .actions.map(({ kind }: any) => kind)
        .sort(),
    ).toEqual(['migrate', 'suspend']);
    expect((await runCli(['check', 'examples/taken-back.yaml', '-'], { input: stdout })).status).toBe(0);
  });
});

it.each(['application', 'taken-back'])('examples/%s.yaml is written as it was read', async (name) => {
  const { cluster, goal } = await readProblemFile(`examples/${name}.yaml`);
  const again = await parseProblemFile({ name: 'again.yaml', text: writeClusterFile(cluster, goal) });
  expect(again.cluster).toEqual(cluster);
});

describe('a lending window', () => {
  const closesIn = (text: string, at: string, timeZone = 'UTC') =>
    secondsUntilClosed(
      { windows: parseWindow(text), timeZone, idleSeconds: 0, leaveWithinSeconds: 600 },
      Date.parse(at),
    );

  it.each([
    ['Mon-Fri 19:00-07:00', '2024-01-06T06:00Z', Infinity],
    ['Mon-Fri 19:00-07:00', '2024-01-06T06:55:30Z', 270],
    ['Mon-Fri 19:00-07:00', '2024-01-08T06:00Z', 0],
    ['saturday – Monday', '2024-01-07T23:59Z', Infinity],
    ['Sun 22:00-2:00', '2024-01-08T01:51Z', 540],
    ['9:00-24:00', '2024-01-03T08:59Z', 0],
  ])('%s at %s closes in %s seconds', (text, at, seconds) => expect(closesIn(text, at)).toBe(seconds));

  it('follows summer time', () => {
    expect(closesIn('19:00-07:00', '2024-01-03T05:55Z', 'Europe/Paris')).toBe(300);
    expect(closesIn('19:00-07:00', '2024-07-03T04:55Z', 'Europe/Paris')).toBe(300);
  });

  it.each(['', 'Mo', 'Lundi', '25:00-07:00', '7:00-7:00', '7-9', 'Mon 9:60-10:00'])('is not %j', (text) =>
    expect(parseWindow(text)).toBeUndefined(),
  );
});
