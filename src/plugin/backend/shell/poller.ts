import { failure, type Failure } from '../preconditions.ts';
import { deadline, rootMessage } from '../failures.ts';
import type { Script } from './quote.ts';
import type { Shell } from './run.ts';

export type Poll<State> = { readonly ok: true; readonly state: State } | Failure;

/** Handshakes are costly, so only so many begin at once. A slow host gives up its place, and goes on without it. */
const PLACES = 32;
const PLACE_HELD_MS = 1000;
/** How long a survey waits for a host that failed last time. Its poll goes on, for the next survey to use. */
const SUSPECT_WAIT_MS = 1000;

let taken = 0;
const waiting: (() => void)[] = [];

async function inTurn<T>(work: () => Promise<T>): Promise<T> {
  if (taken < PLACES) taken++;
  else await new Promise<void>((resolve) => waiting.push(resolve));
  const result = work();
  void within(result, PLACE_HELD_MS, undefined).then(() => {
    const next = waiting.shift();
    if (next) next();
    else taken--;
  });
  return result;
}

function within<T, Late>(promise: Promise<T>, waitMs: number, late: Late): Promise<T | Late> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, waitMs, late);
    void promise.then(resolve).finally(() => clearTimeout(timer));
  });
}

/** Reads one host's state with one script. Callers share polls, and never get one that began before they asked. */
export class Poller<State> {
  #failure?: Failure;
  #running?: Promise<Poll<State>>;
  #queued?: Promise<Poll<State>>;
  readonly #closing = new AbortController();
  readonly #attempt: () => Promise<Poll<State>>;

  /** `parse` throws on output that it cannot read. */
  constructor(shell: Shell, script: () => Script, parse: (output: string) => State, timeoutMs = 30_000) {
    this.#attempt = async () => {
      const result = await shell(script(), { signal: deadline(timeoutMs, this.#closing.signal), graceMs: 300 });
      if (!result.ok) return failure(result.message.replace(/^cancelled: /, ''));
      try {
        return { ok: true, state: parse(result.stdout) };
      } catch (error) {
        return failure(rootMessage(error));
      }
    };
  }

  /** With `patient`, waits in full even for a host that failed last time. */
  read(signal?: AbortSignal, patient = false): Promise<Poll<State>> {
    const suspect = patient ? undefined : this.#failure;
    if (suspect && this.#running) return Promise.resolve(suspect);
    const poll = suspect ? within(this.#poll(), SUSPECT_WAIT_MS, suspect) : this.#poll();
    return new Promise((resolve) => {
      const onAbort = (): void => resolve(failure(rootMessage(signal?.reason)));
      if (signal?.aborted) onAbort();
      signal?.addEventListener('abort', onAbort);
      void poll.then(resolve).finally(() => signal?.removeEventListener('abort', onAbort));
    });
  }

  async close(): Promise<void> {
    this.#closing.abort(new Error('the driver is closed'));
    await this.#running;
  }

  #poll(): Promise<Poll<State>> {
    if (this.#running) {
      return (this.#queued ??= this.#running.then((result) => {
        this.#queued = undefined;
        return result.ok ? (this.#running ?? this.#poll()) : result;
      }));
    }
    return (this.#running = inTurn(this.#attempt).then((result) => {
      this.#running = undefined;
      this.#failure = result.ok ? undefined : result;
      return result;
    }));
  }
}
