import type { Clock } from '../../controller/clock.ts';

export interface Work {
  /** At a rate of 1. */
  readonly lengthMs: number;
  readonly onDone: () => void;
}

/** A timer for work whose rate may change on the way: a guest's task, or a copy over shared links. */
export class PacedWork {
  work?: Work;
  private readonly clock: Clock;
  private doneMs = 0;
  private rate: number;
  private sinceMs = 0;
  private cancelTimer?: () => void;

  constructor(clock: Clock, rate: number) {
    this.clock = clock;
    this.rate = rate;
  }

  get progressMs(): number {
    return this.work ? this.doneMs + this.rate * (this.clock.nowMs() - this.sinceMs) : 0;
  }

  set(work: Work | undefined, doneMs = 0): void {
    this.work = work;
    this.doneMs = doneMs;
    this.sinceMs = this.clock.nowMs();
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    if (!work || this.rate === 0) return;
    this.cancelTimer = this.clock.after((work.lengthMs - doneMs) / this.rate, () => {
      this.work = this.cancelTimer = undefined;
      work.onDone();
    });
  }

  /** Milliseconds of work for each millisecond. */
  setRate(rate: number): void {
    if (rate === this.rate) return;
    const { progressMs } = this;
    this.rate = rate;
    this.set(this.work, progressMs);
  }
}
