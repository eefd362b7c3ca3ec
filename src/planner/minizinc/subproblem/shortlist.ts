/** Scopes in which the placement model can look for a good end state of a cluster that is too large to place whole. */
import { range } from '../../../core/collections.ts';
import { NOWHERE, type Problem, type Step } from '../../../core/problem.ts';
import type { Random } from '../../../core/random.ts';
import { obligationsOf } from '../../bounds/obligations.ts';
import { domainsOf } from '../../problem/domains.ts';
import { changesState } from '../../problem/loads.ts';
import {
  cheapestToMove,
  hostsAmong,
  Outlook,
  placesOf,
  restingOn,
  sharedFreedom,
  sharedStores,
  storesFor,
} from './outlook.ts';
import { activeVms, runs, type Freedom, type Scope } from './scope.ts';

const HOSTS_PER_VM = { least: 4, most: 12 };
const HOSTS_PER_HELPER = 3;
const HELPING_SHARE = 0.6;

/**
 * The VMs that must act, those at fault and the quicker of the rest may each go to any host. That makes a small model
 * where VMs come in a few sizes, since it counts those that are alike.
 */
export function anyHost(problem: Problem): Scope {
  const { migrate } = problem.seconds;
  const { evacuees, faults } = obligationsOf(problem);
  const places = range(problem.imageCapacity.length);
  const freedomOf = sharedFreedom(problem, places);
  const atFault = new Set([...evacuees.keys(), ...faults.flatMap(({ vms }) => vms)]);
  const slowest = migrate.toSorted()[Math.floor(migrate.length * HELPING_SHARE)];
  const vms = activeVms(problem).filter((vm) => changesState(problem, vm) || atFault.has(vm) || migrate[vm] <= slowest);
  return { base: [], free: new Map(vms.map((vm) => [vm, freedomOf(vm)])), switchable: hostsAmong(problem, places) };
}

/**
 * The VMs that must act or could mend a fault, each with a few hosts, about `size` choices in all. They include those
 * of a `known` plan. On a host that is too full for one of them, so many `helpers` may leave to make room.
 */
export function shortlist(
  problem: Problem,
  known: readonly Step[],
  size: number,
  helpers: number,
  random: Random,
): Scope {
  const { stateChanges, evacuees, faults } = obligationsOf(problem);
  const { origin, seconds } = problem;
  const outlook = new Outlook(problem, []);
  const { stepsByVm } = new Outlook(problem, known);
  const certain = new Set([...stateChanges, ...evacuees.keys()]);
  const actors = new Set([...certain, ...faults.flatMap(({ vms }) => vms), ...stepsByVm.keys()]);
  const hostsPerVm = Math.max(HOSTS_PER_VM.least, Math.min(HOSTS_PER_VM.most, Math.floor(size / actors.size)));
  const crowded = new Set<number>();

  // VMs that must end together need hosts in common: those where one of them is, and some with room.
  const meetingPlaces = new Map<number, number[]>();
  for (const { vms } of problem.primitives.filter((each) => each.kind === 'sameGroup')) {
    if (!vms.some((vm) => actors.has(vm))) continue;
    const homes = hostsAmong(
      problem,
      vms.map((vm) => origin[vm]),
    );
    const hosts = [...[...homes].slice(0, hostsPerVm), ...outlook.roomiestFor(vms, Math.ceil(hostsPerVm / 2), random)];
    for (const vm of vms) meetingPlaces.set(vm, [...(meetingPlaces.get(vm) ?? []), ...hosts]);
    for (const host of homes) if (outlook.fit(vms, host) < 1) crowded.add(host);
  }

  const free = new Map<number, Freedom>();
  const release = (vm: number, hosts: readonly number[]): void => {
    const own = [...(origin[vm] === NOWHERE ? [] : [origin[vm]]), ...placesOf(stepsByVm.get(vm) ?? [])];
    const places = [...new Set([...own, ...hosts, ...sharedStores(problem)])];
    free.set(vm, storesFor(problem, vm) ?? { places, migrations: changesState(problem, vm) ? 0 : 1 });
  };
  // The largest have the fewest hosts to choose from.
  for (const vm of [...actors].sort((a, b) => seconds.migrate[b] - seconds.migrate[a])) {
    const hosts = outlook.roomiestFor([vm], meetingPlaces.has(vm) && !certain.has(vm) ? 1 : hostsPerVm, random);
    for (const host of hosts.slice(0, 2)) if (outlook.fit([vm], host) < 1) crowded.add(host);
    // Booking the best host keeps the VMs from all counting on the same room.
    if (certain.has(vm) && hosts.length > 0) outlook.take(vm, hosts[0]);
    release(vm, [...hosts, ...(meetingPlaces.get(vm) ?? [])]);
  }

  const vacated = [...actors].filter((vm) => runs(problem, vm)).map((vm) => origin[vm]);
  for (const host of crowded) {
    for (const vm of cheapestToMove(problem, restingOn(problem, [host], free), helpers, random)) {
      const swap = vacated.length > 0 ? [random.pick(vacated)] : [];
      release(vm, [...outlook.roomiestFor([vm], HOSTS_PER_HELPER, random), ...swap]);
    }
  }
  const { wantedOn, wantedOff } = domainsOf(problem);
  const touched = [...wantedOn.keys(), ...wantedOff.keys(), ...[...free.values()].flatMap(({ places }) => places)];
  return { base: [], free, switchable: hostsAmong(problem, touched) };
}
