import { describe, expect, it } from 'vitest';
import { definitionOf } from '../../drivers/libvirt/documents/definition.ts';
import { DemandMeter } from '../../drivers/libvirt/monitor/demand.ts';
import { createLibvirtBackend } from '../../drivers/libvirt/index.ts';
import { isGuarded, notesOf, withNotes } from '../../drivers/libvirt/documents/notes.ts';
import { libvirtSettingsSchema } from '../../drivers/libvirt/schema.ts';
import { instantiate } from '../../drivers/libvirt/documents/template.ts';
import { all, one, parseXml, textOf } from '../../drivers/libvirt/documents/xml.ts';

const domain = (devices = '', more = '', os = '') =>
  `<domain type='kvm' id='4'><name>a</name><uuid>u</uuid><memory>1048576</memory><vcpu current='2'>8</vcpu>
   <os><type arch='x86_64'>hvm</type>${os}</os>${more}<devices>${devices}</devices></domain>`;
const read = (...parts: string[]) => definitionOf(parseXml(domain(...parts)));

describe('a libvirt definition', () => {
  it.each([
    ["<hostdev type='pci'/>", { boundBy: 'a passthrough device' }],
    ["<interface type='hostdev'/>", { boundBy: 'a passthrough device' }],
    ["<interface type='hostdev'><teaming type='transient'/></interface>", { boundBy: undefined }],
    ["<tpm><backend type='passthrough'/></tpm>", { boundBy: 'a passthrough device' }],
    ["<tpm><backend type='emulator'/></tpm>", { boundBy: undefined, emulatesTpm: true }],
    ["<filesystem type='mount'/>", { boundBy: 'a directory of its host' }],
    ["<shmem name='s'/>", { boundBy: undefined, pinnedBy: 'a shared memory device' }],
    ["<disk device='cdrom'><target dev='sda'/></disk>", { disks: [], memoryMiB: 1024, vcpus: 2 }],
    ["<disk><source file='/nfs/../local/a'/></disk>", { disks: [{ kind: 'file', path: '/local/a' }] }],
    ["<disk><source dev='/dev/vg/a'/></disk>", { disks: [{ kind: 'device' }] }],
    ["<disk><source protocol='rbd' name='p/a'><host name='mon'/></source></disk>", { disks: [{ kind: 'server' }] }],
    ["<disk><source protocol='nbd'><host name='localhost'/></source></disk>", { disks: [{ kind: 'device' }] }],
    ["<interface><source bridge='br0'/></interface>", { networks: ['bridge:br0'] }],
  ])('reads %s', (devices, expected) => expect(read(devices)).toMatchObject(expected));

  it('keeps its own kernel and metadata through a sleep', () => {
    const original = domain('', "<metadata><x:y xmlns:x='urn:x'>1 &lt; 2</x:y></metadata>", '<kernel>/boot/k</kernel>');
    const sleep = { phase: 'saving' as const, image: '/i', disks: {}, cpuFeatures: [] };
    const asleep = withNotes(withNotes(original, { sleep }), { sleep, job: '</x> & "y"\n' });
    expect(isGuarded(parseXml(asleep))).toBe(true);
    expect(notesOf(parseXml(asleep)).job).toBe('</x> & "y"\n');
    expect(parseXml(withNotes(asleep, {}))).toEqual(parseXml(original));
  });
});

describe('a libvirt template', () => {
  const disk = "<disk type='block' device='disk'><source dev='/dev/a'/><target dev='vda'/></disk>";
  const make = (definition: string, parts = {}) =>
    parseXml(instantiate({ vm: '<b>', template: { definition }, vcpus: 3 }, { uuid: 'new', ...parts }));

  it('gives each VM its own identity, address and disk', () => {
    const made = make(`\uFEFF<?xml version="1.0"?>\r\n${domain(`${disk}<interface><mac address='m'/></interface>`)}`, {
      overlay: '/o',
      seed: '/s',
    });
    expect(['name', 'uuid', 'vcpu'].map((name) => textOf(one(made, name)))).toEqual(['<b>', 'new', '3']);
    expect(one(made, 'devices/interface/mac')).toBeUndefined();
    expect(all(made, 'devices/disk/source').map(({ attributes }) => attributes)).toEqual([
      { file: '/o' },
      { file: '/s' },
    ]);
    expect(all(made, 'devices/disk/target').map(({ attributes }) => attributes.dev)).toEqual(['vda', 'vdb']);
  });

  it.each([
    [domain(disk), /a writable disk that all its VMs would use/],
    ['<domain><name>', /not XML/],
    ['', /not XML/],
    ['<network/>', /not a <domain>/],
  ])('refuses an unusable one (%#)', (definition, message) => expect(() => make(definition)).toThrow(message));
});

describe('CPU demand', () => {
  it('is averaged over the window, and stands through a pause and a move', () => {
    const meter = new DemandMeter(10_000);
    const add = (host: string, seconds: number, cpuSeconds: number, paused = false) => {
      meter.add(
        { host: { name: host }, paused },
        { uuid: 'u', id: 1, atMs: seconds * 1000, demandNs: cpuSeconds * 1e9 },
      );
      return meter.coresOf('u');
    };
    expect([add('h1', 0, 0), add('h1', 5, 10), add('h1', 10, 10), add('h1', 15, 12)]).toEqual([undefined, 2, 1, 0.2]);
    expect([add('h1', 20, 12, true), add('h2', 25, 0), add('h2', 27, 1)]).toEqual([0.2, 0.2, 0.5]);
  });
});

describe('libvirt settings', () => {
  it('are read with their units', () => {
    const written = {
      bandwidth: '1Gbit/s',
      stopGrace: '2m',
      sharedStorage: ['/nfs'],
      stores: [{ name: 's', directory: '/s', capacity: '1GiB' }],
    };
    expect(libvirtSettingsSchema.parse(written)).toEqual({
      bandwidthMbps: 1000,
      stopGraceMs: 120_000,
      sharedStorage: [{ path: '/nfs' }],
      stores: [{ name: 's', directory: '/s', capacityMiB: 1024 }],
    });
  });

  it.each([
    [{ timeout: 10 }, /has no unit/],
    [{ imageDirectory: 'images' }, /begins with \//],
    [{ forcestop: true }, /forcestop/],
  ])('refuse %j', (written, message) => expect(() => libvirtSettingsSchema.parse(written)).toThrow(message));

  it('refuse one daemon under two names, and storage on an unknown host', () => {
    const hosts = ['a', 'b'].map((name) => ({ name, uri: 'test:///default' }));
    expect(() => createLibvirtBackend({ hosts })).toThrow('a and b have the same URI');
    expect(() => createLibvirtBackend({ hosts: [hosts[0]], sharedStorage: [{ path: '/s', hosts: ['c'] }] })).toThrow(
      'names c',
    );
  });
});

it("reads a balloon's size, where that is below the maximum", () => {
  const sizes = [524_288, 1_048_576].map((kib) => read('', `<currentMemory unit='KiB'>${kib}</currentMemory>`));
  expect([...sizes, read()].map((each) => each.currentMemoryMiB)).toEqual([512, undefined, undefined]);
});
