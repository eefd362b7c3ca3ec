import { getOrCreate, sumOf } from '../../core/collections.ts';
import type { Limit, MigrationLimit, Order } from '../../core/primitives.ts';
import { migrationMbps, pathBetween } from '../../core/timing.ts';
import { jobOfVm } from '../dependencies.ts';
import { groupOf } from '../domains.ts';
import { changesState, isPerHost } from '../loads.ts';
import { isSecondLeg, vmOfLeg, type Legs } from './legs.ts';
import { Clashes } from './terms.ts';

export const PENDING = 0;
export const UNDER_WAY = 1;
export const ENDED = 2;

/** Something other than a host's room that makes legs wait. */
export interface Gate {
  /** Called before each schedule is made. */
  reset?(): void;
  admits(leg: number): boolean;
  /** The leg starts or, with `sign` -1, turns out not to after all. */
  take?(leg: number, sign: number): void;
  release?(leg: number): void;
}

function migrates(legs: Legs, leg: number): boolean {
  return legs.space.action[vmOfLeg(leg)] === 'migrate';
}

function migrationGate(legs: Legs, { vms, per, max }: MigrationLimit): Gate {
  const listed = vms === 'all' ? undefined : new Set(vms);
  const perHost = per === 'host';
  const busy = new Int32Array(perHost ? legs.space.hostCount : 1);
  const counts = (leg: number): boolean => migrates(legs, leg) && listed?.has(vmOfLeg(leg)) !== false;
  const take = (leg: number, sign: number): void => {
    if (!counts(leg)) return;
    busy[perHost ? legs.from[leg] : 0] += sign;
    if (perHost) busy[legs.to[leg]] += sign;
  };
  return {
    admits: (leg) => !counts(leg) || (perHost ? Math.max(busy[legs.from[leg]], busy[legs.to[leg]]) : busy[0]) < max,
    take,
    release: (leg) => take(leg, -1),
  };
}

function linkGate(legs: Legs): Gate {
  const { network } = legs.space.problem;
  const freeMbps = [...network.linkMbps];
  const routes = new Map<number, { path: number[]; mbps: number }>();
  const routeOf = (leg: number): { path: number[]; mbps: number } => {
    const [from, to] = [legs.from[leg], legs.to[leg]];
    if (routes.size > 100_000) routes.clear();
    return getOrCreate(routes, from * legs.space.hostCount + to, () => ({
      path: pathBetween(network, from, to),
      mbps: migrationMbps(network, from, to),
    }));
  };
  const take = (leg: number, sign: number): void => {
    if (!migrates(legs, leg)) return;
    const { path, mbps } = routeOf(leg);
    for (const link of path) freeMbps[link] -= sign * mbps;
  };
  const admits = (leg: number): boolean => {
    if (!migrates(legs, leg)) return true;
    const { path, mbps } = routeOf(leg);
    return path.every((link) => freeMbps[link] >= mbps);
  };
  return { admits, take, release: (leg) => take(leg, -1) };
}

function groupLimitGate(legs: Legs, { hosts, weights, max }: Limit): Gate {
  const { problem, natives, action } = legs.space;
  const inside = new Set(hosts);
  const residents = hosts.flatMap((host) => natives[host]).filter((vm) => problem.cluster.vms[vm].state === 'running');
  const runsAfter = (leg: number): boolean => problem.wanted[vmOfLeg(leg)] === 'running' && inside.has(legs.to[leg]);
  const runsBefore = (leg: number): boolean =>
    problem.cluster.vms[vmOfLeg(leg)].state === 'running' && inside.has(legs.from[leg]);
  const entering = (leg: number): number => (runsAfter(leg) && !runsBefore(leg) ? weights.next[vmOfLeg(leg)] : 0);
  let load = 0;
  return {
    reset: () => {
      load = sumOf(residents, (vm) =>
        legs.active.has(2 * vm) || changesState(problem, vm)
          ? weights.now[vm]
          : Math.min(weights.now[vm], weights.next[vm]),
      );
    },
    admits: (leg) => entering(leg) === 0 || load + entering(leg) <= max,
    take: (leg, sign) => (load += sign * entering(leg)),
    release: (leg) => {
      const vm = vmOfLeg(leg);
      if (!runsBefore(leg) || runsAfter(leg)) return;
      load -= action[vm] === 'migrate' && !inside.has(problem.origin[vm]) ? weights.next[vm] : weights.now[vm];
    },
  };
}

function orderGate(legs: Legs, phase: Uint8Array, { stages, actions }: Order): Gate {
  const { problem, action } = legs.space;
  const chosen = (vm: number): boolean => (action[vm] === 'migrate') === (actions === 'migrations');
  const stageOf = new Map(stages.flatMap((vms, stage) => vms.filter(chosen).map((vm) => [vm, stage] as const)));
  const withJob = (vm: number): readonly number[] => (action[vm] === 'resume' && jobOfVm(problem).get(vm)?.vms) || [vm];
  const awaited = stages.map((vms) => [...new Set(vms.filter(chosen).flatMap(withJob))]);
  const isOver = (leg: number): boolean => !legs.active.has(leg) || phase[leg] === ENDED;
  return {
    admits: (leg) => {
      for (let stage = (stageOf.get(vmOfLeg(leg)) ?? 0) - 1; stage >= 0; stage--) {
        if (!awaited[stage].every((vm) => isOver(2 * vm) && isOver(2 * vm + 1))) return false;
      }
      return true;
    },
  };
}

/** Serves every continuous `disjoint` primitive. */
function rivalGate(legs: Legs, phase: Uint8Array): Gate {
  const { assignment, space } = legs;
  const { problem } = space;
  const isIn = (vm: number, group: number, { primitive: { groups } }: Clashes): boolean => {
    const [first, second] = [2 * vm, 2 * vm + 1];
    const at = (host: number): boolean => groupOf(groups, host) === group;
    const atOrigin = problem.cluster.vms[vm].state === 'running' && at(problem.origin[vm]);
    if (!legs.active.has(first) || phase[first] === PENDING) return atOrigin;
    if (atOrigin && phase[first] === UNDER_WAY) return true;
    if (problem.wanted[vm] !== 'running') return false;
    if (!legs.active.has(second) || phase[second] === PENDING) return at(legs.to[first]);
    return at(legs.to[second]) || (phase[second] === UNDER_WAY && at(legs.to[first]));
  };
  const admits = (leg: number): boolean => {
    const [vm, host] = [vmOfLeg(leg), legs.to[leg]];
    if (problem.wanted[vm] !== 'running') return true;
    for (const term of assignment.termsOf(vm)) {
      if (!(term instanceof Clashes) || !term.primitive.continuous) continue;
      const { groups, againstOthers } = term.primitive;
      const group = groupOf(groups, host);
      if (group < 0 || (migrates(legs, leg) && groupOf(groups, legs.from[leg]) === group)) continue;
      const suspects = againstOthers && !groups ? [...space.natives[host], ...legs.into[host].map(vmOfLeg)] : term.vms;
      if (suspects.some((other) => term.areRivals(vm, other) && isIn(other, group, term))) return false;
    }
    return true;
  };
  return { admits };
}

/** `phase` tells how far each leg has got in the schedule that is being made. */
export function gatesOf(legs: Legs, phase: Uint8Array): Gate[] {
  const { primitives, network } = legs.space.problem;
  const gates: Gate[] = [{ admits: (leg) => !isSecondLeg(leg) || phase[leg - 1] === ENDED }];
  for (const primitive of primitives) {
    if (primitive.kind === 'migrationLimit') gates.push(migrationGate(legs, primitive));
    else if (primitive.kind === 'order') gates.push(orderGate(legs, phase, primitive));
    else if (primitive.kind === 'limit' && primitive.continuous && !isPerHost(primitive)) {
      gates.push(groupLimitGate(legs, primitive));
    }
  }
  if (network.linkMbps.length > 0) gates.push(linkGate(legs));
  if (primitives.some((each) => each.kind === 'disjoint' && each.continuous)) gates.push(rivalGate(legs, phase));
  return gates;
}
