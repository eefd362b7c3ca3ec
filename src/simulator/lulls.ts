import type { Clock } from '../controller/clock.ts';

/** Longer than any built-in policy looks back. */
const LULL_MS = 6 * 3_600_000;
const ROUNDS_PER_DOUBLING = 100;

/** A job that a link starves may run for months. While nothing at all changes, the loop's rounds are spaced out. */
export class Lulls {
  private readonly clock: Clock;
  private readonly setInterval: (seconds?: number) => void;
  private sinceMs = 0;
  private nextMs = LULL_MS;

  /** `setInterval` is called with nothing to restore the usual one. */
  constructor(clock: Clock, setInterval: (seconds?: number) => void) {
    this.clock = clock;
    this.setInterval = setInterval;
  }

  readonly noteChange = (): void => {
    if (this.nextMs > LULL_MS) this.setInterval();
    this.sinceMs = this.clock.nowMs();
    this.nextMs = LULL_MS;
  };

  noteRound(): void {
    if (this.clock.nowMs() - this.sinceMs < this.nextMs) return;
    this.setInterval(this.nextMs / 1000 / ROUNDS_PER_DOUBLING);
    this.nextMs *= 2;
  }
}
