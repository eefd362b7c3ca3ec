import { append, memoize } from './collections.ts';
import type { ActionKind } from './plan.ts';

/**
 * The plain data that rules expand into, and all that the checker, the search and the models know of rules.
 * VMs and hosts are indexes into the cluster's lists. Only running VMs count as being on a host.
 *
 * An arrival is a start, resume or migration: the VM is on its destination from the action's start, and on its
 * source until the action's end. `continuous` primitives are tested at each arrival as well as at the end, so one
 * that is broken at the start gets no worse on the way.
 */
export type Primitive =
  | AllowedHosts
  | Pinned
  | Limit
  | SameGroup
  | Disjoint
  | HostPower
  | PoweredLimit
  | Failover
  | Order
  | MigrationLimit
  | TimeWindow
  | Synchronised
  | Preference
  | Bendable
  | Traffic;

interface Named {
  /** The name of the rule that it came from, for explanations. One rule's primitives share it. */
  readonly rule: string;
}

/** Each host's group number, or -1 for none. Equal partitions are one object, so identity can key a cache. */
export type Partition = Int32Array;

/** Whole amounts for each VM. A moving VM holds `now` on its first host and `next` wherever it arrives. */
export interface Weights {
  readonly now: Float64Array;
  /** A VM that stays holds the smaller of the two during the plan, and `next` at its end. */
  readonly next: Float64Array;
}

/** Every arrival of `vms` is on one of `hosts` or, with `exclude`, on none of them. */
export interface AllowedHosts extends Named {
  readonly kind: 'allowedHosts';
  readonly vms: readonly number[] | 'all';
  readonly hosts: readonly number[];
  readonly exclude: boolean;
  /** True when a VM that is already on a forbidden host may stay there. */
  readonly arrivalsOnly: boolean;
}

/** `vms` do not migrate or, when `frozen`, undergo no action at all. */
export interface Pinned extends Named {
  readonly kind: 'pinned';
  readonly vms: readonly number[];
  readonly frozen: boolean;
}

/** The VMs on `hosts`, taken together, weigh at most `max`. A migration between two of `hosts` is no arrival. */
export interface Limit extends Named {
  readonly kind: 'limit';
  readonly hosts: readonly number[];
  /** Limits that weigh the same thing share one object: a resource of the problem, if they weigh that. */
  readonly weights: Weights;
  readonly max: number;
  readonly continuous: boolean;
}

/**
 * `vms` end in one group (never -1). When `continuous`, they all arrive in one group, which is the one they end in
 * and, if those that run at the start share a group, is that one. A VM that runs alone, and keeps running, ties none.
 */
export interface SameGroup extends Named {
  readonly kind: 'sameGroup';
  readonly vms: readonly number[];
  /** Absent: each host is its own group. */
  readonly groups?: Partition;
  readonly continuous: boolean;
}

/** No group holds VMs of two of `sets`. Group -1 is exempt, and a migration inside a group is no arrival. */
export interface Disjoint extends Named {
  readonly kind: 'disjoint';
  /** No VM is in two of them. */
  readonly sets: readonly (readonly number[])[];
  /** True when all the other VMs form one more set. */
  readonly againstOthers: boolean;
  /** Absent: each host is its own group. */
  readonly groups?: Partition;
  readonly continuous: boolean;
}

/** Whether every VM is to be apart from every other. */
export function isSpread({ sets, againstOthers }: Disjoint): boolean {
  return !againstOthers && sets.every((set) => set.length === 1);
}

/** `hosts` end in this state, and none is switched to the other. */
export interface HostPower extends Named {
  readonly kind: 'hostPower';
  readonly hosts: readonly number[];
  readonly online: boolean;
}

/** At most `max` of `hosts` are not offline. A host counts from the start of its powerOn to the end of its powerOff. */
export interface PoweredLimit extends Named {
  readonly kind: 'poweredLimit';
  readonly hosts: readonly number[];
  readonly max: number;
  readonly continuous: boolean;
}

/**
 * At the end, the VMs of any one online host of `hosts` could restart on the other online hosts, within the
 * resources' capacities, and keeping every `allowedHosts`, `limit`, `sameGroup` and `disjoint`.
 */
export interface Failover extends Named {
  readonly kind: 'failover';
  readonly hosts: readonly number[];
}

/**
 * The chosen actions of each stage's VMs end before those of every later stage start.
 * A job's resumes all count as ending with the last of them, when the job is unpaused.
 */
export interface Order extends Named {
  readonly kind: 'order';
  readonly stages: readonly (readonly number[])[];
  readonly actions: 'migrations' | 'stateChanges' | 'all';
}

export function isOrdered(actions: Order['actions'], kind: ActionKind | undefined): boolean {
  return actions === 'all' || (kind === 'migrate') === (actions === 'migrations');
}

/** At most `max` migrations of `vms` are under way at once, in the cluster or into and out of each one host. */
export interface MigrationLimit extends Named {
  readonly kind: 'migrationLimit';
  readonly vms: readonly number[] | 'all';
  readonly per: 'cluster' | 'host';
  readonly max: number;
}

/** Every action of `vms` starts and ends by these times. This holds for the estimates only. */
export interface TimeWindow extends Named {
  readonly kind: 'timeWindow';
  readonly vms: readonly number[];
  readonly latestStart?: number;
  readonly latestEnd?: number;
}

/** All migrations of `vms` switch over at one time: at their end, or their start for `postCopy` VMs. Estimates only. */
export interface Synchronised extends Named {
  readonly kind: 'synchronised';
  readonly vms: readonly number[];
  readonly postCopy: readonly number[];
}

/** Soft: each of `vms` that ends running outside `hosts` or, with `exclude`, on one of them adds a whole `penalty`. */
export interface Preference extends Named {
  readonly kind: 'preference';
  readonly vms: readonly number[];
  readonly hosts: readonly number[];
  readonly exclude: boolean;
  readonly penalty: number;
  /** True when it stands for a soft rule, whose bending is reported. */
  readonly isRule?: boolean;
}

/** The VMs in each pool of hosts weigh at most its `max`. No host is in two pools. */
export interface Ceilings {
  readonly kind: 'ceilings';
  readonly weights: Weights;
  readonly pools: readonly { readonly hosts: readonly number[]; readonly max: number }[];
  /** The whole weight that makes one breach. */
  readonly unit: number;
}

/**
 * Soft: each breach of `wish` at the end adds a whole `penalty`. A breach is a pair of rivals in one group, a VM outside
 * the group that holds most of its party, or a unit over a ceiling, rounded up for each pool.
 */
export interface Bendable extends Named {
  readonly kind: 'bendable';
  readonly wish: Disjoint | SameGroup | Ceilings;
  readonly penalty: number;
}

export function isSoftRule(primitive: Primitive): primitive is Preference | Bendable {
  return primitive.kind === 'bendable' || (primitive.kind === 'preference' && primitive.isRule === true);
}

/** Soft primitives add to the score, and forbid nothing. */
export function isSoft(primitive: Primitive): primitive is Preference | Bendable | Traffic {
  return primitive.kind === 'bendable' || primitive.kind === 'preference' || primitive.kind === 'traffic';
}

/** Soft: each pair of VMs that ends running adds its whole `penalty` for every link between their hosts. */
export interface Traffic extends Named {
  readonly kind: 'traffic';
  readonly pairs: readonly { readonly a: number; readonly b: number; readonly penalty: number }[];
}

type Group = Primitive['kind'] | 'soft';
type InGroup<G extends Group> = G extends 'soft' ? Preference | Bendable | Traffic : Extract<Primitive, { kind: G }>;

const groupsOf = memoize((primitives: readonly Primitive[]) => {
  const groups = new Map<Group, Primitive[]>();
  for (let at = 0; at < primitives.length; at++) {
    append(groups, primitives[at].kind, primitives[at]);
    if (isSoft(primitives[at])) append(groups, 'soft', primitives[at]);
  }
  return groups;
});

/** The primitives of one kind, or the soft ones, in order. It spares each stage a pass over thousands of other kinds. */
export function ofKind<G extends Group>(
  { primitives }: { readonly primitives: readonly Primitive[] },
  kind: G,
): readonly InGroup<G>[] {
  return (groupsOf(primitives).get(kind) ?? []) as InGroup<G>[];
}
