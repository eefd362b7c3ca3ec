import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { basename, join } from 'node:path';
import { expect, it } from 'vitest';
import { LIBVIRT_BED } from '../support/libvirt-bed.ts';
import { useLibvirtBed } from '../support/libvirt-harness.ts';
import { makeDirectory, NOBODY, writeFile } from '../support/libvirt-host.ts';
import { describeWith } from '../support/requires.ts';

const migration = (vm, from, to, method?) => ({ kind: 'migrate', vm, from, to, method });

function makeDisk(path: string, ...options: string[]) {
  execFileSync('qemu-img', ['create', '-q', '-f', 'qcow2', ...options, path, '1M']);
  fs.chownSync(path, NOBODY, NOBODY);
}

const diskXml = (type: string, source: string) =>
  `<disk type='${type}'><driver type='qcow2'/><source ${source}/><target dev='vdc' bus='virtio'/></disk>`;

describeWith(LIBVIRT_BED, 'ordinary libvirt set-ups', () => {
  const lab = useLibvirtBed({ networkFs: true });

  it("copies a pool's volume to a host that has the pool, and to no other", async () => {
    for (const host of ['h1', 'h2', 'h3']) makeDirectory(lab.bed.localOf(host, 'pool'));
    const base = writeFile(join(lab.bed.shared, 'base.raw'), randomBytes(2 ** 20));
    const [original, copy] = ['h1', 'h2'].map((host) => lab.bed.localOf(host, 'pool/a.qcow2'));
    makeDisk(original, '-u', '-b', base, '-F', 'raw');
    execFileSync('qemu-io', ['-c', 'write -P 7 64k 64k', '-c', 'write -z 256k 64k', original]);
    for (const host of ['h1', 'h2']) await lab.bed.addPool(host, 'fast', join(lab.bed.local, 'pool'));
    await lab.bed.addPool('h3', 'fast', lab.bed.local);
    await lab.bed.addGuest('a', { disk: 'local', devicesXml: diskXml('volume', "pool='fast' volume='a.qcow2'") });
    const site = lab.connect();
    expect(await site.see('a')).toMatchObject({ migratable: false });
    site.chooseMigrationMethods(new Map([['a', 'copyStorage']]));
    expect(await site.attempt(migration('a', 'h1', 'h3', 'copyStorage'))).toMatchObject({
      permanent: true,
      message: expect.stringContaining('h3 has no active pool fast at the same path'),
    });
    const { actions } = (await site.planFor({ rules: [{ drain: 'h1' }] })).plan;
    expect(actions).toMatchObject([{ to: 'h2', method: 'copyStorage' }]);
    await site.perform(...actions);
    await lab.expectAtRest('a', 'h2');
    await lab.bed.virsh('h2', 'destroy', 'a');
    expect(execFileSync('qemu-img', ['compare', original, copy], { encoding: 'utf8' })).toContain('identical');
  });

  it('takes a copy of a CD-ROM image for the image, and a different one of its size for none', async () => {
    const image = randomBytes(300 * 1024);
    for (const host of ['h1', 'h2']) writeFile(lab.bed.localOf(host, 'tools.iso'), image);
    writeFile(lab.bed.localOf('h3', 'tools.iso'), randomBytes(image.length));
    const devicesXml = `<disk type='file' device='cdrom'>
      <source file='${lab.bed.local}/tools.iso'/><target dev='hdc' bus='ide'/><readonly/></disk>`;
    await lab.bed.addGuest('a', { devicesXml });
    const site = lab.connect();
    expect(await site.attempt(migration('a', 'h1', 'h3'))).toMatchObject({ ok: false, permanent: true });
    expect(await site.reach({ rules: [{ drain: 'h1' }] })).toMatchObject({ status: 'done' });
    await lab.expectAtRest('a', 'h2');
  });

  it('takes snapshots along in a migration, a crash in one, and a restart', async () => {
    makeDisk(join(lab.bed.exported, 'snapped.qcow2'));
    const devicesXml = `${diskXml('file', `file='${lab.bed.mounted}/snapped.qcow2'`)}
      <graphics type='vnc' passwd='s3cret'><listen type='none'/></graphics>`;
    await lab.bed.addGuest('a', { devicesXml });
    for (const name of ['z <first>', 'second']) await lab.bed.virsh('h1', 'snapshot-create-as', 'a', name);
    await lab.bed.virsh('h1', 'snapshot-current', 'a', 'z <first>');
    const snapshotsOn = (host) =>
      Promise.all([
        lab.bed.virsh(host, 'snapshot-list', 'a', '--parent'),
        lab.bed.virsh(host, 'snapshot-current', 'a', '--security-info'),
      ]);
    const before = await snapshotsOn('h1');
    const site = lab.connect();

    expect(await lab.crash({ operations: [migration('a', 'h1', 'h2')], at: { after: 'forgetSnapshots' } })).toBe(true);
    await site.recoverFully();
    expect(await snapshotsOn('h1')).toEqual(before);
    expect(await site.reach({ rules: [{ drain: ['h1', 'h3'] }] })).toMatchObject({ status: 'done' });
    await lab.expectAtRest('a', 'h2');
    expect(await snapshotsOn('h2')).toEqual(before);

    await site.perform(migration('a', 'h2', 'h3', 'restart'));
    expect(await lab.bed.hostsWith('a', '--all')).toEqual(['h3']);
    expect(await snapshotsOn('h3')).toEqual(before);
    await lab.bed.virsh('h3', 'snapshot-revert', 'a', 'second');
  });

  it('never copies a local disk that has snapshots', async () => {
    makeDisk(lab.bed.localOf('h1', 'own.qcow2'));
    await lab.bed.addGuest('a', { devicesXml: diskXml('file', `file='${lab.bed.local}/own.qcow2'`) });
    await lab.bed.virsh('h1', 'snapshot-create-as', 'a', 'only');
    const site = lab.connect({ unmovable: 'copyStorage' });
    expect((await site.see('a')).pinnedBy).toMatch(/own.qcow2, with snapshots$/);
    expect((await site.attempt(migration('a', 'h1', 'h2', 'copyStorage'))).message).toContain('lose its snapshots');
  });

  it('neither overwrites nor advises deleting a former disk that another domain rests on', async () => {
    const { dataDisk } = await lab.bed.addGuest('a', { disk: 'local' });
    const site = lab.connect();
    await site.perform(migration('a', 'h1', 'h2', 'copyStorage'));
    const advice = async () => (await site.diagnose()).filter(({ message }) => message.includes('a former disk'));
    expect(await advice()).toMatchObject([{ host: 'h1', fix: expect.stringContaining('Delete it') }]);

    makeDisk(lab.bed.localOf('h1', 'clone.qcow2'), '-u', '-b', dataDisk, '-F', 'raw');
    const devicesXml = diskXml('file', `file='${lab.bed.local}/clone.qcow2'`);
    await lab.bed.addGuest('clone', { running: false, devicesXml });
    expect(await advice()).toMatchObject([{ severity: 'ok', message: expect.stringContaining('which clone uses') }]);
    expect((await site.attempt(migration('a', 'h2', 'h1', 'copyStorage'))).message).toContain('already has a file');

    await lab.bed.virsh('h1', 'undefine', 'clone');
    const former = lab.bed.localOf('h1', basename(dataDisk));
    fs.appendFileSync(former, 'new');
    expect(await advice()).toMatchObject([{ fix: 'Find out what has used it.' }]);
    fs.rmSync(former);
    expect(await advice()).toEqual([]);
  });

  it('lets a new UEFI VM boot anywhere, and then only where its variables are', async () => {
    const template = lab.bed.template();
    const definition = template.definition
      .replace('<os>', "<os firmware='efi'><firmware><feature enabled='no' name='secure-boot'/></firmware>")
      .replace("'pc'", "'q35'");
    const site = lab.connect({ stopGraceMs: 1, forceStop: true });
    await site.provisioner.create({ vm: 'a', host: 'h1', template: { ...template, definition } });
    await site.perform({ kind: 'start', vm: 'a', to: 'h2' }, { kind: 'stop', vm: 'a', from: 'h2', leaves: 'waiting' });
    expect((await site.attempt({ kind: 'start', vm: 'a', to: 'h1' })).message).toContain("its firmware's variables");
  });
});

describeWith(LIBVIRT_BED, 'libvirt daemons that speak German and demand a login', () => {
  const lab = useLibvirtBed({ hosts: 2, language: 'de', sasl: true });

  it('suspend and resume a VM, and a half-written image is known as one', async () => {
    await lab.bed.addGuest('a');
    await expect(lab.bed.virsh('h1', 'pool-create-as', 'p', 'dir', '--target', '/none')).rejects.toThrow(/Verzeichnis/);
    const site = lab.connect();
    await site.perform(
      { kind: 'suspend', vm: 'a', from: 'h1', to: 'h1' },
      { kind: 'resume', vm: 'a', from: 'h1', to: 'h2' },
      { kind: 'unpause', vm: 'a', host: 'h2' },
    );
    await lab.expectAtRest('a', 'h2');

    const operations = [{ kind: 'suspend', vm: 'a', from: 'h2', to: 'h2' }];
    expect(await lab.crash({ operations, at: { after: 'save' } })).toBe(true);
    fs.truncateSync(lab.bed.localOf('h2', 'images', lab.imagesOn('h2')[0]), 10);
    await site.recoverFully();
    expect(await site.see('a')).toMatchObject({ state: 'waiting' });
  });

  it('are reported with the cause when the login is missing', async () => {
    const hosts = lab.bed.hosts.map((host) => ({ ...host, uri: host.uri.replace('auth.conf', 'empty.conf') }));
    for (const { name } of hosts) writeFile(join(lab.bed.root, name, 'empty.conf'), '[credentials-none]\n');
    const [host] = (await lab.connect({ hosts: hosts.slice(0, 1) }).monitor.observe()).hosts;
    expect(host).toMatchObject({ state: 'unreachable', unreachableBecause: expect.stringMatching(/authentication/) });
  });
});
