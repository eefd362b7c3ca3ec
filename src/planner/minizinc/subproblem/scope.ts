import { append, getOrCreate, memoize, range, sumOf } from '../../../core/collections.ts';
import type { Problem, Step } from '../../../core/problem.ts';
import { domainsOf } from '../../problem/domains.ts';
import { changesState } from '../../problem/loads.ts';

/** What a model may choose for one VM. The rules narrow it further. */
export interface Freedom {
  /** Hosts to arrive on and, for a suspend, places for the image. */
  readonly places: readonly number[];
  readonly migrations: 0 | 1 | 2;
  /** None of its actions ends later. */
  readonly latestEnd?: number;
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

const NONE: readonly number[] = [];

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

/** The pairs of a VM and a place. */
export function pairsIn(problem: Problem): number {
  return activeVms(problem).length * problem.imageCapacity.length;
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

function isStuck(problem: Problem, vm: number): boolean {
  return domainsOf(problem).pin(vm)?.frozen === true || !isUsable(problem, problem.origin[vm]);
}

/** True when a VM must change state and can have no action. The models take it that this is not so. */
export function hasStuckChange(problem: Problem): boolean {
  return activeVms(problem).some((vm) => changesState(problem, vm) && isStuck(problem, vm));
}

/** For each VM that has any, the numbers of the primitives that restrict its hosts. */
const restrictionsOf = memoize((problem: Problem) => {
  const byVm = new Map<number, number[]>();
  problem.primitives.forEach((primitive, index) => {
    if ((primitive.kind !== 'allowedHosts' && primitive.kind !== 'sameGroup') || primitive.vms === 'all') return;
    for (const vm of primitive.vms) append(byVm, vm, index);
  });
  return byVm;
});

/** About how many VMs need a list of hosts of their own. The others share theirs, however many they are. */
export function varietyOf(problem: Problem): number {
  const restricted = new Set(Array.from(restrictionsOf(problem).values(), String)).size;
  const separated = sumOf(problem.primitives, (each) =>
    each.kind === 'disjoint' ? sumOf(each.sets, (vms) => vms.length) : 0,
  );
  return 1 + restricted + separated + sumOf(problem.wantedBy.keys(), (vm) => Number(suspends(problem, vm)));
}

const hostListsOf = memoize((_freedom: Freedom) => new Map<string, { hosts: number[]; lasting: number[] }>());

/** The hosts on which a VM may arrive, and those of them that may stay on. */
function admitting(problem: Problem, vm: number, freedom: Freedom): { hosts: number[]; lasting: number[] } {
  return getOrCreate(hostListsOf(freedom), restrictionsOf(problem).get(vm)?.join() ?? '', () => {
    const domains = domainsOf(problem);
    const hostCount = problem.cluster.hosts.length;
    const hosts = freedom.places.filter((place) => place < hostCount && domains.whyNotArrive(vm, place) === undefined);
    return { hosts, lasting: hosts.filter((host) => !domains.wantedOff.has(host)) };
  });
}

export function routeOf(problem: Problem, vm: number, freedom: Freedom): Route {
  const domains = domainsOf(problem);
  const willRun = problem.wanted[vm] === 'running';
  if (!runs(problem, vm) && !willRun) return { first: NONE, pivot: NONE, last: NONE, stores: NONE };
  const { hosts, lasting } = admitting(problem, vm, freedom);
  const first = runs(problem, vm) ? [problem.origin[vm]] : hosts;
  const isElsewhere = (host: number): boolean => first.length > 1 || host !== first[0];
  const hops = domains.pin(vm) || isStuck(problem, vm) || !hosts.some(isElsewhere) ? 0 : freedom.migrations;
  const ends = willRun ? lasting : hosts;
  const last = hops === 0 ? NONE : hops === 1 ? ends.filter(isElsewhere) : ends;
  const keepsImages = (place: number): boolean =>
    isUsable(problem, place) &&
    !domains.wantedOff.has(place) &&
    problem.cluster.vms[vm].memoryMiB <= problem.imageCapacity[place];
  return {
    first,
    pivot: hops === 2 && last.length > 0 ? hosts : NONE,
    last,
    stores: suspends(problem, vm) ? freedom.places.filter(keepsImages) : NONE,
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

/** How many choices of host a scope leaves, at most. */
export function sizeOf({ free }: Scope): number {
  return sumOf(free.values(), ({ places, migrations }) => places.length * Math.max(1, migrations));
}

/** A plan with the steps of a scope's free VMs and switchable hosts replaced. */
export function patched(plan: readonly Step[], { free, switchable }: Scope, steps: readonly Step[]): Step[] {
  return [...plan.filter(({ vm, to }) => (vm < 0 ? !switchable.has(to) : !free.has(vm))), ...steps];
}
