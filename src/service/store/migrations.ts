import { randomBytes } from 'node:crypto';
import type { Change } from '../../controller/state/records.ts';
import { BATCH_CHARACTERS, State } from '../../controller/state/state.ts';
import { toVersion2 } from './version-2.ts';
import { damaged, type Term, type Write } from './store.ts';

/** Gives the writes that take the records up one version. It runs again, on a part of its output, after a crash. */
export type Migration = (records: ReadonlyMap<string, string>) => Write[];

/** The first takes version 1 to version 2. */
const MIGRATIONS: readonly Migration[] = [toVersion2];

export const VERSION_KEY = 'singles/version';

/** In order, and as many at a time as the store takes. */
export async function writeAll(term: Term, writes: readonly Write[]): Promise<void> {
  let batch: Write[] = [];
  let characters = 0;
  for (const write of writes) {
    batch.push(write);
    characters += write[1]?.length ?? 0;
    if (batch.length < term.mostWrites && characters < BATCH_CHARACTERS) continue;
    await term.write(batch);
    [batch, characters] = [[], 0];
  }
  if (batch.length > 0) await term.write(batch);
}

export function checkVersion(version: number, place: string, migrations = MIGRATIONS): void {
  const newest = migrations.length + 1;
  if (version <= newest) return;
  throw new Error(`${place} has schema version ${version}, and this vmshift reads up to ${newest}. Upgrade vmshift.`);
}

/** Reads the records, and brings them and the store to the present version. */
export async function readCurrent(term: Term, place: string, migrations = MIGRATIONS): Promise<Map<string, string>> {
  const records = await term.read();
  const apply = async (writes: readonly Write[]): Promise<void> => {
    await writeAll(term, writes);
    for (const [key, text] of writes) {
      if (text === undefined) records.delete(key);
      else records.set(key, text);
    }
  };
  if (records.size === 0) {
    await apply([
      ['singles/identity', JSON.stringify(randomBytes(8).toString('hex'))],
      [VERSION_KEY, String(migrations.length + 1)],
    ]);
  }
  const stored = Number(records.get(VERSION_KEY));
  if (!Number.isInteger(stored) || stored < 1) throw damaged(place, 'it has no schema version');
  checkVersion(stored, place, migrations);
  for (let version = stored; version <= migrations.length; version++) {
    await apply([...migrations[version - 1](records), [VERSION_KEY, String(version + 1)]]);
  }
  return records;
}

/** The leader's state, at the present version. */
export async function openState(term: Term, place: string): Promise<State> {
  const stored = Array.from(await readCurrent(term, place), ([key, text]) => {
    const slash = key.indexOf('/');
    try {
      return [key.slice(0, slash), key.slice(slash + 1), JSON.parse(text) as unknown] as Change;
    } catch {
      throw damaged(place, `record ${key} is not JSON`);
    }
  });
  return new State(term, stored);
}
