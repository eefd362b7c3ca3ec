import { largest, range, sumOf } from '../../../core/collections.ts';
import type { Assignment } from '../assignment.ts';
import type { Space } from '../space.ts';
import { Clashes, Unplaced, type Term } from '../terms/terms.ts';

/** With more sizes than this, each is traded too seldom for its price to settle. */
const MOST_SIZES = 160;
/** Sizes are chosen on about so many VMs, from this tolerance up. Amounts below this share of a typical VM's differ little. */
const SAMPLE = 2000;
const FINEST = 0.005;
const MOST_RIVALS = 10;
const COARSENING = 1.4;
const NEGLIGIBLE = 0.25;

/** A few VMs that are on different hosts already, and must stay so, seldom meet by chance. Annealing parts those that do. */
function isKeptApart(term: Term, vm: number, origin: Int32Array): boolean {
  if (!(term instanceof Clashes) || term.primitive.groups || term.vms.length > MOST_RIVALS) return false;
  return origin[vm] < 0 || term.vms.every((other) => other === vm || origin[other] !== origin[vm]);
}

/** Whether the market may place a VM: it is to run, and no rule tells one open host from another. */
export function isTradable(assignment: Assignment, vm: number): boolean {
  const { isChooser, action, domains, problem } = assignment.space;
  const isFree = isChooser[vm] === 1 && action[vm] !== 'suspend' && !domains.isRestricted(vm);
  return (
    isFree && assignment.termsOf(vm).every((term) => term instanceof Unplaced || isKeptApart(term, vm, problem.origin))
  );
}

/** Each value's place among the distinct values, from the least. */
function ranksOf(values: readonly number[]): number[] {
  const ranks = new Map([...new Set(values)].sort((a, b) => a - b).map((value, rank) => [value, rank]));
  return values.map((value) => ranks.get(value)!);
}

/** Amounts in a dimension count as alike if they are within about `tolerance` of each other, as a share. */
interface Rounding {
  readonly dimension: number;
  tolerance: number;
}

function bandsOf({ landing, width, perTypicalVm }: Space, vms: readonly number[], rounding: Rounding): number[] {
  const { dimension, tolerance } = rounding;
  const perAmount = perTypicalVm[dimension] / NEGLIGIBLE;
  return ranksOf(vms.map((vm) => Math.floor(Math.log1p(landing[vm * width + dimension] * perAmount) / tolerance)));
}

/** VMs that migrate never share a size with newcomers, which start or resume. */
function sizesOf(space: Space, vms: readonly number[], roundings: readonly Rounding[]): number[] {
  const [first, ...others] = roundings.map((rounding) => bandsOf(space, vms, rounding));
  const keys = [vms.map((vm) => space.keepsRunning[vm]), ...others];
  return keys.reduce((sizes, key) => ranksOf(key.map((band, at) => sizes[at] * (vms.length + 1) + band)), first);
}

/** Rounds the most varied dimension ever more coarsely, until the sizes are few enough. That dimension comes last. */
function roundingsFor(space: Space, vms: readonly number[]): Rounding[] {
  const roundings = range(space.width).map((dimension) => ({ dimension, tolerance: FINEST }));
  for (;;) {
    roundings.sort((a, b) => largest(bandsOf(space, vms, a)) - largest(bandsOf(space, vms, b)));
    if (largest(sizesOf(space, vms, roundings)) < MOST_SIZES) return roundings;
    roundings.at(-1)!.tolerance *= COARSENING;
  }
}

/**
 * What the market trades: the arrival of a VM of some size. Good `2 * size + 1` is prompt, which means that it finds room
 * at once, so that its source can count on the room that it frees. Good `2 * size` may have to wait.
 */
export class Goods {
  readonly count: number;
  /** -1 for a VM that is not traded. Sizes are in order, and neighbours differ little. */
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

  constructor(assignment: Assignment) {
    const { space } = assignment;
    const { width, landing, vmCount, problem } = space;
    const vms = space.choosers.filter((vm) => isTradable(assignment, vm));
    const stride = Math.ceil(vms.length / SAMPLE);
    const sample = vms.filter((_, index) => index % stride === 0);
    const sizes = sizesOf(space, vms, roundingsFor(space, sample));
    this.count = 2 * new Set(sizes).size;
    this.sizeOf = new Int32Array(vmCount).fill(-1);
    this.amounts = new Float64Array((this.count / 2) * width);
    this.seconds = new Int32Array(this.count / 2);
    this.migrates = new Uint8Array(this.count / 2);
    vms.forEach((vm, index) => {
      const size = (this.sizeOf[vm] = sizes[index]);
      this.migrates[size] = space.keepsRunning[vm];
      this.seconds[size] = Math.max(this.seconds[size], problem.seconds.migrate[vm]);
      for (let dimension = 0, at = size * width; dimension < width; dimension++, at++) {
        this.amounts[at] = Math.max(this.amounts[at], landing[vm * width + dimension]);
      }
    });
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
