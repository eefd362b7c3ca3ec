import type { MigrationMethod } from './cluster.ts';

export type VmActionKind = 'start' | 'stop' | 'migrate' | 'suspend' | 'resume';
export type PowerActionKind = 'powerOn' | 'powerOff';
export type ActionKind = VmActionKind | PowerActionKind;

/** What an action does, without its place in a plan. */
export type Change =
  | { readonly kind: 'start'; readonly vm: string; readonly to: string }
  /** `from` is a running VM's host, a sleeping VM's image store, or absent for a waiting VM that is terminated. */
  | { readonly kind: 'stop'; readonly vm: string; readonly from?: string; readonly leaves: 'waiting' | 'terminated' }
  | {
      readonly kind: 'migrate';
      readonly vm: string;
      readonly from: string;
      readonly to: string;
      readonly method?: MigrationMethod;
    }
  /** `to` is the image store: a host or a shared store. */
  | { readonly kind: 'suspend'; readonly vm: string; readonly from: string; readonly to: string }
  /** `from` is the image store: a host or a shared store. */
  | { readonly kind: 'resume'; readonly vm: string; readonly from: string; readonly to: string }
  | { readonly kind: 'powerOn'; readonly host: string }
  | { readonly kind: 'powerOff'; readonly host: string };

export type Action = Change & {
  readonly id: string;
  /** Estimates, in whole seconds. Execution follows `after`, never the clock. */
  readonly start: number;
  readonly end: number;
  /** The actions, and joins of actions, that must have ended before this one starts. */
  readonly after: readonly string[];
  readonly reason: string;
};

/**
 * The instant at which a job's VMs change state together.
 * `pause` comes before any of `actions`, the job's suspends, which all share one start and one `after`.
 * `unpause` comes after all of `actions`, the job's resumes. Whatever needs one of those VMs to be running
 * lists every one of the resumes in its `after`, and starts once the job is unpaused.
 */
export interface Barrier {
  readonly kind: 'pause' | 'unpause';
  readonly job: string;
  readonly actions: readonly string[];
}

/**
 * A barrier between two large sets of actions, which saves listing each of one set in the `after` of each of the other.
 * Its id in an `after` means just what all of its `actions` would mean there. They are never joins themselves.
 */
export interface Join {
  readonly id: string;
  readonly actions: readonly string[];
}

/** Actions are listed by start time, so each comes after those that it depends on. */
export interface ActionGraph {
  readonly actions: readonly Action[];
  readonly barriers: readonly Barrier[];
  readonly joins?: readonly Join[];
}

/** Lists the ids of the actions that an action waits for, with joins spelt out. */
export function prerequisitesOf({ joins = [] }: ActionGraph): (action: Action) => readonly string[] {
  const members = new Map(joins.map(({ id, actions }) => [id, actions]));
  return ({ after }) => (members.size === 0 ? after : after.flatMap((id) => members.get(id) ?? id));
}

export const OBJECTIVES = ['cost', 'makespan', 'migrations', 'balance'] as const;
export type Objective = (typeof OBJECTIVES)[number];

export type Stage =
  'bound' | 'first-plan' | 'local-search' | 'branch-and-bound' | 'flow-model' | 'placement-model' | 'schedule-model';

/** Something that a plan breaks or leaves undone. */
export interface Violation {
  /** `end`: the final state misses the goal. `during`: a step is unsafe or malformed. */
  readonly when: 'end' | 'during';
  /** The rule's name, such as `spread(db-1, db-2)` or `capacity(memory)`. */
  readonly rule: string;
  readonly message: string;
  readonly vms: readonly string[];
  readonly hosts: readonly string[];
}

/** A soft rule that does not hold. */
export interface BentRule extends Omit<Violation, 'when'> {
  readonly breaches: number;
  /** What they add to the score. */
  readonly penalty: number;
}

export interface Plan extends ActionGraph {
  /** `optimal` is proved for the whole problem. `partial` does what can be done and lists the rest in `unmet`. */
  readonly status: 'optimal' | 'feasible' | 'partial';
  /** The sum of the actions' end times. */
  readonly cost: number;
  readonly makespan: number;
  readonly objective: Objective;
  /** What was minimised: the objective's value, plus the penalties of soft rules, preferences and traffic. */
  readonly score: number;
  /** No full plan scores less. */
  readonly lowerBound: number;
  /** Under `balance`, in points. The score then counts hundredths of a point. */
  readonly unevenness?: { readonly before: number; readonly after: number };
  readonly foundBy: Stage;
  readonly provedBy: Stage | null;
  /** No plan was found that keeps CPU demand within capacity at every step, so this one does only at its end. */
  readonly cpuExceededInPassing: boolean;
  readonly unmet: readonly Violation[];
  /** The soft rules that do not hold once the plan is done, if there are any. */
  readonly bent?: readonly BentRule[];
  /** The jobs and groups that fell back to a wider level of their `within`. */
  readonly widened?: readonly { readonly name: string; readonly to: string }[];
}

export function costOf(actions: readonly { readonly end: number }[]): number {
  return actions.reduce((sum, action) => sum + action.end, 0);
}

export function makespanOf(actions: readonly { readonly end: number }[]): number {
  return actions.reduce((latest, action) => Math.max(latest, action.end), 0);
}
