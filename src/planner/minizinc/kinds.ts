import { append, memoize } from '../../core/collections.ts';
import { migrationSeconds, stepSeconds } from '../../core/timing.ts';
import { domainsOf } from '../domains.ts';
import { changesState } from '../loads.ts';
import type { Cast } from './cast.ts';
import { refugesOf, type Berth } from './end-state-data.ts';
import { measuresOf } from './pools.ts';
import { runs } from './scope.ts';
import { changeOf } from './steps.ts';

export interface PricedBerth extends Berth {
  /** `stay` is for VMs that run on the place already, and `image` for a suspend. */
  readonly by: 'stay' | 'migration' | 'start' | 'image';
  /** The least time from the start of the plan, with no wait, to being there. */
  readonly seconds: number;
}

/** VMs that the placement model need not tell apart, except for where each may stay. */
export interface Kind {
  readonly vms: readonly number[];
  readonly berths: readonly PricedBerth[];
}

function namedVms(cast: Cast): Set<number> {
  return new Set([
    ...cast.ofKind('disjoint').flatMap(({ sets }) => sets.flat()),
    ...cast.ofKind('sameGroup').flatMap(({ vms }) => vms),
    ...cast.ofKind('preference').flatMap(({ vms }) => vms),
    ...cast.ofKind('traffic').flatMap(({ pairs }) => pairs.flatMap(({ a, b }) => [a, b])),
  ]);
}

function groupBy(vms: readonly number[], keyOf: (vm: number) => string): number[][] {
  const groups = new Map<string, number[]>();
  for (const vm of vms) append(groups, keyOf(vm), vm);
  return [...groups.values()];
}

/** A remote image can be dearer than a local one and a migration. */
function changeSeconds({ problem }: Cast, vm: number, place: number): number {
  const kind = changeOf(problem, vm)!;
  const direct = stepSeconds(problem, kind, vm, problem.origin[vm], place);
  if (domainsOf(problem).pin(vm)) return direct;
  const quickest = Math.min(stepSeconds(problem, kind, vm, 0, 0), stepSeconds(problem, kind, vm, 0, 1));
  return Math.min(direct, quickest + problem.seconds.migrate[vm]);
}

function berthsOf(cast: Cast, vms: readonly number[]): PricedBerth[] {
  const { problem } = cast;
  const { origin } = problem;
  const [vm] = vms;
  if (changesState(problem, vm)) {
    const by = runs(problem, vm) ? 'image' : 'start';
    return cast.endPlaces(vm).map((place) => ({ vms, place, by, seconds: changeSeconds(cast, vm, place) }));
  }
  const stayers = vms.filter((each) => domainsOf(problem).whyNotStay(each) === undefined);
  const stays = groupBy(
    stayers,
    (each) =>
      `${origin[each]} ${measuresOf(cast)
        .map(({ weights }) => weights.now[each])
        .join()}`,
  );
  // To come back takes two migrations, which makes room for others in between.
  const trips = problem.objective === 'cost' ? 3 : 2;
  const secondsTo = (place: number): number =>
    vms.every((each) => origin[each] === place)
      ? trips * problem.seconds.migrate[vm]
      : migrationSeconds(problem, vm, origin[vm], place);
  return [
    ...stays.map((twins): PricedBerth => ({ vms: twins, place: origin[twins[0]], by: 'stay', seconds: 0 })),
    ...cast.route(vm).last.map((place): PricedBerth => ({ vms, place, by: 'migration', seconds: secondsTo(place) })),
  ];
}

/** Every VM of the cast that ends running or is suspended is of one kind. */
export const kindsOf = memoize((cast: Cast): readonly Kind[] => {
  const { problem } = cast;
  const { network, cluster, seconds, origin } = problem;
  const named = namedVms(cast);
  const keyOf = (vm: number): string => {
    const change = changeOf(problem, vm);
    if (named.has(vm) || problem.objective === 'makespan' || change === 'suspend') return `${vm}`;
    const { memoryMiB, durations } = cluster.vms[vm];
    const path =
      network.linkMbps.length > 0 && !change ? [network.linksOf[origin[vm]], memoryMiB, durations?.migrate] : [];
    const prices = change ? [origin[vm], seconds.start[vm], seconds.resumeLocal[vm], seconds.resumeRemote[vm]] : [];
    const { first, last } = cast.route(vm);
    const needs = measuresOf(cast).map(({ weights }) => weights.next[vm]);
    return [change, change && first, last, refugesOf(cast)(vm), seconds.migrate[vm], needs, ...prices, ...path].join(
      ' ',
    );
  };
  const placed = cast.vms.filter((vm) => problem.wanted[vm] === 'running' || changeOf(problem, vm) === 'suspend');
  return groupBy(placed, keyOf).map((vms) => ({ vms, berths: berthsOf(cast, vms) }));
});
