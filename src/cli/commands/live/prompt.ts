import { createInterface } from 'node:readline';
import { printable } from '../../terminal.ts';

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
