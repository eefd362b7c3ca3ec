import { rmSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { runCli } from '../support/cli.ts';
import { liveCluster } from './cluster.ts';

describe('vmshift snapshot', () => {
  it('prints a file that plans, with the settings and the rules of the configuration', async () => {
    const cluster = liveCluster({
      vms: [{ name: 'a', labels: { tier: 'db' } }],
      rules: [{ spread: ['a', 'b', 'gone'] }, { root: 'gone' }],
    });
    cluster.add('a', 'h1');
    cluster.add('b', 'h1');
    cluster.set('h3.down');
    const { status, stdout, stderr } = await cluster.run(['snapshot', '--format', 'json']);
    expect([status, stderr]).toEqual([0, expect.stringContaining('h3 is unreachable: h3 is down')]);
    expect(JSON.parse(stdout)).toMatchObject({
      hosts: [{ name: 'h1', cpu: 4, memory: '8GiB' }, {}, { state: 'unreachable' }],
      vms: [{ name: 'a', host: 'h1', labels: { tier: 'db' } }, { name: 'b' }],
      rules: [{ spread: ['a', 'b'] }],
    });
    const planned = await runCli(['plan', '-', '--format', 'json'], { input: stdout });
    expect(JSON.parse(planned.stdout).actions).toMatchObject([{ kind: 'migrate', to: 'h2' }]);
  });
});

describe('vmshift apply', () => {
  it('switches jobs: one is paused and saved, to make room for the other', async () => {
    const cluster = liveCluster();
    for (const [name, host] of [
      ['r-1', 'h1'],
      ['r-2', 'h2'],
    ])
      cluster.add(name, host, { job: 'render', memoryMiB: 6000 });
    for (const name of ['s-1', 's-2']) cluster.add(name, 'h1', { job: 'stats', memoryMiB: 6000, state: 'waiting' });
    const file = cluster.write('goal.yaml', 'jobs: [{ name: render, want: sleeping }, { name: stats, want: running }]');
    expect(await cluster.run(['apply', file, '--yes'])).toMatchObject({ status: 0 });
    const verbs = cluster.log().map((line) => line.split(' ')[0]);
    expect(verbs.filter((verb) => verb !== 'start')).toEqual(['pause', 'pause', 'suspend', 'suspend']);
    expect(verbs.at(-1)).toBe('start');
    expect(await cluster.run(['apply', file])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('Nothing to do'),
    });
  });

  it('takes the wishes of an old snapshot, and the places from the cluster', async () => {
    const cluster = liveCluster();
    for (const name of ['a', 'b', 'gone']) cluster.add(name, 'h1');
    const { stdout } = await cluster.run(['snapshot']);
    for (const name of ['b', 'gone']) rmSync(cluster.path('h1', name));
    cluster.add('b', 'h2');
    const applied = await cluster.run(
      ['apply', '-', '--yes'],
      `${stdout}rules: [{ gather: [a, b, gone] }, { drain: h1 }]`,
    );
    expect(applied).toMatchObject({
      status: 0,
      stderr: expect.stringContaining('b is running on h2, unlike in the file'),
    });
    expect(cluster.log()).toEqual(['migrate a h1 h2']);
  });

  it('stops a VM outside any job only by its name, and refuses a misspelt one', async () => {
    const cluster = liveCluster({ vms: [{ name: 'web', labels: { tier: 'front' } }] });
    cluster.add('web', 'h1');
    const apply = (text: string) => cluster.run(['apply', '-', '--yes'], text);
    expect(await apply('rules: [{ ready: { labels: { tier: front } } }]')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('by its name'),
    });
    expect(await apply('rules: [{ ready: [wbe] }]')).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/standard input:1:\d+: .*"wbe"/),
    });
    expect(cluster.log()).toEqual([]);
    expect(await apply('vms: [{ name: web, want: waiting }]')).toMatchObject({ status: 0 });
    expect(cluster.layout()).toEqual({ web: 'h1 waiting' });
  });

  it("cannot weaken the configuration's rules", async () => {
    const cluster = liveCluster({ rules: [{ spread: ['a', 'b'] }] });
    cluster.add('a', 'h1');
    cluster.add('b', 'h2');
    expect(await cluster.run(['apply', '-', '--yes'], 'rules: [{ drain: [h2, h3] }]')).toMatchObject({
      status: 3,
      stderr: expect.stringContaining('spread(a, b)'),
    });
  });
});

describe('vmshift doctor', () => {
  it('advises a command that cures a broken rule', async () => {
    const cluster = liveCluster({ rules: [{ spread: ['a', 'b'] }] });
    for (const vm of ['a', 'b']) cluster.add(vm, 'h1');
    const advised = /Fix: Run vmshift ([^,]+),/.exec((await cluster.run(['doctor'])).stdout)![1];
    expect(await cluster.run([...advised.split(' '), '--yes'])).toMatchObject({ status: 0 });
    expect((await cluster.run(['doctor'])).stdout).toContain('0 errors, 0 warnings');
  });

  it('says what is wrong, and what to do about it', async () => {
    const cluster = liveCluster({ rules: [{ spread: ['a', 'b'] }] });
    cluster.add('a', 'h1');
    cluster.add('b', 'h1');
    expect(await cluster.run(['doctor'])).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/warning +rules +spread\(a, b\)[^]*0 errors, 1 warning/),
    });
    cluster.add('a', 'h2');
    cluster.set('h3.down');
    const { status, stdout } = await cluster.run(['doctor', '--format', 'json']);
    const errors = JSON.parse(stdout).filter(({ severity }: any) => severity === 'error');
    expect(errors).toMatchObject([
      { host: 'h3', fix: expect.any(String) },
      { vm: 'a', message: expect.stringContaining('runs on both') },
    ]);
    expect(status).toBe(1);
  });
});
