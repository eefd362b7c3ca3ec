/** A quantity in its base unit, or why the text is not one. */
export type Parsed = { readonly value: number } | { readonly fault: string };

interface Dimension {
  readonly name: string;
  /** The units to advise, the first for examples. */
  readonly usual: readonly string[];
  factorOf(unit: string): number | undefined;
  /** The unit that someone who wrote this bare number most likely meant. */
  likelyUnit(amount: number): string;
}

const MIB = 2 ** 20;

/** `k` is 1000, and `Ki` 1024. */
function scaleOf(prefix: string): number {
  return (/i$/i.test(prefix) ? 1024 : 1000) ** ('kmgtp'.indexOf(prefix[0].toLowerCase()) + 1);
}

const MEMORY: Dimension = {
  name: 'an amount of memory',
  usual: ['GiB', 'MiB', 'TiB', 'KiB', 'GB', 'MB'],
  factorOf(unit) {
    const [, binary, decimal] = /^(?:([kmgtp]i)b?|([kmgtp])b)$/i.exec(unit) ?? [];
    return (binary ?? decimal) === undefined ? undefined : scaleOf(binary ?? decimal) / MIB;
  },
  // Hypervisors count in MiB, and libvirt in KiB.
  likelyUnit: (amount) => (amount < 128 ? 'GiB' : amount < 2 * MIB ? 'MiB' : 'KiB'),
};

const SECONDS = new Map(
  Object.entries({
    ms: 0.001,
    's sec secs second seconds': 1,
    'm min mins minute minutes': 60,
    'h hr hrs hour hours': 3600,
    'd day days': 86_400,
  }).flatMap(([units, seconds]) => units.split(' ').map((unit) => [unit, seconds] as const)),
);

const DURATION: Dimension = {
  name: 'a duration',
  usual: ['s', 'ms', 'm', 'h', 'd'],
  // `M` may be months.
  factorOf: (unit) => (unit === 'M' ? undefined : SECONDS.get(unit.toLowerCase())),
  likelyUnit: () => 's',
};

const BANDWIDTH: Dimension = {
  name: 'a bandwidth',
  usual: ['Gbit/s', 'Mbit/s', 'Gbps', 'Mbps', 'MB/s', 'MiB/s'],
  factorOf(unit) {
    const [, prefix, rest] = /^([kmgt]i?)(.+)$/i.exec(unit) ?? [];
    if (prefix === undefined) return undefined;
    // Only its case tells a bit's `b` from a byte's, so `mb/s` and `GBPS`, all in one case, are refused.
    const isBits = /^bits?(\/s)?$/i.test(rest) || rest === 'bps' || (rest === 'b/s' && /^[kMGT]$/.test(prefix));
    const isBytes = rest === 'B/s' || rest === 'Bps' || (prefix.length === 2 && /^b\/s$/i.test(rest));
    return isBits || isBytes ? (scaleOf(prefix) * (isBits ? 1 : 8)) / 1e6 : undefined;
  },
  likelyUnit: (amount) => (amount < 100 ? 'Gbit/s' : 'Mbit/s'),
};

function parse(dimension: Dimension, written: unknown): Parsed {
  const { name, usual } = dimension;
  const [example] = usual;
  const text = typeof written === 'string' || typeof written === 'number' ? String(written).trim() : undefined;
  if (text === undefined) return { fault: `expected ${name}, such as 4${example}` };
  const [, digits, unit] = /^(\d+(?:\.\d+)?|\.\d+)\s*([a-z/]*)$/i.exec(text) ?? [];
  if (digits === undefined)
    return { fault: `"${text.slice(0, 40)}" is not ${name}, such as 4${example} or 1.5${example}` };
  const amount = Number(digits);
  if (unit === '' && amount === 0) return { value: 0 };
  if (unit === '') return { fault: `${text} has no unit; write one, as in ${text}${dimension.likelyUnit(amount)}` };
  const factor = dimension.factorOf(unit);
  if (factor === undefined) return { fault: `"${text}" has an unknown unit; use one such as ${usual.join(', ')}` };
  return { value: amount * factor };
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
