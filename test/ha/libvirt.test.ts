import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { scratch, serve, type Served, until, writeConfig } from '../service/serve.ts';
import { startEtcd } from '../support/etcd.ts';
import { LIBVIRT_BED, LibvirtBed } from '../support/libvirt-bed.ts';
import { describeWith } from '../support/requires.ts';

const FENCE_AFTER_SECONDS = 3;
const PROTECTED = ['high', 'middle', 'low'];
const NEEDS = {
  ...LIBVIRT_BED,
  programs: [...LIBVIRT_BED.programs, 'etcd'],
  install: `${LIBVIRT_BED.install} etcd-server`,
};

describeWith(NEEDS, 'protected VMs on real libvirt hosts', () => {
  let bed: LibvirtBed;
  beforeAll(async () => void (bed = await LibvirtBed.start()));
  // This runs after the test's controllers have stopped, which `afterEach` does not. They would restart what it clears.
  beforeEach(({ onTestFinished }) =>
    onTestFinished(async () => {
      await bed.startDaemon('h1');
      await bed.clear();
    }),
  );
  afterAll(() => bed.stop());
  const runFile = (host: string, name: string) => join(bed.root, host, 'run/libvirt/qemu/run', name);
  const domains = async (...options: string[]) =>
    (await Promise.all(bed.hosts.map(({ name }) => bed.list(name, ...options)))).flat().sort();

  /** Resolves to what tells the VM and its disk from any that were made anew. */
  async function runJobOnH1({ call, untilJob }: Served) {
    await call('POST', '/jobs', { name: 'j', vms: { count: 1, template: 'small' }, held: true });
    await call('PUT', '/rules/here', { fence: { vms: 'j-1', hosts: 'h1' } });
    await call('POST', '/jobs/j/release');
    await untilJob('j', 'running');
    await call('DELETE', '/rules/here');
    return identityOf('h1');
  }

  async function identityOf(host: string) {
    const disk = /\S+\.qcow2/.exec(await bed.virsh(host, 'domblklist', 'j-1'))![0];
    return { uuid: await bed.virsh(host, 'domuuid', 'j-1'), disk, born: statSync(disk).birthtimeMs };
  }

  it.for([false, true])(
    'restart in order after their host is killed during a slow migration, and run once (leader killed too: %s)',
    { timeout: 600_000 },
    async (killsLeader, { annotate }) => {
      const directory = scratch();
      const { definition, baseDisk } = bed.template({ checksDisk: true });
      writeFileSync(join(directory, 'small.xml'), definition);
      const [etcd] = await Promise.all([
        killsLeader && startEtcd(directory, 1),
        ...[...PROTECTED, 'plain'].map((name) => bed.addGuest(name, { autostart: true })),
        bed.addGuest('slow', { host: 'h2', memoryMiB: 256, ballastMiB: 200 }),
      ]);
      const settings = {
        hosts: bed.hosts.map((host) => ({ ...host, cpu: 8 })),
        libvirt: { bandwidth: '8Mbit/s' },
        power: { fence: ['touch', join(directory, 'fenced-{host}')] },
        loop: { interval: '1s', fencing: { after: `${FENCE_AFTER_SECONDS}s` } },
        service: { mode: 'auto', ...(etcd && { etcd: { endpoints: etcd.endpoints, lease: '5s' } }) },
        templates: { small: { definition: 'small.xml', baseDisk, vcpus: 1, memory: '32MiB' } },
      };
      const config = writeConfig(directory, {
        ...settings,
        vms: [
          { name: 'high', ha: { priority: 9 } },
          { name: 'middle', labels: { tier: 'app' } },
          { name: 'low', ha: true },
        ],
        ha: [{ vms: { labels: { tier: 'app' } }, priority: 5 }],
      });
      const start = (name: string) => serve(['--config', config, '--state', join(directory, name)]);
      const leader = await start('one');
      const takenOver = async ({ get }: Served) =>
        (await get('/vms')).vms?.filter(({ autostart }: any) => autostart === 'takenOver').length;
      await until('autostart is taken over', async () => (await takenOver(leader)) === PROTECTED.length);
      expect(await domains('--all', '--autostart')).toEqual(['plain']);
      const survivor = killsLeader ? await start('two') : leader;
      const job = killsLeader && (await runJobOnH1(leader));
      await leader.call('PUT', '/rules/away', { fence: { vms: 'slow', hosts: 'h3' } });
      await until('the migration has begun', () => existsSync(runFile('h3', 'slow.pid')));
      const files = readdirSync(bed.shared);

      const killedAtMs = Date.now();
      if (killsLeader) leader.child.kill('SIGKILL');
      await bed.killDaemon('h1', { withGuests: true });
      const pidFileOf = (vm: string) => ['h2', 'h3'].map((host) => runFile(host, `${vm}.pid`)).find(existsSync);
      const all = [...PROTECTED, ...(job ? ['j-1'] : [])];
      await until('they have processes again', () => all.every(pidFileOf), 300_000);
      const vmsRun = async () => {
        const { vms = [] } = await survivor.get('/vms');
        return all.every((name) => vms.some((vm: any) => vm.name === name && vm.state === 'running' && !vm.frozen));
      };
      await until('they run again', vmsRun);
      const seconds = (Date.now() - killedAtMs) / 1000;
      await annotate(`running again after ${seconds} s; the aim is ${FENCE_AFTER_SECONDS + 15} s`);
      const bootedAtMs = PROTECTED.map((vm) => statSync(pidFileOf(vm)!).birthtimeMs);
      expect(bootedAtMs).toEqual(bootedAtMs.toSorted((a, b) => a - b));
      expect(statSync(join(directory, 'fenced-h1')).birthtimeMs).toBeLessThan(bootedAtMs[0]);
      expect(await bed.list('h2')).toContain('slow');
      if (job) expect(await identityOf(pidFileOf('j-1')!.includes('/h2/') ? 'h2' : 'h3')).toEqual(job);
      expect(readdirSync(bed.shared)).toEqual(files);

      // A host boots with an empty /run, which is how libvirtd knows to autostart.
      for (const file of readdirSync(runFile('h1', ''))) rmSync(runFile('h1', file), { recursive: true });
      await bed.startDaemon('h1');
      await until(
        'h1 has only the VM that is not protected',
        async () => String(await bed.list('h1', '--all')) === 'plain',
      );
      await until('that one has booted with it', async () => String(await bed.list('h1')) === 'plain');
      await until('the migration has ended', async () => {
        await bed.virsh('h2', 'migrate-setspeed', 'slow', '1000').catch(() => {});
        return !(await bed.list('h2', '--all')).includes('slow');
      });
      expect(await domains('--all')).toEqual([...all, 'plain', 'slow'].sort());
      await bed.expectUnbroken('slow');
      for (const vm of PROTECTED) expect(bed.counter(vm).breaks, `the boots of ${vm}`).toHaveLength(1);
      await until('no alarm is left', async () => (await survivor.get('/status')).alarms.length === 0);

      writeConfig(directory, settings);
      survivor.child.kill('SIGHUP');
      await until('autostart is handed back', async () => (await takenOver(survivor)) === 0);
      expect(await domains('--all', '--autostart')).toEqual([...PROTECTED, 'plain'].sort());
    },
  );
});
