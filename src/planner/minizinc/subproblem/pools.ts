import { gaugesOf } from '../../../core/balance.ts';
import { gcd, memoize, sumOf } from '../../../core/collections.ts';
import { ofKind, type Weights } from '../../../core/primitives.ts';
import { dimensionsOf } from '../../problem/loads.ts';
import type { Subproblem } from './subproblem.ts';
import { UNLIMITED } from '../data/dzn.ts';
import { runs } from './scope.ts';

/** Weights in the largest unit that keeps the subproblem's amounts whole, which keeps the solvers' numbers small. */
export interface Measure {
  readonly weights: Weights;
  readonly unit: number;
}

/** The room that the VMs outside the subproblem leave, in the measure's unit. It is Infinity where it cannot run out. */
export interface Pool {
  readonly measure: Measure;
  readonly hosts: readonly number[];
  readonly roomAtEnd: number;
  readonly roomDuring: number;
}

/** The resources come first. */
export const measuresOf = memoize((subproblem: Subproblem): readonly Measure[] => {
  const all = new Set([
    ...subproblem.problem.resources,
    ...dimensionsOf(subproblem.problem).flatMap(({ weights }) => weights ?? []),
    ...ofKind(subproblem, 'limit').map(({ weights }) => weights),
    ...subproblem.wishes('ceilings').map(({ weights }) => weights),
    ...(subproblem.problem.objective === 'balance' ? gaugesOf(subproblem.problem).map(({ amounts }) => amounts) : []),
  ]);
  return Array.from(all, (weights) => {
    const unit = subproblem.vms.reduce((common, vm) => gcd(gcd(common, weights.now[vm]), weights.next[vm]), 0) || 1;
    return { weights, unit };
  });
});

/** Whether the subproblem's amounts are within what the solvers can count. */
export function isCountable(subproblem: Subproblem): boolean {
  return (
    sumOf(subproblem.vms, (vm) => subproblem.problem.cluster.vms[vm].memoryMiB) < UNLIMITED &&
    measuresOf(subproblem).every(
      ({ weights, unit }) =>
        sumOf(subproblem.vms, (vm) => Math.max(weights.now[vm], weights.next[vm])) / unit < UNLIMITED,
    )
  );
}

function poolOf(
  subproblem: Subproblem,
  weights: Weights,
  hosts: readonly number[],
  endMax: number,
  duringMax: number,
): Pool[] {
  const { now, next } = weights;
  const measure = measuresOf(subproblem).find((each) => each.weights === weights)!;
  const bystanders = hosts
    .flatMap((host) => subproblem.bystandersOn(host))
    .filter((vm) => runs(subproblem.problem, vm));
  const scarce = (room: number): number => {
    if (room === Infinity) return room;
    let fullest = 0;
    for (const vm of subproblem.visitorsOf(hosts)) if ((fullest += Math.max(now[vm], next[vm])) > room) break;
    return fullest > room ? Math.floor(room / measure.unit) : Infinity;
  };
  const roomAtEnd = scarce(Math.max(0, endMax) - sumOf(bystanders, (vm) => next[vm]));
  const roomDuring = scarce(Math.max(0, duringMax - sumOf(bystanders, (vm) => Math.min(now[vm], next[vm]))));
  return Math.min(roomAtEnd, roomDuring) < Infinity ? [{ measure, hosts, roomAtEnd, roomDuring }] : [];
}

/** The pools that the model's choices could overfill. */
export const poolsOf = memoize((subproblem: Subproblem): readonly Pool[] => {
  const hosts = [...subproblem.open].filter((place) => place < subproblem.problem.cluster.hosts.length);
  return [
    ...dimensionsOf(subproblem.problem).flatMap(({ weights, endCapacity, duringCapacity }) =>
      weights
        ? hosts.flatMap((host) => poolOf(subproblem, weights, [host], endCapacity[host], duringCapacity[host]))
        : [],
    ),
    ...ofKind(subproblem, 'limit').flatMap(({ weights, hosts, max, continuous }) =>
      poolOf(subproblem, weights, hosts, max, continuous ? max : Infinity),
    ),
  ];
});

/** The MiB that a store has for the images of the subproblem. */
export function imageRoom(subproblem: Subproblem, place: number): number {
  const { cluster, imageCapacity } = subproblem.problem;
  if (!subproblem.open.has(place) || imageCapacity[place] === Infinity) return Infinity;
  const images = subproblem.bystandersOn(place).filter((vm) => cluster.vms[vm].state === 'sleeping');
  return Math.max(0, Math.floor(imageCapacity[place] - sumOf(images, (vm) => cluster.vms[vm].memoryMiB)));
}
