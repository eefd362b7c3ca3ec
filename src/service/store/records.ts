/** What is stored. A new optional field or a new table needs nothing more; any other change needs a migration. */
import type { JobMemory } from '../../controller/job-entry.ts';
import type { Vm } from '../../core/cluster.ts';
import type { Operation, Outcome } from '../../plugin/backend/driver.ts';
import type { Rule } from '../../rules/catalogue.ts';
import type { ArraySpec, JobSpec } from '../job-spec.ts';
import type { JobView, Mode, PlanDetailView } from '../views.ts';

/** A job's VM, with its size at submission. One without a template is an existing domain. */
export interface Member extends Pick<Vm, 'name' | 'vcpus' | 'memoryMiB' | 'resources' | 'labels'> {
  readonly template?: string;
  readonly group?: string;
  /** Its application asked for it after submission. */
  readonly added?: boolean;
  /** Its application has given it up. It stays a member until it has been deleted. */
  readonly leaving?: boolean;
}

export interface JobRecord {
  readonly id: number;
  readonly spec: JobSpec;
  readonly members: readonly Member[];
  readonly owner: string;
  /** The submitter's idempotency key. */
  readonly key?: string;
  readonly submittedAtMs: number;
  /** True when it was checked against the cluster's size at submission. */
  readonly admitted: boolean;
  readonly priority: number;
  readonly held: boolean;
  /** An application's: what lets its guests call the API, the groups that are ready, and its last VM's number. */
  readonly token?: string;
  readonly ready?: readonly string[];
  readonly lastSerial?: number;
  /** Restarts from before it was last released, which no longer count. */
  readonly forgiven?: number;
  readonly releasedAtMs?: number;
  readonly task?: { readonly array: string; readonly index: number; readonly parameters: Record<string, string> };
  /** Set once it is due to end. */
  readonly ending?: { readonly outcome: NonNullable<JobView['outcome']>; readonly reason: string };
  /** Set once none of its VMs runs or sleeps. It moves to `ended` when what was made for it has been deleted. */
  readonly ended?: { readonly atMs: number; readonly ranMs: number; readonly restarts?: number };
}

export interface ArrayRecord {
  readonly spec: ArraySpec;
  /** Its first task, which was checked at submission. The others differ in their names. */
  readonly model: JobRecord;
  readonly key?: string;
  readonly submittedAtMs: number;
}

export interface VmRecord {
  readonly job: string;
  /** Where it runs or where its image is, which a host that is down after a restart could not tell. */
  readonly place?: { readonly state: 'running' | 'sleeping'; readonly host?: string; readonly store?: string };
  /** Its guest, or someone's hand, stopped it. */
  readonly stopped?: boolean;
  /** The host on which it was created, written before that began. No other VM is ever deleted. */
  readonly madeOn?: string;
}

/** Written before the operation is sent, and again with its outcome. */
export interface JournalEntry {
  readonly operation: Operation;
  readonly atMs: number;
  readonly estimateSeconds: number;
  readonly plan?: number;
  readonly action?: string;
  /** The job that the operation switches, and where that is going. */
  readonly job?: string;
  readonly heading?: Vm['state'];
  readonly outcome?: Outcome;
}

/** Decayed sums over measured actions, for a least-squares line through (GiB, seconds). */
export type Moments = Readonly<Record<'count' | 'x' | 'y' | 'xx' | 'xy', number>>;

export interface Singles {
  readonly version: number;
  /** Tells this state's controllers from any other's. */
  readonly identity: string;
  /** Chosen through the API. It holds for as long as the configuration says `configured`. */
  readonly mode: { readonly chosen: Mode; readonly configured: Mode };
  readonly leftPaused: readonly string[];
  readonly fenced: readonly string[];
  /** In V8's serialisation and base64, because a policy's state may hold maps and sets. */
  readonly policy: { readonly name: string; readonly state: string };
}

export interface Tables {
  singles: Singles[keyof Singles];
  /** By name. */
  jobs: JobRecord;
  runs: JobMemory;
  vms: VmRecord;
  arrays: ArrayRecord;
  /** By the array's name, as `task-marks.ts` describes. */
  tasks: string;
  rules: Rule;
  drains: { readonly by: string; readonly atMs: number };
  durations: Moments;
  /** By id. */
  ended: JobRecord;
  plans: PlanDetailView;
  journal: JournalEntry;
}

export type Table = keyof Tables;

/** No value deletes the record. */
export type Change = { [Name in Table]: readonly [table: Name, key: string, value?: Tables[Name]] }[Table];
