import { append, memoize, range } from '../../../core/collections.ts';
import { NOWHERE, type Problem, type Step } from '../../../core/problem.ts';
import type { Random } from '../../../core/random.ts';
import { finalHosts } from '../../../core/score.ts';
import { obligationsOf } from '../../bounds/obligations.ts';
import { jobOfVm } from '../../dependencies.ts';
import { domainsOf } from '../../domains.ts';
import { changesState, dimensionsOf, nativesOf } from '../../loads.ts';
import { runs, type Freedom, type Scope } from './scope.ts';

/** Hosts that are looked at when one with room is wanted. */
const SAMPLE = 40;

/** A plan's end state, for judging where a VM might go instead. */
class Outlook {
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
    this.dimensions = dimensionsOf(problem)
      .filter(({ weights }) => weights)
      .map(({ landing, endCapacity }) => ({ needs: landing, capacity: endCapacity, free: endCapacity.slice() }));
    this.hosts.forEach((host, vm) => host !== NOWHERE && this.take(vm, host));
  }

  take(vm: number, host: number): void {
    for (const { needs, free } of this.dimensions) free[host] -= needs[vm];
  }

  /** The least share of the VM's needs that the host has free. From 1 up, it fits. */
  fit(vm: number, host: number): number {
    return Math.min(2, ...this.dimensions.map(({ needs, free }) => (needs[vm] > 0 ? free[host] / needs[vm] : 2)));
  }

  /** Of a sample of the hosts where a VM may end, those that come nearest to having room for it. */
  roomiest(vm: number, count: number, random: Random): number[] {
    const domains = domainsOf(this.problem);
    const candidates = domains.candidates(vm);
    const sample =
      candidates.length <= SAMPLE ? random.shuffled(candidates) : range(SAMPLE).map(() => random.pick(candidates));
    return [...new Set(sample)]
      .filter((host) => host !== this.hosts[vm] && domains.whyNotEnd(vm, host) === undefined)
      .map((host) => ({ host, fit: Math.min(1, this.fit(vm, host)) }))
      .sort((a, b) => b.fit - a.fit)
      .slice(0, count)
      .map(({ host }) => host);
  }
}

function placesOf(steps: readonly Step[]): number[] {
  return [...new Set(steps.flatMap(({ from, to }) => [from, to]))].filter((place) => place !== NOWHERE);
}

const sharedStores = memoize((problem: Problem) =>
  range(problem.imageCapacity.length).slice(problem.cluster.hosts.length),
);

function hostsAmong(problem: Problem, places: Iterable<number>): Set<number> {
  return new Set([...places].filter((place) => place < problem.cluster.hosts.length));
}

/**
 * A few hosts that a plan's actions tie together, and some with room. The VMs that act on them are free to go to any
 * of them, and so are some of the VMs that rest there. `size` is about how many choices of host that makes.
 */
export function neighbourhood(problem: Problem, base: readonly Step[], size: number, random: Random): Scope {
  const outlook = new Outlook(problem, base);
  const moves = base.filter(({ vm }) => vm >= 0);
  const hostCount = problem.cluster.hosts.length;
  const wantedHosts = Math.min(hostCount, 3 + random.below(Math.ceil(Math.sqrt(size) / 3)));
  const hosts = new Set<number>();
  const actors = new Set<number>();
  const join = (place: number): void => {
    if (place < hostCount) hosts.add(place);
    for (const { vm } of outlook.stepsByPlace.get(place) ?? []) actors.add(vm);
  };
  // Late actions have the most to gain.
  const lateMove = (): Step => [random.pick(moves), random.pick(moves)].sort((a, b) => b.end - a.end)[0];
  if (moves.length > 0) placesOf([lateMove()]).forEach(join);
  for (let tries = 0; hosts.size < wantedHosts && tries < 10 * wantedHosts; tries++) {
    const vm = actors.size > 0 ? random.pick([...actors]) : undefined;
    if (vm === undefined || random.below(8) === 0) join(random.below(hostCount));
    else if (random.below(2) === 0) placesOf(outlook.stepsByVm.get(vm)!).forEach(join);
    else outlook.roomiest(vm, 1, random).forEach(join);
  }

  const free = new Map<number, Freedom>();
  let choices = 0;
  const release = (vm: number, others: readonly number[]): void => {
    const steps = outlook.stepsByVm.get(vm) ?? [];
    const hops = steps.filter(({ kind }) => kind === 'migrate').length;
    const changes = changesState(problem, vm);
    const migrations = Math.max(hops, Number(!changes) + Number(steps.length > 0 && random.below(8) === 0)) as
      0 | 1 | 2;
    const places = [...new Set([...placesOf(steps), ...others, ...(changes ? sharedStores(problem) : [])])];
    free.set(vm, { places, migrations });
    choices += places.length * Math.max(1, migrations);
  };
  const some = (count: number): number[] => random.shuffled(hosts).slice(0, count);
  for (const vm of random.shuffled(actors)) {
    if (choices > size * 0.7) break;
    release(vm, some(6));
    // A job's suspends start together, so one of them cannot be moved in time alone.
    const mates = changesState(problem, vm) ? (jobOfVm(problem).get(vm)?.vms ?? []) : [];
    for (const mate of mates) if (!free.has(mate) && outlook.stepsByVm.has(mate)) release(mate, []);
  }
  const resting = [...hosts]
    .flatMap((host) => nativesOf(problem)[host])
    .filter((vm) => runs(problem, vm) && !actors.has(vm));
  for (const vm of random.shuffled(resting)) {
    if (choices > size) break;
    release(vm, some(4));
  }
  return { base, free, switchable: hosts };
}

/** Frees VMs that rest where free ones may go, to go to a host with room or to one that a free VM leaves. */
function releaseBystanders(
  problem: Problem,
  outlook: Outlook,
  free: Map<number, Freedom>,
  count: number,
  random: Random,
): void {
  const places = new Set([...free.values()].flatMap((freedom) => freedom.places));
  const vacated = [...free.keys()].filter((vm) => runs(problem, vm)).map((vm) => problem.origin[vm]);
  const resting = [...places]
    .flatMap((place) => nativesOf(problem)[place])
    .filter((vm) => runs(problem, vm) && !free.has(vm));
  for (const vm of count > 0 ? random.shuffled(resting).slice(0, count) : []) {
    const swaps = vacated.length > 0 ? [random.pick(vacated)] : [];
    free.set(vm, { places: [...new Set([...outlook.roomiest(vm, 2, random), ...swaps])], migrations: 1 });
  }
}

/** The VMs that an end state moves, free to go there or to a host with room, and so many `bystanders`. */
export function towards(problem: Problem, base: readonly Step[], bystanders: number, random: Random): Scope {
  const outlook = new Outlook(problem, base);
  const free = new Map<number, Freedom>();
  for (const [vm, steps] of outlook.stepsByVm) {
    const places = [...new Set([...placesOf(steps), ...outlook.roomiest(vm, 2, random), ...sharedStores(problem)])];
    free.set(vm, { places, migrations: changesState(problem, vm) ? 0 : 2 });
  }
  releaseBystanders(problem, outlook, free, bystanders, random);
  const touched = [...placesOf(base), ...[...free.values()].flatMap(({ places }) => places)];
  return { base, free, switchable: hostsAmong(problem, touched) };
}

/**
 * The VMs that must act or could mend a fault, each with a few hosts, for a cluster too large to place whole.
 * So many `bystanders` may also move, to make room for them.
 */
export function troubleSpots(problem: Problem, hostsPerVm: number, bystanders: number, random: Random): Scope {
  const { stateChanges, evacuees, faults } = obligationsOf(problem);
  const outlook = new Outlook(problem, []);
  const certain = new Set([...stateChanges, ...evacuees.keys()]);
  const free = new Map<number, Freedom>();
  for (const vm of new Set([...certain, ...faults.flatMap(({ vms }) => vms)])) {
    const hosts = outlook.roomiest(vm, hostsPerVm, random);
    // Booking the best host keeps the VMs from all counting on the same room.
    if (certain.has(vm) && hosts.length > 0) outlook.take(vm, hosts[0]);
    const origin = problem.origin[vm] === NOWHERE ? [] : [problem.origin[vm]];
    free.set(vm, { places: [...new Set([...origin, ...hosts, ...sharedStores(problem)])], migrations: 1 });
  }
  releaseBystanders(problem, outlook, free, bystanders, random);
  const { wantedOn, wantedOff } = domainsOf(problem);
  const touched = [...wantedOn.keys(), ...wantedOff.keys(), ...[...free.values()].flatMap(({ places }) => places)];
  return { base: [], free, switchable: hostsAmong(problem, touched) };
}
