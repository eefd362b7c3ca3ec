import { ofKind } from '../../../core/primitives.ts';
import { append, getOrCreate, groupBy, memoize, sumOf } from '../../../core/collections.ts';
import { migrationSeconds, stepSeconds } from '../../../core/timing.ts';
import { domainsOf } from '../../problem/domains.ts';
import { changesState } from '../../problem/loads.ts';
import type { Subproblem } from './subproblem.ts';
import { isPowered, refugesOf, type Candidate } from '../data/end-state.ts';
import { measuresOf } from './pools.ts';
import { runs } from './scope.ts';
import { changeOf } from '../data/steps.ts';

export interface PricedCandidate extends Candidate {
  /** `stay` is for VMs that run on the place already, and `image` for a suspend. */
  readonly by: 'stay' | 'migration' | 'start' | 'image';
  /** The least time from the start of the plan, with no wait, to being there. */
  readonly seconds: number;
}

/** VMs that the placement model need not tell apart, except for where each may stay. */
export interface Kind {
  readonly vms: readonly number[];
  readonly candidates: readonly PricedCandidate[];
}

export interface Sorting {
  readonly kinds: readonly Kind[];
  /**
   * False when VMs of different sizes share a kind. A candidate takes them for the smallest, so the model's optimum is
   * still a lower bound, but its end state may not be viable.
   */
  readonly exact: boolean;
}

/** Ever coarser ratios within which amounts count as alike. */
const COARSENESS = [1.1, 1.25, 1.5, 2, 4];

function namedVms(subproblem: Subproblem): Set<number> {
  return new Set([
    ...ofKind(subproblem, 'disjoint').flatMap(({ sets }) => sets.flat()),
    ...ofKind(subproblem, 'sameGroup').flatMap(({ vms }) => vms),
    ...subproblem.wishes('disjoint').flatMap(({ sets }) => sets.flat()),
    ...subproblem.wishes('sameGroup').flatMap(({ vms }) => vms),
    ...ofKind(subproblem, 'traffic').flatMap(({ pairs }) => pairs.flatMap(({ a, b }) => [a, b])),
  ]);
}

/** A remote image can be dearer than a local one and a migration. */
function changeSeconds(subproblem: Subproblem, vm: number, place: number): number {
  const { problem } = subproblem;
  const kind = changeOf(problem, vm)!;
  const direct = stepSeconds(problem, kind, vm, problem.origin[vm], place);
  if (subproblem.route(vm).last.length === 0) return direct;
  const quickest = Math.min(stepSeconds(problem, kind, vm, 0, 0), stepSeconds(problem, kind, vm, 0, 1));
  return Math.min(direct, quickest + problem.seconds.migrate[vm]);
}

/** The VMs that may stay put, in sets that are on one host and hold the same amounts. */
function twinsAmong(subproblem: Subproblem, vms: readonly number[]): number[][] {
  const { problem } = subproblem;
  const stayers = vms.filter(
    (vm) =>
      !changesState(problem, vm) && !subproblem.isCommitted(vm) && domainsOf(problem).whyNotStay(vm) === undefined,
  );
  const amounts = (vm: number): number[] =>
    measuresOf(subproblem).flatMap(({ weights }) => [weights.now[vm], weights.next[vm]]);
  return groupBy(stayers, (vm) => `${problem.origin[vm]} ${amounts(vm).join()}`);
}

function candidatesOf(subproblem: Subproblem, vms: readonly number[]): PricedCandidate[] {
  const { problem } = subproblem;
  const { origin } = problem;
  const [vm] = vms;
  if (changesState(problem, vm)) {
    const by = runs(problem, vm) ? 'image' : 'start';
    const places = subproblem.endPlaces(vm);
    // Those that resume beside their images come first, like those that stay.
    const atHome = groupBy(vms, (each) => `${origin[each]}`)
      .map((mates) => ({ vms: mates, place: origin[mates[0]], priced: mates[0] }))
      .filter(({ place }) => places.includes(place));
    const away = places.flatMap((place) => {
      const priced = vms.find((each) => origin[each] !== place);
      return priced === undefined ? [] : [{ vms, place, priced }];
    });
    return [...atHome, ...away].map(({ priced, ...candidate }) => ({
      ...candidate,
      by,
      seconds: changeSeconds(subproblem, priced, candidate.place),
    }));
  }
  // To come back takes two migrations, which makes room for others in between.
  const trips = problem.objective === 'cost' ? 3 : 2;
  const secondsTo = (place: number): number =>
    vms.every((each) => origin[each] === place)
      ? trips * problem.seconds.migrate[vm]
      : migrationSeconds(problem, vm, origin[vm], place);
  return [
    ...twinsAmong(subproblem, vms).map((twins): PricedCandidate => ({
      vms: twins,
      place: origin[twins[0]],
      by: 'stay',
      seconds: 0,
    })),
    ...subproblem
      .route(vm)
      .last.map((place): PricedCandidate => ({ vms, place, by: 'migration', seconds: secondsTo(place) })),
  ];
}

/**
 * Sorts the VMs that end running or are suspended into kinds with no more than `maxCandidates` candidates in all, as finely
 * as that allows. VMs that `distinguish` tells apart are of different kinds.
 */
export function sortIntoKinds(
  subproblem: Subproblem,
  maxCandidates: number,
  distinguish?: (vm: number) => number,
): Sorting | undefined {
  const { problem } = subproblem;
  const { network, cluster, seconds, origin } = problem;
  const named = namedVms(subproblem);
  const preferencesOf = new Map<number, number[]>();
  ofKind(subproblem, 'preference').forEach(({ vms }, index) => vms.forEach((vm) => append(preferencesOf, vm, index)));
  const listNumbers = new Map<string, number>();
  const numberOf = memoize((hosts: readonly number[]) =>
    getOrCreate(listNumbers, hosts.join(), () => listNumbers.size),
  );
  const keyOf = (vm: number, sizeClass: (amount: number) => number): string => {
    const change = changeOf(problem, vm);
    if (named.has(vm) || problem.objective === 'makespan' || change === 'suspend') return `${vm}`;
    const { memoryMiB, durations } = cluster.vms[vm];
    const { first, last } = subproblem.route(vm);
    const needs = measuresOf(subproblem).map(({ weights }) => sizeClass(weights.next[vm]));
    const arrival = change && [
      numberOf(first),
      (seconds.resumeLocal[vm] > seconds.resumeRemote[vm] || !isPowered(problem, origin[vm])) && origin[vm],
      seconds.start[vm],
      seconds.resumeLocal[vm],
      seconds.resumeRemote[vm],
    ];
    const path = !change && network.linkMbps.length > 0 && [network.linksOf[origin[vm]], memoryMiB, durations?.migrate];
    return [
      subproblem.isFree(vm),
      change,
      arrival,
      numberOf(last),
      refugesOf(subproblem)(vm),
      seconds.migrate[vm],
      needs,
      preferencesOf.get(vm),
      path,
      distinguish?.(vm),
    ].join(' ');
  };
  const placed = subproblem.vms.filter((vm) => problem.wanted[vm] === 'running' || changeOf(problem, vm) === 'suspend');
  const alike = groupBy(placed, (vm) => keyOf(vm, Number));
  const homes = (vms: readonly number[]): number =>
    changeOf(problem, vms[0]) === 'resume'
      ? new Set(vms.map((vm) => origin[vm])).size
      : twinsAmong(subproblem, vms).length;
  const stays = sumOf(alike, homes);
  const arrivals = ([vm]: readonly number[]): number => {
    const { first, last, stores } = subproblem.route(vm);
    return (changesState(problem, vm) ? (runs(problem, vm) ? stores : first) : last).length;
  };
  for (const ratio of [1, ...COARSENESS]) {
    const sizeClass = (amount: number): number => Math.floor(Math.log(amount) / Math.log(ratio));
    const groups = ratio === 1 ? alike : groupBy(alike, ([vm]) => keyOf(vm, sizeClass)).map((merged) => merged.flat());
    if (stays + sumOf(groups, arrivals) > maxCandidates) continue;
    return { kinds: groups.map((vms) => ({ vms, candidates: candidatesOf(subproblem, vms) })), exact: ratio === 1 };
  }
  return undefined;
}
