import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { runCli } from '../support/cli.ts';
import { LIBVIRT_BED, LibvirtBed } from '../support/libvirt-bed.ts';
import { describeWith } from '../support/requires.ts';
import { scratch, serve, type Served, until, writeConfig } from './serve.ts';

describeWith(LIBVIRT_BED, 'the controller on real libvirt hosts', () => {
  let bed: LibvirtBed;
  beforeAll(async () => void (bed = await LibvirtBed.start()));
  // This runs after the test's controllers have stopped, which `afterEach` does not. They would restart what it clears.
  beforeEach(({ onTestFinished }) => onTestFinished(() => bed.clear()));
  afterAll(() => bed.stop());

  function configure(directory: string, hostSize: object, more: object) {
    const hosts = bed.hosts.map((host) => ({ ...host, ...hostSize }));
    const loop = { interval: '500ms' };
    return writeConfig(directory, { hosts, loop, service: { state: 'state', mode: 'auto', timeLimit: '2s' }, ...more });
  }

  it('suspends one job for another that does not fit beside it, finishes both, and deletes only what it made', async () => {
    const directory = scratch();
    const bystander = await bed.addGuest('bystander', { running: false });
    const template = (name: string, powerOffAt?: number) => {
      const { definition, baseDisk } = bed.template({ powerOffAt });
      writeFileSync(join(directory, `${name}.xml`), definition);
      return { definition: `${name}.xml`, baseDisk, vcpus: 1, memory: '32MiB' };
    };
    const templates = { long: template('long'), short: template('short', 40) };
    const files = readdirSync(bed.shared);
    const { call, get, untilJob } = await serve(['--config', configure(directory, { cpu: 1 }, { templates })]);

    const low = `low <&'"> $(id);`;
    await call('POST', '/jobs', { name: low, vms: { count: 2, template: 'long', userData: '#cloud-config\n' } });
    const { vms } = await untilJob(low, 'running');
    for (const { name, host } of vms) bed.watch(name, await bed.virsh(host, 'domuuid', name));
    await call('POST', '/jobs', { name: 'high', priority: 5, vms: { count: 2, template: 'short' } });
    await untilJob(low, 'sleeping');
    expect(await untilJob('high', 'terminated')).toMatchObject({ outcome: 'completed' });
    for (const { name, host } of (await untilJob(low, 'running')).vms) {
      await bed.expectUnbroken(name);
      await bed.virsh(host, 'shutdown', name);
    }
    expect(await untilJob(low, 'terminated')).toMatchObject({ outcome: 'completed' });

    const domains = async () => (await Promise.all(bed.hosts.map(({ name }) => bed.list(name, '--all')))).flat();
    await until('its VMs are deleted', async () => (await domains()).length === 1);
    expect([await domains(), readdirSync(bed.shared)]).toEqual([[bystander.name], files]);
    expect((await get('/plans')).plans.filter(({ state }: any) => state !== 'done')).toEqual([]);
  });

  it('is killed in a migration, a suspend and a resume, and each VM still exists exactly once', async () => {
    const config = configure(scratch(), { cpu: 4 }, { libvirt: { bandwidth: '16Mbit/s' } });
    const vms = ['w1', 'w2'];
    const [{ uuid }] = await Promise.all([bed.addGuest('w1', { ballastMiB: 6 }), bed.addGuest('w2', { host: 'h2' })]);
    let controller: Served = await serve(['--config', config]);
    const submitted = await controller.call('POST', '/jobs', { name: 'pair', vms });
    expect(submitted.status, submitted.body.error).toBe(201);
    await controller.untilJob('pair', 'running');

    /** Freezing a daemon once the controller has begun keeps the operation from ending before the kill. */
    async function killDuring(kind: string, path: string, hasBegun: () => unknown, host: string) {
      await controller.call('POST', path);
      await until(`a ${kind} has begun`, hasBegun);
      bed.signalDaemon(host, 'SIGSTOP');
      const { plan } = await controller.get('/status');
      controller.child.kill('SIGKILL');
      await controller.exited;
      bed.signalDaemon(host, 'SIGCONT');
      controller = await serve(['--config', config]);
      await until('the plan is closed', async () => (await controller.get(`/plans/${plan.id}`)).endedAt);
      expect(plan.summary).toContain(kind);
    }
    async function expectOnce(state: 'running' | 'sleeping') {
      await until(`the job is at rest, ${state}`, async () => {
        const [job, status] = await Promise.all([controller.get('/jobs/pair'), controller.get('/status')]);
        const isSettled = job.vms.every((vm: any) => vm.state === state && !vm.paused && !vm.frozen && !vm.migratingTo);
        return (
          isSettled && status.activity === 'idle' && (await controller.get('/hosts/h1')).maintenance !== 'draining'
        );
      });
      for (const vm of vms) {
        expect(await bed.hostsWith(vm, '--all'), vm).toHaveLength(1);
        expect(await bed.hostsWith(vm, '--state-running'), vm).toHaveLength(state === 'running' ? 1 : 0);
        if (state === 'running') await bed.expectUnbroken(vm);
      }
    }
    const hasProcess = (host: string) => existsSync(join(bed.root, host, 'run/libvirt/qemu/run/w1.pid'));
    const hasImage = (host: string) =>
      existsSync(bed.localOf(host, 'images')) &&
      readdirSync(bed.localOf(host, 'images')).some((file) => file.includes(uuid));

    await killDuring('migrate', '/hosts/h1/drain', () => hasProcess('h2') || hasProcess('h3'), 'h1');
    await expectOnce('running');
    const [host] = await bed.hostsWith('w1');
    expect(host).not.toBe('h1');
    await killDuring('suspend', '/jobs/pair/hold', () => hasImage(host), host);
    await expectOnce('sleeping');
    await killDuring('resume', '/jobs/pair/release', () => hasProcess(host), host);
    await expectOnce('running');

    const direct = await runCli(['drain', 'h3', '--yes', ...bed.arguments]);
    expect([direct.status, direct.stderr]).toEqual([1, expect.stringContaining(`vmshift serve at ${controller.url}`)]);
    await controller.call('POST', '/jobs/pair/cancel');
    await controller.untilJob('pair', 'terminated');
    for (const vm of vms) expect(await bed.hostsWith(vm, '--inactive')).toHaveLength(1);
  });
});
