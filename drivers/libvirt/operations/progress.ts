// An operation is cancelled once its progress stops rising. So progress rises for as long as the work comes nearer
// to its end, through all its stages, and no longer.
import type { JobCounters } from '../native/job-calls.ts';

export type OnProgress = ((fraction: number) => void) | undefined;

/** Passes on only what exceeds every earlier value. */
export function rising(onProgress: OnProgress): OnProgress {
  let highest = 0;
  return (fraction) => {
    if (fraction > highest) onProgress?.((highest = fraction));
  };
}

/** For a stage that is the part of the whole between `from` and `to`. */
export function stage(onProgress: OnProgress, from: number, to: number): OnProgress {
  return onProgress && ((fraction) => onProgress(from + (to - from) * fraction));
}

/** The share of what is left that a pass over the memory stands for. */
const WEIGHT = { firstPass: 0.9, laterPass: 0.1 };
/** A pass is a gain if it is this much smaller than the last one that was. */
const GAIN = 0.9;
/** QEMU slows a guest further only after two passes without a gain, and the effect shows in the next. */
const PATIENCE_PASSES = 3;

/** How much of an amount is gone, out of the most that there ever was. */
class Countdown {
  #most = 0;
  share = 0;

  add(remaining: number): void {
    this.#most = Math.max(this.#most, remaining);
    if (this.#most > 0) this.share = Math.max(this.share, 1 - remaining / this.#most);
  }
}

/**
 * Follows a migration or a save. Disks are mirrored first, and advance while less of them is left than ever before.
 * Then memory is sent in passes, each with what the guest changed during the one before. Passes count while they get
 * smaller or QEMU slows the guest further. Both have an end, so a migration that never converges stops rising.
 */
export class TransferProgress {
  readonly #diskWeight: number;
  readonly #disks = new Countdown();
  #pass = { number: 0, sentAtStart: 0, weight: WEIGHT.firstPass, left: new Countdown() };
  #beforePass = 0;
  #sizeToBeat = Infinity;
  #throttle = 0;
  #lastGainAt = 1;

  constructor(copiesDisks: boolean) {
    this.#diskWeight = copiesDisks ? 0.8 : 0;
  }

  add(counters: JobCounters): number {
    if (counters.diskTotal > 0) this.#disks.add(counters.diskRemaining);
    if (counters.memoryTotal > 0) {
      this.#disks.share = 1;
      this.#addMemory(counters);
    }
    return this.#diskWeight * this.#disks.share + (1 - this.#diskWeight) * this.#memoryShare();
  }

  #memoryShare(): number {
    return this.#beforePass + (1 - this.#beforePass) * this.#pass.weight * this.#pass.left.share;
  }

  #addMemory({ pass, memoryTotal, memoryRemaining, memorySent, throttle }: JobCounters): void {
    const ended = this.#pass;
    if (pass <= 1) ended.left.add(memoryTotal);
    else if (pass > ended.number) {
      // The first pass skips empty pages, so its size says nothing about the later ones.
      const size = ended.number > 1 ? (memorySent - ended.sentAtStart) / (pass - ended.number) : Infinity;
      if (size < this.#sizeToBeat || throttle > this.#throttle) this.#lastGainAt = pass;
      if (size < this.#sizeToBeat) this.#sizeToBeat = GAIN * size;
      this.#throttle = Math.max(this.#throttle, throttle);
      ended.left.share = 1;
      this.#beforePass = this.#memoryShare();
      const weight = pass - this.#lastGainAt < PATIENCE_PASSES ? WEIGHT.laterPass : 0;
      this.#pass = { number: pass, sentAtStart: memorySent, weight, left: new Countdown() };
    }
    this.#pass.left.add(memoryRemaining);
  }
}

/**
 * libvirt has no figures for a restore. QEMU uses the processor while it loads memory, and none while its storage
 * hangs, so that stands in: a GiB takes about a second.
 */
export function restoreProgress(cpuSeconds: number, memoryMiB: number): number {
  return cpuSeconds / (cpuSeconds + memoryMiB / 1024);
}
