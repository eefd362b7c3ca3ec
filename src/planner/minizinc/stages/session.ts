import { setMaxListeners } from 'node:events';
import type { Stage } from '../../../core/plan.ts';
import type { Problem, Step } from '../../../core/problem.ts';
import { Random } from '../../../core/random.ts';
import { finalHosts } from '../../../core/score.ts';
import { Budget } from '../../budget.ts';
import type { Incumbent } from '../../incumbent.ts';
import { requireNativeSolver } from '../solver/native.ts';
import { hasStuckChange, pairsIn } from '../subproblem/scope.ts';
import { solve, type Instance, type Listeners, type Outcome } from '../solver/solver.ts';
import { timed } from './timing.ts';

export interface ModelOptions {
  /** A solver of the MiniZinc on the PATH. Default: the embedded build. */
  readonly solver?: string;
  readonly seed: number;
  /** Solves under way at once. Under a work budget there is one, so that the result is the same on every machine. */
  readonly workers: number;
  /** True when a local search can use the cores that the models give up. */
  readonly besideSearch?: boolean;
  /** Hears of each end state of the placement model that is the best plan's, or could lead to a first: every VM's host, or -1. */
  readonly onPlacement?: (hosts: Int32Array) => void;
  /** Has the local search make what it can of some actions, which may not be a valid plan. */
  readonly polish?: (draft: readonly Step[]) => Promise<void>;
}

export const POLL_MS = 20;
/** The share of the budget that one solve may take to find a first plan. */
const PATIENCE = 0.9;
/** A solver's first plan is often this many times the bound, with a good one close behind. It then gets twice the time. */
const POOR_PLAN = 1.15;

/** What the solves of one problem share. */
export class Session {
  readonly incumbent: Incumbent;
  readonly problem: Problem;
  readonly options: ModelOptions;
  readonly random: Random;
  /** It also ends when the session is done. */
  readonly budget: Budget;
  /** The pairs of a VM and a place. */
  readonly size: number;
  /** How many of the models' plans have been kept. */
  gains = 0;
  private readonly finished = new AbortController();
  private readonly isDone: () => boolean;

  constructor(incumbent: Incumbent, budget: Budget, options: ModelOptions, isDone: () => boolean) {
    this.incumbent = incumbent;
    this.problem = incumbent.problem;
    this.options = options;
    this.random = new Random(options.seed);
    this.budget = budget.portion(1, this.finished.signal);
    setMaxListeners(Infinity, this.budget.signal!);
    this.size = pairsIn(this.problem);
    this.isDone = isDone;
  }

  /** The score to beat. */
  get bestScore(): number {
    return this.incumbent.best?.score ?? Infinity;
  }

  /**
   * Under an objective other than cost, the first plan with the least score ends the planning, however many needless
   * actions and waits it has. So a solve's plans are offered only once it has had its chance to lower their cost.
   */
  get offersAtOnce(): boolean {
    return this.problem.objective === 'cost';
  }

  /** Runs the stages, and leaves no solver running. */
  async run(stages: () => Promise<unknown>): Promise<void> {
    const { incumbent, problem, options } = this;
    if (options.solver !== undefined) await requireNativeSolver(options.solver);
    if (hasStuckChange(problem)) incumbent.raiseBound(Infinity, 'bound');
    // The planner's other stages may settle the matter at any time.
    const watch = setInterval(() => this.goesOn(), POLL_MS);
    try {
      if (this.goesOn()) await stages();
    } finally {
      clearInterval(watch);
      this.finished.abort();
    }
  }

  /** Whether another solve may start. Once the session is done, this also ends those under way. */
  goesOn(): boolean {
    if (this.isDone()) this.finished.abort();
    return !this.budget.expired && this.budget.solvesLeft > 0;
  }

  offer(steps: readonly Step[], foundBy: Stage): boolean {
    const verdict = this.incumbent.offer(steps, foundBy);
    if (verdict === 'kept') this.gains++;
    this.goesOn();
    return verdict === 'kept';
  }

  /** Offers the plan that leads straight to an end state, and has the local search start from there too. */
  offerEndState(steps: readonly Step[], foundBy: Stage = 'placement-model'): void {
    const { problem, options } = this;
    const isKept = [steps, ...timed(problem, steps)].map((each) => this.offer(each, foundBy));
    if (!this.incumbent.best || isKept.includes(true)) options.onPlacement?.(finalHosts(problem, steps));
  }

  /** The part of the budget that lasts no longer than `ms`. A work budget has limits of its own, and no clock. */
  slice(ms: number): Budget {
    const { budget } = this;
    return budget.work ? budget : new Budget({ timeLimitMs: Math.min(ms, budget.remainingMs), signal: budget.signal });
  }

  /** The same, except that it goes on while there is no plan: a solve that is cut short then leaves nothing. */
  patientSlice(ms: number): Budget {
    const { budget, incumbent } = this;
    if (budget.work || incumbent.best) return this.slice(ms);
    const enough = new AbortController();
    const slice = budget.portion(PATIENCE, enough.signal);
    const latestMs = performance.now() + 2 * ms;
    const check = (): void => {
      const isGood = this.bestScore < POOR_PLAN * incumbent.lowerBound;
      if (isGood || (incumbent.best && performance.now() > latestMs)) enough.abort();
      else if (!slice.expired) setTimeout(check, POLL_MS).unref();
    };
    setTimeout(check, Math.min(ms, slice.remainingMs)).unref();
    return slice;
  }

  solve<Solution>(
    instance: Instance<Solution>,
    budget: Budget,
    listeners: Listeners<Solution>,
  ): Promise<Outcome<Solution>> {
    const choice = { solver: this.options.solver, seed: this.random.below(2 ** 30) };
    return solve(instance, budget, choice, listeners);
  }
}
