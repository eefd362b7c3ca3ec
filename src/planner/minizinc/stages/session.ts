import { setMaxListeners } from 'node:events';
import type { Stage } from '../../../core/plan.ts';
import type { Problem, Step } from '../../../core/problem.ts';
import { Random } from '../../../core/random.ts';
import { Budget } from '../../budget.ts';
import type { Incumbent } from '../../incumbent.ts';
import { requireNativeSolver } from '../solver/native.ts';
import { hasStuckChange, pairsIn } from '../subproblem/scope.ts';
import { solve, type Instance, type Listeners, type Outcome } from '../solver/solver.ts';

export interface ModelOptions {
  /** A solver of the MiniZinc on the PATH. Default: the embedded build. */
  readonly solver?: string;
  readonly seed: number;
  /** Solves under way at once. Under a work budget there is one, so that the result is the same on every machine. */
  readonly workers: number;
  /** Hears of each end state that the placement model finds: every VM's host, or -1. */
  readonly onPlacement?: (hosts: Int32Array) => void;
}

export const POLL_MS = 20;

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
    this.goesOn();
    return verdict === 'kept';
  }

  /** The part of the budget that lasts no longer than `ms`. A work budget has limits of its own, and no clock. */
  slice(ms: number): Budget {
    const { budget } = this;
    return budget.work ? budget : new Budget({ timeLimitMs: Math.min(ms, budget.remainingMs), signal: budget.signal });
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
