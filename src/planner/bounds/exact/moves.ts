import { range } from '../../../core/collections.ts';
import type { Problem } from '../../../core/problem.ts';
import { runningDimensionsOf } from '../../problem/loads.ts';
import { spreadDimensions } from '../spreads.ts';

/** A migration. `to` is UNDECIDED until its destination has been chosen. */
export interface Move {
  readonly vm: number;
  readonly from: number;
  to: number;
  readonly seconds: number;
  /** The same VM's earlier migration. */
  readonly previous: Move | undefined;
}

export const UNDECIDED = -1;

/** Something of which a host holds a bounded amount: a dimension, or the members of one `spread`, of which it holds one. */
export interface Measure {
  /** What each VM takes where it arrives, and the least that it holds on its first host. */
  readonly landing: Float64Array;
  readonly resting: Float64Array;
  /** What each host has free at the start of the plan, and what it would have at the end under the moves so far. */
  readonly room: Float64Array;
  readonly endRoom: Float64Array;
  /** The VMs that hold any, those first that free the most for each second of migration. */
  readonly byYield: readonly number[];
}

/** For a problem in which no VM changes state. */
export function measuresOf(problem: Problem): Measure[] {
  const { cluster, origin, seconds } = problem;
  const dimensions = [...spreadDimensions(problem, 2), ...runningDimensionsOf(problem)];
  return dimensions.map(({ landing, leaving, duringCapacity, endCapacity, restingLoad, endLoad }) => {
    const yieldOf = (vm: number): number => landing[vm] / seconds.migrate[vm];
    return {
      landing,
      resting: landing.map((amount, vm) => Math.min(amount, leaving[vm])),
      room: Float64Array.from(cluster.hosts, (_, host) => duringCapacity[host] - restingLoad[host]),
      endRoom: Float64Array.from(cluster.hosts, (_, host) => Math.max(0, endCapacity[host]) - endLoad[host]),
      byYield: range(origin.length)
        .filter((vm) => landing[vm] > 0)
        .sort((a, b) => yieldOf(b) - yieldOf(a)),
    };
  });
}
