import { createInterface } from 'node:readline';
import type { Cluster } from '../../core/cluster.ts';
import { InputError } from '../../core/input-error.ts';
import type { Problem } from '../../core/problem.ts';
import type { Goal } from '../../rules/goal.ts';
import { isMapping } from '../../rules/values.ts';
import { printable } from '../terminal.ts';

/** Reads answers from standard input, which it leaves alone until the first question. */
export class Prompt {
  #reader?: ReturnType<typeof createInterface>;
  #lines?: AsyncIterator<string, undefined>;

  /** Undefined when there is no answer: the input has ended, or the signal came first. */
  async ask(question: string, signal: AbortSignal): Promise<boolean | undefined> {
    if (signal.aborted) return undefined;
    process.stderr.write(`${printable(question)} [y/N] `);
    if (process.stdin.readableEnded && !this.#lines) return void process.stderr.write('\n');
    this.#reader ??= createInterface({ input: process.stdin, terminal: false, signal });
    this.#lines ??= this.#reader[Symbol.asyncIterator]();
    const { value } = await this.#lines.next();
    if (value === undefined || !process.stdin.isTTY) process.stderr.write('\n');
    return value === undefined ? undefined : /^y(es)?$/i.test(value.trim());
  }

  close(): void {
    this.#reader?.close();
    if (this.#reader) process.stdin.destroy();
  }
}

/** What a plan relies on, other than load. */
export function layoutOf({ hosts, vms }: Cluster): string {
  const placed = vms.filter(({ state }) => state !== 'waiting');
  return JSON.stringify([
    hosts.map(({ name, state }) => [name, state].join()).sort(),
    placed.map(({ name, state, host, store, migratingTo }) => [name, state, host, store, migratingTo].join()).sort(),
  ]);
}

/** A label may match more than was meant, so outside jobs only a name can stop or suspend a VM. */
export function refuseUnnamedStops({ cluster, wanted, wantedBy }: Problem, goal: Goal): void {
  const named = new Set<unknown>(Object.keys(goal.vms ?? {}));
  for (const rule of goal.rules ?? []) {
    for (const [kind, body] of Object.entries<unknown>(rule)) {
      if (!['ready', 'sleeping', 'killed'].includes(kind)) continue;
      for (const name of [isMapping(body) ? body.vms : body].flat()) named.add(name);
    }
  }
  for (const [index, by] of wantedBy) {
    const { name, job } = cluster.vms[index];
    if (wanted[index] === 'running' || job !== undefined || named.has(name)) continue;
    throw new InputError(
      `${name} would be ${wanted[index]} because ${by}. It is in no job, so ask for that by its name.`,
    );
  }
}
