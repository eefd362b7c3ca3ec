import type { Balance } from './balance.ts';
import type { Cluster, VmState } from './cluster.ts';
import type { DurationKind } from './durations.ts';
import type { ActionKind, Objective } from './plan.ts';
import type { Primitive, SameGroup, Weights } from './primitives.ts';

/** The place of a VM that is on no host and has no image. */
export const NOWHERE = -1;

/** An arrival that needs some of a resource finds room for it, and at the end no online host is over capacity. */
export interface Resource extends Weights {
  /** `cpu`, `memory`, or the user's own name. */
  readonly name: string;
  /** Whole amounts for each host, less the room held by migrations already under way. */
  readonly capacity: Float64Array;
  /** Amounts are the user's figures times this: 1000 for CPU, so that they are whole millicores. */
  readonly scale: number;
  /** True for the one resource, CPU, that a plan may exceed in passing as a last resort. */
  readonly elastic: boolean;
  /** True when only the end state is held to the capacity. The planner sets it, on the elastic resource alone. */
  readonly endOnly: boolean;
}

/**
 * A cluster and a goal as plain, indexed data. VMs and hosts are indexes into the cluster's lists.
 * A place is a host's index or, from `cluster.hosts.length` up, a shared store.
 *
 * Besides its resources and primitives, every plan keeps to these:
 * - A VM whose wanted state differs from its present one has exactly one start, stop, suspend or resume.
 *   While it runs, before or after that, it migrates at most twice. Other VMs have no other action.
 * - An action needs the hosts that it touches online throughout, those of image stores included.
 * - A host changes power at most once, and only with `powerControl`. It is powered off holding no VM and no image.
 * - An image takes its VM's memory in its store, from the suspend's start until the resume or stop ends.
 * - A job's suspends start together. None of its resumed VMs migrates before all of its resumes have ended.
 * - A migration takes its `migrationMbps` on each link of its path, and no link is oversubscribed.
 * - Unreachable hosts are held to no capacity. Their VMs are frozen by a primitive.
 */
export interface Problem {
  readonly cluster: Cluster;
  readonly objective: Objective;
  /** Its weights also break ties under the other objectives. */
  readonly balance?: Balance;
  /** Each VM's host if it runs, the place of its image if it sleeps, or else NOWHERE. */
  readonly origin: Int32Array;
  readonly wanted: readonly VmState[];
  /** For each VM that is to change state, who asks for it, such as `job render is wanted running`. */
  readonly wantedBy: ReadonlyMap<number, string>;
  readonly jobs: readonly { readonly name: string; readonly vms: readonly number[] }[];
  readonly resources: readonly Resource[];
  /** Each place's room for images in MiB, which may be Infinity. */
  readonly imageCapacity: Float64Array;
  /** Seconds for each VM, or for each host in `powerOn` and `powerOff`. Read them through `stepSeconds`. */
  readonly seconds: Readonly<Record<DurationKind, Int32Array>>;
  readonly network: Network;
  readonly primitives: readonly Primitive[];
  readonly ladders?: readonly Ladder[];
  /** Jobs that a plan may suspend unasked, because they run on a host that is taken back. */
  readonly evictable?: readonly { readonly name: string; readonly vms: readonly number[]; readonly host: string }[];
  /** The host that the goal's example gives each VM, or NOWHERE. It seeds the search and binds nothing. */
  readonly example?: Int32Array;
}

/** The levels that a job or a group would rather stay within, narrowest first. Only `widest` is among the primitives. */
export interface Ladder {
  readonly name: string;
  readonly rungs: readonly { readonly level: string; readonly primitive: SameGroup }[];
  readonly widest: string;
}

export interface Network {
  /** For each host, the indexes of the cluster's links that it is behind. */
  readonly linksOf: readonly (readonly number[])[];
  /** Whole Mbit/s of each link. */
  readonly linkMbps: readonly number[];
  /** The fastest that one migration goes, by the duration model. It may be Infinity. */
  readonly migrationMbps: number;
  /** The part of a migration's duration that bandwidth does not change. */
  readonly migrationSetupSeconds: number;
}

/** A timed action on indexes. `from` and `to` are places or NOWHERE. A power step has `vm` -1 and its host in `to`. */
export interface Step {
  readonly kind: ActionKind;
  readonly vm: number;
  readonly from: number;
  readonly to: number;
  readonly start: number;
  readonly end: number;
}

export function placeName(cluster: Cluster, place: number): string {
  return (cluster.hosts[place] ?? cluster.stores![place - cluster.hosts.length]).name;
}
