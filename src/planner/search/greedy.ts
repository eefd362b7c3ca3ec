import { append, range } from '../../core/collections.ts';
import { NOWHERE } from '../../core/problem.ts';
import type { Random } from '../../core/random.ts';
import { obligationsOf, type Fault } from '../bounds/obligations.ts';
import type { Assignment } from './assignment.ts';
import type { Candidate } from './candidate.ts';
import { cheapestCures } from './cures.ts';
import { Isolation } from './terms/isolation.ts';
import type { Legs } from './timing/legs.ts';
import { Slots } from './timing/slots.ts';
import type { Space } from './space.ts';
import { Strays } from './terms/terms.ts';
import { queueAt } from '../bounds/queues.ts';

/** A VM's scan of the hosts ends once this many could take it at once, or this many have been looked at. */
const ENOUGH_CHOICES = 12;
const ENOUGH_WITH_PENALTIES = 256;
const PATIENCE_WHEN_CROWDED = 200;
const GATHERING_CHOICES = 8;
/** It offers to pause after so many VMs. */
const SLICE = 128;
const LAST_RESORT = 1e9;
/** On a network of links, each earlier arrival on a host is guessed to delay the next by this many typical migrations. */
const LINK_WAIT = 0.2;

/** Builds a first plan. Each host's departures are queued in their best order, and then look for hosts that are free then. */
class GreedyPlacer {
  /** When each VM's migration is meant to start. */
  readonly starts = new Map<number, number>();
  private readonly space: Space;
  private readonly assignment: Assignment;
  private readonly legs: Legs;
  private readonly random: Random;
  private readonly slots: Slots | undefined;
  private readonly tightness: number;
  private readonly enough: number;
  /** What each place would hold if nothing left it. */
  private readonly busyLoad: Float64Array;
  private readonly load: Float64Array;
  private readonly allPlaces: readonly number[];

  constructor({ space, assignment, legs }: Candidate, random: Random) {
    this.space = space;
    this.assignment = assignment;
    this.legs = legs;
    this.random = random;
    this.slots = space.slotsPerHost < Infinity ? new Slots(space) : undefined;
    // In a crowded cluster VMs are packed tightly, so that the last ones fit. Otherwise they are spread.
    this.tightness = (space.isCrowded ? 1 : -1) * 1e-3;
    this.enough = assignment.terms.some(({ soft }) => soft) ? ENOUGH_WITH_PENALTIES : ENOUGH_CHOICES;
    this.busyLoad = space.restingLoad.slice();
    this.load = new Float64Array(space.width);
    this.allPlaces = range(space.placeCount);
  }

  /** Largest first. A VM that is not `forced` moves only to where it overloads nothing and breaks no rule. */
  *placeAll(vms: Iterable<number>, forced: ReadonlySet<number>): Generator<void, void> {
    const { action } = this.space;
    const movers = [...vms].filter((vm) => action[vm] && action[vm] !== 'stop');
    const size = new Map(movers.map((vm) => [vm, this.sizeOf(vm)]));
    // Suspends go first, since they only make room. Resumes come next, to claim the hosts that hold their images.
    const turn = (vm: number): number => (action[vm] === 'suspend' ? 0 : action[vm] === 'resume' ? 1 : 2);
    movers.sort((a, b) => turn(a) - turn(b) || size.get(b)! - size.get(a)!);
    if (this.slots) this.queueDepartures(movers, this.slots);
    for (const [done, vm] of movers.entries()) {
      this.place(vm, this.bestPlace(vm, !forced.has(vm)));
      if (done % SLICE === SLICE - 1) yield;
    }
  }

  /** Brings running VMs together on one of their hosts, or on another if that is cheaper than making room there. */
  gather({ vms }: Strays): boolean {
    const { assignment, space, random } = this;
    const candidates = space.domains.candidates(vms[0]);
    const others = candidates.length > 0 ? range(GATHERING_CHOICES).map(() => random.pick(candidates)) : [];
    let [best, least] = [-1, Infinity];
    for (const host of new Set([...vms.slice(0, GATHERING_CHOICES).map((vm) => assignment.to[vm]), ...others])) {
      if (!vms.every((vm) => space.mayEnd(vm, host))) continue;
      for (const vm of vms) assignment.set(vm, host);
      if (assignment.delta < least) [best, least] = [host, assignment.delta];
      assignment.undo();
    }
    if (best >= 0) for (const vm of vms) if (assignment.to[vm] !== best) this.place(vm, best);
    return best >= 0;
  }

  /** The VMs that crowd one that wants its host to itself, and has found no empty one. */
  strangers({ vms }: Fault): number[] {
    const { assignment, space } = this;
    return vms.filter((vm) => {
      const claimants = assignment.occupancy!.claimantsOf(assignment.to[vm]);
      return (
        assignment.to[vm] === space.problem.origin[vm] &&
        claimants.some(({ members, soft }) => !soft && !members.has(vm))
      );
    });
  }

  private queueDepartures(movers: readonly number[], slots: Slots): void {
    const { origin, seconds } = this.space.problem;
    const queues = new Map<number, number[]>();
    for (const vm of movers) if (this.space.action[vm] === 'migrate') append(queues, origin[vm], vm);
    for (const [host, queue] of queues) {
      for (const { vm } of queueAt(this.space.problem, host, queue)) {
        this.starts.set(vm, slots.earliestAt(2 * vm, host, 0, seconds.migrate[vm]));
        slots.book(2 * vm, host, NOWHERE, this.starts.get(vm)!, seconds.migrate[vm]);
      }
    }
  }

  private place(vm: number, place: number): void {
    const { assignment, legs, slots, space } = this;
    const leg = 2 * vm;
    if (place < 0) return slots?.cancel(leg);
    assignment.set(vm, place);
    assignment.commit();
    legs.follow(vm);
    legs.land(leg, this.busyLoad, place * space.width);
    if (!slots || !legs.migrates(leg)) return;
    this.starts.set(vm, (this.starts.get(vm) ?? 0) + this.slotWait(vm, place));
    slots.book(leg, legs.from[leg], place, this.starts.get(vm)!, legs.seconds[leg]);
  }

  private bestPlace(vm: number, optional: boolean): number {
    const { space, assignment, random, allPlaces } = this;
    const { problem } = space;
    const places = space.action[vm] === 'suspend' ? allPlaces : space.domains.candidates(vm);
    const terms = assignment.termsOf(vm);
    const example = problem.example?.[vm] ?? -1;
    const groupHosts = this.hostsWithParty(vm);
    const hints = [problem.origin[vm], example];
    for (const term of terms) hints.push(term.suggest(vm, assignment.hosts, random));
    for (const host of groupHosts) hints.push(host);
    const first = random.below(places.length);
    let [best, least, choices] = [-1, Infinity, 0];
    let [fallback, leastOverload] = [-1, Infinity];
    for (let offset = -hints.length; offset < places.length && choices < this.enough; offset++) {
      if (
        offset > PATIENCE_WHEN_CROWDED &&
        (best >= 0 || (optional && terms.some((term) => term instanceof Isolation)))
      )
        break;
      if (offset === 0 && choices > 0 && groupHosts.length > 0) break;
      const place = offset < 0 ? hints[hints.length + offset] : places[(first + offset) % places.length];
      if (place < 0 || place === assignment.to[vm] || (place >= space.hostCount && places !== allPlaces)) continue;
      const overload = assignment.overloadChange(vm, place, 1);
      if ((overload > 0 && (optional || overload >= leastOverload)) || !space.mayEnd(vm, place)) continue;
      if (overload > 0) {
        [fallback, leastOverload] = [place, overload];
        continue;
      }
      const wait = this.waitSeconds(vm, place);
      assignment.set(vm, place);
      const change = assignment.delta + (assignment.stakes?.withheld ?? 0);
      const breaksRule =
        assignment.breaksRule ||
        terms.some((term) => term instanceof Isolation && !term.soft && term.blames(vm, assignment.hosts));
      assignment.undo();
      if (breaksRule && optional) continue;
      if (wait === 0 && !breaksRule) choices++;
      const tieBreak = place === example ? -0.01 : this.tightness * this.spareShare(vm, place);
      const price = (breaksRule ? LAST_RESORT : 0) + change + space.perSecond * wait + tieBreak;
      if (price < least) [best, least] = [place, price];
      // No other host can beat its own for a suspend or a resume that need not wait.
      if (place === problem.origin[vm] && choices > 0 && example < 0 && this.isBestAtHome(vm)) break;
    }
    return best >= 0 ? best : fallback;
  }

  /** Some hosts of the group in which the VMs that this one must stay with already are. */
  private hostsWithParty(vm: number): number[] {
    const { assignment, random } = this;
    const party = assignment.termsOf(vm).find((term) => term instanceof Strays);
    const peer =
      party?.value === 0 ? party.vms.find((other) => other !== vm && assignment.hosts[other] >= 0) : undefined;
    const group = peer === undefined ? [] : party!.neighbours(assignment.hosts[peer]);
    const first = random.below(group.length);
    const hosts = group.slice(first, first + PATIENCE_WHEN_CROWDED);
    return hosts.concat(group.slice(0, Math.min(first, PATIENCE_WHEN_CROWDED - hosts.length)));
  }

  private isBestAtHome(vm: number): boolean {
    const { space } = this;
    const home = space.problem.origin[vm];
    const isQuickest = space.seconds(vm, home, home) < space.seconds(vm, home, NOWHERE);
    return isQuickest && this.assignment.termsOf(vm).length === 1;
  }

  private sizeOf(vm: number): number {
    const { width, landing, perTypicalVm } = this.space;
    let size = 0;
    for (let dimension = 0; dimension < width; dimension++)
      size += landing[vm * width + dimension] * perTypicalVm[dimension];
    return size;
  }

  /** How long after its turn at its source a migration would find a slot at the place. */
  private slotWait(vm: number, place: number): number {
    const { slots, space } = this;
    if (!slots || space.action[vm] !== 'migrate') return 0;
    const [from, turn] = [space.problem.origin[vm], this.starts.get(vm) ?? 0];
    return slots.earliest(2 * vm, from, place, turn, space.seconds(vm, from, place)) - turn;
  }

  /** A guess at how long the VM would wait for the place. */
  private waitSeconds(vm: number, place: number): number {
    const { space, legs } = this;
    const boot = space.bootSeconds[place] * (legs.into[place].length > 0 ? 1 : 2);
    const onLinks = space.problem.network.linkMbps.length > 0 && space.action[vm] === 'migrate';
    const queue = onLinks ? legs.into[place].length * space.typicalSeconds * LINK_WAIT : this.slotWait(vm, place);
    return boot + queue + this.roomWait(vm, place);
  }

  /** When enough of the place's departures would have ended, if each began at once. */
  private roomWait(vm: number, place: number): number {
    const { space, legs, load } = this;
    for (let dimension = 0; dimension < space.width; dimension++)
      load[dimension] = this.busyLoad[place * space.width + dimension];
    let time = 0;
    while (!legs.fits(2 * vm, place, load, 0)) {
      let next = Infinity;
      for (const leg of legs.outOf[place]) if (legs.seconds[leg] > time) next = Math.min(next, legs.seconds[leg]);
      if (next === Infinity) return time + space.typicalSeconds;
      time = next;
      for (const leg of legs.outOf[place]) if (legs.seconds[leg] === time) legs.leave(leg, load, 0);
    }
    return time;
  }

  private spareShare(vm: number, place: number): number {
    const { width, endCapacity, landing } = this.space;
    let share = 0;
    for (let dimension = 0, at = place * width; dimension < width; dimension++, at++) {
      if (endCapacity[at] === Infinity || endCapacity[at] === 0) continue;
      share += 1 - (this.assignment.load[at] + landing[vm * width + dimension]) / endCapacity[at];
    }
    return share;
  }
}

/** Sends each VM that has to act, and the cheapest cure of each fault, to the best place that it sees. */
export function* placeGreedily(candidate: Candidate, random: Random): Generator<void, void> {
  const { space, assignment, legs } = candidate;
  const { problem } = space;
  const { stateChanges, evacuees, faults } = obligationsOf(problem);
  const forced = new Set([...stateChanges, ...evacuees.keys()]);
  const placer = new GreedyPlacer(candidate, random);
  const isAtHome = (vm: number): boolean => space.keepsRunning[vm] === 1 && !legs.active.has(2 * vm);
  const gathered = new Set<number>();
  for (const term of assignment.terms) {
    if (
      !(term instanceof Strays) ||
      term.soft ||
      term.value === 0 ||
      term.primitive.groups ||
      !term.vms.every(isAtHome)
    )
      continue;
    if (placer.gather(term)) for (const vm of term.vms) gathered.add(vm);
  }
  const movers = [...forced, ...cheapestCures(problem)].filter((vm) => !gathered.has(vm));
  yield* placer.placeAll(new Set(movers), forced);
  if (assignment.occupancy) yield* placer.placeAll(new Set(faults.flatMap((fault) => placer.strangers(fault))), forced);
  candidate.retime((vm) => placer.starts.get(vm) ?? 0);
}
