import { memoize, sumOf } from '../../../core/collections.ts';
import { describeNames } from '../../../check/describe.ts';
import type { Problem } from '../../../core/problem.ts';
import { domainsOf } from '../../problem/domains.ts';
import { changesState, nativesOf, runningDimensionsOf } from '../../problem/loads.ts';

/** A proof that a goal is impossible, short enough to tell in one line. */
export interface Refutation {
  readonly summary: string;
  /** The VMs that it turns on, if it turns on a few. */
  readonly vms: readonly number[];
}

export type Argument = (problem: Problem) => Refutation | undefined;

export function firstOf<T>(items: Iterable<T>, argue: (item: T) => Refutation | undefined): Refutation | undefined {
  for (const item of items) {
    const refutation = argue(item);
    if (refutation) return refutation;
  }
  return undefined;
}

export const vmName = (problem: Problem, vm: number): string => problem.cluster.vms[vm].name;
export const vmNames = (problem: Problem, vms: readonly number[]): string =>
  describeNames(vms.map((vm) => vmName(problem, vm)));
export const hostName = (problem: Problem, host: number): string => problem.cluster.hosts[host].name;

/** Whether a VM may end on a host, and would fit beside the VMs that could not end anywhere else. */
export const couldEnd = memoize((problem: Problem): ((vm: number, host: number) => boolean) => {
  const domains = domainsOf(problem);
  const dimensions = runningDimensionsOf(problem);
  const fitsBeside = (vm: number, host: number, others: readonly number[]): boolean =>
    domains.whyNotEnd(vm, host) === undefined &&
    dimensions.every(({ landing, endCapacity }) => {
      const beside = sumOf(others, (other) => (other === vm ? 0 : landing[other]));
      return landing[vm] === 0 || beside + landing[vm] <= endCapacity[host];
    });
  const isFixed = (vm: number): boolean =>
    problem.wanted[vm] === 'running' &&
    !changesState(problem, vm) &&
    (domains.pin(vm) !== undefined ||
      !domains.candidates(vm).some((host) => host !== problem.origin[vm] && fitsBeside(vm, host, [])));
  const fixed: (readonly number[] | undefined)[] = problem.cluster.hosts.map(() => undefined);
  return (vm, host) => fitsBeside(vm, host, (fixed[host] ??= nativesOf(problem)[host].filter(isFixed)));
});

export function* possibleHosts(problem: Problem, vm: number): Generator<number> {
  const origin = problem.cluster.vms[vm].state === 'running' ? problem.origin[vm] : -1;
  if (origin >= 0 && couldEnd(problem)(vm, origin)) yield origin;
  for (const host of domainsOf(problem).candidates(vm)) if (host !== origin && couldEnd(problem)(vm, host)) yield host;
}
