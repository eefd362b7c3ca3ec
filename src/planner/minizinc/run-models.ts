import { setTimeout as sleep } from 'node:timers/promises';
import { range } from '../../core/collections.ts';
import type { Problem, Step } from '../../core/problem.ts';
import { Random } from '../../core/random.ts';
import { finalHosts, scoreOf } from '../../core/score.ts';
import type { Budget } from '../budget.ts';
import type { Incumbent } from '../incumbent.ts';
import { changesState } from '../loads.ts';
import { Cast } from './cast.ts';
import { kindsOf } from './kinds.ts';
import { requireNativeSolver } from './native.ts';
import { neighbourhood, patched, sizeOf, towards, troubleSpots } from './neighbourhoods.ts';
import { placementInstance, type Placement } from './placement-model.ts';
import { scheduleInstance, type Aim } from './schedule-model.ts';
import { activeVms, isStuck, wholeScope, type Scope } from './scope.ts';
import { solve, type Outcome } from './solver.ts';

export interface ModelOptions {
  /** A solver of the MiniZinc on the PATH. Default: the embedded build. */
  readonly solver?: string;
  readonly seed: number;
  /** Solves under way at once. Under a work budget there is one, so that the result is the same on every machine. */
  readonly workers: number;
  /** Hears of each end state that the placement model finds: every VM's host, or -1. */
  readonly onPlacement?: (hosts: Int32Array) => void;
}

/** Sizes are counted in pairs of a VM and a place. Up to this one, the schedule model is left to finish its proof. */
export const TINY = 60;
/** The schedule model is tried on the whole problem. */
const SMALL = 400;
/** The whole problem is sorted into kinds, and placed if they have no more than MAX_BERTHS berths. */
const MEDIUM = 600_000;
const MAX_BERTHS = 30_000;
const MAX_SCHEDULE_SIZE = 20_000;

const NEIGHBOURHOOD = { first: 200, least: 40, most: 3000, timeLimitMs: Number(process.env.MZ_NT ?? 2000) };
const POLL_MS = 20;

export function sizeOfProblem(problem: Problem): number {
  return activeVms(problem).length * problem.imageCapacity.length;
}

/** One run of the models on a problem. */
export class ModelSearch {
  private readonly incumbent: Incumbent;
  private readonly problem: Problem;
  private readonly options: ModelOptions;
  private readonly random: Random;
  private readonly finished = new AbortController();
  private readonly budget: Budget;
  private readonly isDone: () => boolean;
  private placement: Placement | undefined;
  private neighbourhoodSize = NEIGHBOURHOOD.first;

  constructor(incumbent: Incumbent, budget: Budget, options: ModelOptions, isDone: () => boolean) {
    this.incumbent = incumbent;
    this.problem = incumbent.problem;
    this.options = options;
    this.random = new Random(options.seed);
    this.budget = budget.portion(1, this.finished.signal);
    this.isDone = isDone;
  }

  /** Runs the stages until the search is done or the budget ends, and leaves no solver running. */
  async run(stages: () => Promise<unknown>): Promise<void> {
    const { incumbent, problem, options } = this;
    if (options.solver !== undefined) await requireNativeSolver(options.solver);
    if (activeVms(problem).some((vm) => changesState(problem, vm) && isStuck(problem, vm))) {
      incumbent.raiseBound(Infinity, 'bound');
    }
    // The other stages of the planner may settle the matter at any time.
    const watch = setInterval(() => this.goesOn(), POLL_MS);
    try {
      if (this.goesOn()) await stages();
    } finally {
      clearInterval(watch);
      this.finished.abort();
    }
  }

  async solveInStages(): Promise<void> {
    const size = sizeOfProblem(this.problem);
    await this.place(size);
    if (size > TINY) await this.followPlacement();
    if (size <= SMALL) await this.scheduleWhole(size <= TINY ? 1 : 0.5);
    for (let attempt = 1; this.goesOn() && !this.incumbent.best; attempt++) {
      if (!(await this.searchWider(attempt, size))) break;
    }
    await this.improve();
  }

  /** Solves neighbourhoods of the best plan, one after another. */
  async improve(): Promise<void> {
    while (this.goesOn()) {
      const { best } = this.incumbent;
      if (best) await this.improveOnce(best.steps);
      else if (this.budget.work) return;
      else await sleep(Math.min(POLL_MS, this.budget.remainingMs));
    }
  }

  /** The schedule model with nothing left out, whose verdict holds for the problem. */
  async scheduleWhole(share: number): Promise<void> {
    const { incumbent, problem } = this;
    if (!this.goesOn()) return;
    const below = incumbent.best?.score ?? Infinity;
    const scope = wholeScope(problem, incumbent.best?.steps ?? this.placement?.steps);
    const { complete, best } = await this.schedule(scope, { kind: 'proof', below }, this.budget.portion(share));
    if (complete) incumbent.raiseBound(best ? scoreOf(problem, best) : below, 'schedule-model');
    this.goesOn();
  }

  private goesOn(): boolean {
    if (this.isDone()) this.finished.abort();
    return !this.budget.expired && this.budget.solvesLeft > 0;
  }

  private async place(size: number): Promise<void> {
    const { incumbent, problem } = this;
    const whole = size <= MEDIUM ? new Cast(problem, wholeScope(problem)) : undefined;
    if (whole && kindsOf(whole).flatMap(({ berths }) => berths).length <= MAX_BERTHS) {
      incumbent.raiseBound(await this.solvePlacement(whole, Number(process.env.MZ_PS ?? 0.4)), 'placement-model');
    } else if (!incumbent.best) {
      await this.solvePlacement(new Cast(problem, troubleSpots(problem, 4, this.random)), 0.6);
    }
  }

  /** Returns a bound on the score of the plans within the cast's scope. */
  private async solvePlacement(cast: Cast, share: number): Promise<number> {
    const instance = this.goesOn() && placementInstance(cast);
    if (!instance) return 0;
    const { complete, best, objectiveBound } = await solve(
      instance,
      this.budget.portion(share),
      this.choice(),
      (placement) => {
        this.placement = placement;
        this.options.onPlacement?.(finalHosts(this.problem, placement.steps));
        this.incumbent.offer(placement.steps, 'placement-model');
        this.goesOn();
      },
    );
    if (complete) return best?.score ?? Infinity;
    return Number.isFinite(objectiveBound) ? instance.scoreBound(objectiveBound!) : 0;
  }

  /** Schedules the way to the placement model's end state, unless a plan is known that is no worse than that can be. */
  private async followPlacement(): Promise<void> {
    const { placement, incumbent } = this;
    const below = incumbent.best?.score ?? Infinity;
    if (!this.goesOn() || !placement || below <= placement.score) return;
    const scope = towards(this.problem, placement.steps, 0, this.random);
    await this.schedule(scope, { kind: 'proof', below }, this.budget.portion(0.25));
  }

  /** Looks for a first plan with more freedom at each attempt. False when there is no more to try. */
  private async searchWider(attempt: number, size: number): Promise<boolean> {
    const { problem, placement, random } = this;
    const scope = placement
      ? towards(problem, placement.steps, 20 * attempt * attempt, random)
      : troubleSpots(problem, 2 + 2 * attempt, random);
    if (sizeOf(scope) > MAX_SCHEDULE_SIZE) return false;
    if (attempt > 2 && size <= MAX_SCHEDULE_SIZE / 4) await this.scheduleWhole(1);
    else await this.schedule(scope, { kind: 'proof', below: Infinity }, this.budget.portion(0.5));
    return attempt < 8;
  }

  private async improveOnce(base: readonly Step[]): Promise<void> {
    const scope = neighbourhood(this.problem, base, this.neighbourhoodSize, this.random);
    const share = this.budget.work ? 1 : Math.min(1, NEIGHBOURHOOD.timeLimitMs / this.budget.remainingMs);
    const t0 = performance.now(),
      s0 = this.incumbent.best!.score;
    const { complete } = await this.schedule(scope, { kind: 'improvement' }, this.budget.portion(share));
    if (process.env.MZDEBUG)
      console.log(
        'nbh',
        sizeOf(scope),
        scope.free.size,
        scope.switchable.size,
        complete,
        Math.round(performance.now() - t0),
        s0,
        this.incumbent.best!.score,
      );
    const size = this.neighbourhoodSize * (complete ? 1.2 : 0.75);
    this.neighbourhoodSize = Math.min(NEIGHBOURHOOD.most, Math.max(NEIGHBOURHOOD.least, size));
  }

  private async schedule(scope: Scope, aim: Aim, budget: Budget): Promise<Outcome<Step[]>> {
    const { incumbent } = this;
    const instance = sizeOf(scope) <= MAX_SCHEDULE_SIZE && scheduleInstance(new Cast(this.problem, scope), aim);
    if (!instance) {
      budget.takeSolve();
      await sleep(POLL_MS);
      return { complete: false };
    }
    return solve(instance, budget, this.choice(), (steps) => {
      // The best plan may have changed elsewhere in the meantime, and then both gains can often be kept.
      const bases = new Set([aim.kind === 'improvement' ? incumbent.best!.steps : scope.base, scope.base]);
      for (const base of bases) {
        const r = incumbent.offer(patched(base, scope, steps), 'schedule-model');
        if (r === 'invalid' && process.env.MZDEBUG) console.log('INVALID', JSON.stringify(steps));
        if (r === 'kept') break;
      }
      this.goesOn();
    });
  }

  private choice(): { solver?: string; seed: number } {
    return { solver: this.options.solver, seed: this.random.below(2 ** 30) };
  }
}

/**
 * Offers the incumbent plans and bounds from the two models, until it is settled or the budget ends.
 * It needs no plan to start from, and takes up the plans that others offer in the meantime.
 */
export async function runModels(incumbent: Incumbent, budget: Budget, options: ModelOptions): Promise<void> {
  const search = new ModelSearch(incumbent, budget, options, () => incumbent.settled);
  const alone = budget.work !== undefined || sizeOfProblem(incumbent.problem) <= TINY;
  const helpers = range(alone ? 0 : options.workers - 1);
  await search.run(() => Promise.all([search.solveInStages(), ...helpers.map(() => search.improve())]));
}
