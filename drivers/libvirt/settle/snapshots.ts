// libvirt will not migrate a domain that has snapshots, because it cannot take their records along. So they travel in
// the domain's notes, and are put back on whichever host it is on when the migration is over.
import { pack, unpack } from '../documents/packing.ts';
import { withoutPasswords, withPasswords } from '../documents/passwords.ts';
import { Refusal } from '../errors.ts';
import type { Copy } from '../hosts/host.ts';
import type { Snapshot } from '../native/snapshot-calls.ts';

/** Notes can be read by those who may not see a console's password. */
export async function packSnapshots({ host, uuid, notes }: Copy): Promise<string> {
  if (notes.snapshots !== undefined) throw new Refusal('its snapshots are yet to be put back after its last migration');
  const snapshots = await host.ask('snapshots', uuid);
  return pack(JSON.stringify(snapshots.map((each) => ({ ...each, xml: withoutPasswords(each.xml) }))));
}

export async function unpackSnapshots(copy: Copy): Promise<void> {
  const packed = unpack(copy.notes.snapshots!) as Snapshot[];
  const snapshots = packed.map((each) => ({ ...each, xml: withPasswords(each.xml, copy.storedXml) }));
  await copy.host.ask('redefineSnapshots', copy.uuid, snapshots);
  await copy.host.note(copy, { snapshots: undefined });
}

/** For a definition that has moved, whose old copy is about to go. */
export async function handOverSnapshots(from: Copy, to: Copy): Promise<void> {
  await to.host.ask('redefineSnapshots', to.uuid, await from.host.ask('snapshots', from.uuid));
  await from.host.ask('forgetSnapshots', from.uuid);
}
