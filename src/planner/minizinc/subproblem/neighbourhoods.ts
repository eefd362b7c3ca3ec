import { NOWHERE, type Problem, type Step } from '../../../core/problem.ts';
import type { Random } from '../../../core/random.ts';
import { obligationsOf } from '../../bounds/obligations.ts';
import { jobOfVm } from '../../graph/dependencies.ts';
import { changesState } from '../../problem/loads.ts';
import { cheapestToMove, hostsAmong, Outlook, placesOf, restingOn, sharedFreedom, sharedStores } from './outlook.ts';
import { runs, type Freedom, type Scope } from './scope.ts';

/** Hosts that a plan's actions tie together, and some with room, with the VMs that act on them. */
function linkedHosts(
  problem: Problem,
  outlook: Outlook,
  base: readonly Step[],
  count: number,
  random: Random,
): { hosts: Set<number>; actors: Set<number> } {
  const moves = base.filter(({ vm }) => vm >= 0);
  const hostCount = problem.cluster.hosts.length;
  const wantedHosts = Math.min(hostCount, count);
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
    else outlook.roomiestFor([vm], 1, random).forEach(join);
  }
  return { hosts, actors };
}

/**
 * For the schedule model: a few linked hosts. The VMs that act on them are free to go to any
 * of them, and so are some of the VMs that rest there. `size` is about how many choices of host that makes.
 */
export function neighbourhood(problem: Problem, base: readonly Step[], size: number, random: Random): Scope {
  const outlook = new Outlook(problem, base);
  const { hosts, actors } = linkedHosts(
    problem,
    outlook,
    base,
    3 + random.below(Math.ceil(Math.sqrt(size) / 3)),
    random,
  );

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
  for (const vm of random.shuffled(restingOn(problem, hosts, actors))) {
    if (choices > size) break;
    release(vm, some(4));
  }
  return { base, free, switchable: hosts };
}

/**
 * For the placement model: so many linked hosts. The VMs that act on them, those at fault there, and the cheapest
 * `resting` others are free to go to any of them by one action.
 */
export function region(
  problem: Problem,
  base: readonly Step[],
  hostCount: number,
  resting: number,
  random: Random,
): Scope {
  const outlook = new Outlook(problem, base);
  const { hosts, actors } = linkedHosts(problem, outlook, base, hostCount, random);
  const places = [...hosts, ...sharedStores(problem)];
  const sharedBy = sharedFreedom(problem, places);
  const freedomOf = (vm: number): Freedom => {
    const shared = sharedBy(vm);
    const to = outlook.stepsByVm.get(vm)?.at(-1)?.to ?? NOWHERE;
    return to === NOWHERE || shared.places.includes(to) ? shared : { ...shared, places: [...shared.places, to] };
  };
  const atFault = new Set(obligationsOf(problem).faults.flatMap(({ vms }) => vms));
  const others = restingOn(problem, hosts, actors);
  const helpers = cheapestToMove(
    problem,
    others.filter((vm) => !atFault.has(vm)),
    resting,
    random,
  );
  const vms = [...actors, ...others.filter((vm) => atFault.has(vm)), ...helpers];
  return { base, free: new Map(vms.map((vm) => [vm, freedomOf(vm)])), switchable: new Set() };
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
  const resting = restingOn(problem, places, free);
  for (const vm of count > 0 ? random.shuffled(resting).slice(0, count) : []) {
    const swaps = vacated.length > 0 ? [random.pick(vacated)] : [];
    free.set(vm, { places: [...new Set([...outlook.roomiestFor([vm], 2, random), ...swaps])], migrations: 1 });
  }
}

/** The VMs that an end state moves, free to go there or to a host with room, and so many `bystanders`. */
export function towards(problem: Problem, base: readonly Step[], bystanders: number, random: Random): Scope {
  const outlook = new Outlook(problem, base);
  const free = new Map<number, Freedom>();
  for (const [vm, steps] of outlook.stepsByVm) {
    const places = [
      ...new Set([...placesOf(steps), ...outlook.roomiestFor([vm], 2, random), ...sharedStores(problem)]),
    ];
    free.set(vm, { places, migrations: changesState(problem, vm) ? 0 : 2 });
  }
  releaseBystanders(problem, outlook, free, bystanders, random);
  const touched = [...placesOf(base), ...[...free.values()].flatMap(({ places }) => places)];
  return { base, free, switchable: hostsAmong(problem, touched) };
}
