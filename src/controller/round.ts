import type { Cluster } from '../core/cluster.ts';
import type { Violation } from '../core/plan.ts';
import type { Proposal, Shortfall } from './decide/plan-with-fallbacks.ts';
import type { JobReport } from './jobs/queue.ts';

export interface PolicyFault {
  readonly kind: 'failed' | 'malformed' | 'impossible';
  /** It names the policy. */
  readonly message: string;
}

/** One decision of the loop. Its plan is carried out beside the rounds that follow. */
export interface Round {
  readonly startedAtMs: number;
  /**
   * `blind` could not observe, and `idle` found nothing to do or could not act. The others made a plan, which is only
   * shown, awaits approval, or has begun.
   */
  readonly outcome: 'blind' | 'idle' | 'advised' | 'proposed' | 'executed';
  /** As it was read at the start, unsmoothed. */
  readonly observed?: Cluster;
  readonly proposal?: Proposal;
  /** The round went on as if the policy had asked for nothing, or for what could be done of it. */
  readonly policyFault?: PolicyFault;
  readonly shortfall?: Shortfall;
  /** Overloads and broken rules that no plan was found to mend. */
  readonly unmet: readonly Violation[];
  /** The queued jobs as the round left them, but for those that only wait for their first start. */
  readonly jobs: readonly JobReport[];
  /** Why one of those waits. */
  readonly whyWaiting?: (job: string) => string | undefined;
  /** What needs an operator. */
  readonly alarms: readonly { readonly kind: string; readonly message: string }[];
  /** Why each host that its owner has taken back is not lent. */
  readonly notLent: ReadonlyMap<string, string>;
}
