import { ofKind } from '../../../core/primitives.ts';
import { NOWHERE } from '../../../core/problem.ts';
import type { Assignment } from '../assignment.ts';
import { discard, IndexSet } from '../index-set.ts';
import { Isolation } from '../terms/isolation.ts';
import type { Space } from '../space.ts';
import { Clashes } from '../terms/terms.ts';

/** What a second of lateness weighs against a second of cost. */
const LATENESS_WEIGHT = 8;

export function vmOfLeg(leg: number): number {
  return leg >> 1;
}

export function isSecondLeg(leg: number): boolean {
  return (leg & 1) === 1;
}

/** The actions that an assignment implies. Leg `2 * vm` is a VM's first action, and the next leaves its pivot. */
export class Legs {
  readonly space: Space;
  readonly assignment: Assignment;
  readonly active: IndexSet;
  readonly from: Int32Array;
  readonly to: Int32Array;
  readonly seconds: Int32Array;
  /** For each place, the legs that arrive there, by rank, and those that leave. */
  readonly into: number[][];
  readonly outOf: number[][];
  /** What each place holds at time 0. */
  readonly startLoad: Float64Array;
  /** The makespan to beat, when that is the objective. */
  targetEnd = Infinity;
  /** Set for the VMs that some rule keeps off the hosts of certain others at all times. */
  readonly hasRivals: Uint8Array;
  private readonly windows = new Map<number, { latestStart: number; latestEnd: number }>();

  constructor(assignment: Assignment) {
    const { space } = assignment;
    this.space = space;
    this.assignment = assignment;
    this.active = new IndexSet(2 * space.vmCount);
    this.from = new Int32Array(2 * space.vmCount);
    this.to = new Int32Array(2 * space.vmCount);
    this.seconds = new Int32Array(2 * space.vmCount);
    this.into = space.natives.map(() => []);
    this.outOf = space.natives.map(() => []);
    this.startLoad = space.restingLoad.slice();
    this.hasRivals = new Uint8Array(space.vmCount).fill(Number(assignment.occupancy?.continuous ?? false));
    for (const term of assignment.terms) {
      if (term instanceof Clashes && term.primitive.continuous) for (const vm of term.vms) this.hasRivals[vm] = 1;
    }
    space.action.forEach((action, vm) => action === 'stop' && this.follow(vm));
    for (const primitive of ofKind(space.problem, 'timeWindow')) {
      for (const vm of primitive.vms) {
        const known = this.windows.get(vm);
        this.windows.set(vm, {
          latestStart: Math.min(primitive.latestStart ?? Infinity, known?.latestStart ?? Infinity),
          latestEnd: Math.min(primitive.latestEnd ?? Infinity, known?.latestEnd ?? Infinity),
        });
      }
    }
  }

  /** Brings a VM's legs in line with the assignment. */
  follow(vm: number): void {
    const [origin, to, via] = [this.space.problem.origin[vm], this.assignment.to[vm], this.assignment.via[vm]];
    const action = this.space.action[vm];
    this.remove(2 * vm);
    this.remove(2 * vm + 1);
    if (via >= 0) {
      this.add(2 * vm, origin, via);
      this.add(2 * vm + 1, via, to);
    } else if (action === 'stop' || to !== (action === 'migrate' ? origin : NOWHERE)) this.add(2 * vm, origin, to);
  }

  migrates(leg: number): boolean {
    return this.space.keepsRunning[vmOfLeg(leg)] === 1;
  }

  /** Whether a place has room for a leg's VM beside `load`, whose amounts for that place begin at `offset`. */
  fits(leg: number, place: number, load: Float64Array, offset: number): boolean {
    const { width, landing, duringCapacity } = this.space;
    for (let dimension = 0; dimension < width; dimension++) {
      const amount = landing[vmOfLeg(leg) * width + dimension];
      if (amount > 0 && load[offset + dimension] + amount > duringCapacity[place * width + dimension]) return false;
    }
    return true;
  }

  land(leg: number, load: Float64Array, offset: number, sign = 1): void {
    const { width, landing } = this.space;
    for (let dimension = 0; dimension < width; dimension++) {
      load[offset + dimension] += sign * landing[vmOfLeg(leg) * width + dimension];
    }
  }

  leave(leg: number, load: Float64Array, offset: number): void {
    const { width, landing, leaving } = this.space;
    const amounts = isSecondLeg(leg) ? landing : leaving;
    for (let dimension = 0; dimension < width; dimension++) {
      load[offset + dimension] -= amounts[vmOfLeg(leg) * width + dimension];
    }
  }

  /** Whether a rule keeps these two VMs off one host at all times. */
  mayNotMeet(vm: number, other: number): boolean {
    if (!this.hasRivals[other]) return false;
    for (const term of this.assignment.termsOf(vm)) {
      if (!(term instanceof Clashes) || !term.primitive.continuous || term.primitive.groups) continue;
      if (term.areRivals(vm, other) && this.assignment.termsOf(other).includes(term)) return true;
    }
    return this.assignment.occupancy?.continuous === true && (this.shuns(vm, other) || this.shuns(other, vm));
  }

  /** By how many seconds a leg that starts then misses its VM's time window. */
  lateness(leg: number, start: number): number {
    const window = this.windows.size > 0 && this.windows.get(vmOfLeg(leg));
    return window ? Math.max(0, start - window.latestStart, start + this.seconds[leg] - window.latestEnd) : 0;
  }

  /** What a leg that starts then adds to the search's objective. */
  price(leg: number, start: number): number {
    const { perMigration, perSecond } = this.space;
    const end = start + this.seconds[leg];
    const late = this.lateness(leg, start) + (end > this.targetEnd ? end - this.targetEnd : 0);
    const surcharge = late > 0 ? LATENESS_WEIGHT * (late + this.space.typicalSeconds / 4) : 0;
    return (this.migrates(leg) ? perMigration : 0) + perSecond * end + surcharge;
  }

  /** What a VM's present legs add to the search's objective if none of them waits. */
  untimedPrice(vm: number): number {
    if (!this.active.has(2 * vm)) return 0;
    const pivots = this.active.has(2 * vm + 1);
    return this.space.price(vm, this.to[pivots ? 2 * vm + 1 : 2 * vm], pivots ? this.to[2 * vm] : NOWHERE);
  }

  /** Whether `leg` has the first claim on room and on the network. */
  outranks(leg: number, other: number): boolean {
    const { rank } = this.assignment;
    return (rank[vmOfLeg(leg)] - rank[vmOfLeg(other)] || leg - other) < 0;
  }

  insertByRank(queue: number[], leg: number): void {
    let place = queue.push(leg) - 1;
    for (; place > 0 && this.outranks(leg, queue[place - 1]); place--) queue[place] = queue[place - 1];
    queue[place] = leg;
  }

  private shuns(vm: number, other: number): boolean {
    return this.assignment
      .termsOf(vm)
      .some((term) => term instanceof Isolation && term.continuous && !term.members.has(other));
  }

  private add(leg: number, from: number, to: number): void {
    this.active.toggle(leg, true);
    this.from[leg] = from;
    this.to[leg] = to;
    this.seconds[leg] = this.space.seconds(vmOfLeg(leg), from, to);
    if (from >= 0) this.outOf[from].push(leg);
    this.holdUnshrunk(leg, 1);
    if (to >= 0) this.insertByRank(this.into[to], leg);
  }

  private remove(leg: number): void {
    if (!this.active.has(leg)) return;
    this.active.toggle(leg, false);
    if (this.from[leg] >= 0) discard(this.outOf[this.from[leg]], leg);
    if (this.to[leg] >= 0) discard(this.into[this.to[leg]], leg);
    this.holdUnshrunk(leg, -1);
  }

  /** A VM that stays shrinks at once, but one that migrates holds its present amounts until it has left. */
  private holdUnshrunk(leg: number, sign: number): void {
    const { width, leaving, landing } = this.space;
    const vm = vmOfLeg(leg);
    if (isSecondLeg(leg) || !this.migrates(leg)) return;
    for (let dimension = 0; dimension < width; dimension++) {
      const shrinkage = leaving[vm * width + dimension] - landing[vm * width + dimension];
      if (shrinkage > 0) this.startLoad[this.from[leg] * width + dimension] += sign * shrinkage;
    }
  }
}
