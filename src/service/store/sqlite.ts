import { closeSync, existsSync, linkSync, openSync, rmSync, statSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import Database from 'libsql';
import { messageOf } from '../../controller/clock.ts';
import { damaged, type Store, StoreFull, type Term, type Write } from './store.ts';

const codeOf = (error: unknown): string => String((error as { code?: string }).code);
/** SQLite notices damage to its own structures, and not to the text inside them. */
const checksum = (key: string, text: string): number => crc32(text, crc32(key));

/** The file appears whole or not at all, so that an empty one can only be a damaged one. */
function create(path: string): void {
  if (existsSync(`${path}-wal`)) throw damaged(path, `it is missing, and its log ${path}-wal is not`);
  const draft = `${path}.${process.pid}.new`;
  try {
    closeSync(openSync(draft, 'w', 0o600));
    const database = new Database(draft);
    database.exec('CREATE TABLE records (key TEXT PRIMARY KEY, text TEXT NOT NULL, checksum INTEGER NOT NULL)');
    database.close();
    linkSync(draft, path);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw new Error(`cannot create ${path}: ${messageOf(error)}`, { cause: error });
  } finally {
    rmSync(draft, { force: true });
  }
}

function open(path: string): Database.Database {
  if (!existsSync(path)) create(path);
  if (statSync(path).size === 0) throw damaged(path, 'the file is empty');
  let verdict: string;
  const database = new Database(path, { timeout: 0 });
  try {
    // The kernel holds this lock for as long as the process lives, and no longer.
    database.exec('PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT');
    [[verdict]] = database.prepare('PRAGMA integrity_check(1)').raw().all() as [[string]];
  } catch (error) {
    database.close();
    if (codeOf(error) === 'SQLITE_BUSY') throw new Error(`another controller is using ${path}`, { cause: error });
    if (/CORRUPT|NOTADB/.test(codeOf(error))) throw damaged(path, messageOf(error));
    throw new Error(`cannot open ${path}: ${messageOf(error)}`, { cause: error });
  }
  if (verdict === 'ok') return database;
  database.close();
  throw damaged(path, verdict.replaceAll('\n', ' '));
}

/** One file, for one controller. Throws if another has it open, or if it is damaged. */
export function sqliteStore(path: string): Store {
  const database = open(path);
  let logging = false;
  const [select, upsert, remove] = [
    'SELECT key, text, checksum FROM records',
    'INSERT OR REPLACE INTO records VALUES (?, ?, ?)',
    'DELETE FROM records WHERE key = ?',
  ].map((sql) => {
    try {
      return database.prepare(sql);
    } catch (error) {
      throw damaged(path, messageOf(error));
    }
  });

  async function read(): Promise<Map<string, string>> {
    const records = new Map<string, string>();
    for (const [key, text, sum] of select.raw().all() as [string, string, number][]) {
      if (sum !== checksum(String(key), String(text))) throw damaged(path, `record ${key} fails its checksum`);
      records.set(key, text);
    }
    return records;
  }

  async function write(writes: readonly Write[]): Promise<void> {
    // Requests that have arrived are served first, and their changes share the next flush to disk.
    await setImmediate();
    try {
      if (!logging) database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
      logging = true;
      database.exec('BEGIN');
      for (const [key, text] of writes) {
        if (text === undefined) remove.run([key]);
        else upsert.run([key, text, checksum(key, text)]);
      }
      database.exec('COMMIT');
    } catch (error) {
      if (database.inTransaction) database.exec('ROLLBACK');
      if (codeOf(error) === 'SQLITE_FULL') throw new StoreFull(`the disk that holds ${path} is full`);
      throw new Error(`cannot write ${path}: ${messageOf(error)}`, { cause: error });
    }
  }

  const term: Term = {
    read,
    write,
    mostWrites: 500,
    lost: new AbortController().signal,
    check() {},
    async resign() {},
  };
  return {
    place: path,
    shared: false,
    lead: () => Promise.resolve(term),
    standing: () => ({}),
    read,
    async close() {
      try {
        // This leaves one file, and lets go of it: the library keeps it open until its statements are collected.
        database.exec('PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL; SELECT 1 FROM records LIMIT 1');
      } catch {
        // With a full disk the log stays, and the next start reads it.
      }
      database.close();
    },
  };
}
