import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { capacity, compile, defineRule, loadRules, plan, ruleContract, useRule } from '../../src/index.ts';
import { host, moves, searchOnly, vm } from '../planner/clusters.ts';
import { serve, until } from '../service/serve.ts';
import { runCli } from '../support/cli.ts';
import { scratchFolder } from '../support/scratch.ts';

const { folder, write } = scratchFolder();
const cluster = {
  hosts: ['a', 'a', 'b'].map((rack, at) => ({ ...host(`h${at}`, 16), labels: { rack } })),
  vms: [vm('x', 4, 'h0'), vm('y', 4, 'h0'), vm('z', 4, 'h1')],
};
let made = 0;
function ruleGiving(expand: (cluster) => any) {
  const rule = defineRule({ name: `own-${++made}`, fields: {}, expand: (_, seen) => expand(seen) });
  useRule(rule);
  return rule;
}
const compiled = (rule) =>
  compile(cluster, { rules: [rule] }).primitives.map(({ rule: _rule, ...primitive }) => primitive);

describe("a user's rule", () => {
  it.each([
    [{ kind: 'allowedHosts', vms: ['x'], hosts: ['h1'], exclude: true }, { ban: { vms: 'x', hosts: 'h1' } }],
    [{ kind: 'allowedHosts', vms: ['x'], hosts: ['h1'], soft: 9 }, { fence: { vms: 'x', hosts: 'h1', soft: 9 } }],
    [{ kind: 'pinned', vms: [cluster.vms[1]] }, { root: 'y' }],
    [{ kind: 'sameGroup', vms: ['x', 'z'], by: 'rack' }, { among: { vms: ['x', 'z'], by: 'rack' } }],
    [
      { kind: 'disjoint', sets: [['x'], ['z']], by: [['h0']], continuous: true },
      { spread: { vms: ['x', 'z'], by: [['h0']] } },
    ],
    [{ kind: 'disjoint', sets: [['x']], againstOthers: true }, { lonely: 'x' }],
    [{ kind: 'limit', hosts: cluster.hosts, max: 1, perHost: true, continuous: true }, { maxVms: 1 }],
    [{ kind: 'order', stages: [['x'], ['y']], actions: 'migrations' }, { precedence: { first: 'x', second: 'y' } }],
    [{ kind: 'migrationLimit', vms: ['x', 'y'], per: 'cluster', max: 1 }, { serialize: ['x', 'y'] }],
    [{ kind: 'timeWindow', vms: ['x'], latestStart: 0 }, { noDelay: 'x' }],
  ])('expands as a built-in one does (%#)', (constraint, builtIn) => {
    expect(compiled(ruleGiving(() => [constraint]).with({}))).toEqual(compiled(builtIn));
  });

  it('is given each kind of field resolved', () => {
    let given;
    const fields = { a: 'vms', b: 'hostGroups', c: 'memory', d: 'duration', e: 'text', f: 'vmSets?' } as const;
    const rule = defineRule({ name: 'fields', fields, expand: (values) => ((given = values), []) });
    useRule(rule);
    compile(cluster, { rules: [rule.with({ a: 'y', b: 'rack', c: '2GiB', d: '2m', e: 'word' })] });
    const [h0, h1, h2] = cluster.hosts;
    expect(given).toEqual({ a: [cluster.vms[1]], b: [[h0, h1], [h2]], c: 2048, d: 120, e: 'word' });
  });

  it('may be soft, and binds the answers about capacity while it is hard', async () => {
    const rule = ruleGiving(({ hosts }) => [
      { kind: 'limit', hosts, perHost: true, weigh: (each) => each.memoryMiB, max: 4096 },
    ]);
    expect(capacity(cluster, { rules: [rule.with({})] }).more).toBe(1);
    const two = { ...cluster, hosts: cluster.hosts.slice(0, 2) };
    expect((await plan(two, { rules: [rule.with({})] }, searchOnly())).outcome).toBe('impossible');
    const soft = await plan(two, { rules: [rule.with({ soft: 1 })] }, searchOnly());
    expect([moves(soft.plan), soft.plan.bent[0].breaches]).toEqual([[], 4096]);
  });

  it.each([
    [() => undefined, 'expected a list of constraints'],
    [() => [{ kind: 'disjiont' }], 'did you mean "disjoint"?'],
    [() => [{ kind: 'pinned', vms: ['nobody'] }], '[0].vms[0]: unknown VM "nobody"'],
    [() => [{ kind: 'limit', hosts: ['h0'], max: 1, weigh: () => 0.5 }], 'weigh."x": expected a whole number'],
    [() => [{ kind: 'disjoint', sets: [['x'], ['x']] }], 'is in two of the sets'],
    [() => JSON.parse('{'), /^rules\[0\]\.own-\d+: .*JSON/],
  ])('that is faulty is refused with the cause (%#)', (expand, cause) => {
    expect(() => compiled(ruleGiving(expand).with({}))).toThrow(cause);
  });

  it.each([
    ['export default { name: "spread", fields: {}, expand: () => [] }', '"spread" is a built-in rule'],
    ['export default { name: "fields", fields: {}, expand: () => [] }', 'already defined'],
    ['export default { name: "odd", fields: { a: "vm" }, expand: () => [] }', 'did you mean "vms"?'],
    ['export default 1', 'must have as its default export defineRule'],
    ['throw new Error("no")', 'cannot be loaded: Error: no'],
  ])('cannot be loaded from %s', async (text, cause) => {
    await expect(loadRules([write(`faulty-${++made}.mjs`, text)])).rejects.toThrow(cause);
  });

  it('fails the test kit where it does not mean what its author says', async () => {
    const rule = ruleGiving(() => [{ kind: 'disjoint', sets: [['x'], ['y']] }]);
    const judge = (holds) =>
      ruleContract(rule, { cluster, fields: {}, holds })
        .find(({ title }) => /exactly/.test(title))
        .run();
    await judge(({ vms: [x, y] }) => x.host !== y.host);
    await expect(judge(({ vms }) => new Set(vms.map((each) => each.host)).size === 3)).rejects.toThrow(
      'should be broken',
    );
  });
});

const KEEP_OFF = (name) => `import { defineRule } from 'vmshift/rule';
export default defineRule({
  name: '${name}',
  fields: { vms: 'vms', host: 'hosts' },
  expand: ({ vms, host }) => [{ kind: 'allowedHosts', vms, hosts: host, exclude: true }],
});`;

it('a rule that is listed in place of its module is refused', async () => {
  await expect(loadRules([ruleGiving(() => [])] as any)).rejects.toThrow(
    'customRules[0]: expected the path or package',
  );
});

it('a scenario and an isolated policy each bring a rule, which both threads know', async () => {
  mkdirSync(join(folder, 'policy'));
  write('keep-off.ts', KEEP_OFF('keep-off'));
  write('policy/shun.ts', KEEP_OFF('shun'));
  const policy = write(
    'policy/mine.ts',
    `import shun from './shun.ts';
     export default { name: 'mine', customRules: ['./shun.ts'], decide({ fits }) {
       const decision = { rules: [shun.with({ vms: 'x', host: 'h2' })] };
       return fits(decision) ? decision : {};
     } };`,
  );
  const scenario = write('scenario.yaml', {
    customRules: './keep-off.ts',
    hosts: [{ name: 'h', count: 3, cpu: 4, memory: '8GiB' }],
    vms: [{ name: 'x', vcpus: 1, memory: '1GiB', host: 'h2' }],
    rules: [{ 'keep-off': { vms: 'x', host: 'h1' } }],
    duration: '10m',
  });
  const { stdout, stderr } = await runCli(['simulate', scenario, '--policy', policy, '--format=json']);
  expect(JSON.parse(stdout).placement, stderr).toEqual({ x: 'h3' });
});

it('a controller keeps the rules that its configuration loads, and its API loads none', async () => {
  write('keep-off.ts', KEEP_OFF('keep-off'));
  const marker = join(folder, 'was-loaded');
  const stranger = write('stranger.mjs', `(await import('node:fs')).writeFileSync(${JSON.stringify(marker)}, '');`);
  const config = write('controller.yaml', { customRules: ['./keep-off.ts'] });
  const state = ['--demo', '--hosts', '3', '--speed', '20', '--state', join(folder, 'state')];
  const first = await serve([...state, '--config', config]);

  const rule = { 'keep-off': { vms: 'web-1', host: ['n1', 'n2'] } };
  expect(await first.cli(['rules', 'mine', '--set', '-'], JSON.stringify(rule))).toMatchObject({ status: 0 });
  await until('web-1 has moved', async () =>
    (await first.get('/cluster')).cluster.vms.some((each) => each.name === 'web-1' && each.host === 'n3'),
  );
  for (const [method, path, body] of [
    ['PUT', '/rules/other', { [stranger]: true }],
    ['PUT', '/rules/other', { customRules: [stranger] }],
    ['POST', '/commands', { wishes: { customRules: [stranger] }, dryRun: true }],
  ] as const)
    expect((await first.call(method, path, body)).status, path).toBeGreaterThanOrEqual(400);
  expect(existsSync(marker)).toBe(false);

  const snapshot = write('snapshot.yaml', (await first.cli(['snapshot', '--config', config])).stdout);
  expect(readFileSync(snapshot, 'utf8')).toMatch(/customRules:\n.*keep-off\.ts\n[^]*keep-off: /);
  expect((await runCli(['capacity', snapshot])).status).toBe(0);
  expect(await first.cli(['capacity'])).toMatchObject({ status: 2, stderr: expect.stringContaining('give --config') });
  const live = await first.cli(['capacity', '--config', config, '--format=json']);
  expect(JSON.parse(live.stdout).hosts[2]).toMatchObject({ name: 'n3', survivable: false });
  await first.stop();

  const second = await serve(state);
  await until('it raises an alarm', async () =>
    (await second.get('/status')).alarms?.some(
      ({ message }) => message === 'rule mine is not in force: keep-off: unknown rule "keep-off"',
    ),
  );
  expect((await second.call('DELETE', '/rules/mine')).status).toBe(200);
});
