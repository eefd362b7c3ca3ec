import { range } from '../../core/collections.ts';
import type { Problem, Step } from '../../core/problem.ts';
import { domainsOf } from '../domains.ts';
import { changesState } from '../loads.ts';

/** What a model may choose for one VM. The rules narrow it further. */
export interface Freedom {
  /** Hosts to arrive on and, for a suspend, places for the image. */
  readonly places: readonly number[];
  readonly migrations: 0 | 1 | 2;
}

/** The part of a problem that a model decides. Everything else happens as in `base`. */
export interface Scope {
  /** For the VMs and hosts that are free, it is only where the search starts. */
  readonly base: readonly Step[];
  readonly free: ReadonlyMap<number, Freedom>;
  /** The hosts whose power the model decides. */
  readonly switchable: ReadonlySet<number>;
}

/** The hosts of each leg of a VM's route, as models/schedule/actions.mzn draws it, and the stores for its image. */
export interface Route {
  readonly first: readonly number[];
  readonly pivot: readonly number[];
  readonly last: readonly number[];
  readonly stores: readonly number[];
}

export function runs(problem: Problem, vm: number): boolean {
  return problem.cluster.vms[vm].state === 'running';
}

export function suspends(problem: Problem, vm: number): boolean {
  return runs(problem, vm) && problem.wanted[vm] === 'sleeping';
}

/** The VMs that can have an action. */
export function activeVms(problem: Problem): number[] {
  return range(problem.origin.length).filter((vm) => runs(problem, vm) || changesState(problem, vm));
}

/** Leaves nothing out, so that what is proved in it holds for the problem. */
export function wholeScope(problem: Problem, base: readonly Step[] = []): Scope {
  const freedom: Freedom = { places: range(problem.imageCapacity.length), migrations: 2 };
  return {
    base,
    free: new Map(activeVms(problem).map((vm) => [vm, freedom])),
    switchable: new Set(range(problem.cluster.hosts.length)),
  };
}

/** False for a host on which no action can take place. */
function isUsable({ cluster }: Problem, place: number): boolean {
  const host = cluster.hosts[place];
  return !host || host.state === 'online' || (host.state === 'offline' && host.powerControl !== false);
}

export function isStuck(problem: Problem, vm: number): boolean {
  return domainsOf(problem).pin(vm)?.frozen === true || !isUsable(problem, problem.origin[vm]);
}

export function routeOf(problem: Problem, vm: number, { places, migrations }: Freedom): Route {
  const domains = domainsOf(problem);
  const origin = problem.origin[vm];
  const willRun = problem.wanted[vm] === 'running';
  if (!runs(problem, vm) && !willRun) return { first: [], pivot: [], last: [], stores: [] };
  const hostCount = problem.cluster.hosts.length;
  const hosts = places.filter((place) => place < hostCount && domains.whyNotArrive(vm, place) === undefined);
  const first = runs(problem, vm) ? [origin] : hosts;
  const elsewhere = first.length === 1 ? hosts.filter((host) => host !== first[0]) : hosts;
  const hops = domains.pin(vm) || isStuck(problem, vm) || elsewhere.length === 0 ? 0 : migrations;
  const last = [[], elsewhere, hosts][hops].filter((host) => !willRun || !domains.wantedOff.has(host));
  const keepsImages = (place: number): boolean =>
    isUsable(problem, place) &&
    !domains.wantedOff.has(place) &&
    problem.cluster.vms[vm].memoryMiB <= problem.imageCapacity[place];
  return {
    first,
    pivot: hops === 2 && last.length > 0 ? elsewhere : [],
    last,
    stores: suspends(problem, vm) ? places.filter(keepsImages) : [],
  };
}

/** The route that a VM's steps take, which are in order. */
export function routeTaken(problem: Problem, vm: number, steps: readonly Step[]): Route {
  const targets = (...kinds: Step['kind'][]): number[] =>
    steps.filter(({ kind }) => kinds.includes(kind)).map(({ to }) => to);
  const hops = targets('migrate');
  return {
    first: runs(problem, vm) ? [problem.origin[vm]] : targets('start', 'resume'),
    pivot: hops.slice(0, -1),
    last: hops.slice(-1),
    stores: targets('suspend'),
  };
}

export function hostsOn({ first, pivot, last }: Route): number[] {
  return [...new Set([...first, ...pivot, ...last])];
}
