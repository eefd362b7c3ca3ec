import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { definitionOf } from '../../drivers/libvirt/documents/definition.ts';
import { parseXml } from '../../drivers/libvirt/documents/xml.ts';
import { Hardware } from '../../drivers/libvirt/monitor/hardware.ts';
import { LIBVIRT_BED } from '../support/libvirt-bed.ts';
import { useLibvirtBed } from '../support/libvirt-harness.ts';
import { makeDirectory, writeFile } from '../support/libvirt-host.ts';
import { describeWith } from '../support/requires.ts';

const pin = (cpuset) => `<cputune><vcpupin vcpu='0' cpuset='${cpuset}'/></cputune>`;
const read = (xml) => definitionOf(parseXml(`<domain><memory>4194304</memory>${xml}</domain>`));

describe("a libvirt domain's tuning", () => {
  const cells = "<cpu><numa><cell id='0' memory='1048576'/><cell id='1' memory='3145728'/></numa></cpu>";
  const pages = (xml) => `<memoryBacking><hugepages>${xml}</hugepages></memoryBacking>`;

  it.each([
    ["<vcpu cpuset='4-31'>2</vcpu>", { dedicatedCpus: [] }],
    ["<vcpu cpuset='2-4,^3'>2</vcpu>", { dedicatedCpus: [2, 4], hostCpus: [2, 4] }],
    [`<vcpu cpuset='8-9'>2</vcpu>${pin(3)}`, { dedicatedCpus: [3], hostCpus: [3, 8, 9] }],
    ["<numatune><memory nodeset='1'/></numatune>", { hostNodes: [1] }],
    [pages(''), { hugePages: [{ pageKiB: undefined, memoryMiB: 4096 }] }],
    [cells + pages("<page size='1048576' nodeset='1'/>"), { hugePages: [{ pageKiB: 1048576, memoryMiB: 3072 }] }],
  ])('is read from %s', (xml, expected) => expect(read(xml).tuning).toMatchObject(expected));

  it('stays within the limit on named resources, however many CPUs are pinned', () => {
    const hosts = ['h1', 'h2', 'h3'].map((name) => ({ name }));
    const tenants = hosts.slice(0, 2).flatMap((home) =>
      Array.from({ length: 128 }, (_, cpu) => ({
        vm: { state: 'running', host: home.name },
        copy: { ...read(pin(cpu)), uuid: `${home.name}-${cpu}` },
        home,
      })),
    );
    const hardware = new Hardware(hosts, tenants);
    const [, taken, empty] = hosts.map((host) => hardware.withOffers(host, {}));
    expect(Object.keys(taken.resources).length).toBeLessThan(50);
    expect(hardware.withNeeds(tenants[127]).cpuFeatures).toEqual(['free-cpu:127']);
    expect([taken, empty].map(({ cpuFeatures }) => cpuFeatures.includes('free-cpu:127'))).toEqual([false, true]);
  });
});

describeWith(LIBVIRT_BED, 'libvirt hosts that differ', () => {
  const lab = useLibvirtBed();
  const destinations = async (site, goal) => (await site.planFor(goal)).plan?.actions.map(({ to }) => to);

  /** Has the daemon believe in another QEMU, by changing what it has cached of the one that it probed. */
  async function changeEmulator(host, edit) {
    await lab.bed.killDaemon(host);
    const cache = join(lab.bed.root, host, 'cache/libvirt/qemu/cache/capabilities');
    for (const file of fs.readdirSync(cache).map((name) => join(cache, name)))
      writeFile(file, edit(fs.readFileSync(file, 'utf8')));
    await lab.bed.startDaemon(host);
  }

  it('keep VMs that are pinned to one CPU apart, unless they are together already', async () => {
    await Promise.all(
      ['h1', 'h1', 'h2'].map((host, index) => lab.bed.addGuest(`v${index}`, { host, extraXml: pin(0) })),
    );
    const site = lab.connect();
    expect(await destinations(site, {})).toEqual([]);
    expect(await destinations(site, { rules: [{ drain: 'h2' }] })).toEqual(['h3']);
    expect(await destinations(site, { rules: [{ drain: 'h1' }] })).toBeUndefined();
  });

  it('give huge pages only to the VMs that ask for them', async () => {
    // The daemon reads a pool of 32 pages, and the machine sets none aside.
    const pool = join(lab.bed.root, 'pages');
    makeDirectory(pool);
    for (const file of ['nr_hugepages', 'free_hugepages']) writeFile(join(pool, file), '32\n');
    const sysfs = '/sys/devices/system/node/node0/hugepages/hugepages-2048kB';
    await lab.bed.inside('h3', 'mount', '--bind', pool, sysfs);
    const extraXml = '<memoryBacking><hugepages/></memoryBacking>';
    await lab.bed.addGuest('huge', { running: false, memoryMiB: 48, extraXml });
    await lab.bed.addGuest('plain', { running: false, memoryMiB: 48 });
    const site = lab.connect({ each: { memoryMiB: 100 } });
    const { hosts, vms } = await site.monitor.observe();
    expect(hosts[2].resources).toEqual({ 'hugepages-2MiB': 64, 'ordinary-memory': 36 });
    expect(vms.map(({ resources }) => resources)).toEqual([{ 'hugepages-2MiB': 48 }, { 'ordinary-memory': 48 }]);
    expect(await destinations(site, { vms: { huge: 'running' } })).toEqual(['h3']);
    expect(await destinations(site, { vms: { plain: 'running' }, rules: [{ drain: ['h1', 'h2'] }] })).toBeUndefined();
    await lab.bed.inside('h3', 'umount', sysfs);
  });

  it("send a guest that sees its host's own CPU only to the same CPU", async () => {
    await lab.bed.addGuest('a', { extraXml: "<cpu mode='maximum'/>" });
    const { cpuFeatures } = (await lab.connect().monitor.observe()).hosts[0];
    const richer = { cpuFeatures: [...cpuFeatures.filter((name) => !/[:/]/.test(name)), 'something-new'] };
    const site = lab.connect({ only: { h2: richer } });
    expect((await site.attempt({ kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' })).message).toContain(
      'same-cpu-as:h1',
    );
    expect(await destinations(site, { rules: [{ drain: 'h1' }] })).toEqual(['h3']);

    // It still resumes on its own host after an update, and it may boot on any.
    await site.perform({ kind: 'suspend', vm: 'a', from: 'h1', to: 'h1' });
    const updated = lab.connect({ only: { h1: richer } });
    expect(await destinations(updated, { vms: { a: 'running' } })).toEqual(['h1']);
    await site.perform(
      { kind: 'stop', vm: 'a', from: 'h1', leaves: 'terminated' },
      { kind: 'start', vm: 'a', to: 'h2' },
    );
  });

  it('keep a VM from an older QEMU that lacks its machine type', async () => {
    await lab.bed.addGuest('a');
    const [, machine] = /machine='(.*?)'/.exec(await lab.bed.virsh('h1', 'dumpxml', 'a'));
    await changeEmulator('h2', (xml) => xml.replaceAll(`'${machine}'`, "'pc-i440fx-0.1'"));
    const site = lab.connect();
    expect(await site.attempt({ kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' })).toMatchObject({
      permanent: true,
      message: expect.stringContaining(`machine:${machine}`),
    });
    expect(await destinations(site, { rules: [{ drain: 'h1' }] })).toEqual(['h3']);
    expect(await site.diagnose()).toContainEqual(expect.objectContaining({ fix: expect.stringContaining('QEMU') }));
  });
});
