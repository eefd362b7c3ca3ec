import { NOWHERE } from '../../core/problem.ts';
import type { Random } from '../../core/random.ts';
import type { Assignment } from './assignment.ts';
import type { Candidate } from './candidate.ts';
import { HostsBySize } from './hosts-by-size.ts';
import { Isolation } from './terms/isolation.ts';
import { vmOfLeg, type Legs } from './timing/legs.ts';
import { wholeOf, type Part } from './parallel/parts.ts';
import type { Space } from './space.ts';
import { Clashes, Strays, type Term } from './terms/terms.ts';

const MAX_CHAIN = 5;
/** How many of a host's VMs are weighed for eviction, and how many hosts are sampled for a VM. */
const MAX_EVICTEES = 24;
const MAX_SAMPLES = 8;
/** How many hosts are looked at for a pivot that would break a cycle of waits. */
const MAX_PIVOTS = 2000;
/** Shares of the tries: those that move a bystander, those that call a migration off, and evictions within the chain. */
const BYSTANDER_SHARE = 0.15;
const HOME_SHARE = 0.5;
const RELATED_SHARE = 0.82;
/** For a VM that must stay with others, the tries that move them all, and of those the ones to the origin of one of them. */
const PARTY_SHARE = 0.5;
const PARTY_HOME_SHARE = 0.8;
/** The share of an eviction's overload that counts, since the next link of the chain may yet relieve it. */
const OVERLOAD_DISCOUNT = 0.45;
/** A chain is given up once it is this many typical migrations too dear. */
const HOPELESS = 0.5;
/** In typical migrations, how far the choice of a VM to evict is left to chance. */
const NOISE = 0.2;
/** A chain that pays only if its neighbours wait less is timed now and then. The higher this, the more seldom. */
const DOUBT = 4;

/**
 * Proposes changes to a candidate. The main one is a chain of evictions: a VM moves, the host that it overloads
 * sheds another, and so on. Swaps, rotations and replacements are all short chains.
 */
export class Mover {
  part: Part;
  private readonly candidate: Candidate;
  private readonly assignment: Assignment;
  private readonly space: Space;
  private readonly legs: Legs;
  private readonly random: Random;
  private readonly hosts: HostsBySize;
  /** The places that the chain has touched. */
  private readonly related: number[] = [];
  private readonly lastChain: number[] = [];

  constructor(candidate: Candidate, random: Random) {
    this.candidate = candidate;
    this.assignment = candidate.assignment;
    this.space = candidate.space;
    this.legs = candidate.legs;
    this.random = random;
    this.hosts = new HostsBySize(candidate.space);
    this.part = wholeOf(candidate.assignment);
  }

  /** Tries one change that adds at most `allowance`. `focus` is the share of tries that go straight at faults. */
  attempt(allowance: number, focus: number): boolean {
    const { random, assignment } = this;
    const faulty = assignment.overloadedPlaces.items.length + assignment.unmetTerms.items.length > 0;
    while (this.related.length > 0) this.related.pop();
    let vm = -1;
    for (
      let draws = 1 / this.part.share;
      draws > 0 && (vm < 0 || !this.part.hasVm[vm]);
      draws -= 0.5 + 0.5 * this.part.share
    ) {
      vm = faulty && random.next() < focus ? this.culprit() : this.anyVm();
    }
    if (vm < 0 || !this.part.hasVm[vm]) return false;
    const kind = random.next();
    const acts = this.legs.active.has(2 * vm);
    if (acts && kind < (this.candidate.exact ? 0.2 : 0.02)) return this.rerank(vm, allowance);
    if (kind > 0.98) return this.changePivot(vm, allowance);
    if (kind > 1 - PARTY_SHARE) {
      const party = assignment.termsOf(vm).find((term) => term instanceof Strays);
      // Moving a party between groups of hosts is dearer to try, and seldom pays.
      if (party && (!party.primitive.groups || kind > 0.9)) return this.moveParty(party, vm, allowance);
    }
    const home = this.space.problem.origin[vm];
    const to = acts && home >= 0 && random.next() < HOME_SHARE ? home : this.promisingPlace(vm);
    if (to < 0 || to === assignment.to[vm] || !this.mayEnd(vm, to)) return false;
    this.shift(vm, to);
    return this.chain(to, allowance);
  }

  /** A VM may always give up migrating. If it has to leave, a term charges for that. */
  private mayEnd(vm: number, place: number): boolean {
    const { space } = this;
    if (!this.part.hasPlace[place]) return false;
    if (space.keepsRunning[vm] && place === space.problem.origin[vm]) return true;
    return (place < space.hostCount || space.action[vm] === 'suspend') && space.mayEnd(vm, place);
  }

  private culprit(): number {
    const { random, assignment } = this;
    const mustMend = !assignment.valid && (assignment.mendingWorth === 0 || random.next() < 0.5);
    const places = (mustMend ? assignment.invalidPlaces : assignment.overloadedPlaces).items;
    const terms = (mustMend ? assignment.invalidTerms : assignment.unmetTerms).items;
    const drawn = random.below(places.length + terms.length);
    if (drawn < places.length) return this.residentOf(places[drawn]);
    const term = assignment.terms[terms[drawn - places.length]];
    const vm = this.blamedBy(term);
    return vm >= 0 && term instanceof Isolation ? this.residentOf(assignment.hosts[vm]) : vm;
  }

  private blamedBy(term: Term): number {
    const { vms } = term;
    const first = this.random.below(vms.length);
    for (let offset = 0; offset < vms.length; offset++) {
      const vm = vms[(first + offset) % vms.length];
      if (term.blames(vm, this.assignment.hosts)) return vm;
    }
    return -1;
  }

  private anyVm(): number {
    const { random, legs } = this;
    const { troubledHosts } = this.candidate;
    if (troubledHosts.length > 0 && random.next() < 0.5) return this.residentOf(random.pick(troubledHosts));
    const kind = random.next();
    if (legs.active.items.length === 0 || kind < (this.candidate.hasGlobalFaults ? 0.4 : 0.02)) {
      return random.pick(this.space.choosers);
    }
    const leg = random.pick(legs.active.items);
    // A bystander's leaving may spare an arrival its wait.
    return kind < BYSTANDER_SHARE && legs.to[leg] >= 0 ? this.residentOf(legs.to[leg]) : vmOfLeg(leg);
  }

  private residentOf(place: number): number {
    const [natives, arrivals] = [this.space.natives[place], this.legs.into[place]];
    const drawn = this.random.below(natives.length + arrivals.length);
    if (drawn < natives.length) return natives[drawn];
    return arrivals.length > 0 ? vmOfLeg(arrivals[drawn - natives.length]) : -1;
  }

  private anyPlace(vm: number): number {
    const { space, random } = this;
    if (space.action[vm] === 'suspend') return random.below(space.placeCount);
    const candidates = this.hosts.of(vm);
    for (let draws = candidates.length > 0 ? 3 / this.part.share : 0; draws > 0; draws--) {
      const place = random.pick(candidates);
      if (this.part.hasPlace[place]) return place;
    }
    return -1;
  }

  /** A place that one of the VM's rules suggests, or the roomiest of a few. */
  private promisingPlace(vm: number): number {
    const { assignment, random } = this;
    const terms = assignment.termsOf(vm);
    const suggested =
      terms.length > 0 && random.next() < 0.7 ? random.pick(terms).suggest(vm, assignment.hosts, random) : -1;
    if (suggested >= 0) return suggested;
    let [best, least] = [-1, Infinity];
    for (let samples = 1 + random.below(MAX_SAMPLES); samples > 0 && least > 0; samples--) {
      const place = this.anyPlace(vm);
      if (place < 0 || place === assignment.to[vm]) continue;
      const overload = assignment.overloadChange(vm, place, 1);
      if (overload < least) [best, least] = [place, overload];
    }
    return best;
  }

  private shift(vm: number, to: number): void {
    const { related, assignment } = this;
    const [from, origin] = [assignment.to[vm], this.space.problem.origin[vm]];
    if (from >= 0) related.push(from);
    if (origin >= 0 && origin !== from) related.push(origin);
    assignment.set(vm, to);
  }

  /** Follows a change that may have crowded a place with evictions, and settles them all. */
  private chain(crowded: number, allowance: number): boolean {
    const { assignment, candidate, random } = this;
    for (const longest = assignment.changed.length - 1 + MAX_CHAIN; ;) {
      const clashes = this.clashOf(assignment.changed.at(-1)!);
      const mayGoOn = assignment.changed.length < longest && (clashes || assignment.isOverloaded(crowded));
      const margin = allowance - assignment.delta;
      if (margin >= 0 && (!mayGoOn || random.next() < 0.5)) return this.conclude(allowance);
      if (!mayGoOn) {
        if (margin + candidate.hiddenSavings(random.next() ** DOUBT) >= 0) return this.conclude(allowance);
        break;
      }
      crowded = clashes
        ? this.evictRival(clashes)
        : this.evictFrom(crowded, margin - Math.min(0, assignment.stakes?.withheld ?? 0));
      if (crowded < 0) break;
    }
    assignment.undo();
    return false;
  }

  /** Settles the chain. If it forms a cycle of waits, it may get a second chance through a pivot. */
  private conclude(allowance: number): boolean {
    const { assignment, candidate, random, lastChain } = this;
    const retries = random.next() < (candidate.valid ? 0.05 : 0.5);
    if (retries) {
      lastChain.length = 0;
      for (const vm of assignment.changed) lastChain.push(vm, assignment.to[vm]);
    }
    if (candidate.settle(allowance)) return true;
    if (!retries || !candidate.deadlocked) return false;
    for (let slot = 0; slot < lastChain.length; slot += 2) assignment.set(lastChain[slot], lastChain[slot + 1]);
    return this.changePivot(lastChain[2 * random.below(lastChain.length / 2)], allowance);
  }

  private clashOf(vm: number): Clashes | undefined {
    for (const term of this.assignment.termsOf(vm)) {
      if (term instanceof Clashes && term.value > term.tolerated && term.blames(vm, this.assignment.hosts)) return term;
    }
    return undefined;
  }

  private evictRival(term: Clashes): number {
    const vm = this.blamedBy(term);
    if (vm < 0 || !this.part.hasVm[vm] || this.assignment.changed.includes(vm)) return -1;
    const to =
      this.related.length > 0 && this.random.next() < 0.5 ? this.random.pick(this.related) : this.promisingPlace(vm);
    if (to < 0 || !this.mayEnd(vm, to)) return -1;
    this.shift(vm, to);
    return to;
  }

  /** Moves the VM whose leaving helps most, give or take, and returns the place that is now the most in doubt. */
  private evictFrom(place: number, margin: number): number {
    const { assignment, space, random, related } = this;
    const { origin } = space.problem;
    const [natives, arrivals] = [space.natives[place], this.legs.into[place]];
    const target = related.length > 0 && random.next() < RELATED_SHARE ? random.pick(related) : NOWHERE;
    const { to: destination } = assignment;
    const { homePrice, awayPrice, typicalSeconds } = space;
    const { hasVm } = this.part;
    const noise = NOISE * typicalSeconds;
    const count = natives.length + arrivals.length;
    let slot = random.below(count);
    let best = -1;
    let bestTo = -1;
    let least = Infinity;
    for (let left = Math.min(count, MAX_EVICTEES); left > 0; left--) {
      slot = (slot === 0 ? count : slot) - 1;
      const isNative = slot < natives.length;
      const vm = isNative ? natives[slot] : vmOfLeg(arrivals[slot - natives.length]);
      if (destination[vm] !== place || !hasVm[vm]) continue;
      let change = assignment.overloadChange(vm, place, -1);
      if (change === 0) continue;
      const goesHome =
        !isNative && origin[vm] >= 0 && origin[vm] !== place && (target === place || random.next() < 0.3);
      const to = goesHome ? origin[vm] : target === place ? NOWHERE : target;
      change +=
        (to >= 0 && to === origin[vm] ? homePrice[vm] : awayPrice[vm]) - space.price(vm, place, assignment.via[vm]);
      if (change >= least) continue;
      change += noise * random.next();
      if (change >= least) continue;
      if (to >= 0) change += assignment.overloadChange(vm, to, 1) * OVERLOAD_DISCOUNT;
      if (change >= least || assignment.changed.includes(vm)) continue;
      best = vm;
      bestTo = to;
      least = change;
    }
    if (best < 0 || least - margin > HOPELESS * space.typicalSeconds) return -1;
    if (bestTo < 0) bestTo = this.promisingPlace(best);
    if (bestTo < 0 || !this.mayEnd(best, bestTo)) return -1;
    related.push(place);
    this.shift(best, bestTo);
    return assignment.isOverloaded(bestTo) ? bestTo : place;
  }

  private rerank(vm: number, allowance: number): boolean {
    const { assignment, legs, random } = this;
    const queue =
      random.next() < 0.5 || legs.from[2 * vm] < 0 ? legs.into[legs.to[2 * vm]] : legs.outOf[legs.from[2 * vm]];
    const other = vmOfLeg(random.pick(random.next() < 0.2 ? legs.active.items : queue));
    if (other === vm) return false;
    assignment.set(vm, assignment.to[vm], assignment.via[vm], assignment.rank[other] + random.next() - 0.5);
    return this.candidate.settle(allowance);
  }

  /** While there are faults, a cycle of waits may be all that is in the way, and the one spare host is worth looking for. */
  private pivotFor(vm: number): number {
    const { assignment, space, random } = this;
    const hosts = assignment.changed.length > 0 && !this.candidate.valid ? this.hosts.of(vm) : [];
    const first = random.below(hosts.length);
    for (let offset = 0; offset < Math.min(hosts.length, MAX_PIVOTS); offset++) {
      const host = hosts[(first + offset) % hosts.length];
      if (assignment.overloadChange(vm, host, 1) === 0 && host !== assignment.to[vm] && space.mayPass(vm, host))
        return host;
    }
    return this.promisingPlace(vm);
  }

  /** Gives a VM a pivot, another one, or none. One that stays may step aside and come back. */
  private changePivot(vm: number, allowance: number): boolean {
    const { assignment, space, random } = this;
    const drops = assignment.via[vm] >= 0 && random.next() < 0.5;
    const via = drops ? NOWHERE : this.pivotFor(vm);
    const to = assignment.to[vm];
    const mayDetour = (term: Term): boolean =>
      !(term instanceof Strays || (term instanceof Clashes && !this.candidate.exact)) || !term.primitive.continuous;
    const possible =
      drops ||
      (via >= 0 &&
        via !== to &&
        this.part.hasPlace[via] &&
        space.mayPass(vm, via) &&
        space.domains.whyNotArrive(vm, to) === undefined);
    const mayMeetStrangers = this.candidate.exact || !assignment.occupancy?.continuous;
    if (space.action[vm] === 'migrate' && possible && mayMeetStrangers && assignment.termsOf(vm).every(mayDetour)) {
      assignment.set(vm, to, via, random.next() < 0.5 ? -random.next() : assignment.rank[vm]);
      if (assignment.delta - this.candidate.hiddenSavings() <= allowance) return this.candidate.settle(allowance);
    }
    assignment.undo();
    return false;
  }

  /** Moves VMs that must stay together into another group of hosts, all at once. Often one of them comes from there. */
  private moveParty(party: Strays, leader: number, allowance: number): boolean {
    const { assignment, random, space } = this;
    const home = space.problem.origin[random.pick(party.vms)];
    const isAway = home >= 0 && home !== assignment.to[leader];
    const host = isAway && random.next() < PARTY_HOME_SHARE ? home : this.anyPlace(leader);
    if (host < 0 || host >= space.hostCount) return false;
    const group = party.neighbours(host);
    for (const vm of party.vms) {
      if (!this.part.hasVm[vm] || space.action[vm] === 'suspend' || group.includes(assignment.to[vm])) continue;
      let [best, least] = [-1, Infinity];
      const first = random.below(group.length);
      for (let offset = Math.min(group.length, MAX_EVICTEES); offset > 0; offset--) {
        const place = group[(first + offset) % group.length];
        if (!this.part.hasPlace[place] || !space.mayEnd(vm, place)) continue;
        const change = group.length > 1 ? assignment.probe(vm, place) : 0;
        if (change < least) [best, least] = [place, change];
      }
      if (best >= 0) this.shift(vm, best);
    }
    return assignment.changed.length > 0 && this.chain(assignment.to[assignment.changed.at(-1)!], allowance);
  }
}
