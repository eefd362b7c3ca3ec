import type { Job, Vm } from '../../core/cluster.ts';
import type { JobState } from '../../plugin/policy/policy.ts';
import type { Rule } from '../../rules/catalogue.ts';
import type { HostPreference } from '../../rules/goal.ts';
import type { Observation } from '../observe/observation.ts';

export const DEFAULT_RETRIES = 3;

/** A job that the loop manages. To change one, list a new object under the same name. */
export interface QueuedJob extends Job {
  /** As declared. What the monitor reports of a VM prevails, and one that it does not report is waiting. */
  readonly vms: readonly Vm[];
  /** On the loop's clock. Another time under the same name makes another job. */
  readonly submittedAtMs: number;
  readonly priority?: number;
  readonly owner?: string;
  readonly estimateSeconds?: number;
  /** They hold while the job runs. */
  readonly rules?: readonly Rule[];
  readonly preferences?: readonly HostPreference[];
  /** How often it is started again after losing a VM. Default: 3. */
  readonly retries?: number;
  /** It is checkpointed each time that it has run for this long. */
  readonly checkpointSeconds?: number;
  /** The groups that have signalled that they are ready. */
  readonly ready?: readonly string[];
  /** VMs that an application has asked for since it was submitted. */
  readonly added?: readonly string[];
  /** When its owner last released it. That gives up a checkpoint that could not be put back. */
  readonly releasedAtMs?: number;
  /** VMs that an application has given up. Keep them in `vms` until they have stopped. */
  readonly leaving?: readonly string[];
  /** True when it is known to fit the empty cluster, so that the loop need not check. */
  readonly admitted?: boolean;
  /** Takes the job out of the policy's hands. `held` suspends it or keeps it waiting, and `terminated` stops it. */
  readonly want?: 'held' | 'terminated';
  /** Why it is to be terminated, such as `alice cancelled it`. */
  readonly endsBecause?: string;
}

/** Where the jobs come from: users' submissions, or a simulation's workload. */
export interface JobQueue {
  /** Oldest first. It is read at the start of each round, with that round's observation, and once before the first. */
  list(observation?: Observation): readonly QueuedJob[];
  /**
   * Hears what has become of some jobs, and drops those that are terminated or refused.
   * After a round, `whyWaiting` speaks for the jobs that have no report.
   */
  settle(reports: readonly JobReport[], whyWaiting?: (job: string) => string | undefined): void;
}

export interface JobReport {
  readonly name: string;
  /** A job is also `terminated` once all its VMs have been stopped by their guests or by hand. */
  readonly state: JobState | 'terminated' | 'refused';
  /** Why it, or a part of it, is not running. */
  readonly reason?: string;
  /** True when it waits because its retries are spent. */
  readonly spent?: boolean;
  /** True when it was the policy that terminated it. */
  readonly byPolicy?: boolean;
}
