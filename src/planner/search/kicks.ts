/**
 * A kick forces one change on a plan, however dear, and holds it while the search rebuilds the plan around it. Annealing alone
 * seldom gets from one long migration to many short ones, or back, since every state between them is far dearer.
 */
import { range, sumOf } from '../../core/collections.ts';
import { NOWHERE } from '../../core/problem.ts';
import type { Random } from '../../core/random.ts';
import type { Candidate, Route } from './candidate.ts';

/** The share of the kicks that undo the departures of several hosts, and how many hosts are drawn for that. */
const RUIN_SHARE = 0.35;
const RUINED_HOSTS = 3;
/** Of the others, the share that call a migration off, where one may be. */
const RECALL_SHARE = 0.4;
/** Of the rest, the share that divert a VM other than the one drawn. */
const NEIGHBOUR_SHARE = 0.7;

/** A host to divert a VM to is the least overloaded of up to so many. */
const MOST_HOSTS = 32;

/** Draws a VM with a chance in proportion to the time that it takes to migrate. */
function slowVm({ space }: Candidate, vms: readonly number[], random: Random): number {
  const { migrate } = space.problem.seconds;
  let drawn = random.next() * sumOf(vms, (vm) => migrate[vm]);
  return vms.find((vm) => (drawn -= migrate[vm]) < 0) ?? vms[0];
}

/** Calls off a migration, most often a long one. Half the time, no VM as slow may leave that host in its place. */
function recall(candidate: Candidate, routes: readonly Route[], optional: readonly Route[], random: Random): number[] {
  const { space, assignment } = candidate;
  const { origin, seconds } = space.problem;
  const vm = slowVm(
    candidate,
    optional.map((route) => route.vm),
    random,
  );
  candidate.adopt(routes.filter((route) => route.vm !== vm));
  if (random.next() < 0.5) return [vm];
  const isAsSlow = (other: number): boolean => seconds.migrate[other] >= seconds.migrate[vm];
  return space.natives[origin[vm]].filter((other) => assignment.to[other] === origin[vm] && isAsSlow(other));
}

/** Sends a VM that acts, or more often a slow one on a host that it touches, to a host that is not far from having room. */
function divert(candidate: Candidate, routes: readonly Route[], random: Random): number[] {
  const { space } = candidate;
  const { origin, seconds } = space.problem;
  const route = random.pick(routes);
  const neighbours = space.natives[random.pick([route.to, origin[route.vm]])] ?? [];
  const vm =
    neighbours.length > 0 && random.next() < NEIGHBOUR_SHARE ? slowVm(candidate, neighbours, random) : route.vm;
  let [to, least] = [-1, Infinity];
  for (let draws = 1 + random.below(MOST_HOSTS); draws > 0; draws--) {
    const host = random.below(space.hostCount);
    const overload = candidate.assignment.overloadChange(vm, host, 1);
    if (overload < least) [to, least] = [host, overload];
  }
  if (!space.isChooser[vm] || !space.mayEnd(vm, to)) return [];
  const others = routes.filter((each) => each.vm !== vm);
  const stays = space.keepsRunning[vm] && to === origin[vm];
  candidate.adopt(stays ? others : [...others, { vm, to, via: NOWHERE, rank: seconds.migrate[vm], start: 0 }]);
  return [vm];
}

/** Calls off every migration from a few hosts, which then compete afresh for whatever room is scarce. */
function ruin(candidate: Candidate, routes: readonly Route[], optional: readonly Route[], random: Random): number[] {
  const { origin } = candidate.space.problem;
  const vms = optional.map(({ vm }) => vm);
  const hosts = range(RUINED_HOSTS).map(() => origin[slowVm(candidate, vms, random)]);
  candidate.adopt(routes.filter((route) => !optional.includes(route) || !hosts.includes(origin[route.vm])));
  return [];
}

/** Returns the VMs to hold where they now are. */
export function kick(candidate: Candidate, random: Random): number[] {
  const { space } = candidate;
  const routes = candidate.routes();
  const optional = routes.filter(({ vm }) => space.keepsRunning[vm] && space.mayEnd(vm, space.problem.origin[vm]));
  if (optional.length > 0 && random.next() < RUIN_SHARE) return ruin(candidate, routes, optional, random);
  if (optional.length > 0 && random.next() < RECALL_SHARE) return recall(candidate, routes, optional, random);
  return routes.length > 0 ? divert(candidate, routes, random) : [];
}
