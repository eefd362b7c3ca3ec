import { readFileSync, renameSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { load } from 'js-yaml';
import { readConfig } from '../../src/config/read.ts';
import { scratch, serve, until } from '../service/serve.ts';
import { runCli } from '../support/cli.ts';
import { liveCluster } from './cluster.ts';

describe.each(['without', 'with'])('the everyday commands, %s a controller', (how) => {
  it('list, explain, move, stop and start VMs, and bring them back after a drain', async () => {
    const cluster = liveCluster({ rules: [{ spread: ['db-1', 'db-2'] }], service: { state: 'state' } });
    cluster.add('db-1', 'h1');
    cluster.add('db-2', 'h2');
    cluster.add('007 a&b', 'h3', { memoryMiB: 7680 });
    const env = how === 'with' ? { VMSHIFT_TOKEN: 'a-token-for-these-tests' } : undefined;
    const source = ['--config', cluster.path('vmshift.json')];
    if (env) await serve(source);
    const say = async (...words: string[]) => {
      const { status, stdout, stderr } = await runCli([...words, ...source], { env });
      expect(status, stderr).toBe(0);
      return stdout;
    };

    expect(await say('vms', 'DB')).toMatch(/^ +VM .*\n +db-1 +running +h1 .*\n +db-2 +running +h2 .*\n$/);
    expect(await say('why', 'db-1')).toMatch(
      /h1 +here\n +h3 +needs room +lacks memory: 512 ?MiB free, 1 ?GiB needed\n +h2 +may not run +spread\(db-1, db-2\)/,
    );
    expect(await say('migrate', 'db-1', 'h1', '--dry-run')).toBe('db-1 runs on h1.\n');
    expect(await say('stop', '007 a&b', '--yes')).toContain('007 a&b is stopped.');
    const drained = await say('drain', 'h1', '--yes');
    const hint = /vmshift (bring-back .*)/.exec(drained)![1];
    expect(hint).toBe(env ? 'bring-back h1' : 'bring-back h1 db-1');
    if (env) await say('return', 'h1');
    expect(await say(...hint.split(' '), '--yes')).toContain('The VMs are back on h1.');
    expect(await say('migrate', 'db-2', '--yes')).toContain('db-2 runs on h3.');
    expect(await say('start', '007 a&b', '--yes')).toContain('007 a&b runs on h2.');
    expect(cluster.log().filter((line) => line.startsWith('migrate'))).toEqual([
      'migrate db-1 h1 h3',
      'migrate db-1 h3 h1',
      'migrate db-2 h2 h3',
    ]);

    renameSync(cluster.path('h1/db-1'), cluster.path('h2/db-1'));
    expect(await say('why', 'db-1')).toMatch(
      env ? /h1 is drained\n.*brings it back to h1\n.*which vmshift did not do\n$/ : /none is running/,
    );
  });
});

describe('vmshift migrate', () => {
  it('tries another host after a failure, and refuses what it cannot do', async () => {
    const cluster = liveCluster();
    cluster.add('a', 'h1');
    cluster.add('pinned', 'h1', { pinnedBy: 'a passthrough device' });
    cluster.set('h2.refuses');
    expect(await cluster.run(['migrate', 'a', '--yes'])).toMatchObject({ status: 0 });
    expect(cluster.layout().a).toBe('h3');
    expect(await cluster.run(['migrate', 'pinned', 'h3', '--yes'])).toMatchObject({ status: 3 });
    expect(await cluster.run(['migrate', 'pined', '--yes'])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('did you mean "pinned"'),
    });
  });
});

describe('vmshift roll', () => {
  const ROLL = ['roll', '--exec', 'true', '--settle', '1ms', '--yes'];
  const populated = () => {
    const cluster = liveCluster();
    for (const host of ['h1', 'h2', 'h3']) cluster.add(`of-${host}`, host);
    return cluster;
  };

  it('leaves no host empty', async () => {
    const cluster = populated();
    expect(await cluster.run(ROLL)).toMatchObject({ status: 0 });
    expect(Object.values(cluster.layout()).sort()).toEqual(['h1', 'h2', 'h3']);
  });

  it('can give each host its own VMs back', async () => {
    const cluster = populated();
    cluster.add('second', 'h1');
    const before = cluster.layout();
    expect(await cluster.run([...ROLL, 'h1', '--bring-back', 'always'])).toMatchObject({ status: 0 });
    expect([cluster.layout(), cluster.log().length]).toEqual([before, 4]);
  });
});

describe('vmshift init', () => {
  it('writes a configuration that loads, and overwrites nothing', async () => {
    const file = `${scratch()}/vmshift.yaml`;
    const hosts = ['h1.example,root@h2.example:2222', 'no=local', '007=qemu+tls://h3.example/system?no_verify=1'];
    expect(await runCli(['init', ...hosts, '-o', file])).toMatchObject({ status: 0 });
    expect((await readConfig(file)).hosts).toEqual([
      { name: 'h1.example', uri: 'qemu+ssh://h1.example/system' },
      { name: 'h2.example', uri: 'qemu+ssh://root@h2.example:2222/system' },
      { name: 'no', uri: 'qemu:///system' },
      { name: '007', uri: 'qemu+tls://h3.example/system?no_verify=1' },
    ]);
    const written = readFileSync(file, 'utf8');
    expect(await runCli(['init', 'other.example', '-o', file])).toMatchObject({ status: 2 });
    expect(readFileSync(file, 'utf8')).toBe(written);
  });

  it('takes Xen hosts, and refuses what is no host', async () => {
    const { stdout } = await runCli(['init', '--driver', 'xen', 'root@x1.example', '-o', '-']);
    expect(load(stdout)).toMatchObject({
      driver: 'xen',
      hosts: [{ name: 'x1.example', destination: 'root@x1.example' }],
    });
    expect(await runCli(['init', 'a/b', '-o', '-'])).toMatchObject({ status: 2, stdout: '' });
  });
});

describe('vmshift status', () => {
  it('reports the fault in a configuration that was not reloaded, and counts each host once', async () => {
    const cluster = liveCluster();
    const base = JSON.parse(readFileSync(cluster.path('vmshift.json'), 'utf8'));
    const good = `service: { state: state }\n${Object.entries(base)
      .map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`)
      .join('')}`;
    const source = ['--config', cluster.write('vmshift.yaml', good)];
    const { child, get, call } = await serve(source);
    await get('/cluster');
    await call('POST', '/hosts/h1/drain', {});
    const env = { VMSHIFT_TOKEN: 'a-token-for-these-tests' };
    for (const [typo, complaint] of [
      ['rulez: []', 'rulez'],
      ['rules: [{ spread: [a, b }', 'vmshift.yaml:'],
    ]) {
      const before = JSON.stringify((await get('/status')).alarms);
      cluster.write('vmshift.yaml', `${good}${typo}\n`);
      child.kill('SIGHUP');
      await until('it is refused', async () => JSON.stringify((await get('/status')).alarms) !== before);
      const { status, stdout } = await runCli(['status', ...source], { env });
      expect([status, stdout]).toEqual([0, expect.stringMatching(`Alarm: .*not reloaded.*${complaint}`)]);
      expect(stdout).toContain('Hosts: 3 online; 1 of them in maintenance');
    }
  });
});
