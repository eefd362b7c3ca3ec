import type { EventEmitter } from 'node:events';
import type { Vm } from '../core/cluster.ts';
import type { LoopSettings } from '../core/loop-settings.ts';
import type { Backend } from '../plugin/backend/backend.ts';
import type { CreateRequest, Template } from '../plugin/backend/provisioner.ts';
import type { Rule } from '../rules/catalogue.ts';
import type { Goal } from '../rules/goal.ts';
import type { AlarmChange, Alarms } from './alarms.ts';
import type { Clock } from './clock.ts';
import type { Planner } from './decide/plan-with-fallbacks.ts';
import type { PolicyRunner } from './decide/policy-runner.ts';
import type { LivePlan, OperationRow } from './dispatch/operations.ts';
import type { History } from './history.ts';
import type { Observation } from './observe/observation.ts';
import type { Round } from './round.ts';
import type { PlanRecord } from './state/plan-record.ts';
import type { JobRecord, Notice } from './state/records.ts';
import type { State } from './state/state.ts';

export type Mode = 'observe' | 'recommend' | 'auto';

/** Whoever asks for something. */
export interface Identity {
  readonly name: string;
  readonly role: 'reader' | 'submitter' | 'operator';
  /** Of a guest's token. */
  readonly job?: string;
}

export interface VmTemplate extends Template, Pick<Vm, 'vcpus' | 'memoryMiB' | 'resources' | 'labels'> {
  readonly cloudInit?: CreateRequest['cloudInit'];
}

export interface Limits {
  /** Jobs that have not ended. */
  readonly jobs: number;
  readonly vmsPerJob: number;
  /** How many ended jobs are kept, how many plans, and how many notices. */
  readonly history: number;
}

/** All that a configuration gives an engine, and that a reload replaces. */
export interface Setup {
  readonly backend: Backend;
  /** Without one, the engine does only what commands ask of it. */
  readonly policy?: PolicyRunner;
  readonly loop: Partial<LoopSettings>;
  readonly mode: Mode;
  /** When `mode` was given on the command line. That outranks a mode that was chosen before. */
  readonly modeGivenAtMs?: number;
  readonly rules: readonly Rule[];
  /** The VMs that the configuration protects by name, each of which the cluster should have. */
  readonly protectedNames?: readonly string[];
  /** The operator's preferences, and wishes for VMs outside jobs. */
  readonly wishes?: Pick<Goal, 'vms' | 'preferences'>;
  readonly templates: ReadonlyMap<string, VmTemplate>;
  readonly limits: Limits;
  /** The longest search for a plan. */
  readonly timeLimitMs: number;
  /** How long a plan waits for approval, and how long a rejected one is not proposed again. */
  readonly planLifetimeMs: number;
}

export type Log = Readonly<Record<'info' | 'warn' | 'error', (fields: object, message: string) => void>>;

export const NO_LOG: Log = { info() {}, warn() {}, error() {} };

export interface EngineEvents {
  observation: [Observation];
  round: [Round];
  /** A plan was stored in a new state. */
  plan: [PlanRecord];
  /** An operation began, advanced or ended. */
  operation: [OperationRow];
  /** Each of these comes before the end is stored, so that what a listener stores is durable first. */
  operationEnded: [OperationRow];
  planEnded: [LivePlan];
  job: [JobRecord];
  notice: [Notice];
  alarm: [AlarmChange];
}

/** What the parts of an engine share. */
export interface Context {
  readonly state: State;
  readonly clock: Clock;
  readonly planner: Planner;
  readonly log: Log;
  readonly events: EventEmitter<EngineEvents>;
  readonly history: History;
  readonly alarms: Alarms;
  setup(): Setup;
  settings(): LoopSettings;
  mode(): Mode;
  /** Asks for a round. */
  wake(): void;
}

/** A request that is turned down, with the HTTP status that says how. */
export class Refusal extends Error {
  readonly statusCode: number;

  constructor(statusCode: 400 | 401 | 403 | 404 | 409 | 422 | 429 | 503, message: string) {
    super(message);
    this.statusCode = statusCode;
  }
}
