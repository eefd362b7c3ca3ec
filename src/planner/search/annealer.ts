import type { Random } from '../../core/random.ts';
import type { Candidate, Route } from './candidate.ts';
import { Mover } from './moves.ts';
import type { Part } from './parallel/parts.ts';

/** Temperatures, in typical migrations. */
const HOT = 0.13;
const COLD = 0.045;
/** In this last share of a round the temperature falls to nothing. */
const QUENCH = 0.1;
const REPAIR_TEMPERATURE = 0.1;
/** A sweep is this many tries for each action. After each, faults that persist weigh more and all others less. */
const TRIES_PER_ACTION = 40;
/** A short round has shorter sweeps, or its faults would outlast it. */
const FEWEST_SWEEPS = 60;
const GROWTH = 1.2;
const REPAIR_GROWTH = 1.3;
/** A repair's sweeps are this much shorter. */
const REPAIR_HASTE = 0.5;
/** The share of its weight that a mended fault loses in a sweep. It falls as the search cools, so faults die out. */
const HOT_DECAY = 0.01;
const COLD_DECAY = 0.0005;
/** The bounds of a weight, as multiples of the weight that it starts with. */
const MIN_WEIGHT = 0.8;
const MAX_WEIGHT = 1e6;
/**
 * In a crowded cluster, a plan may melt into more overloads than can be mended. So the least weight rises, up to a limit,
 * while there are more than a few and this share for each action. That share falls to nothing as the search cools.
 */
const FEW_OVERLOADS = 2;
const OVERLOAD_SHARE = 0.04;
const FLOOR_STEP = 1.1;
const HIGHEST_FLOOR = 8;
/** A plan of up to so many actions is kept at every gain. */
const FEW_ACTIONS = 200;

/**
 * Simulated annealing that may pass through overloads and broken rules. Each has a weight that grows while it
 * lasts, so the search is drawn back to valid plans, and can still cross between them in a full cluster.
 */
export class Annealer {
  /** The best valid state seen since this was last cleared. */
  best: { readonly routes: readonly Route[]; readonly worth: number } | undefined;
  private readonly candidate: Candidate;
  private readonly random: Random;
  private readonly mover: Mover;
  private triesToSweep = 0;
  private triesToSave = 0;
  private unsaved = false;
  private floor = MIN_WEIGHT;

  constructor(candidate: Candidate, random: Random) {
    this.candidate = candidate;
    this.random = random;
    this.mover = new Mover(candidate, random);
  }

  confine(part: Part): void {
    this.mover.part = part;
  }

  /** Makes tries at a point of the cooling schedule, from 0 (hot) to 1 (cold), that has `roundTries` in all. */
  anneal(tries: number, cooled: number, roundTries: number): void {
    const { candidate, mover, random } = this;
    const { assignment, legs } = candidate;
    const quenched = Math.min(1, (1 - cooled) / QUENCH);
    const temperature = candidate.space.typicalSeconds * HOT * (COLD / HOT) ** cooled * quenched;
    if (assignment.stakes) assignment.stakes.isPressed = candidate.hasGlobalFaults;
    const faults = assignment.overloadedPlaces.items.length + assignment.unmetTerms.items.length;
    const focus = Math.min(0.5, (3 * (faults + 1)) / (legs.active.items.length + 1));
    for (let done = 0; done < tries; done++) {
      if (mover.attempt(-temperature * Math.log(1 - random.next()), focus)) this.unsaved = true;
      if (--this.triesToSave <= 0 && this.unsaved) this.remember();
      if (--this.triesToSweep > 0) continue;
      const busy = Math.min(
        mover.part.share * (legs.active.items.length + faults),
        roundTries / FEWEST_SWEEPS / TRIES_PER_ACTION,
      );
      const tolerated = FEW_OVERLOADS + OVERLOAD_SHARE * (1 - cooled) * legs.active.items.length;
      const isMelting = candidate.space.isCrowded && assignment.invalidPlaces.items.length > tolerated;
      const floor = this.floor * FLOOR_STEP ** (isMelting ? 1 : -1);
      this.floor = Math.min(HIGHEST_FLOOR, Math.max(MIN_WEIGHT, floor));
      this.reweigh(GROWTH, 1 - HOT_DECAY * (COLD_DECAY / HOT_DECAY) ** cooled, busy);
    }
  }

  /** Goes straight at the faults, and returns the tries that it made: fewer than `tries` once none is left. */
  repair(tries: number): number {
    const { candidate, mover, random } = this;
    const { invalidPlaces, invalidTerms } = candidate.assignment;
    const temperature = candidate.space.typicalSeconds * REPAIR_TEMPERATURE;
    if (candidate.assignment.stakes) candidate.assignment.stakes.isPressed ||= candidate.hasGlobalFaults;
    this.triesToSweep = Math.min(
      this.triesToSweep,
      this.sweepTries((invalidPlaces.items.length + invalidTerms.items.length) * REPAIR_HASTE),
    );
    let done = 0;
    for (; done < tries && !candidate.valid; done++) {
      mover.attempt(-temperature * Math.log(1 - random.next()), 0.7);
      const faults = invalidPlaces.items.length + invalidTerms.items.length;
      if (--this.triesToSweep <= 0) this.reweigh(REPAIR_GROWTH, 1 - HOT_DECAY, faults * REPAIR_HASTE);
    }
    this.remember();
    return done;
  }

  /** Forgets what the faults have come to weigh. Overloads start `strictness` times as heavy as usual. */
  resetWeights(strictness = 1): void {
    const { assignment } = this.candidate;
    assignment.loadWeight.fill(strictness * assignment.baseWeight);
    for (const term of assignment.terms) term.weight = assignment.baseWeight;
    this.candidate.faultWeight = assignment.baseWeight;
    this.triesToSweep = 0;
  }

  /** Keeps the present state if it is the best. That copies the plan, so a large one is not kept again for a while. */
  remember(): void {
    const { candidate } = this;
    this.unsaved = false;
    if (!candidate.valid) return;
    const { worth } = candidate;
    if (worth >= (this.best?.worth ?? Infinity) - 1e-6 || candidate.findsNewRisk()) return;
    this.best = { routes: candidate.routes(), worth };
    this.triesToSave = this.best.routes.length - FEW_ACTIONS;
  }

  private reweigh(growth: number, decay: number, busy: number): void {
    const { candidate } = this;
    const { assignment, space } = candidate;
    const { load, loadWeight, baseWeight, invalidPlaces, invalidTerms } = assignment;
    const adapt = (weight: number, faulty: boolean): number =>
      faulty ? Math.min(MAX_WEIGHT * baseWeight, weight * growth) : Math.max(this.floor * baseWeight, weight * decay);
    for (let place = 0, at = 0; place < space.placeCount; place++) {
      const invalid = invalidPlaces.has(place);
      for (let dimension = 0; dimension < space.width; dimension++, at++) {
        loadWeight[at] = adapt(loadWeight[at], invalid && load[at] > space.endCapacity[at]);
      }
    }
    for (const term of assignment.terms) term.weight = adapt(term.weight, invalidTerms.has(term.index));
    candidate.faultWeight = adapt(candidate.faultWeight, candidate.hasGlobalFaults);
    this.triesToSweep = this.sweepTries(busy);
  }

  /** A sweep visits every weight, so it is longer in a large cluster however little is at fault. */
  private sweepTries(busy: number): number {
    const { space, assignment } = this.candidate;
    return TRIES_PER_ACTION * (busy + 2) + (space.placeCount + assignment.terms.length) / 16;
  }
}
