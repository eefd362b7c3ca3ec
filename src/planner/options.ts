import type { Objective, Plan, Stage } from '../core/plan.ts';

export const ENGINES = ['auto', 'search', 'minizinc'] as const;

/** Effort that does not depend on the clock, so that one seed gives one plan. */
export interface WorkBudget {
  /** Local-search moves. */
  readonly iterations: number;
  /** MiniZinc solves, and the search failures allowed in each. */
  readonly solves: number;
  readonly failsPerSolve: number;
}

export interface Progress {
  readonly stage: Stage;
  /** Of the best plan so far, if there is one. */
  readonly score?: number;
  readonly lowerBound: number;
}

export interface PlanOptions {
  /** Used in full, short of a proof. With neither this nor `work`, planning stops when more is unlikely to pay. */
  readonly timeLimitMs?: number;
  /** The most that planning takes when it chooses when to stop. Default: 10 seconds. */
  readonly maxTimeMs?: number;
  readonly work?: WorkBudget;
  readonly seed?: number;
  readonly objective?: Objective;
  /** `minizinc` uses the models alone, and `search` everything but them. */
  readonly engine?: (typeof ENGINES)[number];
  /** The id of a solver of the MiniZinc on the PATH, such as `cp-sat` or `gecode`. Default: the embedded build. */
  readonly solver?: string;
  /** When the goal is not met, also return a plan that does what can be done. */
  readonly bestEffort?: boolean;
  /** The cluster is a live snapshot: rules may name what is gone, and a job's VMs may be in different states. */
  readonly live?: boolean;
  /** Aborting ends the search early, with the best result so far. */
  readonly signal?: AbortSignal;
  /** Called whenever the best plan or the bound improves. */
  readonly onProgress?: (progress: Progress) => void;
}

/** Why a goal is not met. */
export interface Explanation {
  /** One line for people, such as `db-2 cannot leave n1: 9 hosts lack memory, 3 are excluded by spread(db)`. */
  readonly summary: string;
  /** The rules and VMs in conflict. When `minimal`, the conflict is gone without any one of them. */
  readonly rules: readonly string[];
  readonly vms: readonly string[];
  readonly minimal: boolean;
  /** For each VM with nowhere to go, how many hosts each cause excludes. */
  readonly causes: readonly { readonly vm: string; readonly cause: string; readonly hosts: number }[];
  /** The smallest changes that would help. */
  readonly remedies: readonly string[];
}

export type PlanResult =
  | { readonly outcome: 'planned'; readonly plan: Plan }
  /** `impossible` is proved, `unsolved` ran out of budget. `plan` is the partial one that `bestEffort` asks for. */
  | { readonly outcome: 'impossible' | 'unsolved'; readonly explanation: Explanation; readonly plan?: Plan };
