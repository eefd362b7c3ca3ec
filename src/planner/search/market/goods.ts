import { largest, range, sumOf } from '../../../core/collections.ts';
import type { Space } from '../space.ts';

/**
 * What the market trades: the arrival of a VM of some size. Good `2 * size + 1` is prompt, which means that it finds room
 * at once, so that its source can count on the room that it frees. Good `2 * size` may have to wait.
 */
export class Goods {
  readonly count: number;
  /** -1 for a VM that is not traded. */
  readonly sizeOf: Int32Array;
  /** The most that a VM of each size needs, at `size * width + dimension`, and the longest that it takes to migrate. */
  readonly amounts: Float64Array;
  readonly seconds: Int32Array;
  /** Set for the sizes of VMs that migrate. The others need no slot, and are never prompt, since they free no room. */
  readonly migrates: Uint8Array;
  readonly prices: Float64Array;
  /** For each good, how many more are on offer than are taken. */
  readonly excess: Int32Array;
  readonly newcomers: readonly number[];

  constructor(space: Space, sizeOf: Int32Array) {
    const { width, landing, problem } = space;
    const vms = space.choosers.filter((vm) => sizeOf[vm] >= 0);
    this.count = 2 * (largest(sizeOf) + 1);
    this.sizeOf = sizeOf;
    this.amounts = new Float64Array((this.count / 2) * width);
    this.seconds = new Int32Array(this.count / 2);
    this.migrates = new Uint8Array(this.count / 2);
    for (const vm of vms) {
      const size = sizeOf[vm];
      this.migrates[size] = space.keepsRunning[vm];
      this.seconds[size] = Math.max(this.seconds[size], problem.seconds.migrate[vm]);
      for (let dimension = 0, at = size * width; dimension < width; dimension++, at++) {
        this.amounts[at] = Math.max(this.amounts[at], landing[vm * width + dimension]);
      }
    }
    // At first, placing a typical VM is guessed to take one more migration.
    this.prices = Float64Array.from(range(this.count), (good) => {
      const typicalVms = sumOf(range(width), (at) => this.amounts[(good >> 1) * width + at] * space.perTypicalVm[at]);
      return (space.typicalSeconds * typicalVms) / width;
    });
    this.excess = new Int32Array(this.count);
    this.newcomers = vms.filter((vm) => !space.keepsRunning[vm]);
    for (const vm of this.newcomers) this.excess[this.of(2 * vm)]++;
  }

  /** The good that a departure puts on the market. A departure is `2 * vm`, plus one if it is prompt. */
  of(departure: number): number {
    return 2 * this.sizeOf[departure >> 1] + (departure & 1);
  }
}
