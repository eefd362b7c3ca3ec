import type { Proposal } from '../../controller/decide/plan-with-fallbacks.ts';
import type { PolicyFault } from '../../controller/round.ts';
import { sumOf } from '../../core/collections.ts';
import type { Action, ActionKind } from '../../core/plan.ts';
import type { Signals } from '../../core/signals.ts';
import type { Sample } from './meter.ts';

/** `switching` is any time in which the job's VMs are paused or differ in state. */
export interface JobSpan {
  readonly state: 'waiting' | 'running' | 'sleeping' | 'switching';
  readonly fromSeconds: number;
  readonly toSeconds: number;
}

/** Times are from the start of the simulation. Those that a job did not reach are absent. */
export interface JobRecord {
  readonly name: string;
  readonly owner?: string;
  readonly vms: number;
  /** `skipped` could never fit, and was refused at submission. `timedOut` was ended at its wall time. */
  readonly outcome: 'completed' | 'timedOut' | 'skipped' | 'unfinished';
  /** Why it was not completed. */
  readonly reason?: string;
  readonly submitSeconds: number;
  /** When all its VMs first ran. */
  readonly startSeconds?: number;
  /** When its last task ended. */
  readonly endSeconds?: number;
  /** From submission to start, and from submission to end. */
  readonly waitSeconds?: number;
  readonly completionSeconds?: number;
  /** Its run time when nothing slows or interrupts it. */
  readonly idealSeconds?: number;
  /** Completion time over ideal time, which counts as 10 s at least. Never below 1. */
  readonly boundedSlowdown?: number;
  /** Summed over its VMs: work that crashes and restarts undid. */
  readonly lostWorkSeconds: number;
  /** The time in which any of its VMs was paused or asleep: being suspended, suspended, or being resumed. */
  readonly suspendedSeconds: number;
  /** It was submitted during the warm-up, and so is in no figure. */
  readonly warmUp?: boolean;
  readonly spans: readonly JobSpan[];
}

/** By nearest rank. */
export type Percentiles = Readonly<Record<'p50' | 'p90' | 'p95' | 'p99' | 'max', number>>;

/** Means and percentiles are over the completed jobs. With none they are NaN, which JSON writes as null. */
export interface JobMetrics {
  readonly completed: number;
  /** Jobs that could never fit, and records of a trace that describe no job that ran. */
  readonly skipped: number;
  readonly timedOut: number;
  readonly unfinished: number;
  readonly meanWaitSeconds: number;
  readonly meanCompletionSeconds: number;
  readonly totalCompletionSeconds: number;
  readonly meanBoundedSlowdown: number;
  /** Of all the jobs, completed or not. */
  readonly lostWorkSeconds: number;
  readonly suspendedSeconds: number;
  readonly maxSuspendedSeconds: number;
  readonly waitSeconds: Percentiles;
  readonly completionSeconds: Percentiles;
  readonly boundedSlowdown: Percentiles;
}

export interface ActionResult {
  readonly action: Action;
  /** `failed` was tried. `stale` no longer suited the cluster. `skipped` lost a prerequisite, or was withdrawn. */
  readonly status: 'done' | 'failed' | 'stale' | 'skipped';
  readonly message?: string;
  readonly startedAtMs?: number;
  readonly endedAtMs: number;
}

/** One executed plan, with its goal, and the cluster as it was to be once the plans before it had ended. */
export interface ContextSwitch extends Proposal {
  readonly atSeconds: number;
  readonly endSeconds: number;
  readonly results: readonly ActionResult[];
}

/** Plain data. The same scenario, policy and seed give the same result. */
export interface SimulationResult {
  readonly policy: string;
  readonly seed: number;
  /**
   * `finished`: the jobs and the demand traces ended. `timeUp`: the scenario's duration passed. `stalled`: no work got
   * done for a simulated day. `stopped`: by the caller's signal. `policyFault`: see `policyFault`.
   */
  readonly ending: 'finished' | 'timeUp' | 'stalled' | 'stopped' | 'policyFault';
  readonly policyFault?: PolicyFault;
  readonly simulatedSeconds: number;
  /** The time that the figures cover: from the first submission, or the end of the warm-up, to the end of the run. */
  readonly measuredSeconds: number;
  /** From the first submission to the last completion. Without jobs, the measured time. */
  readonly makespanSeconds: number;
  readonly jobs: JobMetrics;
  /** Actions that were carried out. */
  readonly actions: number;
  readonly actionsByKind: Readonly<Record<ActionKind, number>>;
  readonly failedActions: number;
  readonly rounds: number;
  readonly contextSwitches: number;
  readonly meanSwitchSeconds: number;
  /** Shares of the whole cluster, powered or not, over the measured time. */
  readonly utilisation: { readonly cpu: number; readonly memory: number };
  readonly energyKWh: number;
  /** Of that energy, where the scenario has the signal. */
  readonly energyCost?: number;
  readonly carbonKg?: number;
  /** What `toCommonEnd` needs to carry those three past the end of the run. */
  readonly finalWatts: number;
  readonly signals?: Signals;
  /** How far it has carried them. */
  readonly extendedSeconds?: number;
  /** What VMs sent each other between hosts, and the share of their demand that full links held back. */
  readonly trafficGB: number;
  readonly unservedTrafficShare: number;
  readonly poweredHostSeconds: number;
  /** Summed over hosts: the time in which demand was above capacity. */
  readonly overloadedHostSeconds: number;
  /** Demand that overloaded hosts did not serve. */
  readonly unservedCoreSeconds: number;
  /** Arrivals on a host that lacked the memory, and starts of a live VM. Anything but zero is a fault in vmshift. */
  readonly memoryOvercommits: number;
  readonly doubleStarts: number;
  /** The host of each VM that runs at the end. */
  readonly placement: Readonly<Record<string, string>>;
  readonly jobRecords: readonly JobRecord[];
  /** With `record.series`: up to 1,000 samples that cover the run. */
  readonly series?: readonly Sample[];
  /** With `record.switches`. */
  readonly switches?: readonly ContextSwitch[];
}

export function jobMetrics(records: readonly JobRecord[], unusableRecords: number): JobMetrics {
  const count = (wanted: JobRecord['outcome']): number => sumOf(records, ({ outcome }) => Number(outcome === wanted));
  const completed = records.filter(({ outcome }) => outcome === 'completed');
  const [waits, completions, slowdowns] = (['waitSeconds', 'completionSeconds', 'boundedSlowdown'] as const).map(
    (key) => Float64Array.from(completed, (record) => record[key]!).sort(),
  );
  const total = (values: Float64Array): number => sumOf(values, (value) => value);
  const mean = (values: Float64Array): number => total(values) / values.length;
  return {
    completed: completed.length,
    skipped: count('skipped') + unusableRecords,
    timedOut: count('timedOut'),
    unfinished: count('unfinished'),
    meanWaitSeconds: mean(waits),
    meanCompletionSeconds: mean(completions),
    totalCompletionSeconds: total(completions),
    meanBoundedSlowdown: mean(slowdowns),
    lostWorkSeconds: sumOf(records, ({ lostWorkSeconds }) => lostWorkSeconds),
    suspendedSeconds: sumOf(records, ({ suspendedSeconds }) => suspendedSeconds),
    maxSuspendedSeconds: records.reduce((most, { suspendedSeconds }) => Math.max(most, suspendedSeconds), 0),
    waitSeconds: percentiles(waits),
    completionSeconds: percentiles(completions),
    boundedSlowdown: percentiles(slowdowns),
  };
}

function percentiles(sorted: Float64Array): Percentiles {
  const at = (percent: number): number => sorted[Math.ceil((percent * sorted.length) / 100) - 1] ?? NaN;
  return { p50: at(50), p90: at(90), p95: at(95), p99: at(99), max: at(100) };
}
