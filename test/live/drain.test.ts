import { renameSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { serve } from '../service/serve.ts';
import { liveCluster } from './cluster.ts';

const ONE_AT_A_TIME = { rules: [{ maxMigrations: { perHost: 1 } }] };

describe('vmshift drain', () => {
  it('shows the plan, and acts only on a yes', async () => {
    const cluster = liveCluster({ rules: [{ spread: ['db-1', 'db-2', 'deleted'] }] });
    cluster.add('db-1', 'h1');
    cluster.add('db-2', 'h2');
    cluster.add('old', 'h1', { state: 'waiting' });
    expect(await cluster.run(['drain', 'h1'], 'n\n')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('migrate db-1'),
    });
    expect(await cluster.run(['drain', 'h1'])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('add --yes'),
    });
    expect(await cluster.run(['drain', 'h1', '--dry-run', '--yes'])).toMatchObject({ status: 0 });
    expect(cluster.log()).toEqual([]);

    const { status, stdout, stderr } = await cluster.run(['drain', 'h1'], 'Y\r\n');
    expect(stderr).toMatch(/A rule names the VM "deleted"[^]*\[1\/1\] migrate db-1.*done/);
    expect(stdout).toContain('h1 is safe to reboot: 0 running VMs, 0 saved images, 1 shut-off domain.');
    expect([status, cluster.log()]).toEqual([0, ['migrate db-1 h1 h3']]);
  });

  it('beside a controller that only observes, keeps its rules and leaves the host in maintenance', async () => {
    const cluster = liveCluster({ service: { mode: 'observe', state: 'state' } });
    cluster.add('a', 'h1');
    const { call, get, cli } = await serve(['--config', cluster.path('vmshift.json')]);
    await call('PUT', '/rules/off-h2', { ban: { vms: 'a', hosts: 'h2' } });
    expect(await cli(['drain', 'h1', '--yes', '--config', cluster.path('vmshift.json')])).toMatchObject({ status: 0 });
    expect(cluster.log()).toEqual(['migrate a h1 h3']);
    expect((await get('/hosts/h1')).maintenance).toBeDefined();
  });

  it('asks again when the cluster changes while it waits for the answer', async () => {
    const cluster = liveCluster({ rules: [{ spread: ['a', 'b'] }] });
    cluster.add('a', 'h1');
    cluster.add('b', 'h2');
    const drain = cluster.start(['drain', 'h1']);
    await drain.untilSaid('[y/N]');
    renameSync(cluster.path('h2/b'), cluster.path('h3/b'));
    drain.child.stdin.write('y\ny\n');
    expect(await drain.ended).toMatchObject({ status: 0, stderr: expect.stringContaining('The cluster has changed') });
    expect(cluster.layout()).toEqual({ a: 'h2', b: 'h3' });
  });

  it('plans around a failed pair, and tries none twice', async () => {
    const cluster = liveCluster({ rules: [{ ban: { vms: ['b'], hosts: ['h2'] } }] });
    cluster.add('a', 'h1');
    cluster.add('b', 'h1');
    cluster.set('h2.refuses');
    cluster.set('h3.refuses');
    const stuck = await cluster.run(['drain', 'h1', '--yes']);
    expect(stuck).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/NOT safe[^]*Where every VM is:\n {2}h1: a, b/),
    });
    expect(cluster.log().sort()).toEqual(['migrate a h1 h2', 'migrate a h1 h3', 'migrate b h1 h3']);
    cluster.clear('h3.refuses');
    expect(await cluster.run(['drain', 'h1', '--yes'])).toMatchObject({ status: 0 });
    expect(cluster.layout()).toEqual({ a: 'h3', b: 'h3' });
  });

  it('starts nothing new after Ctrl-C, lets no second operator act, and says where every VM is', async () => {
    const cluster = liveCluster(ONE_AT_A_TIME);
    cluster.add('a', 'h1');
    cluster.add('b', 'h1', { memoryMiB: 4096 });
    cluster.set('hold');
    const drain = cluster.start(['drain', 'h1', '--yes']);
    await cluster.untilLogged(1);
    expect(await cluster.run(['drain', 'h2', '--yes'])).toMatchObject({
      status: 1,
      stdout: '',
      stderr: expect.stringMatching(`nothing was changed: vmshift drain .*process ${drain.child.pid}`),
    });
    drain.child.kill('SIGINT');
    await drain.untilSaid('Interrupted');
    cluster.clear('hold');
    expect(await drain.ended).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/Where every VM is:\n {2}h1: b\n[^]*: a\n/),
    });
    expect(cluster.log()).toHaveLength(1);
  });

  it('cancels migrations on a second Ctrl-C', async () => {
    const cluster = liveCluster();
    cluster.add('a', 'h1');
    cluster.set('hold');
    const drain = cluster.start(['drain', 'h1', '--yes']);
    await cluster.untilLogged(1);
    drain.child.kill('SIGINT');
    await drain.untilSaid('Interrupted');
    drain.child.kill('SIGINT');
    expect(await drain.ended).toMatchObject({ status: 1, stdout: expect.stringContaining('h1: a') });
  });

  it('leaves no claim behind when it is killed', async () => {
    const cluster = liveCluster();
    cluster.add('a', 'h1');
    const drain = cluster.start(['drain', 'h1']);
    await drain.untilSaid('[y/N]');
    drain.child.kill('SIGKILL');
    await drain.ended;
    expect(await cluster.run(['drain', 'h1', '--yes'])).toMatchObject({ status: 0 });
  });

  it('leaves VMs that cannot migrate, until the operator chooses for each', async () => {
    const cluster = liveCluster({ vms: [{ name: 'fussy', migratable: false }] });
    cluster.add('free', 'h1');
    cluster.add('gpu', 'h1', { pinnedBy: 'a passthrough device' });
    cluster.add('local', 'h1', { storage: ['h1-disk'] });
    cluster.add('fussy', 'h1');
    const left = await cluster.run(['drain', 'h1', '--yes']);
    expect(left.stdout).toMatch(
      /NOT safe[^]*gpu still runs there: it is pinned by a passthrough device[^]*local still runs there: its storage is local/,
    );
    expect([left.status, cluster.log().length]).toEqual([3, 1]);

    const chosen = await cluster.run([
      'drain',
      'h1',
      '--yes',
      '--copy-storage',
      'local',
      '--shut-down',
      'gpu',
      '--restart',
      'fussy',
    ]);
    expect(chosen).toMatchObject({ status: 0, stdout: expect.stringContaining('vmshift start gpu@h1') });
    const steps = cluster.log().map((line) => line.split(' ', 2).join(' '));
    expect(steps.sort()).toEqual(['copyStorage local', 'migrate free', 'start fussy', 'stop fussy', 'stop gpu']);
    expect(await cluster.run(['start', 'gpu@h1', '--yes'])).toMatchObject({ status: 0 });
    expect(cluster.layout().gpu).toBe('h1');
  });

  it('counts saved images, and shut-off domains that would boot a second time', async () => {
    const cluster = liveCluster();
    cluster.add('nap', 'h1', { state: 'sleeping' });
    expect(await cluster.run(['drain', 'h1'])).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('NOT safe to reboot: 0 running VMs, 1 saved image'),
    });
    expect(await cluster.run(['drain', 'h1', '--keep-images'])).toMatchObject({ status: 0 });
    cluster.add('web', 'h1', { state: 'waiting', autostart: true });
    cluster.add('web', 'h2');
    expect(await cluster.run(['drain', 'h1', '--keep-images'])).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('web would boot with the host, although it is running on h2'),
    });
  });

  it('never takes a host that it cannot read for an empty one', async () => {
    const cluster = liveCluster();
    cluster.set('h1.down');
    expect(await cluster.run(['drain', 'h1', '--yes'])).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('NOT safe to reboot: it cannot be read'),
    });
  });

  it('works at three vCPUs per core, beside a host that was overloaded already', async () => {
    const cluster = liveCluster();
    for (const host of ['h1', 'h2', 'h3']) {
      for (const n of [1, 2, 3]) cluster.add(`${host}-${n}`, host, { vcpus: 4, cpu: host === 'h3' ? 4 : 0.5 });
    }
    expect(await cluster.run(['drain', 'h1', '--yes'])).toMatchObject({ status: 0 });
    expect(cluster.log().sort()).toEqual([1, 2, 3].map((n) => `migrate h1-${n} h1 h2`));
  });

  it('spreads a CPU overload evenly, and only when allowed', async () => {
    const cluster = liveCluster();
    for (const host of ['h1', 'h2', 'h3'])
      for (const n of [1, 2, 3, 4]) cluster.add(`${host}-${n}`, host, { cpu: 1, memoryMiB: 256 });
    expect(await cluster.run(['drain', 'h1', '--yes'])).toMatchObject({
      status: 3,
      stderr: expect.stringContaining('--allow-cpu-overload'),
    });
    expect(cluster.log()).toEqual([]);
    expect(await cluster.run(['drain', 'h1', '--yes', '--allow-cpu-overload', '--time-limit', '1m'])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('4 -> 6! of 4'),
    });
    expect(
      cluster
        .log()
        .map((line) => line.slice(-2))
        .sort(),
    ).toEqual(['h2', 'h2', 'h3', 'h3']);
  });
});

describe('vmshift roll', () => {
  it('runs the command on each host while it is empty, waits for its return, and restarts what it shut down', async () => {
    const cluster = liveCluster();
    cluster.add('web', 'h1');
    cluster.add('db', 'h2');
    cluster.add('gpu', 'h2', { pinnedBy: 'a passthrough device' });
    const reboot = `cd ${cluster.path()}; ! grep -rx running {host} && touch {host}.down && echo reboot {host} >>log && { (sleep 0.5; rm {host}.down) & }`;
    const { status, stdout } = await cluster.run([
      'roll',
      '--exec',
      reboot,
      '--shut-down',
      'gpu',
      '--settle',
      '0s',
      '--yes',
    ]);
    expect([status, stdout.trimEnd().split('\n').at(-1)]).toEqual([0, 'Rolled 3 hosts.']);
    expect(cluster.log().filter((line) => !line.startsWith('migrate'))).toEqual([
      'reboot h1',
      'stop gpu h2',
      'reboot h2',
      'start gpu h2',
      'reboot h3',
    ]);
    expect(cluster.log().filter((line) => line.startsWith('migrate db'))).toEqual(['migrate db h2 h1']);
  });

  it('stops at a host that is not safe, a command that fails, or a host that does not come back', async () => {
    const cluster = liveCluster();
    cluster.add('gpu', 'h2', { pinnedBy: 'a passthrough device' });
    const roll = (exec: string, ...more: string[]) =>
      cluster.run(['roll', '--exec', exec, '--settle', '0s', '--yes', ...more]);
    expect(await roll(`echo {host} >>${cluster.path('log')}`)).toMatchObject({
      status: 3,
      stdout: expect.stringContaining('stopped at h2. Done: h1. Left: h2 h3.'),
    });
    expect(cluster.log()).toEqual(['h1']);
    expect(await roll('exit 7')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('status 7. h1 stays drained'),
    });
    expect(await roll(`touch ${cluster.path('{host}.down')}`, '--wait', '1s')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('h1 is not back after 1s'),
    });
  });
});
