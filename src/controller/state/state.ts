import { getOrCreate, sumOf } from '../../core/collections.ts';
import { messageOf } from '../clock.ts';
import type { Change, Singles, Table, Tables } from './records.ts';

/** A record's key and its text, or nothing to delete it. */
export type Write = readonly [key: string, text: string | undefined];

export interface Writer {
  /** The most records in one write. At least 100. */
  readonly mostWrites: number;
  /** All or nothing, and durable once it resolves. One call at a time. */
  write(writes: readonly Write[]): Promise<void>;
}

/** A batch ends once it is this large, which keeps it under etcd's limit on a request. */
export const BATCH_CHARACTERS = 200_000;

interface Pending {
  readonly writes: readonly Write[];
  /** Absent for a fact, which is never taken back. */
  readonly request?: { readonly undo: readonly Change[]; resolve(): void; reject(error: unknown): void };
}

const keyOf = ([table, key]: Change): string => `${table}/${key}`;

/**
 * The engine's records, all in memory. A change shows at once, so reading and changing in one step is atomic.
 * Changes become durable in order. Without a writer they stay in memory.
 */
export class State {
  /** Why the last write failed, until one succeeds. */
  problem?: string;
  /** Called when `problem` has changed. */
  onProblem?: () => void;
  private readonly writer?: Writer;
  private readonly tables = new Map<string, Map<string, unknown>>();
  private readonly revisions = new Map<Table, number>();
  private queue: Pending[] = [];
  private flushing = false;

  constructor(writer?: Writer, stored: Iterable<Change> = []) {
    this.writer = writer;
    for (const change of stored) this.apply(change);
  }

  get isDurable(): boolean {
    return this.writer !== undefined;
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

  /**
   * For what may only happen if it is stored: a few changes, which are taken back if they cannot be. It resolves once
   * they and all earlier changes are durable.
   */
  commit(...changes: Change[]): Promise<void> {
    const undo = changes.map((change) => this.apply(change)).reverse();
    if (!this.writer) return Promise.resolve();
    return new Promise((resolve, reject) => this.enqueue(changes, { undo, resolve, reject }));
  }

  /** For what has happened, stored or not: a few changes, which are written together as soon as that is possible. */
  record(...changes: Change[]): void {
    for (const change of changes) this.apply(change);
    if (this.writer) this.enqueue(changes);
  }

  /** Finds out whether a store that failed works again. */
  retry(): void {
    if (this.problem !== undefined) this.record(['singles', 'version', this.single('version')]);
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

  private enqueue(changes: readonly Change[], request?: Pending['request']): void {
    this.queue.push({ writes: changes.map((change): Write => [keyOf(change), JSON.stringify(change[2])]), request });
    if (!this.flushing) void this.flush(this.writer!);
  }

  private async flush(writer: Writer): Promise<void> {
    this.flushing = true;
    await Promise.resolve();
    while (this.queue.length > 0) {
      const writes = new Map<string, string | undefined>();
      let [count, characters] = [0, 0];
      for (const pending of this.queue) {
        const isFull = writes.size + pending.writes.length > writer.mostWrites || characters > BATCH_CHARACTERS;
        if (isFull && count > 0) break;
        for (const [key, text] of pending.writes) {
          writes.set(key, text);
          characters += text?.length ?? 0;
        }
        count++;
      }
      try {
        if (writes.size > 0) {
          await writer.write([...writes]);
          this.setProblem(undefined);
        }
        for (const { request } of this.queue.splice(0, count)) request?.resolve();
      } catch (error) {
        this.fail(error);
        break;
      }
    }
    this.flushing = false;
  }

  /** Requests are taken back. Facts wait for the next try, less those that later facts have wholly replaced. */
  private fail(error: unknown): void {
    const facts: Pending[] = [];
    const later = new Set<string>();
    for (const pending of this.queue.reverse()) {
      const { writes, request } = pending;
      if (request) {
        for (const change of request.undo) if (!later.has(keyOf(change))) this.apply(change);
        request.reject(error);
      } else {
        if (writes.some(([key]) => !later.has(key))) facts.push(pending);
        for (const [key] of writes) later.add(key);
      }
    }
    this.queue = facts.reverse();
    this.setProblem(messageOf(error));
  }

  private setProblem(problem: string | undefined): void {
    if (problem === this.problem) return;
    this.problem = problem;
    this.onProblem?.();
  }
}
