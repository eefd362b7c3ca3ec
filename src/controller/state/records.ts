/** What is stored. A new optional field or a new table needs nothing more; any other change needs a migration. */
import type { Vm } from '../../core/cluster.ts';
import type { Rule } from '../../rules/catalogue.ts';
import type { Mode } from '../context.ts';
import type { ArraySpec, JobSpec } from '../jobs/job-spec.ts';
import type { JobMemory } from '../jobs/tracked-job.ts';
import type { DrainChoices, OperationRecord, PlanRecord, Step } from './plan-record.ts';

export type JobOutcome = 'completed' | 'cancelled' | 'timedOut' | 'failed';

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
  /** What an operator has imposed, and the job's owner cannot undo. */
  readonly heldByOperator?: boolean;
  readonly highestPriority?: number;
  /** What lets the guests of an application or a task call the API. */
  readonly token?: string;
  /** An application's: the groups that are ready, and its last VM's number. */
  readonly ready?: readonly string[];
  readonly lastSerial?: number;
  /** Restarts from before it was last released, which no longer count. */
  readonly forgiven?: number;
  readonly releasedAtMs?: number;
  readonly task?: { readonly array: string; readonly index: number; readonly parameters: Record<string, string> };
  /** Set once it is due to end. */
  readonly ending?: {
    readonly outcome: JobOutcome;
    readonly reason: string;
    /** True for a task that has failed, and is to be queued again. */
    readonly isRetried?: boolean;
  };
  /** Set once none of its VMs runs or sleeps. It moves to `ended` when what was made for it has been deleted. */
  readonly ended?: { readonly atMs: number; readonly ranMs: number; readonly restarts?: number };
}

export interface ArrayRecord {
  readonly spec: ArraySpec;
  /** Its first task, which was checked at submission. The others differ in their names. */
  readonly model: JobRecord;
  readonly key?: string;
  readonly submittedAtMs: number;
  readonly isCancelled?: boolean;
}

/** What a task last sent. */
export interface ResultRecord {
  readonly exitStatus: number;
  readonly result: string;
  readonly encoding?: 'base64';
  /** How often it has reported, and which of its jobs did so last. */
  readonly tries: number;
  readonly jobId: number;
}

/** What was last known of a VM, which a host that is down could not tell. */
export interface VmFacts {
  /** Where it runs, or where its image is. */
  readonly place?: { readonly state: 'running' | 'sleeping'; readonly host?: string; readonly store?: string };
  /** An operation on it that may or may not have taken effect. */
  readonly attempt?: { readonly kind: Step['kind'] | 'restart'; readonly to?: string; readonly imageOn?: string };
  /** True once it has run. From then on it is never made anew. */
  readonly ran?: boolean;
}

/** A VM of a submitted job. */
export interface VmRecord extends VmFacts {
  readonly job: string;
  /** The host on which it was created, written before that began. No other VM is ever deleted. */
  readonly madeOn?: string;
}

/** A VM outside any job that is restarted when it is lost. */
export interface ProtectedVmRecord extends VmFacts {
  /** Roughly its demand when it last ran. */
  readonly cpu: number;
  /** How often in a row it has crashed soon after a start, and when the pause after the last loss ends. */
  readonly crashes?: number;
  readonly restartAtMs?: number;
  /** The host on which it was last lost, and whether it was missed only because that had left the configuration. */
  readonly lostOn?: string;
  readonly isStranded?: boolean;
}

export interface HostRecord {
  /** What the back end's `hostRecords` gave. */
  readonly contents?: unknown;
  readonly isOff?: boolean;
}

export interface DrainRecord {
  readonly by: string;
  /** When it was last asked for. What has failed since then is not tried again. */
  readonly atMs: number;
  readonly choices?: DrainChoices;
  /** The step that a roll has reached on the host. */
  readonly step?: string;
}

/** What an operator has turned down. It is left out of plans until it lapses, or its cause is renewed. */
export interface Rejection {
  readonly reason: string;
  readonly untilMs: number;
  /** True when the plan had begun, and may have left a job half switched. */
  readonly wasAborted: boolean;
}

/** Something that happened and is no step of a plan. */
export interface Notice {
  readonly atMs: number;
  readonly kind: string;
  readonly message: string;
  readonly vm?: string;
  readonly host?: string;
}

/** Something that happened to one VM. */
export interface JournalEntry extends Pick<Notice, 'atMs' | 'kind' | 'message'> {
  readonly plan?: number;
  /** Who approved the plan. */
  readonly by?: string;
}

/** Decayed sums over measured actions, for a least-squares line through (GiB, seconds). */
export type Moments = Readonly<Record<'count' | 'x' | 'y' | 'xx' | 'xy', number>>;

export interface Singles {
  readonly version: number;
  /** Tells this state's controllers from any other's. */
  readonly identity: string;
  /** Chosen through the API. It holds for as long as the configuration says `configured`. */
  readonly mode: { readonly chosen: Mode; readonly configured: Mode; readonly atMs?: number };
  /** Hosts that were fenced, and have not been seen online since. */
  readonly fenced: readonly string[];
  /** The latest time at which jobs are known to have run, by which a clock that was set back is noticed. */
  readonly aliveAtMs: number;
  /** Present from the restoring of a backup until an operator accepts it. */
  readonly restored: { readonly atMs: number };
  /** In V8's serialisation and base64, because a policy's state may hold maps and sets. */
  readonly policy: { readonly name: string; readonly state: string };
}

export interface Tables {
  singles: Singles[keyof Singles];
  /** By name. */
  jobs: JobRecord;
  runs: JobMemory;
  vms: VmRecord;
  protectedVms: ProtectedVmRecord;
  arrays: ArrayRecord;
  /** By the array's name, as `task-marks.ts` describes. */
  tasks: string;
  results: ResultRecord;
  rules: Rule;
  drains: DrainRecord;
  hosts: HostRecord;
  /** VMs that the engine has paused or restored, and must unpause. */
  paused: true;
  /** VMs outside jobs that stopped without anyone's asking, and how. */
  lostVms: string;
  /** The jobs whose switch, the VMs whose move and the hosts whose power an operator has turned down. */
  rejectedJobs: Rejection;
  rejectedMoves: Rejection;
  rejectedPower: Rejection;
  durations: Moments;
  journals: Pick<VmFacts, 'place'> & { readonly entries: readonly JournalEntry[] };
  /** By host. `isOver` once the maintenance in which they left it has ended. */
  evacuees: { readonly vms: readonly string[]; readonly isOver?: boolean };
  /** By id. */
  ended: JobRecord;
  plans: PlanRecord;
  history: Notice;
  /** By `PLAN/ACTION`. */
  operations: OperationRecord;
}

export type Table = keyof Tables;

/** No value deletes the record. */
export type Change = { [Name in Table]: readonly [table: Name, key: string, value?: Tables[Name]] }[Table];
