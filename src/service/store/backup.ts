/** A backup is the same for every kind of store, so it also moves a state from one to another. */
import { createHash } from 'node:crypto';
import { InputError } from '../../core/input-error.ts';
import { checkVersion, VERSION_KEY, writeAll } from './migrations.ts';
import type { Store, Write } from './store.ts';

const FORMAT = 'vmshift-backup';

export interface Backup {
  readonly format: typeof FORMAT;
  readonly sha256: string;
  readonly records: readonly (readonly [key: string, text: string])[];
}

const digest = (records: unknown): string => createHash('sha256').update(JSON.stringify(records)).digest('hex');

export async function backUp(store: Store): Promise<Backup> {
  const records = [...(await store.read())];
  if (records.length === 0) throw new Error(`there is no state in ${store.place}`);
  return { format: FORMAT, sha256: digest(records), records };
}

export function parseBackup(text: string, name: string): Backup {
  let backup: Partial<Backup> | null;
  try {
    backup = JSON.parse(text) as Partial<Backup> | null;
  } catch {
    throw new InputError(`${name} is not a whole vmshift backup: it is not JSON`);
  }
  if (backup?.format !== FORMAT || !Array.isArray(backup.records))
    throw new InputError(`${name} is not a vmshift backup`);
  if (backup.sha256 !== digest(backup.records)) throw new InputError(`${name} is damaged: it fails its checksum`);
  return backup as Backup;
}

/**
 * Only into a store without a state, which then awaits an operator's acceptance. The version goes last, so that half a
 * restore is never taken for one.
 */
export async function restore(store: Store, { records }: Backup, signal: AbortSignal): Promise<void> {
  const version = records.find(([key]) => key === VERSION_KEY)!;
  checkVersion(Number(version[1]), 'the backup');
  const term = await store.lead('vmshift restore', signal);
  if (!term) throw new Error(store.standing().problem ?? `a controller is using ${store.place}`);
  try {
    const present = await term.read();
    if (present.has(VERSION_KEY)) throw new Error(`${store.place} already holds a state. Move that aside first.`);
    await writeAll(
      term,
      [...present.keys()].map((key): Write => [key, undefined]),
    );
    const restored: Write = ['singles/restored', JSON.stringify({ atMs: Date.now() })];
    const others = records.filter(([key]) => key !== VERSION_KEY && key !== restored[0]);
    await writeAll(term, [...others, restored, version]);
  } finally {
    await term.resign();
  }
}
