import { InputError } from '../core/input-error.ts';
import type { PlanOptions, WorkBudget } from './options.ts';

export const DEFAULT_MAX_TIME_MS = 10_000;
const OVERDUE_MS = 300;

type Limits = Pick<PlanOptions, 'timeLimitMs' | 'maxTimeMs' | 'work' | 'signal'>;

/** What is left of the time or work that planning may take. A portion spends from its parent too. */
export class Budget {
  readonly signal: AbortSignal | undefined;
  /** Set when results must not depend on the clock. It holds this budget's whole allowance. */
  readonly work: WorkBudget | undefined;
  /** On the `performance.now()` clock. Infinity when only work is limited. */
  readonly deadlineMs: number;
  /** True when no limit was stated, so that the search should end once it has stopped paying. */
  readonly stopsEarly: boolean;
  private readonly parent: Budget | undefined;
  private iterationsUsed = 0;
  private solvesUsed = 0;

  constructor({ timeLimitMs, maxTimeMs = DEFAULT_MAX_TIME_MS, work, signal }: Limits, parent?: Budget) {
    this.deadlineMs = performance.now() + (timeLimitMs ?? (work ? Infinity : maxTimeMs));
    this.stopsEarly = parent?.stopsEarly ?? (timeLimitMs === undefined && !work);
    this.work = work;
    this.signal = signal;
    this.parent = parent;
  }

  get remainingMs(): number {
    return Math.max(0, this.deadlineMs - performance.now());
  }

  /** True once time is up or the caller has aborted. */
  get expired(): boolean {
    return this.signal?.aborted === true || this.remainingMs === 0;
  }

  /** True once even a first plan that is nearly made should be given up. */
  get overdue(): boolean {
    return this.parent?.overdue ?? performance.now() > this.deadlineMs + OVERDUE_MS;
  }

  get iterationsLeft(): number {
    return Math.max(0, (this.work?.iterations ?? Infinity) - this.iterationsUsed);
  }

  get solvesLeft(): number {
    return Math.max(0, (this.work?.solves ?? Infinity) - this.solvesUsed);
  }

  spendIterations(count: number): void {
    this.iterationsUsed += count;
    this.parent?.spendIterations(count);
  }

  /** Accounts for one MiniZinc solve. False when none may start. */
  takeSolve(): boolean {
    if (this.expired || this.solvesLeft === 0) return false;
    this.solvesUsed++;
    this.parent?.takeSolve();
    return true;
  }

  /** A share of what is left, which `signal` may end sooner. */
  portion(share: number, signal?: AbortSignal): Budget {
    const work = this.work && {
      ...this.work,
      iterations: Math.ceil(this.iterationsLeft * share),
      solves: Math.ceil(this.solvesLeft * share),
    };
    const either = signal && this.signal ? AbortSignal.any([signal, this.signal]) : (signal ?? this.signal);
    return new Budget({ timeLimitMs: this.remainingMs * share, work, signal: either }, this);
  }
}

/** The budget that a caller's options state. It throws an InputError for a limit that is no number. */
export function checkedBudget(limits: Limits): Budget {
  const { timeLimitMs = 0, maxTimeMs = 0, work } = limits;
  const numbers = {
    timeLimitMs,
    maxTimeMs,
    ...(work && {
      'work.iterations': work.iterations,
      'work.solves': work.solves,
      'work.failsPerSolve': work.failsPerSolve,
    }),
  };
  for (const [name, value] of Object.entries<unknown>(numbers))
    if (typeof value !== 'number' || Number.isNaN(value)) throw new InputError(`${name} must be a number`);
  return new Budget(limits);
}
