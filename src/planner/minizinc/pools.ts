import { memoize, sumOf } from '../../core/collections.ts';
import type { Weights } from '../../core/primitives.ts';
import { dimensionsOf } from '../loads.ts';
import type { Cast } from './cast.ts';
import { UNLIMITED } from './dzn.ts';
import { runs } from './scope.ts';

/** Weights in the largest unit that keeps the cast's amounts whole, which keeps the solvers' numbers small. */
export interface Measure {
  readonly weights: Weights;
  readonly unit: number;
}

/** The room that the VMs outside the cast leave, in the measure's unit. It is Infinity where it cannot run out. */
export interface Pool {
  readonly measure: Measure;
  readonly hosts: readonly number[];
  readonly roomAtEnd: number;
  readonly roomDuring: number;
}

function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}

/** The resources come first. */
export const measuresOf = memoize((cast: Cast): readonly Measure[] => {
  const all = new Set([
    ...cast.problem.resources,
    ...dimensionsOf(cast.problem).flatMap(({ weights }) => weights ?? []),
    ...cast.ofKind('limit').map(({ weights }) => weights),
  ]);
  return Array.from(all, (weights) => {
    const unit = cast.vms.reduce((common, vm) => gcd(gcd(common, weights.now[vm]), weights.next[vm]), 0) || 1;
    return { weights, unit };
  });
});

/** Whether the cast's amounts are within what the solvers can count. */
export function isCountable(cast: Cast): boolean {
  return (
    sumOf(cast.vms, (vm) => cast.problem.cluster.vms[vm].memoryMiB) < UNLIMITED &&
    measuresOf(cast).every(
      ({ weights, unit }) => sumOf(cast.vms, (vm) => Math.max(weights.now[vm], weights.next[vm])) / unit < UNLIMITED,
    )
  );
}

function poolOf(cast: Cast, weights: Weights, hosts: readonly number[], endMax: number, duringMax: number): Pool[] {
  const { now, next } = weights;
  const measure = measuresOf(cast).find((each) => each.weights === weights)!;
  const bystanders = hosts.flatMap((host) => cast.bystandersOn(host)).filter((vm) => runs(cast.problem, vm));
  const scarce = (room: number): number => {
    if (room === Infinity) return room;
    let fullest = 0;
    for (const vm of cast.visitorsOf(hosts)) if ((fullest += Math.max(now[vm], next[vm])) > room) break;
    return fullest > room ? Math.floor(room / measure.unit) : Infinity;
  };
  const roomAtEnd = scarce(Math.max(0, endMax) - sumOf(bystanders, (vm) => next[vm]));
  const roomDuring = scarce(Math.max(0, duringMax - sumOf(bystanders, (vm) => Math.min(now[vm], next[vm]))));
  return Math.min(roomAtEnd, roomDuring) < Infinity ? [{ measure, hosts, roomAtEnd, roomDuring }] : [];
}

/** The pools that the model's choices could overfill. */
export const poolsOf = memoize((cast: Cast): readonly Pool[] => {
  const hosts = [...cast.open].filter((place) => place < cast.problem.cluster.hosts.length);
  return [
    ...dimensionsOf(cast.problem).flatMap(({ weights, endCapacity, duringCapacity }) =>
      weights ? hosts.flatMap((host) => poolOf(cast, weights, [host], endCapacity[host], duringCapacity[host])) : [],
    ),
    ...cast
      .ofKind('limit')
      .flatMap(({ weights, hosts, max, continuous }) => poolOf(cast, weights, hosts, max, continuous ? max : Infinity)),
  ];
});

/** The MiB that a store has for the images of the cast. */
export function imageRoom(cast: Cast, place: number): number {
  const { cluster, imageCapacity } = cast.problem;
  if (!cast.open.has(place) || imageCapacity[place] === Infinity) return Infinity;
  const images = cast.bystandersOn(place).filter((vm) => cluster.vms[vm].state === 'sleeping');
  return Math.max(0, Math.floor(imageCapacity[place] - sumOf(images, (vm) => cluster.vms[vm].memoryMiB)));
}
