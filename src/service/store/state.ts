import { messageOf } from '../../controller/clock.ts';
import { getOrCreate, sumOf } from '../../core/collections.ts';
import { BATCH_CHARACTERS, readCurrent } from './migrations.ts';
import type { Change, Singles, Table, Tables } from './records.ts';
import { damaged, type Term, type Write } from './store.ts';

interface Commit {
  readonly writes: readonly Write[];
  readonly undo: readonly Change[];
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

/**
 * The leader's records, all in memory. A change shows at once, so reading and changing in one step is atomic.
 * Changes become durable in order. If one cannot, it and all after it are taken back.
 */
export class State {
  /** Why the last write failed, until one succeeds. */
  problem?: string;
  private readonly term: Term;
  private readonly tables = new Map<string, Map<string, unknown>>();
  private readonly revisions = new Map<Table, number>();
  private readonly queue: Commit[] = [];
  private flushing = false;

  private constructor(term: Term) {
    this.term = term;
  }

  static async open(term: Term, place: string): Promise<State> {
    const state = new State(term);
    for (const [key, text] of await readCurrent(term, place)) {
      const slash = key.indexOf('/');
      try {
        state.rows(key.slice(0, slash)).set(key.slice(slash + 1), JSON.parse(text));
      } catch {
        throw damaged(place, `record ${key} is not JSON`);
      }
    }
    return state;
  }

  table<Name extends Table>(name: Name): ReadonlyMap<string, Tables[Name]> {
    return this.rows(name) as Map<string, Tables[Name]>;
  }

  single<Key extends keyof Singles>(key: Key): Singles[Key] | undefined {
    return this.rows('singles').get(key) as Singles[Key] | undefined;
  }

  /** Computes again only once the table, or one of the `others` that it reads, has changed. */
  derive<Name extends Table, T>(
    name: Name,
    compute: (rows: ReadonlyMap<string, Tables[Name]>) => T,
    ...others: Table[]
  ): () => T {
    let known: { revision?: number; value: T } | undefined;
    return () => {
      const revision = sumOf([name, ...others], (table) => this.revisions.get(table) ?? 0);
      if (!known || known.revision !== revision) known = { revision, value: compute(this.table(name)) };
      return known.value;
    };
  }

  /** A few changes, stored all or not at all. With none, it waits for the earlier ones. */
  commit(...changes: Change[]): Promise<void> {
    return new Promise((resolve, reject) => {
      const writes = changes.map(([table, key, value]): Write => [`${table}/${key}`, JSON.stringify(value)]);
      this.queue.push({ writes, undo: changes.map((change) => this.apply(change)).reverse(), resolve, reject });
      if (!this.flushing) void this.flush();
    });
  }

  /** Any number of changes, stored in order. A crash may keep only the first so many. */
  async commitEach(changes: readonly Change[]): Promise<void> {
    await Promise.all(changes.map((change) => this.commit(change)));
  }

  private rows(table: string): Map<string, unknown> {
    return getOrCreate(this.tables, table, () => new Map<string, unknown>());
  }

  /** Returns the change that undoes it. */
  private apply([table, key, value]: Change): Change {
    const rows = this.rows(table);
    const before = rows.get(key);
    if (value === undefined) rows.delete(key);
    else rows.set(key, value);
    this.revisions.set(table, (this.revisions.get(table) ?? 0) + 1);
    return [table, key, before] as Change;
  }

  private async flush(): Promise<void> {
    this.flushing = true;
    await Promise.resolve();
    while (this.queue.length > 0) {
      const writes = new Map<string, string | undefined>();
      let [count, characters] = [0, 0];
      for (const commit of this.queue) {
        const isFull = writes.size + commit.writes.length > this.term.mostWrites || characters > BATCH_CHARACTERS;
        if (isFull && count > 0) break;
        for (const [key, text] of commit.writes) {
          writes.set(key, text);
          characters += text?.length ?? 0;
        }
        count++;
      }
      try {
        if (writes.size > 0) {
          await this.term.write([...writes]);
          this.problem = undefined;
        }
        for (const { resolve } of this.queue.splice(0, count)) resolve();
      } catch (error) {
        this.problem = messageOf(error);
        for (const { undo, reject } of this.queue.splice(0).reverse()) {
          for (const change of undo) this.apply(change);
          reject(error);
        }
      }
    }
    this.flushing = false;
  }
}
