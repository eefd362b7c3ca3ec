import { maxMovesOf } from '../../core/balance.ts';
import { appendAt } from '../../core/collections.ts';
import { ofKind } from '../../core/primitives.ts';
import { NOWHERE } from '../../core/problem.ts';
import { obligationsOf } from '../bounds/obligations.ts';
import { settledGroup } from '../problem/domains.ts';
import { changesState, isPerHost } from '../problem/loads.ts';
import { IndexSet } from './index-set.ts';
import { ExcessMoves } from './terms/excess-moves.ts';
import { Isolation, Occupancy } from './terms/isolation.ts';
import type { Space } from './space.ts';
import { Stakes } from './stakes.ts';
import { softRuleTerms } from './terms/soft-rules.ts';
import { Clashes, GroupExcess, Misplacement, Strays, TrafficDistance, Unplaced, type Term } from './terms/terms.ts';

/** Any overload at all counts as this many typical VMs, besides its size. */
const OVERLOAD_STEP = 0.15;
/** In typical migrations: what a fault weighs at first, and what a best-effort search pays to mend one. */
const FAULT_WEIGHT = 2;
const MENDING_WORTH = 40;

const NO_TERMS: readonly Term[] = [];

function termsOf({ problem, action, choosers }: Space, occupancy: Occupancy | undefined): Term[] {
  const terms: Term[] = [];
  for (const vm of choosers) if (action[vm] !== 'migrate') terms.push(new Unplaced(vm, NOWHERE));
  for (const vm of obligationsOf(problem).evacuees.keys()) terms.push(new Unplaced(vm, problem.origin[vm]));
  if (maxMovesOf(problem) < Infinity) {
    const movers = choosers.filter((vm) => action[vm] === 'migrate');
    terms.push(new ExcessMoves(movers, problem.origin, maxMovesOf(problem)));
  }
  for (const primitive of problem.primitives) {
    if (primitive.kind === 'disjoint' && primitive.againstOthers) terms.push(new Isolation(primitive, occupancy!));
    if (primitive.kind === 'disjoint' && primitive.sets.length > 1) terms.push(new Clashes(primitive));
    else if (primitive.kind === 'limit' && !isPerHost(primitive)) terms.push(new GroupExcess(primitive));
    else if (primitive.kind === 'preference' && !primitive.isRule) terms.push(new Misplacement(primitive));
    else if (primitive.kind === 'traffic') terms.push(new TrafficDistance(primitive, problem));
    else if (primitive.kind === 'sameGroup' && settledGroup(problem, primitive) === undefined) {
      terms.push(new Strays(primitive));
    }
  }
  return terms;
}

/**
 * Where each VM ends, and how far that end state is from the goal. It knows nothing of time.
 * Changes are tentative until `commit`, and `delta` is what they add to the weighted faults, prices and penalties.
 */
export class Assignment {
  readonly space: Space;
  /** Each VM's last place, which is its origin if it stays, or NOWHERE. */
  readonly to: Int32Array;
  /** A pivot host, or NOWHERE. */
  readonly via: Int32Array;
  /** Among actions that could start at one time, those of lower rank go first. */
  readonly rank: Float64Array;
  /** The host on which each VM ends running, or NOWHERE. */
  readonly hosts: Int32Array;
  readonly load: Float64Array;
  readonly loadWeight: Float64Array;
  readonly terms: readonly Term[];
  /** Kept only when some VMs want hosts to themselves. */
  readonly occupancy: Occupancy | undefined;
  /** Kept only when there are soft rules. */
  readonly stakes: Stakes | undefined;
  /** The weight with which every fault starts. */
  readonly baseWeight: number;
  /** What a best-effort search pays for each unit of a fault that it may leave. Zero in a full search. */
  readonly mendingWorth: number;
  delta = 0;
  /** Whether a tentative change has made some rule's fault worse. */
  breaksRule = false;
  /** The VMs changed since the last commit, in order, with what they had before. A VM may recur. */
  readonly changed: number[] = [];
  readonly oldTo: number[] = [];
  private readonly oldVia: number[] = [];
  private readonly oldRank: number[] = [];
  /** As of the last commit: places and terms with faults that no plan may have, and with any fault or penalty. */
  readonly invalidPlaces: IndexSet;
  readonly invalidTerms: IndexSet;
  readonly overloadedPlaces: IndexSet;
  readonly unmetTerms: IndexSet;
  private readonly termsByVm: (Term[] | undefined)[];
  /** How much of `load` is of VMs that come from elsewhere. */
  private readonly landed: Float64Array;

  constructor(space: Space, bestEffort: boolean) {
    const { problem, action, vmCount, placeCount } = space;
    this.space = space;
    this.mendingWorth = bestEffort ? MENDING_WORTH * space.typicalSeconds : 0;
    this.baseWeight = FAULT_WEIGHT * (space.typicalSeconds + this.mendingWorth);
    this.to = new Int32Array(vmCount).fill(NOWHERE);
    this.via = this.to.slice();
    this.hosts = this.to.slice();
    this.rank = new Float64Array(problem.seconds.migrate);
    this.load = space.endLoad.slice();
    this.landed = new Float64Array(this.load.length);
    this.loadWeight = new Float64Array(this.load.length).fill(this.baseWeight);
    const isolates = [...ofKind(problem, 'disjoint'), ...ofKind(problem, 'bendable').map(({ wish }) => wish)].some(
      (each) => each.kind === 'disjoint' && each.againstOthers,
    );
    this.occupancy = isolates ? new Occupancy(space.hostCount) : undefined;
    this.terms = [...termsOf(space, this.occupancy), ...softRuleTerms(space, this.occupancy, this.mendingWorth)];
    this.stakes = this.terms.some(({ isRule }) => isRule) ? new Stakes(this) : undefined;
    this.termsByVm = action.map(() => undefined);
    for (let vm = 0; vm < vmCount; vm++)
      if (problem.wanted[vm] === 'running' && problem.cluster.vms[vm].state === 'running')
        this.to[vm] = problem.origin[vm];
    const toTell = action.map((): Term[] | undefined => undefined);
    for (const term of this.terms) {
      const { vms } = term;
      for (let at = 0; at < vms.length; at++) appendAt(this.termsByVm, vms[at], term);
      if (!(term instanceof Clashes && term.countAtOnce(this.to))) for (const vm of vms) appendAt(toTell, vm, term);
    }
    for (let vm = 0; vm < vmCount; vm++) {
      if (this.to[vm] === NOWHERE) continue;
      this.hosts[vm] = this.to[vm];
      const terms = toTell[vm];
      if (terms) for (const term of terms) term.move(vm, NOWHERE, this.to[vm], this.hosts);
      this.occupy(vm, this.to[vm], 1);
    }
    this.undo();
    this.invalidPlaces = new IndexSet(placeCount);
    this.overloadedPlaces = new IndexSet(placeCount);
    this.invalidTerms = new IndexSet(this.terms.length);
    this.unmetTerms = new IndexSet(this.terms.length);
    this.terms.forEach((term, index) => {
      const optional = bestEffort && !(term instanceof Unplaced && changesState(problem, term.vms[0]));
      term.index = index;
      term.tolerated = optional ? term.value : 0;
      term.weight = this.baseWeight;
      this.classifyTerm(term);
    });
    for (let place = 0; place < placeCount; place++) this.classifyPlace(place);
  }

  get valid(): boolean {
    return this.invalidPlaces.items.length === 0 && this.invalidTerms.items.length === 0;
  }

  termsOf(vm: number): readonly Term[] {
    return this.termsByVm[vm] ?? NO_TERMS;
  }

  /** The soft terms' total, in the search's units. */
  get penalty(): number {
    let total = 0;
    for (const index of this.unmetTerms.items) {
      const { soft, value, unitPenalty } = this.terms[index];
      if (soft) total += value * unitPenalty;
    }
    return total * this.space.perPenalty;
  }

  /** How much of the goal is unmet, in typical VMs. */
  get shortfall(): number {
    const { width, endCapacity, perTypicalVm } = this.space;
    let total = 0;
    for (const index of this.unmetTerms.items) if (!this.terms[index].soft) total += this.terms[index].value;
    for (const place of this.overloadedPlaces.items) {
      for (let dimension = 0, at = place * width; dimension < width; dimension++, at++) {
        if (this.load[at] > endCapacity[at]) total += 1 + (this.load[at] - endCapacity[at]) * perTypicalVm[dimension];
      }
    }
    return total;
  }

  isOverloaded(place: number): boolean {
    const { width, endCapacity } = this.space;
    for (let at = place * width, last = at + width; at < last; at++) if (this.load[at] > endCapacity[at]) return true;
    return false;
  }

  /** What adding a VM to a place (`sign` 1), or taking it away (-1), would add to `delta` through overload. */
  overloadChange(vm: number, place: number, sign: number): number {
    const { width, landing, endCapacity, perTypicalVm } = this.space;
    const { load, loadWeight } = this;
    let change = 0;
    for (let dimension = 0, at = place * width; dimension < width; dimension++, at++) {
      const before = load[at] - endCapacity[at];
      const after = before + sign * landing[vm * width + dimension];
      if (before <= 0 && after <= 0) continue;
      const sizeBefore = before > 0 ? OVERLOAD_STEP + before * perTypicalVm[dimension] : 0;
      const sizeAfter = after > 0 ? OVERLOAD_STEP + after * perTypicalVm[dimension] : 0;
      if (this.mendingWorth === 0) {
        change += loadWeight[at] * (sizeAfter - sizeBefore);
        continue;
      }
      // An overload may be left only where nothing arrives that needs the resource.
      const landedAfter = this.landed[at] + (this.isGuest(vm, place) ? after - before : 0);
      change += (this.mendingWorth + (landedAfter > 0 ? loadWeight[at] : 0)) * sizeAfter;
      change -= (this.mendingWorth + (this.landed[at] > 0 ? loadWeight[at] : 0)) * sizeBefore;
    }
    return change;
  }

  set(vm: number, to: number, via = NOWHERE, rank = this.rank[vm]): void {
    const from = this.to[vm];
    this.changed.push(vm);
    this.oldTo.push(from);
    this.oldVia.push(this.via[vm]);
    this.oldRank.push(this.rank[vm]);
    this.delta += this.space.price(vm, to, via) - this.space.price(vm, from, this.via[vm]);
    if (from !== to && from >= 0) this.delta += this.overloadChange(vm, from, -1);
    if (from !== to && to >= 0) this.delta += this.overloadChange(vm, to, 1);
    this.write(vm, to, via, rank);
    if (this.stakes) this.delta += this.stakes.revalue();
  }

  /** What sending a VM to a place would add to `delta`. */
  probe(vm: number, to: number): number {
    const before = this.delta;
    this.set(vm, to);
    const change = this.delta - before;
    this.undoLast();
    this.stakes?.revalue();
    this.delta = before;
    return change;
  }

  undo(): void {
    while (this.changed.length > 0) this.undoLast();
    this.delta = 0;
    this.stakes?.clear();
    this.breaksRule = false;
  }

  commit(): void {
    while (this.changed.length > 0) {
      const vm = this.changed.pop()!;
      this.classifyPlace(this.oldTo.pop()!);
      this.classifyPlace(this.to[vm]);
      this.oldVia.pop();
      this.oldRank.pop();
      for (const term of this.termsOf(vm)) this.classifyTerm(term);
    }
    this.delta = 0;
    this.stakes?.clear();
    this.breaksRule = false;
  }

  private undoLast(): void {
    this.write(this.changed.pop()!, this.oldTo.pop()!, this.oldVia.pop()!, this.oldRank.pop()!);
  }

  private isGuest(vm: number, place: number): boolean {
    return place !== this.space.problem.origin[vm] || this.space.action[vm] !== 'migrate';
  }

  private write(vm: number, to: number, via: number, rank: number): void {
    const from = this.to[vm];
    this.to[vm] = to;
    this.via[vm] = via;
    this.rank[vm] = rank;
    if (from === to) return;
    if (from >= 0) this.addLoad(vm, from, -1);
    if (to >= 0) this.addLoad(vm, to, 1);
    const runs = this.space.action[vm] !== 'suspend';
    if (runs) this.hosts[vm] = to;
    const terms = this.termsByVm[vm];
    if (terms) {
      for (const term of terms) {
        if (!runs && !(term instanceof Unplaced)) continue;
        const before = term.value;
        term.move(vm, from, to, this.hosts);
        this.charge(term, before);
      }
    }
    if (!this.occupancy || !runs) return;
    this.occupy(vm, from, -1);
    this.occupy(vm, to, 1);
  }

  private occupy(vm: number, host: number, sign: number): void {
    if (!this.occupancy || host < 0) return;
    this.occupancy.counts[host] += sign;
    for (const term of this.occupancy.claimantsOf(host)) {
      if (term.members.has(vm)) continue;
      const before = term.value;
      term.meet(host, sign);
      this.charge(term, before);
    }
  }

  private addLoad(vm: number, place: number, sign: number): void {
    const { width, landing } = this.space;
    const tracked = this.mendingWorth > 0 && this.isGuest(vm, place);
    for (let dimension = 0; dimension < width; dimension++) {
      const amount = sign * landing[vm * width + dimension];
      this.load[place * width + dimension] += amount;
      if (tracked) this.landed[place * width + dimension] += amount;
    }
  }

  /** Accounts for a term whose value has just changed. */
  private charge({ soft, isRule, unitPenalty, value, tolerated, weight }: Term, before: number): void {
    if (soft) {
      const change = (value - before) * unitPenalty * this.space.perPenalty;
      this.delta += change;
      if (isRule) this.stakes!.change += change;
      return;
    }
    this.delta +=
      this.mendingWorth * (value - before) + weight * (Math.max(tolerated, value) - Math.max(tolerated, before));
    if (value > before) this.breaksRule = true;
  }

  private classifyTerm(term: Term): void {
    this.unmetTerms.toggle(term.index, term.value > 0);
    this.invalidTerms.toggle(term.index, !term.soft && term.value > term.tolerated);
  }

  private classifyPlace(place: number): void {
    if (place < 0) return;
    const { width, endCapacity } = this.space;
    let invalid = false;
    for (let at = place * width; at < (place + 1) * width; at++) {
      invalid ||= this.load[at] > endCapacity[at] && (this.mendingWorth === 0 || this.landed[at] > 0);
    }
    this.overloadedPlaces.toggle(place, this.isOverloaded(place));
    this.invalidPlaces.toggle(place, invalid);
    if (this.occupancy) for (const term of this.occupancy.claimantsOf(place)) this.classifyTerm(term);
  }
}
