// Only libvirt's records of snapshots. Their data is in the disks, and no call here touches it.
import { local, type Pointer } from './bindings.ts';
import type { Link } from './link.ts';

export interface Snapshot {
  readonly name: string;
  readonly xml: string;
  readonly current: boolean;
}

const PARENTS_FIRST = 1 << 10;
const XML_SECURE = 1;
const CREATE = { redefine: 1, current: 1 << 1 };
const DELETE_METADATA_ONLY = 1 << 1;

const listOf = (link: Link, domain: Pointer): Promise<Pointer[]> =>
  link.list('virDomainSnapshotFree', 'virDomainListAllSnapshots', PARENTS_FIRST, domain);
const nameOf = (snapshot: Pointer): string => local.virDomainSnapshotGetName(snapshot) as string;

/** Each comes after its parent. */
export async function snapshots(link: Link, uuid: string): Promise<Snapshot[]> {
  const found = [];
  for (const snapshot of await listOf(link, await link.domain(uuid))) {
    const xml = await link.text('virDomainSnapshotGetXMLDesc', snapshot, XML_SECURE);
    const current = (await link.call('virDomainSnapshotIsCurrent', snapshot, 0)) === 1;
    found.push({ name: nameOf(snapshot), xml, current });
  }
  return found;
}

export async function forgetSnapshots(link: Link, uuid: string): Promise<void> {
  for (const snapshot of (await listOf(link, await link.domain(uuid))).toReversed())
    await link.call('virDomainSnapshotDelete', snapshot, DELETE_METADATA_ONLY);
}

/** It can be repeated. If the domain has other snapshots too, its current one stays current. */
export async function redefineSnapshots(link: Link, uuid: string, wanted: readonly Snapshot[]): Promise<void> {
  const domain = await link.domain(uuid);
  const present = new Set((await listOf(link, domain)).map(nameOf));
  const hasOwn = [...present].some((name) => !wanted.some((snapshot) => snapshot.name === name));
  for (const { name, xml, current } of wanted) {
    const isCurrent = current && !hasOwn;
    if (present.has(name) && !isCurrent) continue;
    const flags = CREATE.redefine | (isCurrent ? CREATE.current : 0);
    await link.object('virDomainSnapshotFree', 'virDomainSnapshotCreateXML', domain, xml, flags);
  }
}
