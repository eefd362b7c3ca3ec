/** All that the engine knows of time, so that a simulation can replace it. */
export interface Clock {
  nowMs(): number;
  /** Calls back once, never synchronously, unless the returned function is called first. */
  after(delayMs: number, callback: () => void): () => void;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Real time, optionally sped up. It starts from the date, and does not jump when the date is set. */
export function realClock(speed = 1): Clock {
  const startMs = performance.now();
  return {
    nowMs: () => performance.timeOrigin + startMs + (performance.now() - startMs) * speed,
    after(delayMs, callback) {
      let timer: NodeJS.Timeout;
      const arm = (leftMs: number): void => {
        const next = leftMs > LONGEST_TIMER_MS ? (): void => arm(leftMs - LONGEST_TIMER_MS) : callback;
        timer = setTimeout(next, Math.min(leftMs, LONGEST_TIMER_MS));
      };
      arm(delayMs / speed);
      return () => clearTimeout(timer);
    },
  };
}

/** Resolves after the delay, or as soon as the signal is aborted. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const end = (): void => {
      cancel();
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const cancel = clock.after(delayMs, end);
    signal?.addEventListener('abort', end);
  });
}

export type Attempt<T> = { readonly late: boolean } & (
  { readonly ok: true; readonly value: T } | { readonly ok: false; readonly message: string }
);

/**
 * Runs work that may throw or hang. At the deadline the controller is aborted, and after `graceMs` more the work is
 * abandoned. Work gets the controller because its signal is costly to make, and is made only if it is read.
 */
export function withDeadline<T>(
  clock: Clock,
  limits: { readonly deadlineMs: number; readonly graceMs: number },
  work: (controller: AbortController) => Promise<T>,
): Promise<Attempt<T>> {
  return new Promise((resolve) => {
    const controller = new AbortController();
    let late = false;
    let cancel = clock.after(limits.deadlineMs, () => {
      late = true;
      cancel = clock.after(limits.graceMs, () => resolve({ ok: false, late, message: 'no answer' }));
      controller.abort(new Error('the deadline passed'));
    });
    const settle = async (): Promise<void> => {
      try {
        const value = await work(controller);
        resolve({ ok: true, late, value });
      } catch (error) {
        resolve({ ok: false, late, message: messageOf(error) });
      }
      cancel();
    };
    void settle();
  });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export const timeOf = <Ms extends number | undefined>(ms: Ms): Ms extends number ? string : undefined =>
  (ms === undefined ? undefined : new Date(ms).toISOString()) as Ms extends number ? string : undefined;

/** A pause that can be ended early, or brought forward. A wish that comes between pauses holds for the next one. */
export class Wakeup {
  private readonly clock: Clock;
  private dueAtMs = Infinity;
  private rearm?: () => void;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  get isDue(): boolean {
    return this.dueAtMs <= this.clock.nowMs();
  }

  /** Ends the pause by then at the latest. Default: now. */
  by(timeMs = -Infinity): void {
    if (timeMs >= this.dueAtMs) return;
    this.dueAtMs = timeMs;
    this.rearm?.();
  }

  /** Forgets the wishes so far, and has the pause end at this time instead. */
  reset(timeMs = Infinity): void {
    this.dueAtMs = timeMs;
    this.rearm?.();
  }

  pause(): Promise<void> {
    return new Promise((resolve) => {
      let cancel: (() => void) | undefined;
      const end = (): void => {
        this.rearm = undefined;
        resolve();
      };
      this.rearm = () => {
        cancel?.();
        if (this.isDue) end();
        else if (this.dueAtMs < Infinity) cancel = this.clock.after(this.dueAtMs - this.clock.nowMs(), end);
      };
      this.rearm();
    });
  }
}

/** Each caller gets a run of `work` that began after its call. Callers that wait at the same time share one. */
export function coalesce<T>(work: () => Promise<T>): () => Promise<T> {
  let latest: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  const begin = (): Promise<T> => {
    next = undefined;
    return work();
  };
  return () => {
    if (!next) latest = next = latest.then(begin, begin);
    return next;
  };
}

/** Runs the work that it is given one piece at a time, in order. */
export function serialiser(): <T>(work: () => Promise<T>) => Promise<T> {
  let latest: Promise<unknown> = Promise.resolve();
  return (work) => (latest = latest.then(work, work)) as ReturnType<typeof work>;
}
