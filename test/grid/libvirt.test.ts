import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { scratch, serve, until, writeConfig } from '../service/serve.ts';
import { runCli } from '../support/cli.ts';
import { LIBVIRT_BED, LibvirtBed } from '../support/libvirt-bed.ts';
import { describeWith } from '../support/requires.ts';

describeWith(LIBVIRT_BED, 'grid jobs on real libvirt hosts', () => {
  let bed: LibvirtBed;
  let store: string;
  beforeAll(async () => {
    bed = await LibvirtBed.start();
    mkdirSync((store = join(bed.shared, 'store')));
    chmodSync(store, 0o777);
  });
  // This runs after the test's controllers have stopped, which `afterEach` does not. They would restart what it clears.
  beforeEach(({ onTestFinished }) =>
    onTestFinished(async () => {
      for (const { name } of bed.hosts) await bed.startDaemon(name);
      await bed.clear();
    }),
  );
  afterAll(() => bed.stop());

  function configure(directory: string, hostOf: (name: string) => object, more = {}, guest = {}) {
    const { definition, baseDisk } = bed.template(guest);
    writeFileSync(join(directory, 'small.xml'), definition);
    return writeConfig(directory, {
      hosts: bed.hosts.map((host) => ({ ...host, ...hostOf(host.name) })),
      libvirt: { stores: [{ name: 'nas', directory: store }] },
      templates: { small: { definition: 'small.xml', baseDisk, vcpus: 1, memory: '32MiB' } },
      service: { state: 'state', mode: 'auto', timeLimit: '2s' },
      loop: { interval: '500ms' },
      ...more,
    });
  }
  const domains = async (...options: string[]) =>
    (await Promise.all(bed.hosts.map(({ name }) => bed.list(name, ...options)))).flat().sort();
  const untilDomains = (names: string[], ...options: string[]) =>
    until(`the domains are ${names.join()}`, async () => String(await domains(...options)) === String(names));

  it('starts a two-part application in order, and lets a guest grow and shrink it', async () => {
    const { call, get, untilJob } = await serve(['--config', configure(scratch(), () => ({ cpu: 2 }))]);
    const groups = [
      { name: 'db', template: 'small', signalsReady: true },
      { name: 'web', template: 'small', after: 'db', apart: { from: 'db' } },
    ];
    await call('POST', '/jobs', { name: 'app', groups });
    await untilJob('app', 'running');
    const { rounds } = await get('/status');
    await until('more rounds have passed', async () => (await get('/status')).rounds > rounds + 2);
    expect(await domains('--all')).toEqual(['app-db-1']);

    // What the guest is given on its cloud-init disk is all that it needs.
    const [dbHost] = await bed.hostsWith('app-db-1');
    const seed = join(bed.shared, `vmshift-${await bed.virsh(dbHost, 'domuuid', 'app-db-1')}-seed.iso`);
    const { vmshift } = JSON.parse(
      execFileSync('isoinfo', ['-R', '-i', seed, '-x', '/meta-data'], { encoding: 'utf8' }),
    );
    const asGuest = async (...words: string[]) =>
      expect(await runCli(words, { env: { VMSHIFT_URL: vmshift.url, VMSHIFT_TOKEN: vmshift.token } })).toMatchObject({
        status: 0,
      });
    await asGuest('ready', vmshift.job, vmshift.group);
    await untilDomains(['app-db-1', 'app-web-1']);
    await asGuest('resize', vmshift.job, 'web', '3');
    await untilDomains(['app-db-1', 'app-web-1', 'app-web-2', 'app-web-3']);
    expect(await bed.list(dbHost)).toEqual(['app-db-1']);
    await asGuest('resize', vmshift.job, 'web', '1');
    await untilDomains(['app-db-1', 'app-web-1'], '--all');

    await call('POST', '/jobs/app/cancel');
    await untilDomains([], '--all');
    const { actions } = await get(`/plans/${(await get('/plans')).plans[0].id}`);
    expect(actions.map(({ vm }: any) => vm)).toEqual(['app-web-1', 'app-db-1']);
    expect(actions[1].startedAt >= actions[0].endedAt).toBe(true);
  });

  it('leaves a host whose owner returns: one job migrates, the other sleeps, and both count on unbroken', async () => {
    const directory = scratch();
    const load = join(directory, 'load');
    writeFileSync(load, '0.05\n');
    const desk = { cpu: 2, lend: { belowCpu: 0.5, idleFor: '1s' }, ownerCpu: ['cat', load] };
    const config = configure(directory, (name) => (name === 'h1' ? desk : { cpu: 1 }));
    const vms = ['kept', 'parked'];
    await Promise.all(vms.map((name) => bed.addGuest(name)));
    const { call, get, untilJob } = await serve(['--config', config]);
    await call('PUT', '/rules/one', { maxVms: { hosts: 'h2', count: 1 } });
    await call('POST', '/hosts/h3/drain');
    for (const name of vms) await call('POST', '/jobs', { name, vms: [name], priority: name === 'kept' ? 5 : 0 });
    await untilJob('parked', 'running');

    writeFileSync(load, '1.7\n');
    expect((await untilJob('parked', 'sleeping')).vms[0].host).not.toBe('h1');
    await until('h1 is empty', async () => (await bed.list('h1')).length === 0);
    expect(await bed.hostsWith('kept')).toEqual(['h2']);
    await until('the host is shown as not lent', async () => (await get('/hosts/h1')).notLentBecause);
    writeFileSync(load, '0\n');
    await untilJob('parked', 'running');
    for (const name of vms) await bed.expectUnbroken(name);
  });

  it.each([false, true])(
    'restarts a job from its checkpoint after its host is killed and fenced (new controller: %s)',
    async (replaced) => {
      const directory = scratch();
      const more = {
        power: { fence: ['touch', join(directory, 'fenced-{host}')] },
        loop: { interval: '500ms', fencing: { after: '2s' } },
      };
      const config = configure(directory, () => ({ cpu: 1 }), more, { checksDisk: true });
      let controller = await serve(['--config', config]);
      await controller.call('POST', '/jobs', { name: 'j', vms: { count: 2, template: 'small' }, checkpoint: '8s' });
      const { vms } = await controller.untilJob('j', 'running');
      const logs = await Promise.all(
        vms.map(async ({ name, host }: any) => join(bed.root, 'serial', await bed.virsh(host, 'domuuid', name))),
      );
      const linesOf = (log: string) => readFileSync(log, 'latin1').split('\n').slice(0, -1);
      await until('there is a checkpoint', async () => (await controller.get('/jobs/j')).checkpointed);
      const [secured] = logs.map((log) => linesOf(log).length);
      await until('the job has got further', () => linesOf(logs[0]).length > secured + 20);

      const [dead] = await bed.hostsWith('j-1');
      if (replaced) await controller.stop();
      await bed.killDaemon(dead, { withGuests: true });
      const reached = logs.map((log) => linesOf(log).length);
      if (replaced) controller = await serve(['--config', config]);
      await until('it runs again', async () => {
        const { state, restarts, vms: now } = await controller.get('/jobs/j');
        return restarts === 1 && state === 'running' && now.every(({ host, paused }: any) => host !== dead && !paused);
      });
      expect(existsSync(join(directory, `fenced-${dead}`))).toBe(true);
      await until('it counts on', () => linesOf(logs[0]).length > reached[0] + 20);
      for (const log of logs) {
        // A guest writes "!" if its disk does not hold the count that its memory does.
        const counts = linesOf(log).map((line) => Number(`0x${line}`));
        expect(linesOf(log).filter((line) => line.includes('!'))).toEqual([]);
        const jumps = counts.filter((count, at) => at > 0 && count !== counts[at - 1] + 1);
        expect(jumps.length).toBeGreaterThan(0);
        // A guest that booted afresh would count from 1. How far it had got depends on the machine's load.
        expect(Math.min(...jumps.filter((count) => count > 0))).toBeGreaterThan(1);
      }

      await bed.startDaemon(dead);
      await untilDomains(['j-1', 'j-2'], '--all');
      await controller.call('POST', '/jobs/j/cancel');
      await untilDomains([], '--all');
      await until('the checkpoints are deleted', () => readdirSync(store).length === 0);
    },
  );
});
