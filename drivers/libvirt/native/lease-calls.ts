// A lease is an ephemeral secret without a value: libvirt keeps it in memory, and allows one for each usage.
import { attempt, orElse } from '../errors.ts';
import { element, formatXml, one, parseXml, textOf } from '../documents/xml.ts';
import type { Pointer } from './bindings.ts';
import { Link } from './link.ts';

export interface Lease {
  readonly uuid: string;
  readonly text: string;
}

const USAGE = { type: 1, id: '/vmshift/lock' };

/** The UUID of the lease that this process holds at each URI. */
const held = new Map<string, string>();

async function current(link: Link): Promise<(Lease & { secret: Pointer }) | undefined> {
  const secret = await orElse(
    link.object('virSecretFree', 'virSecretLookupByUsage', link.connection, USAGE.type, USAGE.id),
    undefined,
  );
  const xml = secret && (await orElse(link.text('virSecretGetXMLDesc', secret, 0), undefined));
  if (!secret || !xml) return undefined;
  const [uuid, text] = ['uuid', 'description'].map((name) => textOf(one(parseXml(xml), name)) ?? '');
  return { secret, uuid, text };
}

/** Takes or renews the lease. Resolves to someone else's, if that is in the way. */
export async function putLease(link: Link, { uuid, text }: Lease): Promise<Lease | undefined> {
  const usage = element('usage', { type: 'volume' }, element('volume', {}, USAGE.id));
  const xml = formatXml(
    element('secret', { ephemeral: 'yes' }, element('uuid', {}, uuid), element('description', {}, text), usage),
  );
  for (let tries = 1; ; tries++) {
    const result = await attempt(link.object('virSecretFree', 'virSecretDefineXML', link.connection, xml, 0));
    if (!(result instanceof Error)) return void held.set(link.uri, uuid);
    const other = await current(link);
    if (other && other.uuid !== uuid) return { uuid: other.uuid, text: other.text };
    // The one in the way may have gone just now.
    if (tries === 2) throw result;
  }
}

export async function dropLease(link: Link, uuid: string): Promise<void> {
  const lease = await current(link);
  if (lease?.uuid === uuid) await link.call('virSecretUndefine', lease.secret);
  if (held.get(link.uri) === uuid) held.delete(link.uri);
}

/** Spares the next controller the wait for this one's leases to lapse. */
export function dropAllLeases(): Promise<unknown> {
  const request = { cancelled: false };
  return Promise.allSettled([...held].map(([uri, uuid]) => Link.use(uri, request, (link) => dropLease(link, uuid))));
}
