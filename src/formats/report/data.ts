/** What a report page is given. The command works out and words the figures, and the page only draws them. */
import type { HostState } from '../../core/cluster.ts';
import type { ActionKind, Barrier, Join } from '../../core/plan.ts';

export type Fact = readonly [label: string, value: string];

export interface TimelineAction {
  readonly id: string;
  readonly kind: ActionKind | 'fence' | 'checkpoint' | 'revert';
  readonly vm?: string;
  readonly host?: string;
  readonly from?: string;
  readonly to?: string;
  readonly start: number;
  readonly end: number;
  readonly after: readonly string[];
  readonly reason: string;
  /** These are known only of a plan that is, or was, carried out. */
  readonly status?: string;
  readonly progress?: number;
  readonly message?: string;
}

/** The statuses of actions that ended without effect. */
export const NOT_DONE: readonly TimelineAction['status'][] = ['failed', 'stale', 'skipped', 'interrupted'];

export type BeforeAndAfter<T> = readonly [before: T, after: T];

export interface HostChange {
  readonly name: string;
  readonly state: BeforeAndAfter<HostState>;
  readonly vms: BeforeAndAfter<number>;
  readonly leaving: readonly string[];
  readonly arriving: readonly string[];
  /** They arrive, and leave again within the plan. */
  readonly passing: readonly string[];
  /** One for each resource. */
  readonly loads: readonly { readonly capacity: number; readonly used: BeforeAndAfter<number> }[];
}

export interface HostChanges {
  readonly resources: readonly { readonly name: string; readonly inMiB: boolean }[];
  readonly hosts: readonly HostChange[];
  /** Hosts that are left out, being neither touched nor overloaded. */
  readonly otherHosts: number;
}

export interface PlanPicture {
  readonly actions: readonly TimelineAction[];
  readonly barriers?: readonly Barrier[];
  readonly joins?: readonly Join[];
  readonly effect?: HostChanges;
}

export type JobState = 'waiting' | 'running' | 'sleeping' | 'switching';

export interface GanttJob {
  readonly name: string;
  /** Such as `9 VMs, waited 0:04:09`. */
  readonly summary: string;
  /** Of a job that did not complete. */
  readonly unmet?: { readonly outcome: string; readonly reason: string };
  readonly spans: readonly (readonly [state: JobState, fromSeconds: number, toSeconds: number])[];
}

export const PICTURED_GAUGES = [
  'cpuDemand',
  'cpuUsed',
  'cpuPowered',
  'memoryUsedMiB',
  'memoryPoweredMiB',
  'hostsPowered',
  'hostsOverloaded',
  'jobsWaiting',
  'jobsRunning',
  'jobsSleeping',
] as const;

export type Gauge = (typeof PICTURED_GAUGES)[number];

export interface RunPicture {
  readonly policy: string;
  readonly seed: number;
  /** Each gauge's value holds from its time to the next, so there is one time more than there are values. */
  readonly seconds: readonly number[];
  readonly gauges: Readonly<Record<Gauge, readonly number[]>>;
  readonly jobs: readonly GanttJob[];
  /** Records of a trace that describe no job that ran. They count as skipped. */
  readonly unusableRecords: number;
  readonly contextSwitches: number;
  /** The largest, in order of time. */
  readonly switches: readonly { readonly label: string; readonly picture: PlanPicture }[];
}

export interface MetricCell {
  readonly mean: number | null;
  readonly margin: number | null;
  readonly text: string;
  /** Against the first policy. Empty for the first. */
  readonly change: string;
  readonly verdict?: 'better' | 'worse';
}

export interface MetricRow {
  readonly key: string;
  readonly label: string;
  readonly group: string;
  readonly cells: readonly MetricCell[];
}

export interface Report {
  readonly title: string;
  readonly subtitle: string;
  readonly headline: readonly Fact[];
  readonly warnings: readonly string[];
  readonly plan?: PlanPicture;
  readonly metrics?: {
    readonly policies: readonly string[];
    readonly rows: readonly MetricRow[];
    readonly notes: readonly string[];
  };
  /** The keys of the figures that head a comparison. */
  readonly compared?: readonly string[];
  readonly runs?: readonly RunPicture[];
  readonly provenance: readonly Fact[];
}
