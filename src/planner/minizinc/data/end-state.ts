// The data of models/cluster.mzn and models/end-state.mzn.
import { append, getOrCreate, memoize, sumOf } from '../../../core/collections.ts';
import { ofKind, type AllowedHosts, type Partition, type Preference } from '../../../core/primitives.ts';
import type { Problem } from '../../../core/problem.ts';
import { pathBetween } from '../../../core/timing.ts';
import { domainsOf } from '../../problem/domains.ts';
import type { Subproblem } from '../subproblem/subproblem.ts';
import { balanceData } from './balance.ts';
import { bounded, column, indexSet, runsOf, set, table, UNLIMITED, type Data } from './dzn.ts';
import { imageRoom, measuresOf, poolsOf } from '../subproblem/pools.ts';
import { softRuleData } from './soft-rules.ts';

/** A place where any of `vms`, which are alike, may end. */
export interface Candidate {
  readonly vms: readonly number[];
  readonly place: number;
}

const capitalised = (word: string): string => word[0].toUpperCase() + word.slice(1);
const setOf = memoize((items: readonly number[]) => new Set(items));

/** One host of each segment, and each place's segment number. Stores, which no migration reaches, go in the first. */
export const segmentsOf = memoize((subproblem: Subproblem) => {
  const { linksOf } = subproblem.problem.network;
  const examples = new Map<string, number>();
  const keyOf = (place: number): string => linksOf[place]?.join() ?? '';
  const hosts = subproblem.places.filter((place) => place < subproblem.problem.cluster.hosts.length);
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
export function powerOptions(subproblem: Subproblem, place: number): { on: boolean; off: boolean } {
  const { problem } = subproblem;
  const host = problem.cluster.hosts[place];
  if (!host || !subproblem.scope.switchable.has(place)) {
    const on = isPowered(problem, place) === (subproblem.switchOf(place) === undefined);
    return { on, off: !on };
  }
  const { wantedOn, wantedOff } = domainsOf(problem);
  if (host.state === 'unreachable') return { on: !wantedOn.has(place) && !wantedOff.has(place), off: false };
  const controlled = host.powerControl !== false;
  if (host.state === 'offline') {
    const imageIsNeeded = subproblem.vms.some((vm) => problem.origin[vm] === place);
    return { on: controlled && !wantedOff.has(place), off: !wantedOn.has(place) && !imageIsNeeded };
  }
  // Powering off costs something, and helps only to meet a rule about power.
  const helps = wantedOff.has(place) || ofKind(subproblem, 'poweredLimit').some(({ hosts }) => setOf(hosts).has(place));
  const canEmpty = (): boolean =>
    subproblem.bystandersOn(place).length === 0 &&
    !problem.cluster.vms.some(({ migratingTo }) => migratingTo === host.name);
  return { on: !wantedOff.has(place), off: helps && controlled && !wantedOn.has(place) && canEmpty() };
}

function clusterData(subproblem: Subproblem): Data {
  const { problem, vms, places } = subproblem;
  const measures = measuresOf(subproblem);
  const pools = poolsOf(subproblem);
  const segments = segmentsOf(subproblem);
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
    origin: column(vms, (vm) => subproblem.placeNumber(problem.origin[vm])),
    image_size: column(vms, (vm) => Math.ceil(problem.cluster.vms[vm].memoryMiB)),
    Measure: indexSet(measures),
    amount_now: amounts('now'),
    amount_next: amounts('next'),
    Pool: indexSet(pools),
    pool_measure: column(pools, ({ measure }) => measures.indexOf(measure) + 1),
    pool_hosts: column(pools, ({ hosts }) => subproblem.placeSet(hosts)),
    room_at_end: column(pools, ({ roomAtEnd }) => bounded(roomAtEnd)),
    room_for_images_at_end: column(places, (place) => bounded(imageRoom(subproblem, place))),
    Segment: `1..${segments.count}`,
    segment_of: column(places, segments.numberOf),
  };
}

/** For each measure, the least that any of some VMs holds where it ends. */
export const candidateAmounts = memoize((subproblem: Subproblem) =>
  memoize((vms: readonly number[]) =>
    measuresOf(subproblem).map(
      ({ weights, unit }) => vms.reduce((least, vm) => Math.min(least, weights.next[vm]), Infinity) / unit,
    ),
  ),
);

function candidateData(subproblem: Subproblem, candidates: readonly Candidate[]): Data {
  const byVm = new Map<number, number[]>();
  const byPlace = new Map<number, number[]>();
  candidates.forEach(({ vms, place }, index) => {
    append(byVm, vms[0], index + 1);
    append(byPlace, place, index + 1);
  });
  const amountsOf = candidateAmounts(subproblem);
  const amounts = measuresOf(subproblem).flatMap((_, measure) => candidates.map(({ vms }) => amountsOf(vms)[measure]));
  return {
    candidate_amount: table(['Measure', 'Candidate'], amounts),
    Candidate: indexSet(candidates),
    candidate_vm: column(candidates, ({ vms }) => subproblem.vmNumber(vms[0])),
    candidate_place: column(candidates, ({ place }) => subproblem.placeNumber(place)),
    candidate_size: column(candidates, ({ vms }) => vms.length),
    candidates_of: column(subproblem.vms, (vm) => set(byVm.get(vm) ?? [])),
    candidates_at: column(subproblem.places, (place) => set(byPlace.get(place) ?? [])),
  };
}

function powerData(subproblem: Subproblem): Data {
  const { problem, places } = subproblem;
  const options = places.map((place) => powerOptions(subproblem, place));
  const quotas = ofKind(subproblem, 'poweredLimit');
  const poweredOutside = (host: number): number =>
    Number(subproblem.placeNumber(host) === 0 && isPowered(problem, host));
  return {
    powered_now: column(places, (place) => isPowered(problem, place)),
    may_end_on: column(options, ({ on }) => on),
    may_end_off: column(options, ({ off }) => off),
    Quota: indexSet(quotas),
    quota_hosts: column(quotas, ({ hosts }) => subproblem.placeSet(hosts)),
    quota_max: column(quotas, ({ hosts, max }) => bounded(max - sumOf(hosts, poweredOutside))),
  };
}

function affinityData(subproblem: Subproblem): Data {
  const gatherings = ofKind(subproblem, 'sameGroup');
  const separations = ofKind(subproblem, 'disjoint');
  const soft = [...subproblem.wishes('sameGroup'), ...subproblem.wishes('disjoint')];
  const partitions = [...new Set([undefined, ...[...gatherings, ...separations, ...soft].map(({ groups }) => groups)])];
  const partitionNumber = ({ groups }: { groups?: Partition }): number => partitions.indexOf(groups) + 1;
  /** A group takes the number of its first host. */
  const groupNumbers = (groups: Partition | undefined): number[] => {
    const numbers = new Map([[-1, 0]]);
    return subproblem.places.map((place, index) =>
      getOrCreate(numbers, groups ? (groups[place] ?? -1) : place, () => index + 1),
    );
  };
  const sides = separations.flatMap(({ sets }) => sets);
  return {
    Partition: indexSet(partitions),
    group_of: table(['Partition', 'Place'], partitions.flatMap(groupNumbers)),
    Gathering: indexSet(gatherings),
    gathering_vms: column(gatherings, ({ vms }) => subproblem.vmSet(vms)),
    gathering_partition: column(gatherings, partitionNumber),
    Separation: indexSet(separations),
    separation_sides: runsOf(separations.map(({ sets }) => sets)),
    separation_partition: column(separations, partitionNumber),
    Side: indexSet(sides),
    side_vms: column(sides, subproblem.vmSet),
    ...softRuleData(subproblem, partitionNumber),
  };
}

/** For each VM, the hosts on which it could restart. None unless failover is modelled. */
export const refugesOf = memoize((subproblem: Subproblem): ((vm: number) => readonly number[]) => {
  if (ofKind(subproblem, 'failover').length === 0) return () => [];
  const { cluster, primitives } = subproblem.problem;
  const reachable = subproblem.places.filter(
    (place) => cluster.hosts[place] && cluster.hosts[place].state !== 'unreachable',
  );
  const rules = primitives.filter((each): each is AllowedHosts => each.kind === 'allowedHosts');
  return (vm) => {
    const own = rules.filter(({ vms }) => vms === 'all' || setOf(vms).has(vm));
    return reachable.filter((host) => own.every(({ hosts, exclude }) => setOf(hosts).has(host) !== exclude));
  };
});

function failoverData(subproblem: Subproblem): Data {
  const { cluster, resources } = subproblem.problem;
  const guarded = ofKind(subproblem, 'failover').flatMap(({ hosts }) => hosts);
  const capacities = measuresOf(subproblem).flatMap(({ unit }, index) =>
    subproblem.places.map((place) => bounded(Math.max(0, Math.floor((resources[index]?.capacity[place] ?? 0) / unit)))),
  );
  return {
    Guarded: subproblem.placeSet(guarded.filter((host) => cluster.hosts[host].state !== 'unreachable')),
    refuges: column(subproblem.vms, (vm) => subproblem.placeSet(refugesOf(subproblem)(vm))),
    Resource: indexSet(resources),
    capacity: table(['Measure', 'Place'], capacities),
  };
}

function preferenceData(subproblem: Subproblem, candidates: readonly Candidate[]): Data {
  const { network, wanted } = subproblem.problem;
  const preferences = ofKind(subproblem, 'preference');
  const byVm = new Map<number, Preference[]>();
  for (const preference of preferences) for (const vm of preference.vms) append(byVm, vm, preference);
  const penaltyOf = ({ vms: [vm], place }: Candidate): number =>
    sumOf(wanted[vm] === 'running' ? (byVm.get(vm) ?? []) : [], ({ hosts, exclude, penalty }) =>
      setOf(hosts).has(place) === exclude ? penalty : 0,
    );
  const pairs = network.linkMbps.length > 0 ? ofKind(subproblem, 'traffic').flatMap((traffic) => traffic.pairs) : [];
  const { paths } = segmentsOf(subproblem);
  const lengths = paths.map(({ from, to }) =>
    network.linkMbps.length > 0 ? pathBetween(network, from, to).length : 0,
  );
  return {
    candidate_penalty: column(candidates, penaltyOf),
    Conversation: indexSet(pairs),
    speaker: column(pairs, ({ a }) => subproblem.vmNumber(a)),
    listener: column(pairs, ({ b }) => subproblem.vmNumber(b)),
    penalty_per_link: column(pairs, ({ penalty }) => penalty),
    links_between: table(['Segment', 'Segment'], lengths.length > 0 ? lengths : [0]),
  };
}

export function endStateData(subproblem: Subproblem, candidates: readonly Candidate[]): Data {
  return {
    ...clusterData(subproblem),
    ...candidateData(subproblem, candidates),
    ...powerData(subproblem),
    ...affinityData(subproblem),
    ...failoverData(subproblem),
    ...preferenceData(subproblem, candidates),
    ...balanceData(subproblem, candidates),
  };
}
