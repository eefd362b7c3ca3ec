/** A quantity in its base unit, or why the text is not one. */
export type Parsed = { readonly value: number } | { readonly fault: string };

interface Dimension {
  readonly name: string;
  readonly example: string;
  readonly units: ReadonlyMap<string, number>;
}

function dimension(name: string, example: string, units: Record<string, number>): Dimension {
  return { name, example, units: new Map(Object.entries(units)) };
}

const MIB = 2 ** 20;

const MEMORY = dimension('an amount of memory', 'GiB', {
  KiB: 1 / 1024,
  MiB: 1,
  GiB: 1024,
  TiB: MIB,
  PiB: 1024 * MIB,
  Ki: 1 / 1024,
  Mi: 1,
  Gi: 1024,
  Ti: MIB,
  kB: 1e3 / MIB,
  MB: 1e6 / MIB,
  GB: 1e9 / MIB,
  TB: 1e12 / MIB,
});
const DURATION = dimension('a duration', 's', { ms: 0.001, s: 1, sec: 1, m: 60, min: 60, h: 3600, d: 86_400 });
const BANDWIDTH = dimension('a bandwidth', 'Gbit/s', {
  'kbit/s': 1e-3,
  'Mbit/s': 1,
  'Gbit/s': 1e3,
  'Tbit/s': 1e6,
  Mbps: 1,
  Gbps: 1e3,
  Tbps: 1e6,
  'Mb/s': 1,
  'Gb/s': 1e3,
  'MB/s': 8,
  'GB/s': 8e3,
});

function parse({ name, example, units }: Dimension, written: unknown): Parsed {
  const text = typeof written === 'string' || typeof written === 'number' ? String(written).trim() : undefined;
  if (text === undefined) return { fault: `expected ${name}, such as 4${example}` };
  const [, digits, unit] = /^(\d+(?:\.\d+)?|\.\d+)\s*([a-z/]*)$/i.exec(text) ?? [];
  if (digits === undefined)
    return { fault: `"${text.slice(0, 40)}" is not ${name}, such as 4${example} or 1.5${example}` };
  if (unit === '') {
    return Number(digits) === 0 ? { value: 0 } : { fault: `${text} has no unit; write one, as in ${text}${example}` };
  }
  // Case is free in a binary prefix, which cannot be read two ways. Elsewhere it tells bits from bytes.
  const factor = units.get(/^.ib$/i.test(unit) ? `${unit[0].toUpperCase()}iB` : unit);
  if (factor === undefined) return { fault: `"${text}" has an unknown unit; use ${[...units.keys()].join(', ')}` };
  return { value: Number(digits) * factor };
}

/** Whole MiB. `GiB` is binary and `GB` decimal; `G`, which is used for both, is refused. */
export function parseMemoryMiB(written: unknown): Parsed {
  const parsed = parse(MEMORY, written);
  return 'value' in parsed ? { value: Math.ceil(parsed.value) } : parsed;
}

/** Takes `90s`, `1.5m` and `1m30s` alike. */
export function parseSeconds(written: unknown): Parsed {
  const compound = typeof written === 'string' && /^(?:\d+[a-z]+ ?){2,5}$/.test(written);
  let total = 0;
  for (const part of compound ? written.match(/\d+[a-z]+/g)! : [written]) {
    const parsed = parse(DURATION, part);
    if ('fault' in parsed) return parsed;
    total += parsed.value;
  }
  return { value: Math.round(total * 1e6) / 1e6 };
}

export function parseMbps(written: unknown): Parsed {
  return parse(BANDWIDTH, written);
}

/** Exact, so that `parseMemoryMiB` gives the same whole amount back. */
export function formatMemory(memoryMiB: number): string {
  return memoryMiB > 0 && memoryMiB % 1024 === 0 ? `${memoryMiB / 1024}GiB` : `${memoryMiB}MiB`;
}

export function formatMbps(mbps: number): string {
  return mbps % 1000 === 0 ? `${mbps / 1000}Gbit/s` : `${mbps}Mbit/s`;
}
