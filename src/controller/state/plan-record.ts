/** A plan as it is stored. All that the engine does to a cluster is a step of one. */
import type { VmState } from '../../core/cluster.ts';
import type { Action, ActionGraph, Change, Plan } from '../../core/plan.ts';
import type { Checkpoint } from '../jobs/tracked-job.ts';
import type { Rule } from '../../rules/catalogue.ts';

export type Step =
  | Change
  | { readonly kind: 'fence'; readonly host: string }
  /** `checkpoint` copies a sleeping VM, and `revert` puts that copy back. */
  | { readonly kind: 'checkpoint' | 'revert'; readonly vm: string; readonly copy: string };

export type PlannedStep = Step &
  Omit<Action, keyof Change> & {
    /** Operations of earlier plans that must end first, as `PLAN/ACTION`. */
    readonly waitsFor?: readonly string[];
    /** It runs even if what it waits for has failed, or the plan is stopped half-way. */
    readonly always?: boolean;
  };

/** A planner's action, with the operations of earlier plans that it waits for. */
export type FollowUp = Action & Pick<PlannedStep, 'waitsFor'>;

/**
 * `failed` was tried, `stale` no longer suited the cluster, and `skipped` lost a prerequisite or was withdrawn.
 * `interrupted` was sent by an earlier controller, and its outcome could not be learnt.
 */
export type Ending = 'done' | 'failed' | 'stale' | 'skipped' | 'interrupted';

export type ActionRecord = PlannedStep & {
  readonly job?: string;
  /** `adopted` was sent by an earlier controller, and may still be running. */
  status: 'planned' | 'running' | 'adopted' | Ending;
  progress?: number;
  message?: string;
  startedAt?: string;
  endedAt?: string;
};

/** How an operator lets a drain treat the VMs that cannot simply migrate. */
export interface DrainChoices {
  readonly copyStorage?: readonly string[];
  readonly copyAllStorage?: boolean;
  readonly restart?: readonly string[];
  readonly shutDown?: readonly string[];
  readonly allowCpuOverload?: boolean;
}

/** What the dispatcher needs to know of a plan besides its steps. */
export interface PlanTerms {
  /** `drain` keeps a host in maintenance empty. `command` is an operator's own drain, roll or apply. */
  readonly origin: 'policy' | 'drain' | 'command' | 'restart' | 'fence' | 'checkpoint';
  /** The state to which it takes each job that it switches. */
  readonly targets?: Readonly<Record<string, VmState>>;
  /** The operator's limit on each action, which holds whatever its progress. */
  readonly deadlineMs?: number;
  readonly allowsCpuOverload?: boolean;
  /** An applied file's own limits on migrations, which are in force while its plan is carried out. */
  readonly paces?: readonly Rule[];
  /** Its approval puts these hosts in maintenance. */
  readonly maintenance?: { readonly hosts: readonly string[]; readonly choices: DrainChoices };
  /** The checkpoint that it takes or, without `taken`, puts back. */
  readonly checkpoint?: { readonly job: string; readonly taken?: Checkpoint };
}

type Figures = Pick<Plan, 'status' | 'cost' | 'lowerBound' | 'makespan' | 'cpuExceededInPassing'>;

/** Times are ISO 8601. */
export interface PlanRecord extends PlanTerms, Figures, Omit<ActionGraph, 'actions'> {
  readonly id: number;
  state: 'advisory' | 'pending' | 'executing' | 'done' | 'failed' | 'stopped' | 'interrupted' | 'rejected' | 'stale';
  message?: string;
  readonly summary: string;
  readonly actionCount: number;
  actionsEnded: number;
  readonly proposedAt: string;
  expiresAt?: string;
  decidedBy?: string;
  startedAt?: string;
  endedAt?: string;
  readonly actions: readonly ActionRecord[];
  readonly unmet: readonly { readonly rule: string; readonly message: string }[];
}

/** A plan before it has a number. */
export interface PlanDraft extends PlanTerms, Partial<Figures>, Omit<ActionGraph, 'actions'> {
  readonly actions: readonly PlannedStep[];
  readonly unmet?: Plan['unmet'];
}

/** Written before an operation is sent, and again when it ends. It is deleted once its plan is stored as ended. */
export interface OperationRecord {
  readonly status: 'running' | Ending;
  readonly startedAtMs?: number;
  readonly endedAtMs?: number;
  readonly message?: string;
  /** True for the start of a VM that its guest had powered off before, so that this proves nothing afterwards. */
  readonly wasPoweredOff?: boolean;
}
