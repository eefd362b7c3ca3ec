import type { Balance } from '../core/balance.ts';
import type { VmState } from '../core/cluster.ts';
import type { Rule } from './catalogue.ts';

/** A wish that the planner weighs against the cost of acting. */
export interface HostPreference {
  readonly vms: readonly string[];
  readonly hosts: readonly string[];
  /** True to keep the VMs off `hosts` instead of on them. */
  readonly avoid?: boolean;
  /** What one VM in the wrong place is worth, in the objective's unit: seconds for cost, and points for balance. */
  readonly weight: number;
}

/** What the cluster should become. It names no actions. Jobs and VMs that it leaves out keep their state. */
export interface Goal {
  readonly jobs?: Readonly<Record<string, VmState>>;
  /** Wanted states of VMs outside any job. */
  readonly vms?: Readonly<Record<string, VmState>>;
  readonly rules?: readonly Rule[];
  readonly preferences?: readonly HostPreference[];
  /** Makes `balance` the objective, unless another is asked for. */
  readonly balance?: Balance;
  /** A host for each of some VMs. It seeds the planner and does not bind it. */
  readonly example?: Readonly<Record<string, string>>;
}
