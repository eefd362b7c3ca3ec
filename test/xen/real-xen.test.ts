import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { xenBackend } from '../../drivers/xen/index.ts';
import type { Backend } from '../../src/plugin/backend/backend.ts';
import type { Operation } from '../../src/plugin/backend/driver.ts';
import { runCli } from '../support/cli.ts';
import { driverContract } from '../support/driver-contract.ts';
import { listen } from '../support/listen.ts';
import { describeWith } from '../support/requires.ts';
import { define, expectCounting, guestConfig, startXen, XEN_NEEDS, type XenBed } from './bed/bed.ts';

// One story on emulated hosts, because a boot is slow.
describeWith(XEN_NEEDS, 'a real Xen host', () => {
  let bed: XenBed;
  let backend: Backend;
  const counts = new Map<string, number>();
  const sh = (command: string) => bed.sh('x1', command);
  const attempt = (operation: Operation) => backend.driver.execute(operation, { signal: new AbortController().signal });
  const see = async (name: string) => (await backend.monitor.observe()).vms.find((vm) => vm.name === name);

  beforeAll(async () => {
    bed = await startXen(['x1', 'x2']);
    await sh(
      'mkdir /srv && truncate -s 1M /srv/web.img && ln -s ../web.cfg /etc/xen/auto/web.cfg && echo "disk = [" >/etc/xen/broken.cfg',
    );
    await define(bed, 'x1', 'web', guestConfig('pv', 'disk = ["file:/srv/web.img,xvda,w"]'));
    // As a name on xl's command line, this would mean dom0.
    await define(bed, 'x1', '0', guestConfig('pv'));
    backend = xenBackend({ hosts: [{ name: 'x1' }], ssh: { configFile: bed.sshConfig }, timeoutMs: 120_000 });
  }, 900_000);
  afterAll(async () => {
    await backend?.close();
    await bed?.stop();
  });

  driverContract(
    'Xen',
    () => ({
      driver: backend.driver,
      monitor: backend.monitor,
      hostRecords: backend.hostRecords,
      hosts: ['x1'],
      vms: ['web', '0'],
      expectUnbroken: (vm) => expectCounting(bed, 'x1', vm, counts),
    }),
    { migration: false },
  );

  describe('then', () => {
    it('counts the memory of dom0, of Xen and of page tables as taken, and refuses to act on dom0', async () => {
      const { hosts, vms } = await backend.monitor.observe();
      const freeMiB = Number(/free_memory +: (\d+)/.exec(await sh('xl info'))![1]);
      const roomMiB = hosts[0].memoryMiB / 0.95 - vms.find(({ state }) => state === 'running')!.memoryMiB;
      expect(roomMiB).toBeLessThanOrEqual(freeMiB);
      expect(roomMiB).toBeGreaterThan(freeMiB - 24);
      expect(vms.map(({ stoppedBy }) => stoppedBy)).toContain('operator');
      expect(vms.map(({ name }) => name).sort()).toEqual(['0', 'web']);
      expect(await attempt({ kind: 'pause', vm: 'Domain-0', host: 'x1' })).toMatchObject({ ok: false });
    });

    it('drains as far as a failed migration lets it, and leaves the guest and its files as they were', async () => {
      const config = join(dirname(bed.sshConfig), 'vmshift.yaml');
      writeFileSync(
        config,
        'hosts: [x1, x2]\nssh: { configFile: ssh_config }\nxen: { sharedStorage: [/srv], timeout: 2m }\n',
      );
      await bed.sh('x2', 'mkdir /srv && truncate -s 1M /srv/web.img');
      // Debian's Xen cannot track the memory of a PV guest under emulation.
      const { status, stdout, stderr } = await runCli([
        'drain',
        'x1',
        '--config',
        config,
        '--yes',
        '--deadline',
        '10m',
      ]);
      expect(stderr).toMatch(/migrate web.*failed: xl migrate failed on x1: .*logdirty.*Now web is running on x1/);
      expect(stdout).toContain('x1 is NOT safe to reboot: 1 running VM');
      expect(status).toBe(1);
      expect(await sh('readlink -f /etc/xen/auto/*')).toBe('/etc/xen/web.cfg\n');
      expect(await bed.sh('x2', 'find /etc/xen -name "web*"; xl list | grep web; true')).toBe('');
      await expectCounting(bed, 'x1', 'web', new Map());
    }, 600_000);

    it('keeps a sleeping guest from booting, and its image from meeting a disk that has changed', async () => {
      // So short a save may end before its progress is first sampled. That is tested with the slow migration.
      const context = { signal: new AbortController().signal, onProgress() {} };
      const save = backend.driver.execute({ kind: 'suspend', vm: 'web', from: 'x1', to: 'x1' }, context);
      expect(await save).toEqual({ ok: true });
      expect(await sh('cd /etc/xen; find . -name "web*"')).toBe('./web.cfg.asleep\n');
      expect(await backend.contents('x1')).toMatchObject({ running: [], savedImages: [{ vm: 'web' }] });
      await sh('echo later >>/srv/web.img');
      expect(await attempt({ kind: 'resume', vm: 'web', from: 'x1', to: 'x1' })).toMatchObject({
        ok: false,
        permanent: true,
        message: expect.stringContaining('have changed since it was saved'),
      });
    });

    it('drops the image of a guest that was booted by hand, and gives it its autostart back', async () => {
      await sh('xl create -q -p /etc/xen/web.cfg.asleep >/dev/null 2>&1');
      expect(await backend.recover!()).toMatchObject([{ vm: 'web', result: 'finished' }]);
      expect(await sh('find /var/lib/vmshift -name "web.*" ! -name "*.stopped"; readlink -f /etc/xen/auto/*')).toBe(
        '/etc/xen/web.cfg\n',
      );
    });

    it('names a configuration file that xl cannot read', async () => {
      const findings = (await backend.diagnose()).filter(({ severity }) => severity !== 'ok');
      expect(findings.map(({ message }) => message)).toEqual([
        '/etc/xen/broken.cfg on x1 cannot be read, and is ignored',
        'web is pinned to x1 by being paused',
      ]);
    });

    it('creates a guest from a template, and deletes only what it made', async () => {
      const provisioner = backend.provisioner!;
      await sh('truncate -s 1M /srv/base.img');
      const template = {
        definition: guestConfig('pv', 'disk = ["file:/srv/base.img,xvdb,r"]'),
        baseDisk: '/srv/base.img',
        diskMiB: 2,
      };
      const request = {
        vm: 'job-1',
        job: `it's "$job"`,
        template,
        memoryMiB: 96,
        cloudInit: { userData: '#cloud-config\n' },
      };
      const made = await provisioner.create(request);
      expect(made).toMatchObject({
        ok: true,
        created: { host: 'x1', files: [expect.stringMatching(/qcow2$/), expect.stringMatching(/iso$/)] },
      });
      expect(await provisioner.create(request)).toEqual(made);
      expect(await see('job-1')).toMatchObject({ state: 'waiting', job: request.job, memoryMiB: 96 + 4 });
      expect(await sh('qemu-img info /srv/*.qcow2')).toMatch(/virtual size: 2 MiB[^]*backing file: .srv.base.img/);
      expect(await sh('xl create -n -q /etc/xen/job-1.cfg | grep -c pdev_path')).toBe('3\n');
      expect(await provisioner.delete('job-1')).toEqual({ ok: true });
      expect(await provisioner.assignJob('0', 'old')).toEqual({ ok: true });
      expect(await see('0')).toMatchObject({ job: 'old' });
      expect(await provisioner.delete('0')).toMatchObject({ ok: false, permanent: true });
      expect(await sh('ls /srv /etc/xen | xargs')).toBe(
        '/etc/xen: 0.cfg auto broken.cfg scripts web.cfg xl.conf /srv: base.img web.img\n',
      );
    });

    it("restarts a dead host's guest from a predecessor's records, and tidies the host when it returns", async () => {
      const open = (destination: string) => {
        const hosts = [{ name: 'x1', destination }, { name: 'x2' }];
        const opened = xenBackend({ hosts, ssh: { configFile: bed.sshConfig }, timeoutMs: 120_000 });
        onTestFinished(() => opened.close());
        return opened;
      };
      const { signal } = new AbortController();
      const start = { kind: 'start', vm: '0', to: 'x2' } as const;
      expect(await attempt({ ...start, to: 'x1' })).toEqual({ ok: true });
      const records = JSON.parse(JSON.stringify([...backend.hostRecords!.read()]));
      await sh('xl destroy "$(xl list | awk \'$1 == "0" { print $2 }\')"');
      expect(await see('0')).toMatchObject({ state: 'waiting', stoppedBy: 'operator' });

      const successor = open(`ssh://${await listen(createServer((socket) => socket.destroy()))}`);
      successor.hostRecords!.restore(new Map(records));
      const { hosts, vms } = await successor.monitor.observe();
      expect(hosts[0]).toMatchObject({ state: 'unreachable', cores: 1 });
      expect(vms).toContainEqual(expect.objectContaining({ name: '0', state: 'running', host: 'x1', job: 'old' }));
      expect(await successor.driver.execute(start, { signal })).toMatchObject({ ok: false });
      successor.setPoweredOff!('x1', true);
      expect(await successor.driver.execute(start, { signal })).toEqual({ ok: true });
      await expectCounting(bed, 'x2', '0', new Map());
      expect(await successor.recover!()).toEqual([]);

      const third = open('x1');
      expect(await third.recover!()).toEqual([
        { vm: '0', result: 'finished', message: 'it was restarted elsewhere, so /etc/xen/0.cfg on x1 was removed' },
      ]);
      const files = 'find /etc/xen /var/lib/vmshift -name "0.*" ! -name "*.stopped"';
      expect([await sh(files), await bed.sh('x2', files)]).toEqual(['', '/etc/xen/0.cfg\n']);
      await bed.sh('x2', 'xl shutdown -w -a');
      await vi.waitFor(async () => {
        const seen = (await third.monitor.observe()).vms.find(({ name }) => name === '0');
        expect(seen).toMatchObject({ state: 'waiting', job: 'old', stoppedBy: 'guest' });
      }, 120_000);
    }, 600_000);
  });
});
