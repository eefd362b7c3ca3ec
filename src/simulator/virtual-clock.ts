import { setImmediate as turnOfEventLoop } from 'node:timers/promises';
import type { Clock } from '../controller/clock.ts';

interface Instant {
  readonly atMs: number;
  /** In the order in which they were set. A cancelled one leaves a hole. */
  readonly callbacks: ((() => void) | undefined)[];
  live: number;
}

/** Time that jumps to the next timer whenever nothing else can happen. It starts at zero. */
export class VirtualClock implements Clock {
  private timeMs = 0;
  private readonly instants = new Map<number, Instant>();
  /** A binary heap, earliest first. */
  private readonly heap: Instant[] = [];
  private readonly holds = new Set<Promise<unknown>>();

  nowMs(): number {
    return this.timeMs;
  }

  after(delayMs: number, callback: () => void): () => void {
    const atMs = this.timeMs + Math.max(0, delayMs);
    const instant = this.instants.get(atMs) ?? this.open(atMs);
    const index = instant.callbacks.push(callback) - 1;
    instant.live++;
    return () => {
      if (instant.callbacks[index]) instant.live--;
      instant.callbacks[index] = undefined;
    };
  }

  /** Keeps time still until work that takes real time, in another thread for example, has ended. */
  hold<T>(work: Promise<T>): Promise<T> {
    const release = (): void => void this.holds.delete(settled);
    const settled = work.then(release, release);
    this.holds.add(settled);
    return work;
  }

  /** Lets time pass until the promise settles. All the timers of one instant fire before any promise reacts. */
  async run<T>(work: Promise<T>): Promise<T> {
    let settled = false;
    const settle = (): boolean => (settled = true);
    void work.then(settle, settle);
    for (await turnOfEventLoop(); !settled; await turnOfEventLoop()) {
      if (this.holds.size > 0) await Promise.all(this.holds);
      else this.fireNext();
    }
    return work;
  }

  private fireNext(): void {
    let instant = this.takeEarliest();
    while (instant.live === 0) instant = this.takeEarliest();
    this.timeMs = instant.atMs;
    for (const callback of instant.callbacks) callback?.();
  }

  private open(atMs: number): Instant {
    const { heap } = this;
    const instant: Instant = { atMs, callbacks: [], live: 0 };
    this.instants.set(atMs, instant);
    let at = heap.length;
    for (; at > 0 && heap[(at - 1) >> 1].atMs > atMs; at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1];
    return (heap[at] = instant);
  }

  private takeEarliest(): Instant {
    const { heap } = this;
    const [earliest] = heap;
    const last = heap.pop();
    if (!last) throw new Error('The simulation waits for something that will never happen.');
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && heap[child + 1].atMs < heap[child].atMs) child++;
      if (heap[child].atMs >= last.atMs) break;
      heap[at] = heap[child];
    }
    if (heap.length > 0) heap[at] = last;
    this.instants.delete(earliest.atMs);
    return earliest;
  }
}
