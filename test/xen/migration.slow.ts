import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { xenBackend } from '../../drivers/xen/index.ts';
import type { Backend } from '../../src/plugin/backend/backend.ts';
import type { Operation } from '../../src/plugin/backend/driver.ts';
import { runCli } from '../support/cli.ts';
import { describeWith } from '../support/requires.ts';
import { define, expectCounting, guestConfig, startXen, XEN_NEEDS, type XenBed } from './bed/bed.ts';

const LONG_MS = 3_600_000;
vi.setConfig({ testTimeout: LONG_MS, hookTimeout: LONG_MS });

describeWith(XEN_NEEDS, 'two real Xen hosts', () => {
  let bed: XenBed;
  let backend: Backend;
  let source: string[];
  const counts = new Map<string, number>();
  const attempt = (operation: Operation, signal = new AbortController().signal) =>
    backend.driver.execute(operation, { signal });
  const filesOn = (host: string) => bed.sh(host, 'cd /etc/xen; find . -name "web*" | sort | xargs');

  beforeAll(async () => {
    bed = await startXen(['x1', 'x2'], { pvh: true });
    await define(bed, 'x1', 'web', guestConfig('pvh'));
    await bed.sh('x1', 'ln -s ../web.cfg /etc/xen/auto/web.cfg');
    source = ['--config', join(dirname(bed.sshConfig), 'vmshift.yaml')];
    writeFileSync(source[1], 'hosts: [x1, x2]\nssh: { configFile: ssh_config }\nxen: { timeout: 5m }\n');
    backend = xenBackend({
      hosts: [{ name: 'x1' }, { name: 'x2' }],
      ssh: { configFile: bed.sshConfig },
      timeoutMs: 300_000,
    });
    expect(await attempt({ kind: 'start', vm: 'web', to: 'x1' })).toEqual({ ok: true });
    await expectCounting(bed, 'x1', 'web', counts);
  });
  afterAll(async () => {
    await backend?.close();
    await bed?.stop();
  });

  it('pass the doctor', async () => {
    expect(await runCli(['doctor', ...source])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('x1 can run xl on x2'),
    });
  });

  it('count a migrating guest once, report its progress, and keep it running when the migration is cancelled', async () => {
    const deadline = new AbortController();
    const progress: number[] = [];
    const context = { signal: deadline.signal, onProgress: (share: number) => progress.push(share) };
    const outcome = backend.driver.execute({ kind: 'migrate', vm: 'web', from: 'x1', to: 'x2' }, context);
    await vi.waitFor(
      async () =>
        expect((await backend.monitor.observe()).vms).toMatchObject([{ name: 'web', host: 'x1', migratingTo: 'x2' }]),
      { timeout: 600_000, interval: 1000 },
    );
    await vi.waitFor(() => expect(progress.length).toBeGreaterThan(1), 600_000);
    deadline.abort(new Error('too slow'));
    expect(await outcome).toMatchObject({ ok: false, message: expect.stringContaining('web is running on x1') });
    await expectCounting(bed, 'x1', 'web', counts);
    expect([await filesOn('x1'), await filesOn('x2')]).toEqual(['./auto/web.cfg ./web.cfg\n', '\n']);
  });

  it('drain by live migration, with the configuration and the autostart flag following', async () => {
    const { status, stdout, stderr } = await runCli(['drain', 'x1', ...source, '--yes', '--deadline', '50m']);
    expect(stdout + stderr).toContain('x1 is safe to reboot: 0 running VMs, 0 saved images, 0 shut-off domains');
    expect(status).toBe(0);
    await expectCounting(bed, 'x2', 'web', counts);
    expect([await filesOn('x1'), await filesOn('x2')]).toEqual(['\n', './auto/web.cfg ./web.cfg\n']);
  });

  it("resume a guest from the other host's image", async () => {
    expect(await attempt({ kind: 'suspend', vm: 'web', from: 'x2', to: 'x2' })).toEqual({ ok: true });
    expect(await attempt({ kind: 'resume', vm: 'web', from: 'x2', to: 'x1' })).toEqual({ ok: true });
    expect(await attempt({ kind: 'unpause', vm: 'web', host: 'x1' })).toEqual({ ok: true });
    await expectCounting(bed, 'x1', 'web', counts);
    expect([await filesOn('x1'), await filesOn('x2')]).toEqual(['./auto/web.cfg ./web.cfg\n', '\n']);
    expect(await backend.contents('x2')).toEqual({ running: [], savedImages: [], shutOff: [] });
  });
});
