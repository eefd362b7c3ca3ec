/** Which VMs the market trades, and which of them it takes to be of one size. */
import { largest, range } from '../../../core/collections.ts';
import type { Assignment } from '../assignment.ts';
import type { Space } from '../space.ts';
import { Clashes, Unplaced, type Term } from '../terms/terms.ts';

/** With more sizes than this, each is traded too seldom for its price to settle. */
const MOST_SIZES = 160;
/** Sizes are chosen on about so many VMs, from this tolerance up. Amounts below this share of a typical VM's differ little. */
const SAMPLE = 2000;
const FINEST = 0.005;
const COARSENING = 1.4;
const NEGLIGIBLE = 0.25;
/** The VMs of a larger `spread` are not traded. */
const MOST_RIVALS = 10;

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
  readonly tolerance: number;
  /** For each VM, the rank of its rounded amount. */
  readonly bands: readonly number[];
  readonly topBand: number;
}

function roundingOf(space: Space, vms: readonly number[], dimension: number, tolerance: number): Rounding {
  const { landing, width, perTypicalVm } = space;
  const perAmount = perTypicalVm[dimension] / NEGLIGIBLE;
  const bands = ranksOf(
    vms.map((vm) => Math.floor(Math.log1p(landing[vm * width + dimension] * perAmount) / tolerance)),
  );
  return { dimension, tolerance, bands, topBand: largest(bands) };
}

/** Splits each size by band, and keeps the order of both. */
function split(sizes: readonly number[], bands: readonly number[]): number[] {
  return ranksOf(bands.map((band, at) => sizes[at] * (bands.length + 1) + band));
}

/** VMs that migrate never share a size with newcomers, which start or resume. */
const kindsOf = (space: Space, vms: readonly number[]): number[] => vms.map((vm) => space.keepsRunning[vm]);

function givesFewSizes(roundings: readonly Rounding[], kinds: readonly number[]): boolean {
  let sizes = kinds;
  return roundings.toReversed().every(({ bands }) => largest((sizes = split(sizes, bands))) < MOST_SIZES);
}

/** Rounds the most varied dimension ever more coarsely, until the sizes are few enough. That dimension comes last. */
function* roundingsFor(space: Space, vms: readonly number[]): Generator<void, Rounding[]> {
  const roundings = range(space.width).map((dimension) => roundingOf(space, vms, dimension, FINEST));
  const kinds = kindsOf(space, vms);
  for (;;) {
    roundings.sort((a, b) => a.topBand - b.topBand);
    if (givesFewSizes(roundings, kinds)) return roundings;
    const { dimension, tolerance } = roundings.pop()!;
    roundings.push(roundingOf(space, vms, dimension, tolerance * COARSENING));
    yield;
  }
}

/** Each VM's size, or -1 for one that is not traded. Sizes are in order, and most neighbours differ little. */
export function* sortIntoSizes(assignment: Assignment): Generator<void, Int32Array> {
  const { space } = assignment;
  const vms = space.choosers.filter((vm) => isTradable(assignment, vm));
  const stride = Math.ceil(vms.length / SAMPLE);
  const sample = vms.filter((_, index) => index % stride === 0);
  let sizes: number[] | undefined;
  for (const { dimension, tolerance } of yield* roundingsFor(space, sample)) {
    yield;
    const { bands } = roundingOf(space, vms, dimension, tolerance);
    sizes = sizes ? split(sizes, bands) : split(bands, kindsOf(space, vms));
  }
  const sizeOf = new Int32Array(space.vmCount).fill(-1);
  sizes?.forEach((size, index) => (sizeOf[vms[index]] = size));
  return sizeOf;
}
