import type { Cluster } from '../core/cluster.ts';
import type { LoopSettings } from '../core/loop-settings.ts';
import type { Violation } from '../core/plan.ts';
import type { Checkpointer } from '../plugin/backend/checkpointer.ts';
import type { Monitor } from '../plugin/backend/monitor.ts';
import type { Policy } from '../plugin/policy/policy.ts';
import type { Goal } from '../rules/goal.ts';
import type { Decider } from './decider.ts';
import type { Planner, Proposal, Shortfall } from './deliberation.ts';
import type { ExecuteOptions, Execution } from './execution.ts';
import type { JobMemory } from './job-entry.ts';
import type { OwnerUse } from './lender.ts';
import type { JobQueue, JobReport } from './queue.ts';

/** What a loop must be told after a restart, because it cannot be observed. Structured cloning keeps it whole. */
export interface LoopMemory {
  readonly jobs?: readonly (readonly [name: string, memory: JobMemory])[];
  /** VMs that a switch paused and did not unpause. The next round unpauses them. */
  readonly leftPaused?: readonly string[];
  /** Hosts that were fenced, and have not been seen online since. */
  readonly fenced?: readonly string[];
  readonly ownerUse?: readonly OwnerUse[];
  readonly policyState?: unknown;
}

export interface ControllerOptions extends Omit<ExecuteOptions, 'cluster' | 'signal'> {
  readonly monitor: Monitor;
  readonly policy: Policy | Decider;
  readonly queue?: JobQueue;
  /** The operator's rules, preferences and wishes for VMs outside jobs, read anew in each round. */
  readonly operatorGoal?: () => Omit<Goal, 'jobs' | 'example'>;
  /** Default: `plan`, in this thread and with its default time limit. */
  readonly planner?: Planner;
  readonly settings?: Partial<LoopSettings>;
  /**
   * Awaited before a plan is executed. The plan is then dropped if the cluster has changed meanwhile, unless the
   * answer is `fresh`: approved, by someone who has checked that.
   */
  readonly approve?: (proposal: Proposal, signal?: AbortSignal) => boolean | 'fresh' | Promise<boolean | 'fresh'>;
  readonly memory?: LoopMemory;
  /** Without one, no job is checkpointed. */
  readonly checkpointer?: Checkpointer;
  /** Whether the loop may now do these, which are no part of a plan and so await no approval. Default: yes. */
  readonly mayDo?: (upkeep: 'fence' | 'checkpoint') => boolean;
  /** The date, in milliseconds from 1970, at which the clock reads zero. Default: 0. */
  readonly epochMs?: number;
}

export interface PolicyFault {
  readonly kind: 'failed' | 'malformed' | 'impossible';
  /** It names the policy. */
  readonly message: string;
}

export interface Round {
  readonly startedAtMs: number;
  /**
   * `blind` could not observe, `idle` found nothing to do, and `stale` dropped an approved plan that was out of date.
   * `upkeep` fenced hosts, or took or put back checkpoints, and left the deciding to the next round.
   */
  readonly outcome: 'blind' | 'idle' | 'upkeep' | 'rejected' | 'stale' | 'executed';
  /** Why the round was blind. */
  readonly error?: string;
  /** As it was read at the start, unsmoothed. */
  readonly observed?: Cluster;
  readonly proposal?: Proposal;
  readonly execution?: Execution;
  /** The round went on as if the policy had asked for nothing, or for what could be done of it. */
  readonly policyFault?: PolicyFault;
  readonly shortfall?: Shortfall;
  /** Overloads and broken rules that no plan was found to mend. */
  readonly unmet: readonly Violation[];
  /** Fencing that is held back or has failed, and checkpoints that have failed. */
  readonly alarms: readonly { readonly kind: 'fencing' | 'checkpoint'; readonly message: string }[];
  /** Why each host that its owner is not lending is not lent. */
  readonly notLent: ReadonlyMap<string, string>;
  /** Every queued job, as the round left it. */
  readonly jobs: readonly JobReport[];
  /** When the next round is due, if nothing wakes the loop before. */
  readonly nextAtMs: number;
}
