import sax from 'sax';
import { InputError } from '../../src/plugin/backend/index.ts';

export interface Metric {
  readonly value: string;
  readonly ageSeconds: number;
  readonly stale: boolean;
}

/** Anything that runs a gmond or is spoofed by one: a hypervisor, a guest or a bystander. */
export interface Machine {
  readonly name: string;
  readonly ageSeconds: number;
  readonly stale: boolean;
  readonly metrics: Map<string, Metric>;
}

export interface Tree {
  readonly machines: readonly Machine[];
  /** A parent gmetad shows its child grids only as totals. */
  readonly hasSummaries: boolean;
}

const MAX_DEPTH = 32;
const MAX_KEPT = 2_000_000;
const ENTITIES = new Map(Object.entries({ amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" }));

/** Reads gmond's or gmetad's XML as it arrives, and keeps only the metrics that `wanted` names. */
export async function readTree(chunks: AsyncIterable<Uint8Array>, wanted: (metric: string) => boolean): Promise<Tree> {
  const parser = sax.parser(true);
  const machines: Machine[] = [];
  let machine: Machine | undefined;
  let clusterTime = NaN;
  let [depth, kept] = [0, 0];
  let [opened, ended, hasSummaries] = [false, false, false];

  function fail(cause: string): never {
    throw new InputError(`line ${parser.line + 1}: ${cause}`);
  }
  const notGanglia = 'this is not the plain XML of gmond or gmetad';
  parser.onerror = (error) => fail(opened ? `malformed XML (${error.message.split('\n')[0]})` : notGanglia);
  parser.onopentag = (tag) => {
    const attributes: Partial<Record<string, string>> = (tag as sax.Tag).attributes;
    if (ended) fail('a second document follows the first');
    if (!opened && tag.name !== 'GANGLIA_XML') fail(notGanglia);
    opened = true;
    if (++depth > MAX_DEPTH) fail(`elements are nested more than ${MAX_DEPTH} deep`);
    if (kept > MAX_KEPT) fail(`there are more than ${MAX_KEPT} hosts and VM metrics`);
    if (tag.name === 'CLUSTER') clusterTime = Number(attributes.LOCALTIME);
    else if (tag.name === 'HOSTS') hasSummaries = true;
    else if (tag.name === 'HOST') {
      const name = unescape(attributes.NAME || fail('a HOST has no NAME'));
      const ageSeconds = Number(attributes.TN ?? clusterTime - Number(attributes.REPORTED));
      machine = { name, ageSeconds, stale: isStale(ageSeconds, attributes.TMAX), metrics: new Map() };
      machines.push(machine);
      kept++;
    } else if (tag.name === 'METRIC' && machine && attributes.NAME && wanted(attributes.NAME)) {
      const value = unescape(attributes.VAL ?? fail(`the metric ${attributes.NAME} has no VAL`));
      const ageSeconds = Number(attributes.TN ?? 0);
      machine.metrics.set(unescape(attributes.NAME), {
        value,
        ageSeconds,
        stale: isStale(ageSeconds, attributes.TMAX),
      });
      kept++;
    }
  };
  parser.onclosetag = (name) => {
    if (name === 'HOST') machine = undefined;
    ended = --depth === 0;
  };

  // The declaration says ISO-8859-1, but the daemons pass on the bytes that they are given.
  const decoder = new TextDecoder();
  // gmetad leaves `&` unescaped and gmond garbles character references, so the parser is shown none of either.
  for await (const chunk of chunks) parser.write(decoder.decode(chunk, { stream: true }).replaceAll('&', '&amp;'));
  if (parser.position === 0)
    throw new InputError('it is empty. A daemon answers so to a client that it does not trust.');
  if (!ended) fail(opened ? 'the XML is cut short' : notGanglia);
  return { machines, hasSummaries };
}

/** Ganglia's own rule, which also takes an age that cannot be read for a stale one. */
function isStale(ageSeconds: number, tmax: string | undefined): boolean {
  return !(ageSeconds < 4 * (Number(tmax) || 20));
}

function unescape(text: string): string {
  return text.replace(/&(?:([a-z]+)|#(\d{1,5}|x[\da-fA-F]{1,4}));/g, (whole, name?: string, code?: string) =>
    name ? (ENTITIES.get(name) ?? whole) : String.fromCodePoint(Number(`0${code}`)),
  );
}
