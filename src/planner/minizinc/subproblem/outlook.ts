import { append, memoize, range, sumOf } from '../../../core/collections.ts';
import { NOWHERE, type Problem, type Step } from '../../../core/problem.ts';
import type { Random } from '../../../core/random.ts';
import { finalHosts } from '../../../core/score.ts';
import { domainsOf } from '../../problem/domains.ts';
import { changesState, nativesOf, runningDimensionsOf } from '../../problem/loads.ts';
import { runs, suspends, type Freedom } from './scope.ts';

/** Hosts that are looked at when one with room is wanted. */
const SAMPLE = 40;

/** A plan's end state, for judging where a VM might go instead. */
export class Outlook {
  readonly hosts: Int32Array;
  readonly stepsByVm = new Map<number, Step[]>();
  readonly stepsByPlace = new Map<number, Step[]>();
  private readonly problem: Problem;
  private readonly dimensions: { needs: Float64Array; capacity: Float64Array; free: Float64Array }[];

  constructor(problem: Problem, steps: readonly Step[]) {
    this.problem = problem;
    this.hosts = finalHosts(problem, steps);
    for (const step of steps.filter(({ vm }) => vm >= 0)) {
      append(this.stepsByVm, step.vm, step);
      for (const place of placesOf([step])) append(this.stepsByPlace, place, step);
    }
    this.dimensions = runningDimensionsOf(problem).map(({ landing, endCapacity }) => ({
      needs: landing,
      capacity: endCapacity,
      free: endCapacity.slice(),
    }));
    this.hosts.forEach((host, vm) => host !== NOWHERE && this.take(vm, host));
  }

  take(vm: number, host: number): void {
    for (const { needs, free } of this.dimensions) free[host] -= needs[vm];
  }

  /** The least share that the host has free of what the VMs that are not there yet need. At 1, they fit. */
  fit(vms: readonly number[], host: number): number {
    const shares = this.dimensions.map(({ needs, free }) => {
      const needed = sumOf(vms, (vm) => (this.hosts[vm] === host ? 0 : needs[vm]));
      return needed > 0 ? free[host] / needed : 1;
    });
    return Math.min(1, ...shares);
  }

  /** Of a sample of the other hosts where the first of some VMs may end, those nearest to having room for them all. */
  roomiestFor(vms: readonly number[], count: number, random: Random): number[] {
    const [vm] = vms;
    const domains = domainsOf(this.problem);
    const candidates = domains.candidates(vm);
    const sample =
      candidates.length <= SAMPLE ? random.shuffled(candidates) : range(SAMPLE).map(() => random.pick(candidates));
    return [...new Set(sample)]
      .filter((host) => host !== this.hosts[vm] && domains.whyNotEnd(vm, host) === undefined)
      .map((host) => ({ host, fit: this.fit(vms, host) }))
      .sort((a, b) => b.fit - a.fit)
      .slice(0, count)
      .map(({ host }) => host);
  }
}

export function placesOf(steps: readonly Step[]): number[] {
  return [...new Set(steps.flatMap(({ from, to }) => [from, to]))].filter((place) => place !== NOWHERE);
}

export const sharedStores = memoize((problem: Problem) =>
  range(problem.imageCapacity.length).slice(problem.cluster.hosts.length),
);

export function hostsAmong(problem: Problem, places: Iterable<number>): Set<number> {
  return new Set([...places].filter((place) => place >= 0 && place < problem.cluster.hosts.length));
}

/** An image goes to another host only for want of room where its VM runs. */
export function storesFor(problem: Problem, vm: number): Freedom | undefined {
  const host = problem.origin[vm];
  if (!suspends(problem, vm) || problem.imageCapacity[host] < Infinity || domainsOf(problem).wantedOff.has(host))
    return undefined;
  return { places: [host, ...sharedStores(problem)], migrations: 0 };
}

export function restingOn(problem: Problem, places: Iterable<number>, acting: { has(vm: number): boolean }): number[] {
  return [...places].flatMap((place) => nativesOf(problem)[place]).filter((vm) => runs(problem, vm) && !acting.has(vm));
}

/** So many of the VMs that migrate quickest, give or take, so that each draw is different. */
export function cheapestToMove(problem: Problem, vms: readonly number[], count: number, random: Random): number[] {
  return vms
    .map((vm) => ({ vm, price: problem.seconds.migrate[vm] * (1 + 2 * random.next()) }))
    .sort((a, b) => a.price - b.price)
    .slice(0, count)
    .map(({ vm }) => vm);
}

/** Each VM may go to any of the same places by one action. Its own host stays on its list, so that VMs can be of one kind. */
export function sharedFreedom(problem: Problem, places: readonly number[]): (vm: number) => Freedom {
  const [moving, changing] = ([2, 0] as const).map((migrations): Freedom => ({ places, migrations }));
  return (vm) => storesFor(problem, vm) ?? (changesState(problem, vm) ? changing : moving);
}
