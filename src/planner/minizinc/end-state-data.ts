// The data of models/cluster.mzn and models/end-state.mzn.
import { append, getOrCreate, memoize, sumOf } from '../../core/collections.ts';
import type { AllowedHosts, Partition } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { pathBetween } from '../../core/timing.ts';
import { domainsOf } from '../domains.ts';
import type { Cast } from './cast.ts';
import { bounded, column, indexSet, runsOf, set, table, UNLIMITED, type Data } from './dzn.ts';
import { imageRoom, measuresOf, poolsOf } from './pools.ts';

/** A place where any of `vms`, which are alike, may end. */
export interface Berth {
  readonly vms: readonly number[];
  readonly place: number;
}

const capitalised = (word: string): string => word[0].toUpperCase() + word.slice(1);
const setOf = memoize((items: readonly number[]) => new Set(items));

/** One host of each segment, and each place's segment number. Stores, which no migration reaches, go in the first. */
export const segmentsOf = memoize((cast: Cast) => {
  const { linksOf } = cast.problem.network;
  const examples = new Map<string, number>();
  const keyOf = (place: number): string => linksOf[place]?.join() ?? '';
  const hosts = cast.places.filter((place) => place < cast.problem.cluster.hosts.length);
  for (const host of hosts) getOrCreate(examples, keyOf(host), () => host);
  const keys = [...examples.keys()];
  const paths = [...examples.values()].flatMap((from) => [...examples.values()].map((to) => ({ from, to })));
  return {
    count: Math.max(1, keys.length),
    paths,
    numberOf: (place: number) => Math.max(0, keys.indexOf(keyOf(place))) + 1,
  };
});

export function isPowered({ cluster }: Problem, place: number): boolean {
  return cluster.hosts[place]?.state !== 'offline';
}

export function switchSeconds(problem: Problem, place: number): number {
  return problem.seconds[isPowered(problem, place) ? 'powerOff' : 'powerOn'][place] ?? 0;
}

/** The power states in which a place may end. */
export function powerOptions(cast: Cast, place: number): { on: boolean; off: boolean } {
  const { problem } = cast;
  const host = problem.cluster.hosts[place];
  if (!host || !cast.scope.switchable.has(place)) {
    const on = isPowered(problem, place) === (cast.switchOf(place) === undefined);
    return { on, off: !on };
  }
  const { wantedOn, wantedOff } = domainsOf(problem);
  if (host.state === 'unreachable') return { on: !wantedOn.has(place) && !wantedOff.has(place), off: false };
  const controlled = host.powerControl !== false;
  if (host.state === 'offline') {
    const imageIsNeeded = cast.vms.some((vm) => problem.origin[vm] === place);
    return { on: controlled && !wantedOff.has(place), off: !wantedOn.has(place) && !imageIsNeeded };
  }
  // Powering off costs something, and helps only to meet a rule about power.
  const helps = wantedOff.has(place) || cast.ofKind('poweredLimit').some(({ hosts }) => setOf(hosts).has(place));
  const canEmpty = (): boolean =>
    cast.bystandersOn(place).length === 0 && !problem.cluster.vms.some(({ migratingTo }) => migratingTo === host.name);
  return { on: !wantedOff.has(place), off: helps && controlled && !wantedOn.has(place) && canEmpty() };
}

function clusterData(cast: Cast): Data {
  const { problem, vms, places } = cast;
  const measures = measuresOf(cast);
  const pools = poolsOf(cast);
  const segments = segmentsOf(cast);
  const amounts = (when: 'now' | 'next'): string =>
    table(
      ['Measure', 'Vm'],
      measures.flatMap(({ weights, unit }) => vms.map((vm) => weights[when][vm] / unit)),
    );
  return {
    objective: capitalised(problem.objective),
    unlimited: UNLIMITED,
    Place: indexSet(places),
    Vm: indexSet(vms),
    state: column(vms, (vm) => capitalised(problem.cluster.vms[vm].state)),
    wanted: column(vms, (vm) => capitalised(problem.wanted[vm])),
    origin: column(vms, (vm) => cast.placeNumber(problem.origin[vm])),
    image_size: column(vms, (vm) => Math.ceil(problem.cluster.vms[vm].memoryMiB)),
    Measure: indexSet(measures),
    amount_now: amounts('now'),
    amount_next: amounts('next'),
    Pool: indexSet(pools),
    pool_measure: column(pools, ({ measure }) => measures.indexOf(measure) + 1),
    pool_hosts: column(pools, ({ hosts }) => cast.placeSet(hosts)),
    room_at_end: column(pools, ({ roomAtEnd }) => bounded(roomAtEnd)),
    room_for_images_at_end: column(places, (place) => bounded(imageRoom(cast, place))),
    Segment: `1..${segments.count}`,
    segment_of: column(places, segments.numberOf),
  };
}

function berthData(cast: Cast, berths: readonly Berth[]): Data {
  const byVm = new Map<number, number[]>();
  const byPlace = new Map<number, number[]>();
  berths.forEach(({ vms, place }, index) => {
    append(byVm, vms[0], index + 1);
    append(byPlace, place, index + 1);
  });
  const amounts = measuresOf(cast).flatMap(({ weights, unit }) => {
    const leastOf = memoize((vms: readonly number[]) =>
      vms.reduce((least, vm) => Math.min(least, weights.next[vm]), Infinity),
    );
    return berths.map(({ vms }) => leastOf(vms) / unit);
  });
  return {
    berth_amount: table(['Measure', 'Berth'], amounts),
    Berth: indexSet(berths),
    berth_vm: column(berths, ({ vms }) => cast.vmNumber(vms[0])),
    berth_place: column(berths, ({ place }) => cast.placeNumber(place)),
    berth_size: column(berths, ({ vms }) => vms.length),
    berths_of: column(cast.vms, (vm) => set(byVm.get(vm) ?? [])),
    berths_at: column(cast.places, (place) => set(byPlace.get(place) ?? [])),
  };
}

function powerData(cast: Cast): Data {
  const { problem, places } = cast;
  const options = places.map((place) => powerOptions(cast, place));
  const quotas = cast.ofKind('poweredLimit');
  const poweredOutside = (host: number): number => Number(cast.placeNumber(host) === 0 && isPowered(problem, host));
  return {
    powered_now: column(places, (place) => isPowered(problem, place)),
    may_end_on: column(options, ({ on }) => on),
    may_end_off: column(options, ({ off }) => off),
    Quota: indexSet(quotas),
    quota_hosts: column(quotas, ({ hosts }) => cast.placeSet(hosts)),
    quota_max: column(quotas, ({ hosts, max }) => bounded(max - sumOf(hosts, poweredOutside))),
  };
}

function affinityData(cast: Cast): Data {
  const gatherings = cast.ofKind('sameGroup');
  const separations = cast.ofKind('disjoint');
  const partitions = [...new Set([undefined, ...[...gatherings, ...separations].map(({ groups }) => groups)])];
  const partitionNumber = ({ groups }: { groups?: Partition }): number => partitions.indexOf(groups) + 1;
  /** A group takes the number of its first host. */
  const groupNumbers = (groups: Partition | undefined): number[] => {
    const numbers = new Map([[-1, 0]]);
    return cast.places.map((place, index) =>
      getOrCreate(numbers, groups ? (groups[place] ?? -1) : place, () => index + 1),
    );
  };
  const sides = separations.flatMap(({ sets }) => sets);
  return {
    Partition: indexSet(partitions),
    group_of: table(['Partition', 'Place'], partitions.flatMap(groupNumbers)),
    Gathering: indexSet(gatherings),
    gathering_vms: column(gatherings, ({ vms }) => cast.vmSet(vms)),
    gathering_partition: column(gatherings, partitionNumber),
    Separation: indexSet(separations),
    separation_sides: runsOf(separations.map(({ sets }) => sets)),
    separation_partition: column(separations, partitionNumber),
    Side: indexSet(sides),
    side_vms: column(sides, cast.vmSet),
  };
}

/** For each VM, the hosts on which it could restart. None unless failover is modelled. */
export const refugesOf = memoize((cast: Cast): ((vm: number) => readonly number[]) => {
  if (cast.ofKind('failover').length === 0) return () => [];
  const { cluster, primitives } = cast.problem;
  const reachable = cast.places.filter((place) => cluster.hosts[place] && cluster.hosts[place].state !== 'unreachable');
  const rules = primitives.filter((each): each is AllowedHosts => each.kind === 'allowedHosts');
  return (vm) => {
    const own = rules.filter(({ vms }) => vms === 'all' || setOf(vms).has(vm));
    return reachable.filter((host) => own.every(({ hosts, exclude }) => setOf(hosts).has(host) !== exclude));
  };
});

function failoverData(cast: Cast): Data {
  const { cluster, resources } = cast.problem;
  const guarded = cast.ofKind('failover').flatMap(({ hosts }) => hosts);
  const capacities = measuresOf(cast).flatMap(({ unit }, index) =>
    cast.places.map((place) => bounded(Math.max(0, Math.floor((resources[index]?.capacity[place] ?? 0) / unit)))),
  );
  return {
    Guarded: cast.placeSet(guarded.filter((host) => cluster.hosts[host].state !== 'unreachable')),
    refuges: column(cast.vms, (vm) => cast.placeSet(refugesOf(cast)(vm))),
    Resource: indexSet(resources),
    capacity: table(['Measure', 'Place'], capacities),
  };
}

function preferenceData(cast: Cast, berths: readonly Berth[]): Data {
  const { network, wanted } = cast.problem;
  const preferences = cast.ofKind('preference');
  const byVm = new Map<number, typeof preferences>();
  for (const preference of preferences) for (const vm of preference.vms) append(byVm, vm, preference);
  const penaltyOf = ({ vms: [vm], place }: Berth): number =>
    sumOf(wanted[vm] === 'running' ? (byVm.get(vm) ?? []) : [], ({ hosts, exclude, penalty }) =>
      setOf(hosts).has(place) === exclude ? penalty : 0,
    );
  const pairs = network.linkMbps.length > 0 ? cast.ofKind('traffic').flatMap((traffic) => traffic.pairs) : [];
  const { paths } = segmentsOf(cast);
  const lengths = paths.map(({ from, to }) =>
    network.linkMbps.length > 0 ? pathBetween(network, from, to).length : 0,
  );
  return {
    berth_penalty: column(berths, penaltyOf),
    Conversation: indexSet(pairs),
    speaker: column(pairs, ({ a }) => cast.vmNumber(a)),
    listener: column(pairs, ({ b }) => cast.vmNumber(b)),
    penalty_per_link: column(pairs, ({ penalty }) => penalty),
    links_between: table(['Segment', 'Segment'], lengths.length > 0 ? lengths : [0]),
  };
}

export function endStateData(cast: Cast, berths: readonly Berth[]): Data {
  return {
    ...clusterData(cast),
    ...berthData(cast, berths),
    ...powerData(cast),
    ...affinityData(cast),
    ...failoverData(cast),
    ...preferenceData(cast, berths),
  };
}
