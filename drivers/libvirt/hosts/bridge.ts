import { fork, type ChildProcess } from 'node:child_process';
import { siblingModule } from '../../../src/plugin/backend/index.ts';
import { ERROR } from '../constants.ts';
import { LibvirtError } from '../errors.ts';
import type * as calls from '../native/calls.ts';
import type { Answer, Question } from '../native/child.ts';

type Calls = typeof calls;
export type CallName = keyof Calls;
export type ParametersOf<N extends CallName> = Parameters<Calls[N]> extends [unknown, ...infer Rest] ? Rest : never;
export type ResultOf<N extends CallName> = Awaited<ReturnType<Calls[N]>>;

export interface CallOptions {
  /**
   * How long the host may be silent. A call is many exchanges, so a host with many VMs may take longer in all.
   * This and `signal` stop the waiting. The host may still carry out what it has already been asked.
   */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  readonly onProgress?: (fraction: number) => void;
}

/** A child that has been stuck in a call for this long is replaced, which is the only way to free the thread. */
const REPLACE_AFTER_MS = 120_000;
/** However lively the host is, a call takes at most this many times its timeout. */
const MOST_TIMEOUTS = 6;
const MAX_THREADS = 1024;

interface Child {
  readonly process: ChildProcess;
  readonly waiting: Map<number, (answer: Answer) => void>;
  /** Calls that were given up and have not returned. */
  readonly abandonedAtMs: Map<number, number>;
  /** Settles once the library is loaded. Until then, a delay is not the host's. */
  readonly ready: Promise<unknown>;
}

/** Runs libvirt calls for any number of hosts in one child process, which starts when it is first needed. */
export class Bridge {
  readonly #threads: number;
  readonly #children = new Set<Child>();
  #current?: Child;
  #nextId = 0;
  #closed = false;

  constructor(hostCount: number) {
    this.#threads = Math.min(MAX_THREADS, 128 + 4 * hostCount);
  }

  call<N extends CallName>(
    uri: string,
    name: N,
    parameters: ParametersOf<N>,
    options: CallOptions,
  ): Promise<ResultOf<N>> {
    const { signal, timeoutMs, onProgress } = options;
    if (this.#closed || signal?.aborted) return Promise.reject(new LibvirtError('cancelled', ERROR.noAnswer));
    this.#retireIfStuck();
    const child = (this.#current ??= this.#spawn());
    const id = this.#nextId++;
    const ask = (question: Question) => child.process.send(question, () => {});

    return new Promise((resolve, reject) => {
      let timer: NodeJS.Timeout | undefined;
      const finish = () => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', cancel);
        child.waiting.delete(id);
        this.#review(child);
      };
      const giveUp = (message: string) => {
        child.abandonedAtMs.set(id, performance.now());
        ask({ id, cancel: true });
        finish();
        reject(new LibvirtError(message, ERROR.noAnswer));
      };
      const cancel = () => giveUp('cancelled before the host answered');
      let lastCallMs: number | undefined;
      const rewind = () => {
        if (!timeoutMs || !child.waiting.has(id)) return;
        lastCallMs ??= performance.now() + (MOST_TIMEOUTS - 1) * timeoutMs;
        if (performance.now() > lastCallMs) return;
        clearTimeout(timer);
        const own = setTimeout(() => {
          // If it is this process that was stalled, the answer is waiting to be read.
          setImmediate(
            () => timer === own && child.waiting.has(id) && giveUp(`no answer within ${timeoutMs / 1000} s`),
          );
        }, timeoutMs);
        timer = own;
      };
      void child.ready.then(rewind);
      signal?.addEventListener('abort', cancel);
      child.waiting.set(id, (answer) => {
        if ('alive' in answer) return rewind();
        if ('progress' in answer) return onProgress?.(answer.progress);
        finish();
        if ('error' in answer) reject(new LibvirtError(answer.error.message, answer.error.code, answer.error.detail));
        else resolve(answer.value as ResultOf<N>);
      });
      this.#review(child);
      ask({ id, uri, name, parameters });
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(
      [...this.#children].map((child) => {
        child.process.ref();
        const exited = new Promise((done) => child.process.once('exit', done).once('error', done));
        kill(child);
        return exited;
      }),
    );
  }

  #spawn(): Child {
    const forked = fork(siblingModule(import.meta.url, '../native/child'), {
      // In a session of its own, the child is out of reach of the terminal's Ctrl-C.
      detached: true,
      serialization: 'advanced',
      // The parent's own script, given with --eval, must not run again here.
      execArgv: process.execArgv.filter((word, at, words) =>
        [word, words[at - 1]].some((flag) => /^--(import|require)\b/.test(flag)),
      ),
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      env: { ...process.env, UV_THREADPOOL_SIZE: String(this.#threads), MALLOC_ARENA_MAX: '2', LC_ALL: 'C' },
    });
    const ready = new Promise((done) => forked.once('message', done));
    const child: Child = { process: forked, waiting: new Map(), abandonedAtMs: new Map(), ready };
    const onEnd = (cause: string) => {
      if (!this.#children.delete(child)) return;
      if (this.#current === child) this.#current = undefined;
      kill(child);
      const error = { message: `the libvirt client process ended (${cause})`, code: ERROR.noAnswer };
      for (const [id, deliver] of child.waiting) deliver({ id, error });
    };
    child.process
      .on('message', (answer: Answer) => {
        if ('value' in answer || 'error' in answer) child.abandonedAtMs.delete(answer.id);
        child.waiting.get(answer.id)?.(answer);
      })
      .on('exit', (status, signal) => onEnd(signal ?? `status ${status}`))
      .on('error', (error) => onEnd(error.message));
    this.#children.add(child);
    return child;
  }

  #retireIfStuck(): void {
    const child = this.#current;
    const [oldestMs] = child?.abandonedAtMs.values() ?? [];
    if (!child || oldestMs === undefined || performance.now() - oldestMs < REPLACE_AFTER_MS) return;
    this.#current = undefined;
    this.#review(child);
  }

  /** An idle child does not keep the program alive, and a retired one ends with its last call. */
  #review(child: Child): void {
    if (this.#closed || !this.#children.has(child)) return;
    const hold = child.waiting.size > 0 ? 'ref' : 'unref';
    child.process[hold]();
    child.process.channel?.[hold]();
    if (hold === 'unref' && child !== this.#current) kill(child);
  }
}

/** Kills the child's whole group, so that no ssh is left. */
function kill({ process: { pid } }: Child): void {
  try {
    if (pid) process.kill(-pid, 'SIGKILL');
  } catch {
    // The group has already ended.
  }
}
