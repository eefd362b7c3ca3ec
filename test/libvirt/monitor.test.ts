import fs from 'node:fs';
import { totalmem } from 'node:os';
import { expect, it } from 'vitest';
import { LIBVIRT_BED, until } from '../support/libvirt-bed.ts';
import { useLibvirtBed } from '../support/libvirt-harness.ts';
import { describeWith } from '../support/requires.ts';

describeWith(LIBVIRT_BED, 'the libvirt monitor', () => {
  const lab = useLibvirtBed();

  it('reads capacity with reserves and overrides, allocated memory and CPU demand', async () => {
    const extraXml = "<currentMemory unit='MiB'>32</currentMemory>";
    await Promise.all([
      lab.bed.addGuest('busy', { busy: true }),
      lab.bed.addGuest('idle', { memoryMiB: 48, extraXml }),
    ]);
    const only = {
      h2: { reserve: { cpu: 0.5, memoryMiB: 300 } },
      h3: { cpu: 7, memoryMiB: 999, labels: { rack: 'b' } },
    };
    const site = lab.connect({ each: { cpu: undefined }, only, reserve: { memoryMiB: 100 } });
    const { hosts, vms } = await site.monitor.observe();
    const [{ cores }] = hosts;
    const totalMiB = Math.floor(totalmem() / 2 ** 20);
    expect(hosts).toMatchObject([
      { cpu: cores, memoryMiB: totalMiB - 100, cpuFeatures: expect.arrayContaining(['qemu/x86_64', 'sse2']) },
      { cpu: cores - 0.5, memoryMiB: totalMiB - 300 },
      { cpu: 7, memoryMiB: 999, labels: { rack: 'b' } },
    ]);
    const [busy, idle] = vms;
    expect(idle.memoryMiB).toBe(48);
    // Time spent waiting for a core counts, so this holds however busy the machine is.
    expect(busy.cpu).toBeGreaterThan(0.7);
    expect(idle.cpu).toBeLessThan(busy.cpu);
  });

  it('plans around a host that lacks CPU features, and refuses it for good', async () => {
    await lab.bed.addGuest('a', { extraXml: "<cpu mode='custom'><model>Nehalem</model></cpu>" });
    const site = lab.connect({ only: { h2: { cpuFeatures: ['sse2'] } } });
    expect((await site.see('a')).cpuFeatures).toContain('sse4.2');
    const outcome = await site.attempt({ kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' });
    expect(outcome).toMatchObject({
      permanent: true,
      message: expect.stringMatching(/h2 lacks the CPU features .*sse4.2/),
    });
    expect((await site.planFor({ rules: [{ drain: 'h1' }] })).plan.actions).toMatchObject([{ to: 'h3' }]);
  });

  it('ties a VM with a passthrough device to its host, and tells namesakes apart', async () => {
    const devicesXml =
      "<hostdev mode='subsystem' type='usb'><source startupPolicy='optional'><vendor id='0x1234'/><product id='0xbeef'/></source></hostdev>";
    await lab.bed.addGuest('usb', { running: false, devicesXml });
    for (const host of ['h1', 'h2']) await lab.bed.addGuest('twin', { host, running: false });
    const site = lab.connect();
    expect((await site.monitor.observe()).vms).toMatchObject([
      { name: 'twin', frozen: 'different VMs on h1 and h2 have its name' },
      { name: 'twin@h2', frozen: expect.any(String) },
      { name: 'usb', storage: ['shared', 'local:h1'] },
    ]);
    expect(await site.attempt({ kind: 'start', vm: 'usb', to: 'h2' })).toMatchObject({
      permanent: true,
      message: expect.stringContaining('a passthrough device'),
    });
  });

  it('lets a hung host delay no other', async () => {
    await lab.bed.addGuest('a', { running: false });
    const site = lab.connect({ timeoutMs: 3_600_000 });
    lab.bed.signalDaemon('h2', 'SIGSTOP');
    // Far more calls hang than Node has threads by default, and none of them will time out.
    let answered = 0;
    for (let call = 0; call < 50; call++) void site.contents('h2').then(() => answered++);
    expect(await site.contents('h1')).toMatchObject({ shutOff: [{ vm: 'a' }] });
    expect(await site.contents('h3')).toMatchObject({ shutOff: [] });
    expect(answered).toBe(0);
    await site.close();
    await until('closing has ended the hung calls', () => answered === 50);
  });

  it('gives each unreachable host its own cause, and tries migration paths when asked', async () => {
    const gone = ['x', 'y'].map((name) => ({ name, uri: `qemu+unix:///system?socket=${lab.bed.root}/no-${name}` }));
    const [h1, h2, h3] = lab.bed.hosts;
    // h3 does not listen at the address of h1.
    const site = lab.connect({ hosts: [h1, h2, { ...h3, migrationAddress: 'h1' }, ...gone], probeMigration: true });
    const findings = await site.diagnose();
    expect(findings.filter(({ severity }) => severity !== 'ok')).toMatchObject([
      {
        check: 'connection',
        host: 'x',
        message: expect.stringContaining('/no-x'),
        fix: expect.stringContaining('virsh'),
      },
      { check: 'connection', host: 'y', message: expect.stringContaining('/no-y') },
      { check: 'migration', host: 'h3', fix: expect.stringContaining('migrationAddress') },
    ]);
    expect(findings.map(({ message }) => message)).toContain('a trial migration from h1 to h2 worked');
    for (const { name } of lab.bed.hosts) {
      expect(await lab.bed.list(name, '--all')).toEqual([]);
      expect(await lab.bed.virsh(name, 'pool-list', '--all', '--name')).toBe('');
    }
  });

  it('makes a VM from a template, and deletes only what it made', async () => {
    const template = lab.bed.template();
    const base = fs.readFileSync(template.baseDisk);
    const { provisioner, ...site } = lab.connect();
    const request = {
      vm: 'web <&">',
      job: 'j',
      template,
      memoryMiB: 40,
      cloudInit: { userData: '#cloud-config\nlocale: fr' },
    };
    const { created } = await provisioner.create(request);
    expect(await provisioner.create(request)).toEqual({ ok: true, created });
    expect(await provisioner.create({ ...request, job: 'k' })).toMatchObject({ ok: false, permanent: true });
    expect(await site.see(request.vm)).toMatchObject({
      state: 'waiting',
      job: 'j',
      memoryMiB: 40,
      storage: ['shared'],
    });
    for (const text of ['cidata', 'locale: fr', created.id])
      expect(fs.readFileSync(created.files[1], 'latin1')).toContain(text);

    lab.bed.watch(request.vm, created.id);
    await site.perform({ kind: 'start', vm: request.vm, to: 'h3' });
    await lab.expectAtRest(request.vm, 'h3');
    expect(await provisioner.delete(request.vm)).toMatchObject({ ok: false });

    // A clone inherits the notes, and none of the ownership.
    const clone = `${lab.bed.root}/clone.xml`;
    const xml = await lab.bed.virsh('h3', 'dumpxml', '--inactive', request.vm);
    fs.writeFileSync(clone, xml.replace(/<name>.*/, '<name>clone</name>').replace(/<uuid>.*/, ''));
    await lab.bed.virsh('h3', 'define', clone);
    expect(await provisioner.delete('clone')).toMatchObject({
      ok: false,
      message: expect.stringContaining('did not create'),
    });

    await site.perform({ kind: 'suspend', vm: request.vm, from: 'h3', to: 'h3' });
    for (let time = 0; time < 2; time++) expect(await provisioner.delete(request.vm)).toEqual({ ok: true });
    expect([...created.files.filter((file) => fs.existsSync(file)), ...lab.imagesOn('h3')]).toEqual([]);
    expect(await lab.bed.list('h3', '--all')).toEqual(['clone']);
    expect(fs.readFileSync(template.baseDisk).equals(base)).toBe(true);

    const failed = await provisioner.create({ ...request, template: { ...template, directory: lab.bed.root } });
    expect(failed).toMatchObject({ ok: false, message: expect.stringContaining('Permission denied') });
    expect(await lab.bed.hostsWith(request.vm, '--all')).toEqual([]);
  });
});
