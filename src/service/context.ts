import type { Clock } from '../controller/clock.ts';
import type { Decider } from '../controller/decider.ts';
import type { Planner } from '../controller/deliberation.ts';
import type { Vm } from '../core/cluster.ts';
import type { LoopSettings } from '../core/loop-settings.ts';
import type { Backend } from '../plugin/backend/backend.ts';
import type { CreateRequest, Template } from '../plugin/backend/provisioner.ts';
import type { Rule } from '../rules/catalogue.ts';
import type { State } from './store/state.ts';
import type { Mode, ServiceEvent } from './views.ts';

export interface VmTemplate extends Template, Pick<Vm, 'vcpus' | 'memoryMiB' | 'resources' | 'labels'> {
  readonly cloudInit?: CreateRequest['cloudInit'];
}

export interface Limits {
  /** Jobs that have not ended. */
  readonly jobs: number;
  readonly vmsPerJob: number;
  /** How many ended jobs are kept, and how many plans. */
  readonly history: number;
}

/** All that a configuration gives a controller, and that a reload replaces. */
export interface Setup {
  readonly backend: Backend;
  readonly policy: Decider;
  readonly loop: Partial<LoopSettings>;
  readonly mode: Mode;
  readonly rules: readonly Rule[];
  readonly templates: ReadonlyMap<string, VmTemplate>;
  readonly limits: Limits;
  /** For each plan. */
  readonly timeLimitMs: number;
  /** How long a plan waits for approval, and how long a rejected one is not proposed again. */
  readonly planLifetimeMs: number;
}

export type Log = Readonly<Record<'info' | 'warn' | 'error', (fields: object, message: string) => void>>;

/** What the parts of a leading controller share. */
export interface Context {
  readonly state: State;
  readonly clock: Clock;
  readonly planner: Planner;
  readonly log: Log;
  /** Where this controller is reached. */
  readonly url: string;
  setup(): Setup;
  /** The back end in use. It follows `setup` only between rounds. */
  backend(): Backend;
  mode(): Mode;
  emit(event: ServiceEvent): void;
  /** Asks for a round. With `outdates`, a plan that waits for approval is withdrawn for that reason. */
  wake(outdates?: string): void;
}

/** A request that is turned down, with the HTTP status that says how. */
export class Refusal extends Error {
  readonly statusCode: number;

  constructor(statusCode: 400 | 401 | 403 | 404 | 409 | 422 | 429 | 503, message: string) {
    super(message);
    this.statusCode = statusCode;
  }
}
