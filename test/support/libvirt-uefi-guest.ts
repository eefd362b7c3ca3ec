// A domain as virt-install writes it, with a guest that shows its own TPM.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { until, type LibvirtBed } from './libvirt-bed.ts';
import { assemble, word } from './libvirt-guest.ts';
import { makeDirectory, NOBODY, writeFile } from './libvirt-host.ts';

/** Emulated UEFI firmware takes minutes on a loaded machine. */
export const BOOT_MS = 400_000;
const KEY_BYTES = 16;
const long = (value: number) => [...word(value), ...word(value >>> 16)];
const port = (number: number) => [0x66, 0xba, ...word(number)];

/** Counts on COM3 as the boot-sector guest does. With each count, it writes a part of its TPM's endorsement key to COM4. */
function program() {
  const setRegister = (offset: number) => [0xc7, 0x47, offset, ...long(1)];
  const readPublicKey = [0x80, 1, 0, 0, 0, 14, 0, 0, 1, 0x73, 0x81, 1, 0, 1, 0, 0];
  const command = [0, 4, 8, 12].flatMap((at) => [0xc7, 0x87, ...long(0x80 + at), ...readPublicKey.slice(at, at + 4)]);
  // prettier-ignore
  return assemble([
    0x48, 0x8b, 0x42, 0x60, 0x48, 0x83, 0xec, 0x28,                  // rax = the boot services; sub rsp, 40
    0x31, 0xc9, 0x31, 0xd2, 0x45, 0x31, 0xc0, 0x45, 0x31, 0xc9,
    0xff, 0x90, ...long(0x100),                                      // turn the watchdog off
    0x31, 0xf6, 0xbf, ...long(0xfed40000),                           // esi, the count = 0; edi = the TPM's registers
    ...port(0x602), 0x66, 0xb8, ...word(0x100), 0x66, 0xef,          // enable the ACPI power button
    0x48, 0x8d, 0x2d, ...long(0),                                    // rbp = the loop's beginning
    ...setRegister(0x08), ...setRegister(0x40), ...command,          // ask for access; make ready; write the command
    ...setRegister(0x4c), 'busy', 0xf6, 0x47, 0x4c, 1, 0x75, { to: 'busy' }, // start it, and wait
    ...port(0x2e8), 0xb9, ...long(KEY_BYTES),
    'key', 0x8a, 0x84, 0x0f, ...long(0x80 + 96), 0xee, 0xe2, { to: 'key' }, // al = the answer's byte 96 + rcx; out; loop
    0xff, 0xc6, ...port(0x3e8), 0x89, 0xf3, 0xb1, 4,                 // inc esi; ebx = esi; cl = 4
    'digit',
    0x66, 0xc1, 0xc3, 4, 0x88, 0xd8, 0x24, 0x0f,                     // rol bx, 4; al = bl & 15
    0x3c, 10, 0x72, 2, 0x04, 7, 0x04, 0x30, 0xee, 0xe2, { to: 'digit' }, // to a hexadecimal digit; out; loop
    0xb0, 10, 0xee,                                                  // new line
    ...port(0x600), 0x66, 0xed, 0xf6, 0xc4, 1, 0x75, { to: 'off' },  // was the button pressed?
    0xfb, ...Array<number>(8).fill(0xf4), 0xff, 0xe5,                // sti; wait for eight ticks; jmp rbp
    'off',
    ...port(0x604), 0x66, 0xb8, ...word(0x2000), 0x66, 0xef, 0xf4, 0xeb, { to: 'off' }, // ACPI power off
  ]);
}

/** The least PE file that the firmware will run: headers, and one section of code. */
function application() {
  const file = Buffer.alloc(0x400);
  const [header, optional, section] = [0x40, 0x58, 0x148];
  file.write('MZ');
  file.set(long(header), 0x3c);
  file.write('PE', header);
  file.set([...word(0x8664), ...word(1)], header + 4); // x86-64, with one section
  file.set([...word(section - optional), ...word(0x22), ...word(0x20b)], header + 20);
  file.set(long(0x1000), optional + 16); // the entry point
  file.set([0x1000, 0x200].flatMap(long), optional + 32); // alignment in memory and in the file
  file.set([0x2000, 0x200, 0, 10].flatMap(long), optional + 56); // sizes, and the subsystem of UEFI applications
  file.set(long(16), optional + 108); // empty data directories
  file.write('.text', section);
  file.set([0x200, 0x1000, 0x200, 0x200, 0, 0, 0, 0x60000020].flatMap(long), section + 8);
  file.set(program(), 0x200);
  return file;
}

/**
 * Defines and starts the guest on h1. Its disk is a volume that only h1's pool has listed so far, and each host has its
 * own copy of the CD-ROM. The bed needs `networkFs`.
 */
export async function addInstalledGuest(bed: LibvirtBed, name: string) {
  const uuid = randomUUID();
  const files = join(bed.root, uuid);
  makeDirectory(join(files, 'EFI/BOOT'));
  writeFile(join(files, 'EFI/BOOT/BOOTX64.EFI'), application());
  const iso = execFileSync('genisoimage', ['-quiet', files]);
  for (const host of bed.hosts) {
    writeFile(bed.localOf(host.name, 'install.iso'), iso);
    await bed.addPool(host.name, 'default', bed.mounted);
  }
  const disk = join(bed.exported, `${name}.qcow2`);
  execFileSync('qemu-img', ['convert', '-O', 'qcow2', `fat:${files}`, disk]);
  fs.chownSync(disk, NOBODY, NOBODY);
  await bed.virsh('h1', 'pool-refresh', 'default');

  bed.watch(name, uuid);
  const keyFile = `${bed.counterFile(name)}.key`;
  // Every host writes to these files, so none may take them for its own.
  const label = bed.uri('h1').includes('/system') ? "<seclabel model='dac' relabel='no'/>" : '';
  const serial = (path: string, number: number) =>
    `<serial type='file'><target port='${number}'/>
      <source path='${writeFile(path, '')}' append='on'>${label}</source></serial>`;
  const xml = `<domain type='qemu'>
    <name>${name}</name><uuid>${uuid}</uuid>
    <metadata>
      <libosinfo:libosinfo xmlns:libosinfo='http://libosinfo.org/xmlns/libvirt/domain/1.0'>
        <libosinfo:os id='http://debian.org/debian/12'/>
      </libosinfo:libosinfo>
    </metadata>
    <memory>131072</memory><currentMemory>131072</currentMemory><vcpu>1</vcpu>
    <os firmware='efi'>
      <type arch='x86_64' machine='q35'>hvm</type>
      <firmware><feature enabled='no' name='secure-boot'/></firmware><boot dev='hd'/>
    </os>
    <features><acpi/><apic/></features>
    <clock offset='utc'>
      <timer name='rtc' tickpolicy='catchup'/><timer name='pit' tickpolicy='delay'/><timer name='hpet' present='no'/>
    </clock>
    <pm><suspend-to-mem enabled='no'/><suspend-to-disk enabled='no'/></pm>
    <devices>
      <disk type='volume' device='disk'>
        <driver name='qemu' type='qcow2'/><source pool='default' volume='${name}.qcow2'/><target dev='vda' bus='virtio'/>
      </disk>
      <disk type='file' device='cdrom'>
        <driver name='qemu' type='raw'/><source file='${bed.local}/install.iso'/><target dev='sda' bus='sata'/><readonly/>
      </disk>
      <controller type='usb' model='qemu-xhci' ports='15'/><controller type='pci' model='pcie-root'/>
      ${serial(bed.counterFile(name), 2)}${serial(keyFile, 3)}
      <channel type='unix'><source mode='bind'/><target type='virtio' name='org.qemu.guest_agent.0'/></channel>
      <tpm model='tpm-crb'><backend type='emulator'/></tpm>
      <memballoon model='virtio'/><rng model='virtio'><backend model='random'>/dev/urandom</backend></rng>
    </devices>
  </domain>`;
  await bed.virsh('h1', 'define', writeFile(`${files}.xml`, xml));
  await bed.virsh('h1', 'start', name);
  await until(`${name} boots`, () => bed.counter(name).count > 0, BOOT_MS);
  await bed.expectUnbroken(name);

  return {
    /** Every different key that the guest has ever read from its TPM. */
    keysSeen: () => [...new Set(fs.readFileSync(keyFile, 'hex').match(new RegExp(`.{${2 * KEY_BYTES}}`, 'g')))],
  };
}
