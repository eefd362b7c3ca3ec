import { makespanOf, type Stage } from '../../core/plan.ts';
import { NOWHERE, type Problem, type Step } from '../../core/problem.ts';
import type { Random } from '../../core/random.ts';
import type { Budget } from '../budget.ts';
import { Annealer } from './annealer.ts';
import { Candidate, routesOf, type Route } from './candidate.ts';
import { needsExactTiming } from './timing/exact-timing.ts';
import { placeGreedily } from './greedy.ts';
import { kick } from './kicks.ts';
import { Market, suitsMarket } from './market/market.ts';
import { MarketShare } from './market/market-share.ts';
import { sortIntoSizes } from './market/sizes.ts';
import { wholeOf } from './parallel/parts.ts';
import { mendSoftRules } from './mend-soft-rules.ts';
import { ACTIONS_PER_PART, Team } from './parallel/team.ts';

/** The search offers to pause after this many tries, or fewer where each looks at the whole plan or cluster. */
const SLICE = 256;
/** The first round of cooling has this many tries for each action, and each round is this many times longer. */
const FIRST_ROUND = 100;
const ROUND_GROWTH = 3;
/** Rounds stop growing at this many tries for each action: beyond it, more rounds gain more than longer ones. */
const LONGEST_ROUND = 30_000;
/** Exact timing costs time in proportion to the plan, so larger plans use it only at the end of a round. */
const MOST_EXACT_ACTIONS = 24;
/** A plan of up to so many actions is kicked after a round that gains nothing, with a round of this length for each kick. */
const MOST_ACTIONS_TO_KICK = 60;
const KICK_ROUND = 70;
/** The kicks together get this many times the tries of that fruitless round. */
const KICK_EFFORT = 4;
/** The length of the one round that polishes a draft or breaks ties, and the most tries and time for the latter. */
const DRAFT_ROUND = 1000;
const TIE_ROUND = { tries: 200_000, ms: 1000 };
const POLISH_SHARE = 0.25;
/** The point of the cooling schedule from which a good plan is polished, not melted. */
const NEARLY_COLD = 0.8;
/** The share of a round's budget that is kept for the faults that cooling leaves, and the slices for them on an abort. */
const MENDING_SHARE = 0.06;
const LAST_SLICES = 80;
/** The market makes so many tries in the time of one of annealing, and gets this share of its round. */
const TRADES_PER_TRY = 4;
const TRADING_SHARE = 0.6;
/** Its plan is annealed from this point, with overloads so many times heavier, since it leaves no room to mend one. */
const WARM = 0.5;
const STRICTNESS = 4;
/** The search has stalled once it has made this many tries for each pair of VMs since its last gain. */
const PATIENCE = 600;
/** Each thread gets a copy of the problem, which past this size takes too long and too much memory. */
const MOST_VMS_TO_COPY = 100_000;

/** Where a search hands in its plans. */
export interface Judge {
  readonly settled: boolean;
  readonly best: { readonly steps: readonly Step[] } | undefined;
  /** `worth` is the search's own measure of the plan, in which less is better. */
  offer(steps: readonly Step[], foundBy: Stage, worth: number): 'kept' | 'no better' | 'invalid';
}

/** A search yields wherever it may be paused. */
export type Search = Generator<void, void>;

/** Finds a first plan, then improves on it in ever longer rounds of annealing. */
export class LocalSearch {
  private readonly problem: Problem;
  private readonly judge: Judge;
  private readonly random: Random;
  private readonly candidate: Candidate;
  private readonly annealer: Annealer;
  private readonly marketShare: MarketShare;
  private readonly needsExact: boolean;
  private hint: ArrayLike<number> | undefined;
  private team: Team | undefined;
  private sizeOf: Int32Array | undefined;
  private started = false;
  private hasMended = false;
  private isBreakingTies = false;
  private mustBeExact = false;
  private patience: number;
  private tries = 0;
  private rounds = 0;
  /** How long the last plan took to time and check, which is kept back for the next. */
  private submitMs = 0;
  /** The last plan of its own that the judge kept. Its routes hold ranks, which the steps have lost. */
  private kept: { readonly steps: readonly Step[]; readonly routes: readonly Route[] } | undefined;
  private triesAtLastGain = 0;

  constructor(problem: Problem, judge: Judge, random: Random, bestEffort = false) {
    this.problem = problem;
    this.judge = judge;
    this.random = random;
    this.candidate = new Candidate(problem, bestEffort);
    this.annealer = new Annealer(this.candidate, random);
    this.needsExact = needsExactTiming(problem);
    const { choosers, hostCount } = this.candidate.space;
    this.marketShare = new MarketShare(hostCount);
    this.patience = PATIENCE * choosers.length * Math.max(choosers.length, hostCount);
  }

  /** Has the search start afresh from an end state, given as a host for each VM, when it next can. */
  suggest(hosts: ArrayLike<number>): void {
    this.hint = hosts;
  }

  /** Takes up to so many more threads until `signal` aborts, if the plan is large enough to split. */
  lend(threads: number, signal: AbortSignal): void {
    const { candidate, annealer, random } = this;
    const wanted = Math.min(threads, Math.floor(this.actions / ACTIONS_PER_PART) - 1);
    if (wanted < 1 || signal.aborted || candidate.space.vmCount > MOST_VMS_TO_COPY) return;
    const team = (this.team = new Team(candidate, annealer, random, wanted));
    signal.addEventListener('abort', () => {
      this.team = undefined;
      team.close();
    });
  }

  get hasSuggestion(): boolean {
    return this.hint !== undefined;
  }

  /** Goes on until there is a plan, for at most `triesPerVm` tries for each VM that acts or is at fault. */
  *firstPlan(budget: Budget, triesPerVm = Infinity): Search {
    const { candidate, annealer, problem } = this;
    if (!this.started) {
      this.started = true;
      for (const _ of placeGreedily(candidate, this.random)) {
        if (budget.overdue) return;
        yield;
      }
      if (budget.overdue) return;
      if (candidate.valid) this.submit('first-plan');
      if (!this.judge.best) this.hint ??= problem.example;
    }
    const { invalidPlaces, invalidTerms } = candidate.assignment;
    const last = this.tries + triesPerVm * (this.actions + invalidPlaces.items.length + invalidTerms.items.length);
    while (!this.judge.best && this.tries < last && this.mayGoOn(budget)) {
      this.takeHint('first-plan');
      // A valid candidate was refused, for a reason that the search does not see. It has to wander off.
      if (candidate.valid) annealer.anneal(Math.min(16, this.slice), 0, Infinity);
      const done = annealer.repair(this.slice);
      this.spend(budget, Math.max(Math.ceil(this.slice / 4), done));
      if (candidate.valid) this.submit('first-plan');
      yield;
    }
    if (this.judge.best && candidate.assignment.stakes && !this.hasMended && candidate.valid) {
      this.hasMended = true;
      const mending = mendSoftRules(candidate, this.random);
      while (!budget.overdue && !mending.next().done) yield;
      if (candidate.valid) this.submit('first-plan');
    }
    if (this.judge.best && problem.example) this.hint = problem.example;
  }

  /** Goes on until the best plan is settled, the budget is spent or `patience` tries have gained nothing. */
  *improve(whole: Budget, patience = Infinity): Search {
    const budget = this.leavingTimeToSubmit(whole);
    this.patience = Math.min(this.patience, patience);
    let triesPerMs = Infinity;
    let longestTries = 0;
    for (let length = FIRST_ROUND; this.mayGoOn(budget); length = Math.min(LONGEST_ROUND, length * ROUND_GROWTH)) {
      this.takeHint('local-search');
      const [begunMs, begunTries, before] = [performance.now(), this.tries, this.judge.best];
      const wanted = length * this.actions;
      const left = Math.min(budget.iterationsLeft, budget.work ? Infinity : budget.remainingMs * triesPerMs);
      // The last round takes all that is left, since a round that is cut short while hot gains nothing.
      // A small plan gains more from kicks between rounds than from one long round.
      const prefersLongRounds = length < LONGEST_ROUND && this.actions > MOST_ACTIONS_TO_KICK;
      const isLast = left < wanted * (prefersLongRounds ? 1 + ROUND_GROWTH ** 2 : 2);
      // What is left after that is too little to heat up and cool again.
      const from = left < longestTries / 4 ? NEARLY_COLD : 0;
      const tries = isLast ? Math.min(budget.iterationsLeft, 2 * left) : wanted;
      const mayTrade = length > FIRST_ROUND && from === 0 && before && !this.needsExact && suitsMarket(this.candidate);
      const trades = mayTrade ? this.marketShare.triesFor(tries, left) : 0;
      yield* trades > 0 ? this.trade(budget, trades) : this.round(budget, tries, from);
      if (mayTrade && trades === 0) this.marketShare.annealed(this.judge.best !== before);
      length = Math.max(length, trades / this.actions);
      longestTries = Math.max(longestTries, this.tries - begunTries);
      triesPerMs = (this.tries - begunTries) / (performance.now() - begunMs);
      if (this.judge.best === before) yield* this.kicks(budget, KICK_EFFORT * (this.tries - begunTries));
    }
  }

  /** Mends and polishes a draft from elsewhere, which may beat the best plan only once it is timed well. */
  *polish(draft: readonly Step[], budget: Budget): Search {
    this.candidate.adopt(routesOf(draft, false), false);
    yield* this.cool(budget, DRAFT_ROUND * this.actions, NEARLY_COLD);
  }

  /** Lowers the cost of a plan whose score, under another objective, is proved already. */
  *breakTies(whole: Budget): Search {
    const { candidate, annealer, judge, problem } = this;
    this.isBreakingTies = true;
    this.triesAtLastGain = this.tries;
    const budget = this.leavingTimeToSubmit(whole, TIE_ROUND.ms);
    if (!this.mayGoOn(budget)) return;
    if (problem.objective === 'makespan') candidate.legs.targetEnd = makespanOf(judge.best!.steps);
    this.adoptBest(this.nextIsExact());
    annealer.resetWeights();
    const tries = Math.min(TIE_ROUND.tries, DRAFT_ROUND * this.actions);
    yield* this.cool(budget, tries, tries < FIRST_ROUND * this.actions ? NEARLY_COLD : 0);
  }

  private leavingTimeToSubmit(budget: Budget, mostMs = Infinity): Budget {
    const { work, remainingMs } = budget;
    return work
      ? budget
      : budget.portion(Math.max(0, Math.min(mostMs / remainingMs || 1, 1 - this.submitMs / remainingMs)) || 0);
  }

  /** Knocks the best plan out of its rut again and again, for about so many tries. */
  private *kicks(budget: Budget, tries: number): Search {
    const { candidate, annealer, random, judge } = this;
    const whole = wholeOf(candidate.assignment);
    for (const last = this.tries + tries; this.tries < last && judge.best && !this.hint && this.mayGoOn(budget);) {
      if (judge.best.steps.length > MOST_ACTIONS_TO_KICK) return;
      this.adoptBest(this.nextIsExact());
      const hasVm = whole.hasVm.slice();
      for (const vm of kick(candidate, random)) hasVm[vm] = 0;
      annealer.resetWeights();
      annealer.confine({ ...whole, hasVm });
      yield* this.cool(budget, KICK_ROUND * this.actions, 0);
      annealer.confine(whole);
    }
  }

  /** Small plans take turns with both timings, since each finds orders of migrations that the other misses. */
  private nextIsExact(): boolean {
    const prefersExact = this.needsExact || (this.candidate.space.slotsPerHost < Infinity && this.rounds++ % 2 === 1);
    return this.mustBeExact || (prefersExact && this.actions <= MOST_EXACT_ACTIONS);
  }

  private get actions(): number {
    return this.candidate.legs.active.items.length + 1;
  }

  private get slice(): number {
    return Math.ceil(SLICE / Math.max(1, this.candidate.sizeOfTry / MOST_EXACT_ACTIONS));
  }

  private mayGoOn(budget: Budget): boolean {
    const { choosers } = this.candidate.space;
    const stalled = this.tries - this.triesAtLastGain >= this.patience && !this.hint;
    return (
      !stalled &&
      choosers.length > 0 &&
      (this.isBreakingTies || !this.judge.settled) &&
      !budget.expired &&
      budget.iterationsLeft > 0
    );
  }

  private spend(budget: Budget, tries: number): void {
    this.tries += tries;
    budget.spendIterations(tries);
  }

  private *round(budget: Budget, tries: number, from: number): Search {
    const { candidate, annealer, problem, judge } = this;
    const exact = this.nextIsExact();
    const polishes = this.needsExact && !exact;
    if (judge.best) {
      if (problem.objective === 'makespan') {
        candidate.legs.targetEnd = makespanOf(judge.best.steps) - 1;
      }
      this.adoptBest(exact);
    }
    if (from === 0) annealer.resetWeights();
    const share = polishes ? 1 - POLISH_SHARE : 1;
    yield* this.cool(budget.portion(share), tries * share, from);
    if (!polishes || !judge.best || !this.mayGoOn(budget)) return;
    this.adoptBest(true);
    yield* this.cool(budget, (tries * POLISH_SHARE * MOST_EXACT_ACTIONS) / this.actions, NEARLY_COLD);
    candidate.adopt(candidate.routes(), false);
  }

  /** Has the market make a plan afresh, and polishes that. */
  private *trade(budget: Budget, tries: number): Search {
    const { candidate, annealer } = this;
    for (const sorting = sortIntoSizes(candidate.assignment); !this.sizeOf;) {
      const { done, value } = sorting.next();
      if (done) this.sizeOf = value;
      yield;
      if (!this.mayGoOn(budget)) return;
    }
    const before = this.judge.best;
    const last = this.tries + tries;
    this.adoptBest(false);
    const { worth } = candidate;
    yield;
    const market = new Market(candidate, this.sizeOf, this.random);
    yield* this.schedule(budget.portion(TRADING_SHARE), tries * TRADING_SHARE, (slice, cooled, roundTries) =>
      market.trade(TRADES_PER_TRY * slice, cooled, TRADES_PER_TRY * roundTries),
    );
    const selling = this.schedule(budget.portion(TRADING_SHARE), (last - this.tries) * TRADING_SHARE, (slice) =>
      market.trade(TRADES_PER_TRY * slice, 1, TRADES_PER_TRY * tries * TRADING_SHARE),
    );
    while (!market.best && !selling.next().done) yield;
    if (!this.mayGoOn(budget)) return;
    candidate.adopt(market.routes());
    if (candidate.valid) this.submit('local-search');
    annealer.resetWeights(STRICTNESS);
    yield* this.cool(budget, last - this.tries, WARM);
    this.marketShare.traded(this.judge.best !== before, candidate.valid ? candidate.worth / worth : Infinity);
  }

  /** Has `step` make slices of tries, within `tries` and the budget, and tells it what share of either is spent. */
  private *schedule(
    budget: Budget,
    tries: number,
    step: (slice: number, progress: number, roundTries: number) => void,
  ): Search {
    const allowedMs = budget.work ? Infinity : budget.remainingMs;
    const allowedTries = Math.min(tries, budget.iterationsLeft);
    const slice = Math.ceil(Math.min(this.slice, allowedTries / 8 + 1));
    const begunMs = performance.now();
    for (let done = 0; done < allowedTries && this.mayGoOn(budget); done += slice) {
      const progress = Math.max(done / allowedTries, (performance.now() - begunMs) / allowedMs);
      step(slice, progress, progress > 0 ? done / progress : allowedTries);
      this.spend(budget, slice);
      yield;
    }
  }

  /** Cools from `from` to the end of the schedule, within `tries` and the budget, and hands in the best state seen. */
  private *cool(budget: Budget, tries: number, from: number): Search {
    const { candidate, annealer } = this;
    const cooling = budget.portion(1 - MENDING_SHARE);
    const allowedTries = Math.min(tries, cooling.iterationsLeft);
    annealer.best = undefined;
    yield* this.schedule(cooling, tries, (slice, progress, roundTries) => {
      const cooled = from + (1 - from) * progress;
      if (candidate.sizeOfTry === 0) this.team?.steer(cooled, roundTries);
      annealer.anneal(slice, cooled, roundTries);
    });
    while (this.team?.finishShift() === false && !budget.expired) yield;
    this.team?.abandonShift();
    // In a large cluster some host is nearly always overloaded, so the state at hand has to be mended.
    const last = this.tries + Math.max(allowedTries / 2, SLICE);
    while (!candidate.valid && this.tries < last && !budget.expired && budget.iterationsLeft > 0) {
      this.spend(budget, annealer.repair(this.slice));
      yield;
    }
    if (budget.signal?.aborted && !this.judge.settled) annealer.repair(LAST_SLICES * this.slice);
    annealer.remember();
    const { best } = annealer as Annealer;
    if (!best) return;
    candidate.adopt(best.routes);
    this.submit('local-search');
  }

  private adoptBest(exact: boolean): void {
    const { steps } = this.judge.best!;
    this.candidate.adopt(!exact && this.kept?.steps === steps ? this.kept.routes : routesOf(steps, exact), exact);
  }

  private takeHint(stage: Stage): void {
    const { candidate, hint, problem } = this;
    if (!hint) return;
    this.hint = undefined;
    this.triesAtLastGain = this.tries;
    const { action, choosers } = candidate.space;
    const routes = new Map<number, Route>(candidate.routes().map((route) => [route.vm, route]));
    for (const vm of choosers) {
      if (hint[vm] < 0 || action[vm] === 'suspend') continue;
      if (action[vm] === 'migrate' && hint[vm] === problem.origin[vm]) routes.delete(vm);
      else routes.set(vm, { vm, to: hint[vm], via: NOWHERE, rank: problem.seconds.migrate[vm], start: 0 });
    }
    candidate.adopt([...routes.values()]);
    if (candidate.valid) this.submit(stage);
  }

  /** Hands in the candidate. If it is refused, the search starts to heed what it had left out for speed. */
  private submit(stage: Stage): void {
    const { candidate } = this;
    const begunMs = performance.now();
    const steps = candidate.steps();
    const verdict = steps ? this.judge.offer(steps, stage, candidate.worth) : 'invalid';
    if (verdict === 'kept') this.submitMs = performance.now() - begunMs;
    if (verdict === 'kept') this.triesAtLastGain = this.tries;
    if (verdict === 'kept' && !candidate.exact) this.kept = { steps: steps!, routes: candidate.routes() };
    if (verdict !== 'invalid' || (steps && candidate.heedFailover())) return;
    this.mustBeExact ||= this.needsExact;
    if (!candidate.exact) candidate.adopt(candidate.routes(), true);
  }
}
