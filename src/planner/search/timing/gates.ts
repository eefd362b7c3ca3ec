import { append, getOrCreate, sumOf } from '../../../core/collections.ts';
import { isOrdered, type Limit, type MigrationLimit, ofKind, type Order } from '../../../core/primitives.ts';
import { migrationMbps, pathBetween } from '../../../core/timing.ts';
import { jobOfVm } from '../../graph/dependencies.ts';
import { groupOf } from '../../problem/domains.ts';
import { changesState, isPerHost } from '../../problem/loads.ts';
import { isSecondLeg, vmOfLeg, type Legs } from './legs.ts';
import { Clashes } from '../terms/terms.ts';

export const PENDING = 0;
export const UNDER_WAY = 1;
export const ENDED = 2;

/** Legs that wait for one thing. They are not looked at again before it is woken. */
export type Waiting = number[];

/** The schedule that is being made. */
export interface Playback {
  /** How far each leg has got. */
  readonly phase: Uint8Array;
  /** For each place, the legs that wait for some action there to end. */
  readonly atPlace: readonly Waiting[];
  wake(waiting: Waiting): void;
  /** Wakes only the leg with the first turn. */
  wakeFirst(waiting: Waiting): void;
}

/** Something other than a host's room that makes legs wait. */
export interface Gate {
  /** Called before each schedule is made. */
  reset?(): void;
  /** Where the leg has to wait, or nothing if it may start. */
  blocks(leg: number): Waiting | undefined;
  /** The leg starts or, with `sign` -1, turns out not to after all. */
  take?(leg: number, sign: number): void;
  release?(leg: number): void;
  /** Called before time moves on, and again for as long as some gate wakes a leg. */
  refill?(): void;
}

function migrationGate(legs: Legs, playback: Playback, { vms, per, max }: MigrationLimit): Gate {
  const listed = vms === 'all' ? undefined : new Set(vms);
  const perHost = per === 'host';
  const busy = new Int32Array(perHost ? legs.space.hostCount : 1);
  const waiting: Waiting = [];
  const counts = (leg: number): boolean => legs.migrates(leg) && listed?.has(vmOfLeg(leg)) !== false;
  const take = (leg: number, sign: number): void => {
    if (!counts(leg)) return;
    busy[perHost ? legs.from[leg] : 0] += sign;
    if (perHost) busy[legs.to[leg]] += sign;
  };
  const blocks = (leg: number): Waiting | undefined => {
    if (!counts(leg)) return undefined;
    if (!perHost) return busy[0] < max ? undefined : waiting;
    const host = busy[legs.from[leg]] < max ? legs.to[leg] : legs.from[leg];
    return busy[host] < max ? undefined : playback.atPlace[host];
  };
  // Waking a whole cluster's queue for each free slot would take quadratic time.
  const refill = (): void => {
    if (waiting.length > 0 && busy[0] < max) playback.wakeFirst(waiting);
  };
  const release = (leg: number): void => {
    take(leg, -1);
    refill();
  };
  return { blocks, take, release, refill };
}

function linkGate(legs: Legs, playback: Playback): Gate {
  const { network } = legs.space.problem;
  const freeMbps = [...network.linkMbps];
  const waiting = freeMbps.map((): Waiting => []);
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
    if (!legs.migrates(leg)) return;
    const { path, mbps } = routeOf(leg);
    for (const link of path) freeMbps[link] -= sign * mbps;
  };
  const blocks = (leg: number): Waiting | undefined => {
    if (!legs.migrates(leg)) return undefined;
    const { path, mbps } = routeOf(leg);
    for (const link of path) if (freeMbps[link] < mbps) return waiting[link];
    return undefined;
  };
  const release = (leg: number): void => {
    take(leg, -1);
    if (legs.migrates(leg)) for (const link of routeOf(leg).path) playback.wake(waiting[link]);
  };
  return { blocks, take, release };
}

function groupLimitGate(legs: Legs, playback: Playback, { hosts, weights, max }: Limit): Gate {
  const { problem, natives, action } = legs.space;
  const inside = new Set(hosts);
  const residents = hosts.flatMap((host) => natives[host]).filter((vm) => problem.cluster.vms[vm].state === 'running');
  const runsAfter = (leg: number): boolean => problem.wanted[vmOfLeg(leg)] === 'running' && inside.has(legs.to[leg]);
  const runsBefore = (leg: number): boolean =>
    problem.cluster.vms[vmOfLeg(leg)].state === 'running' && inside.has(legs.from[leg]);
  const entering = (leg: number): number => (runsAfter(leg) && !runsBefore(leg) ? weights.next[vmOfLeg(leg)] : 0);
  const waiting: Waiting = [];
  let load = 0;
  return {
    reset: () => {
      load = sumOf(residents, (vm) =>
        legs.active.has(2 * vm) || changesState(problem, vm)
          ? weights.now[vm]
          : Math.min(weights.now[vm], weights.next[vm]),
      );
    },
    blocks: (leg) => (entering(leg) === 0 || load + entering(leg) <= max ? undefined : waiting),
    take: (leg, sign) => (load += sign * entering(leg)),
    release: (leg) => {
      const vm = vmOfLeg(leg);
      if (!runsBefore(leg) || runsAfter(leg)) return;
      load -= action[vm] === 'migrate' && !inside.has(problem.origin[vm]) ? weights.next[vm] : weights.now[vm];
      playback.wake(waiting);
    },
  };
}

interface OrderStage {
  readonly next: OrderStage | undefined;
  readonly waiting: Waiting;
  /** Its legs that have not ended. */
  unfinished: number;
  /** Whether all the stages before it are over. */
  open: boolean;
}

/** Serves every `order` primitive. */
function orderGate(legs: Legs, playback: Playback, orders: readonly Order[]): Gate {
  const { problem, action } = legs.space;
  const [all, firsts]: OrderStage[][] = [[], []];
  const [startsIn, holdsUp] = [new Map<number, OrderStage[]>(), new Map<number, OrderStage[]>()];
  for (const { stages, actions } of orders) {
    let next: OrderStage | undefined;
    for (const vms of stages.toReversed()) {
      const stage = (next = { next, waiting: [], unfinished: 0, open: false });
      const chosen = vms.filter((vm) => isOrdered(actions, action[vm]));
      const jobs = new Set(chosen.map((vm) => action[vm] === 'resume' && jobOfVm(problem).get(vm)));
      for (const vm of chosen) append(startsIn, vm, stage);
      for (const vm of new Set([...chosen, ...[...jobs].flatMap((job) => (job ? job.vms : []))]))
        append(holdsUp, vm, stage);
      all.push(stage);
    }
    if (next) firsts.push(next);
  }
  const openFrom = (first: OrderStage | undefined): void => {
    for (let stage = first; stage; stage = stage.unfinished === 0 ? stage.next : undefined) {
      stage.open = true;
      playback.wake(stage.waiting);
    }
  };
  return {
    reset: () => {
      for (const stage of all) [stage.unfinished, stage.open] = [0, false];
      for (const leg of legs.active.items) for (const stage of holdsUp.get(vmOfLeg(leg)) ?? []) stage.unfinished++;
      for (const first of firsts) openFrom(first);
    },
    blocks: (leg) => startsIn.get(vmOfLeg(leg))?.find(({ open }) => !open)?.waiting,
    release: (leg) => {
      for (const stage of holdsUp.get(vmOfLeg(leg)) ?? [])
        if (--stage.unfinished === 0 && stage.open) openFrom(stage.next);
    },
  };
}

/** Serves every continuous `disjoint` primitive. */
function rivalGate(legs: Legs, { phase, atPlace }: Playback): Gate {
  const { assignment, space } = legs;
  const { problem } = space;
  /** A host of the group on which the VM is at present, or -1. */
  const hostIn = (vm: number, group: number, groups: Int32Array | undefined): number => {
    const [first, second, origin] = [2 * vm, 2 * vm + 1, problem.origin[vm]];
    const started = legs.active.has(first) && phase[first] !== PENDING;
    const runsAtOrigin = problem.cluster.vms[vm].state === 'running' && !(started && phase[first] === ENDED);
    if (runsAtOrigin && groupOf(groups, origin) === group) return origin;
    if (!started || problem.wanted[vm] !== 'running') return -1;
    const secondPhase = legs.active.has(second) ? phase[second] : PENDING;
    if (secondPhase !== ENDED && groupOf(groups, legs.to[first]) === group) return legs.to[first];
    return secondPhase !== PENDING && groupOf(groups, legs.to[second]) === group ? legs.to[second] : -1;
  };
  const blocks = (leg: number): Waiting | undefined => {
    const [vm, host] = [vmOfLeg(leg), legs.to[leg]];
    if (problem.wanted[vm] !== 'running') return undefined;
    for (const term of assignment.termsOf(vm)) {
      if (!(term instanceof Clashes) || !term.primitive.continuous) continue;
      const { groups } = term.primitive;
      const group = groupOf(groups, host);
      if (group < 0 || (legs.migrates(leg) && groupOf(groups, legs.from[leg]) === group)) continue;
      for (const other of term.vms) {
        const there = term.areRivals(vm, other) ? hostIn(other, group, groups) : -1;
        if (there >= 0) return atPlace[there];
      }
    }
    if (!assignment.occupancy?.continuous) return undefined;
    const isInTheWay = (other: number): boolean => legs.mayNotMeet(vm, other) && hostIn(other, host, undefined) >= 0;
    return space.natives[host].some(isInTheWay) || legs.into[host].map(vmOfLeg).some(isInTheWay)
      ? atPlace[host]
      : undefined;
  };
  return { blocks };
}

export function gatesOf(legs: Legs, playback: Playback): Gate[] {
  const { problem } = legs.space;
  const { network } = problem;
  const { phase, atPlace } = playback;
  const gates: Gate[] = [
    { blocks: (leg) => (isSecondLeg(leg) && phase[leg - 1] !== ENDED ? atPlace[legs.from[leg]] : undefined) },
  ];
  const orders = ofKind(problem, 'order');
  if (orders.length > 0) gates.push(orderGate(legs, playback, orders));
  for (const limit of ofKind(problem, 'migrationLimit')) gates.push(migrationGate(legs, playback, limit));
  for (const limit of ofKind(problem, 'limit'))
    if (limit.continuous && !isPerHost(limit)) gates.push(groupLimitGate(legs, playback, limit));
  if (network.linkMbps.length > 0) gates.push(linkGate(legs, playback));
  if (ofKind(problem, 'disjoint').some(({ continuous }) => continuous)) gates.push(rivalGate(legs, playback));
  return gates;
}
