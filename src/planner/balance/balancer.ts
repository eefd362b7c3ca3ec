import { balancedHosts, maxMovesOf, tollOf } from '../../core/balance.ts';
import { NOWHERE, type Problem, type Step } from '../../core/problem.ts';
import type { Random } from '../../core/random.ts';
import { Candidate, routesOf } from '../search/candidate.ts';
import { needsExactTiming } from '../search/timing/exact-timing.ts';
import { Evenness } from './evenness.ts';
import { Proposer } from './proposer.ts';

/** Cost breaks ties: a typical migration weighs this many points over the number of hosts, and never half a hundredth. */
const MIGRATION_POINTS = 0.1;
const MOST_MIGRATION_POINTS = 0.004;
/** No gain pays for an action that cannot start, or for the loss of N+1. */
const PROHIBITIVE = 1e18;
const ROUNDING = 1e-7;

export interface BalancerOptions {
  /** The plan leaves faults, which may stay but not grow. */
  readonly bestEffort?: boolean;
  /** Take only changes that make the plan no dearer, and leave each VM that follows the goal's example. */
  readonly atNoCost?: boolean;
}

/**
 * Makes a safe plan more even, one change at a time, and keeps it safe throughout. Most changes are refused on their
 * unevenness alone, which is cheap. The rest are judged and timed as in the local search, so every rule is heeded.
 */
export class Balancer {
  readonly candidate: Candidate;
  readonly evenness: Evenness;
  readonly counted: Uint8Array;
  /** How many changes have been taken. */
  changes = 0;
  private readonly problem: Problem;
  private readonly random: Random;
  private readonly proposer: Proposer;
  private readonly atNoCost: boolean;
  private readonly maxMoves: number;
  private readonly hasTolls: boolean;
  private readonly secondsPerPoint: number;
  private moves = 0;
  private unevenness = 0;

  /** Hosts are powered as `steps` power them. */
  constructor(problem: Problem, steps: readonly Step[], random: Random, options: BalancerOptions = {}) {
    const { bestEffort = false, atNoCost = false } = options;
    this.problem = problem;
    this.random = random;
    this.atNoCost = atNoCost;
    this.candidate = new Candidate(atNoCost ? problem : { ...problem, objective: 'cost' }, bestEffort);
    this.counted = balancedHosts(problem, steps);
    this.evenness = new Evenness(problem, this.counted);
    this.proposer = new Proposer(this.candidate, this.evenness, this.counted, random);
    this.maxMoves = maxMovesOf(problem);
    this.hasTolls = problem.objective === 'balance' && problem.balance?.secondsPerPoint !== undefined;
    const { space, assignment } = this.candidate;
    this.secondsPerPoint = space.typicalSeconds / Math.min(MOST_MIGRATION_POINTS, MIGRATION_POINTS / this.hostCount);
    if (!atNoCost) space.perPenalty = this.secondsPerPoint;
    if (assignment.stakes) assignment.stakes.isPressed = false;
    this.candidate.faultWeight = PROHIBITIVE;
  }

  get hostCount(): number {
    return this.proposer.hostCount;
  }

  get hasChoices(): boolean {
    return this.hostCount > 1 && this.evenness.width > 0 && this.candidate.space.choosers.length > 0;
  }

  /** Goes on from a plan. With `exact`, actions are timed under every rule, which is slow for a large plan. */
  adopt(steps: readonly Step[], exact = this.candidate.exact): void {
    const { candidate, evenness } = this;
    const { assignment, legs } = candidate;
    candidate.adopt(routesOf(steps, exact), exact);
    evenness.reset(assignment.hosts);
    this.unevenness = evenness.value;
    this.moves = legs.active.items.filter((leg) => legs.migrates(leg)).length;
    for (const term of assignment.terms) term.tolerated = term.value;
  }

  /** After a plan was refused, starts to heed what had been left out for speed. */
  takeMoreCare(): void {
    const { candidate } = this;
    if (candidate.heedFailover()) while (candidate.findsNewRisk());
    else candidate.exact ||= needsExactTiming(this.problem);
  }

  /** `heat` is in units of what one host that is off by one standard deviation adds. At 0, only gains are taken. */
  anneal(tries: number, heat: number): void {
    const { proposer, random } = this;
    const temperature = (heat * this.unevenness) / this.hostCount;
    for (let done = 0; done < tries; done++) {
      if (proposer.propose(!this.atNoCost && this.moves < this.maxMoves)) this.attempt(temperature, random);
    }
  }

  private attempt(temperature: number, random: Random): void {
    const { evenness, problem } = this;
    const { vms, targets, size } = this.proposer;
    const { assignment, space } = this.candidate;
    const { hosts, via } = assignment;
    let [moves, tolls, mayMendWish] = [this.moves, 0, false];
    for (let slot = 0; slot < size; slot++) {
      const vm = vms[slot];
      if (this.atNoCost && problem.example?.[vm] === hosts[vm]) return;
      if (space.keepsRunning[vm]) {
        const origin = problem.origin[vm];
        moves += Number(targets[slot] !== origin) - (via[vm] >= 0 ? 2 : Number(hosts[vm] !== origin));
      }
      if (this.hasTolls) tolls += tollOf(problem, vm, targets[slot]) - tollOf(problem, vm, hosts[vm]);
      if (assignment.unmetTerms.items.length > 0)
        mayMendWish ||= assignment.termsOf(vm).some((term) => term.soft && term.value > 0);
    }
    if (moves > this.maxMoves) return;
    for (let slot = 0; slot < size; slot++) evenness.move(vms[slot], hosts[vms[slot]], targets[slot]);
    const unevenness = evenness.value;
    const gain =
      this.unevenness - unevenness - tolls - (temperature > 0 ? temperature * Math.log(1 - random.next()) : 0);
    const allowance = this.atNoCost ? ROUNDING : (gain - ROUNDING) * this.secondsPerPoint;
    // A change that loses a little may still save more than that in cost.
    const isWorthTiming = this.atNoCost ? gain > ROUNDING : mayMendWish || allowance > this.priceChange();
    if (isWorthTiming && this.take(allowance)) {
      [this.unevenness, this.moves] = [unevenness, moves];
      this.changes++;
    } else for (let slot = 0; slot < size; slot++) evenness.move(vms[slot], targets[slot], hosts[vms[slot]]);
  }

  private priceChange(): number {
    const { vms, targets, size } = this.proposer;
    const { assignment, space } = this.candidate;
    let change = 0;
    for (let slot = 0; slot < size; slot++) {
      const vm = vms[slot];
      change += space.price(vm, targets[slot], NOWHERE) - space.price(vm, assignment.to[vm], assignment.via[vm]);
    }
    return change;
  }

  /** Makes the proposed change, if it breaks nothing and adds at most `allowance` to the cost and the penalties. */
  private take(allowance: number): boolean {
    const { candidate } = this;
    const { vms, targets, size } = this.proposer;
    const { assignment } = candidate;
    for (let slot = 0; slot < size; slot++) assignment.set(vms[slot], targets[slot]);
    let isSound = !this.atNoCost || assignment.delta <= allowance;
    for (let slot = 0; slot < size && isSound; slot++) {
      const terms = [assignment.termsOf(vms[slot]), assignment.occupancy?.claimantsOf(targets[slot]) ?? []];
      isSound =
        !assignment.isOverloaded(targets[slot]) &&
        terms.every((some) => some.every(({ soft, value, tolerated }) => soft || value <= tolerated));
    }
    if (isSound) return candidate.settle(allowance);
    assignment.undo();
    return false;
  }
}
