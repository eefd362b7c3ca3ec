import { readFileSync } from 'node:fs';

export interface GuestBehaviour {
  /** Ignores the power button, as a guest without ACPI support does. */
  deaf?: boolean;
  /** Powers itself off once it has counted this far. It counts about 18 times a second. */
  powerOffAt?: number;
  /** Suspends itself to RAM once it has counted this far. */
  sleepsAt?: number;
  /** Changes 512 KiB of its memory with each count. */
  dirties?: boolean;
  /** Spins between counts, and so demands a whole core. */
  busy?: boolean;
  /** Also keeps its count on its second disk, and writes "!" if it ever finds another value there. */
  checksDisk?: boolean;
}

type Item = number | string | { to: string };
export const word = (value: number) => [value & 0xff, (value >> 8) & 0xff];

/** Strings are labels, and `{ to }` is the one-byte distance to a label. */
export function assemble(items: Item[]) {
  const labels = new Map<string, number>();
  const code = items.filter((item, index) => {
    if (typeof item === 'string') labels.set(item, index - labels.size);
    return typeof item !== 'string';
  }) as Exclude<Item, string>[];
  return code.map((item, at) => (typeof item === 'number' ? item : (labels.get(item.to)! - at - 1) & 0xff));
}

/** A whole guest: a boot sector that writes 0001, 0002, ... in hexadecimal to the serial port, one a line. */
export function guestDisk({ deaf, powerOffAt, sleepsAt, dirties, busy, checksDisk }: GuestBehaviour = {}) {
  const when = (condition: unknown, items: Item[]) => (condition ? items : []);
  // mov ax, service; mov bx, 0x8000; mov cx, 1; mov dx, 0x81; int 0x13
  const firstSector = (service: number) => [0xb8, 1, service, 0xbb, 0, 0x80, 0xb9, 1, 0, 0xba, 0x81, 0, 0xcd, 0x13];
  const serialPort = [0xba, ...word(0x3f8)];
  // prettier-ignore
  const code = assemble([
    0x31, 0xf6, 0x8e, 0xde, 0x8e, 0xc6, 0xfb,                       // si, the count = ds = es = 0; sti
    0xba, ...word(0x602), 0xb8, ...word(0x100), 0xef,               // enable the ACPI power button
    'count',
    ...when(checksDisk, [
      0x85, 0xf6, 0x74, { to: 'agrees' },                           // nothing to compare at first
      ...firstSector(2), 0x3b, 0x36, 0, 0x80, 0x74, { to: 'agrees' }, // read; cmp si, [0x8000]; je
      ...serialPort, 0xb0, 0x21, 0xee,                              // write "!"
      'agrees',
    ]),
    0x46,                                                           // inc si
    ...when(checksDisk, [0x89, 0x36, 0, 0x80, ...firstSector(3)]),  // mov [0x8000], si; write
    ...serialPort, 0x89, 0xf3, 0xb9, 4, 0,                          // bx = si; cx = 4
    'digit',
    0xc1, 0xc3, 4, 0x88, 0xd8, 0x24, 0x0f,                          // rol bx, 4; al = bl & 15
    0x3c, 10, 0x1c, 0x69, 0x2f, 0xee, 0xe2, { to: 'digit' },        // to a hexadecimal digit; out; loop
    0xb0, 10, 0xee,                                                 // new line
    ...when(powerOffAt, [0x81, 0xfe, ...word(powerOffAt ?? 0), 0x74, { to: 'off' }]),
    ...when(sleepsAt, [0x81, 0xfe, ...word(sleepsAt ?? 0), 0x75, 7, 0xba, ...word(0x604), 0xb8, ...word(0x2400), 0xef]),
    ...when(dirties, [
      0xb8, ...word(0x1000), 'page', 0x8e, 0xc0,                    // es = ax
      0x26, 0x0f, 1, 0x3e, 0, 0, 0x26, 0x89, 0x36, 0, 0,            // invlpg, or emulation misses the write; mov [es:0], si
      0xfe, 0xc4, 0x80, 0xfc, 0x90, 0x75, { to: 'page' }, 0x1e, 0x07,   // on to the next page; es = ds
    ]),
    ...when(!deaf, [0xba, ...word(0x600), 0xed, 0xf6, 0xc4, 1, 0x75, { to: 'off' }]), // was the button pressed?
    0xa1, ...word(0x46c),                                           // ax = the BIOS's tick count
    'wait',
    ...when(!busy, [0xf4]),                                         // hlt
    0x3b, 0x06, ...word(0x46c), 0x74, { to: 'wait' }, 0xeb, { to: 'count' },
    'off',
    0xba, ...word(0x604), 0xb8, ...word(0x2000), 0xef, 0xf4, 0xeb, { to: 'off' }, // ACPI power off
  ]);
  const disk = Buffer.alloc(1024 * 1024);
  disk.set(code);
  disk.set([0x55, 0xaa], 510);
  return disk;
}

/** What a guest has written. `breaks` lists every line that is not the one before plus one, a reboot included. */
export function readCounter(path: string) {
  const lines = readFileSync(path, 'latin1').split('\n').slice(0, -1);
  const follows = (line: string, index: number) =>
    Number(`0x${line}`) === (index === 0 ? 1 : (Number(`0x${lines[index - 1]}`) + 1) & 0xffff);
  return { count: lines.length, breaks: lines.filter((line, index) => !follows(line, index)) };
}
