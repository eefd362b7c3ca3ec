import type { Cluster } from '../core/cluster.ts';
import type { Action } from '../core/plan.ts';
import type { Driver, Operation, Outcome } from '../plugin/backend/driver.ts';
import type { Monitor } from '../plugin/backend/monitor.ts';
import type { Clock } from './clock.ts';

/** `action` is the plan's action that the operation belongs to: a pause belongs to a suspend, for example. */
export interface OperationHooks {
  /** Awaited before every operation. If it throws, the operation is not sent and no further action starts. */
  before?(operation: Operation, action: Action | undefined): void | Promise<void>;
  /** Awaited once the outcome is known, before any dependant starts. If it throws, no further action starts. */
  after?(operation: Operation, outcome: Outcome, action: Action | undefined): void | Promise<void>;
}

export interface ActionResult {
  readonly action: Action;
  /** `failed` was tried. `stale` no longer suited the cluster. `skipped` lost a dependency, or was stopped. */
  readonly status: 'done' | 'failed' | 'stale' | 'skipped';
  readonly message?: string;
  /** True when the driver says that this VM and this destination will never work together. */
  readonly permanent?: boolean;
  readonly startedAtMs?: number;
  readonly endedAtMs: number;
}

export type ExecutionEvent =
  | { readonly type: 'started'; readonly action: Action }
  | { readonly type: 'progress'; readonly action: Action; readonly fraction: number }
  | { readonly type: 'ended'; readonly result: ActionResult };

export interface ExecuteOptions {
  readonly driver: Driver;
  readonly monitor: Monitor;
  /** Default: real time. */
  readonly clock?: Clock;
  /** The snapshot that was planned on. With it, a waiting VM that the driver has yet to create can be started. */
  readonly cluster?: Cluster;
  /** Aborting starts nothing new. Operations under way end, and VMs that were paused for a switch are unpaused. */
  readonly signal?: AbortSignal;
  readonly hooks?: OperationHooks;
  readonly onEvent?: (event: ExecutionEvent) => void;
  /** Default: two minutes plus five times the estimate. */
  readonly deadlineMs?: (operation: Operation, estimateSeconds: number) => number;
  /** How long a driver may take to return once its deadline has passed. Default: a minute. */
  readonly graceMs?: number;
}

export interface Execution {
  /** `stopped` is by the signal, and `refused` by a hook. */
  readonly status: 'done' | 'failed' | 'stopped' | 'refused';
  /** What the hook threw. */
  readonly refusal?: string;
  /** In the plan's order. */
  readonly results: readonly ActionResult[];
  /** VMs that the executor paused or restored, and then could not unpause. */
  readonly leftPaused: readonly string[];
  /** Where every VM is at the end. Absent if the monitor failed. */
  readonly cluster?: Cluster;
}
