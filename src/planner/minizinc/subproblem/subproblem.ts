import { append, memoize, range, sumOf } from '../../../core/collections.ts';
import { hostsIn } from '../../../core/partitions.ts';
import { ofKind, type Bendable, type Disjoint, type Partition, type Primitive } from '../../../core/primitives.ts';
import { NOWHERE, type Problem, type Step } from '../../../core/problem.ts';
import { pathBetween } from '../../../core/timing.ts';
import { jobOfVm } from '../../graph/dependencies.ts';
import { domainsOf, groupOf, settledGroup } from '../../problem/domains.ts';
import { changesState, isPerHost, nativesOf } from '../../problem/loads.ts';
import { set } from '../data/dzn.ts';
import { activeVms, hostsOn, routeOf, routeTaken, runs, type Route, type Scope } from './scope.ts';

/** The most triples of VM, failed host and refuge for which failover is modelled. Past it, only the checker sees it. */
const MAX_FAILOVER_SIZE = 20_000;

type Wish = Bendable['wish'];

const setOf = memoize((items: readonly number[]) => new Set(items));

/**
 * The VMs, places and primitives that a model of a scope has to know: the free VMs, and those that are held to the
 * base plan but can get in their way. The models number them from 1.
 */
export class Subproblem {
  readonly problem: Problem;
  readonly scope: Scope;
  readonly vms: readonly number[];
  readonly places: readonly number[];
  /** The places that the model's choices can touch. */
  readonly open = new Set<number>();
  /** The links that free VMs can cross. */
  readonly links: readonly number[];
  /** Cut down to the VMs of the subproblem. Per-host limits and primitives that only narrow routes are not among them. */
  readonly primitives: readonly Primitive[];
  private readonly maxFailoverSize: number;
  private readonly routes = new Map<number, Route>();
  private readonly stepsByVm = new Map<number, Step[]>();
  private readonly stepsByPlace = new Map<number, Step[]>();
  private readonly switches = new Map<number, Step>();
  /** For each host, the VMs of each list of hosts that names it. Most VMs of a large subproblem share one list. */
  private readonly visitors = new Map<number, number[][]>();
  private readonly vmNumbers: ReadonlyMap<number, number>;
  private readonly placeNumbers: ReadonlyMap<number, number>;

  constructor(problem: Problem, scope: Scope, maxFailoverSize = MAX_FAILOVER_SIZE) {
    this.maxFailoverSize = maxFailoverSize;
    this.problem = problem;
    this.scope = scope;
    for (const step of scope.base.toSorted((a, b) => a.start - b.start)) {
      if (step.vm < 0) this.switches.set(step.to, step);
      else append(this.stepsByVm, step.vm, step);
      if (step.vm >= 0) for (const place of [step.from, step.to]) append(this.stepsByPlace, place, step);
    }
    for (const [vm, freedom] of scope.free) this.routes.set(vm, routeOf(problem, vm, freedom));
    for (const place of [...this.placesOnRoutes(), ...scope.switchable]) this.open.add(place);
    const places = new Set(this.open);

    this.holdPassers(this.open);
    this.links = this.holdLinkSharers();
    this.primitives = problem.primitives.flatMap((primitive) => this.admit(primitive, places) ?? []);
    const jobs = new Set([...this.routes.keys()].map((vm) => jobOfVm(problem).get(vm)));
    for (const job of jobs) this.hold(job?.vms.filter((vm) => changesState(problem, vm)) ?? []);

    this.vms = [...this.routes.keys()];
    this.places = [...new Set([...places, ...this.placesOnRoutes()])].sort((a, b) => a - b);
    this.vmNumbers = new Map(this.vms.map((vm, index) => [vm, index + 1]));
    this.placeNumbers = new Map(this.places.map((place, index) => [place, index + 1]));
    const sharers = new Map<readonly number[], number[]>();
    for (const [vm, { first, pivot, last }] of this.routes)
      for (const leg of [first, pivot, last]) append(sharers, leg, vm);
    for (const [hosts, vms] of sharers) for (const host of hosts) append(this.visitors, host, vms);
  }

  has(vm: number): boolean {
    return this.routes.has(vm);
  }

  isFree(vm: number): boolean {
    return this.scope.free.has(vm);
  }

  /** True for a VM that is held to actions of the base plan. */
  isCommitted(vm: number): boolean {
    return !this.isFree(vm) && this.stepsByVm.has(vm);
  }

  route(vm: number): Route {
    return this.routes.get(vm) ?? routeTaken(this.problem, vm, this.stepsOf(vm));
  }

  /** In the base plan. */
  stepsOf(vm: number): readonly Step[] {
    return this.stepsByVm.get(vm) ?? [];
  }

  switchOf(host: number): Step | undefined {
    return this.switches.get(host);
  }

  /** The VMs of the subproblem that may run on any of `hosts` at some time, each once. */
  *visitorsOf(hosts: readonly number[]): Generator<number> {
    const seen = new Set<number>();
    for (const vms of new Set(hosts.flatMap((host) => this.visitors.get(host) ?? []))) {
      for (const vm of vms) if (seen.size < seen.add(vm).size) yield vm;
    }
  }

  /** The VMs outside the subproblem that are on a place. On an open place, they have no action. */
  bystandersOn(place: number): number[] {
    return nativesOf(this.problem)[place].filter((vm) => !this.has(vm));
  }

  /** Where a VM may end running, or have its image saved. */
  endPlaces(vm: number): readonly number[] {
    const { first, last, stores } = this.route(vm);
    if (this.problem.wanted[vm] !== 'running') return stores;
    if (!this.isFree(vm)) return last.length > 0 ? last : first;
    const domains = domainsOf(this.problem);
    return [...new Set([...first.filter((host) => domains.whyNotEnd(vm, host) === undefined), ...last])];
  }

  /** What the bendable primitives of one kind ask for, with their penalties. */
  wishes<Kind extends Wish['kind']>(kind: Kind): (Extract<Wish, { kind: Kind }> & { penalty: number })[] {
    return ofKind(this, 'bendable').flatMap(({ wish, penalty }) =>
      wish.kind === kind ? { ...(wish as Extract<Wish, { kind: Kind }>), penalty } : [],
    );
  }

  /** The model's number for a VM or a place, or 0 when it is not in the subproblem. */
  readonly vmNumber = (vm: number): number => this.vmNumbers.get(vm) ?? 0;
  readonly placeNumber = (place: number): number => this.placeNumbers.get(place) ?? 0;
  readonly vmSet = (vms: readonly number[]): string => set(vms.map(this.vmNumber).filter(Boolean));
  readonly placeSet = (places: readonly number[]): string => set(places.map(this.placeNumber).filter(Boolean));

  private placesOnRoutes(): Set<number> {
    const legs = new Set(
      [...this.routes.values()].flatMap(({ first, pivot, last, stores }) => [first, pivot, last, stores]),
    );
    const places = new Set(Array.from(this.routes.keys(), (vm) => this.problem.origin[vm]));
    for (const leg of legs) for (const place of leg) places.add(place);
    places.delete(NOWHERE);
    return places;
  }

  private hold(vms: readonly number[]): void {
    for (const vm of vms) this.routes.set(vm, this.route(vm));
  }

  private passers(places: Iterable<number>): number[] {
    return [...places].flatMap((place) => this.stepsByPlace.get(place) ?? []).map(({ vm }) => vm);
  }

  private holdPassers(places: Iterable<number>): void {
    this.hold(this.passers(places));
  }

  private holdLinkSharers(): number[] {
    const { network } = this.problem;
    if (network.linkMbps.length === 0) return [];
    const behind = [...this.open].flatMap((place) => network.linksOf[place] ?? []);
    const links = new Set(behind);
    for (const { kind, vm, from, to } of this.scope.base) {
      if (kind === 'migrate' && pathBetween(network, from, to).some((link) => links.has(link))) this.hold([vm]);
    }
    return [...links];
  }

  /** Brings in the VMs of a primitive that the model's choices could break, and returns what matters of it. */
  private admit(primitive: Primitive, places: Set<number>): Primitive | undefined {
    const { problem } = this;
    const isFree = (vm: number): boolean => this.isFree(vm);
    const acting = (vms: readonly number[]): number[] => vms.filter((vm) => isFree(vm) || this.stepsByVm.has(vm));
    const bringIn = (vms: readonly number[]): Primitive | undefined => {
      if (!vms.some(isFree)) return undefined;
      this.hold(vms);
      return primitive;
    };
    switch (primitive.kind) {
      case 'limit':
        if (isPerHost(primitive) || !primitive.hosts.some((host) => this.open.has(host))) return undefined;
        this.holdPassers(primitive.hosts);
        return primitive;
      case 'sameGroup':
        return settledGroup(problem, primitive) === undefined
          ? bringIn(primitive.vms.filter((vm) => runs(problem, vm) || changesState(problem, vm)))
          : undefined;
      case 'disjoint':
        return this.admitDisjoint(primitive);
      case 'order':
        return bringIn(acting(primitive.stages.flat()));
      case 'synchronised':
        return bringIn(acting(primitive.vms));
      case 'migrationLimit':
        if (primitive.vms !== 'all') return bringIn(acting(primitive.vms));
        if (primitive.per === 'cluster') this.hold([...this.stepsByVm.keys()]);
        return primitive;
      case 'timeWindow':
      case 'preference': {
        const vms = primitive.vms.filter(isFree);
        return vms.length > 0 ? { ...primitive, vms } : undefined;
      }
      case 'bendable': {
        const wish = this.admitWish(primitive.wish, places);
        return wish && { ...primitive, wish };
      }
      case 'traffic': {
        const bothRun = (a: number, b: number): boolean => [a, b].every((vm) => problem.wanted[vm] === 'running');
        const pairs = primitive.pairs.filter(({ a, b }) => (isFree(a) || isFree(b)) && bothRun(a, b));
        this.hold(pairs.flatMap(({ a, b }) => [a, b]));
        return { ...primitive, pairs };
      }
      case 'poweredLimit':
        for (const host of this.switches.keys()) places.add(host);
        return primitive;
      case 'failover': {
        const hostCount = problem.cluster.hosts.length;
        const choices = problem.origin.length + sumOf(this.routes.values(), ({ last }) => last.length);
        if (choices * hostCount > this.maxFailoverSize) return undefined;
        this.hold(activeVms(problem));
        for (const host of range(hostCount)) places.add(host);
        return primitive;
      }
      default:
        primitive.kind satisfies 'allowedHosts' | 'pinned' | 'hostPower';
        return undefined;
    }
  }

  private admitWish(wish: Wish, places: Set<number>): Wish | undefined {
    if (wish.kind !== 'ceilings') return this.admit(wish, places) as Wish | undefined;
    const pools = wish.pools.filter(({ hosts }) => hosts.some((host) => this.open.has(host)));
    this.holdPassers(pools.flatMap(({ hosts }) => hosts));
    return { ...wish, pools };
  }

  /** The other VMs become one more set, and each set keeps the VMs that come near a free one. */
  private admitDisjoint(primitive: Disjoint): Disjoint | undefined {
    const { groups, againstOthers } = primitive;
    if (!againstOthers && !primitive.sets.some((vms) => vms.some((vm) => this.isFree(vm)))) return undefined;
    const groupsVisited = (vm: number): number[] => hostsOn(this.route(vm)).map((host) => groupOf(groups, host));
    const openGroups = groups ? this.openGroups(groups) : this.open;
    const sets = primitive.sets.map((vms) =>
      vms.filter((vm) => groupsVisited(vm).some((group) => openGroups.has(group))),
    );
    if (againstOthers) {
      const contested = [...new Set(sets.flat().flatMap(groupsVisited))].filter((group) => openGroups.has(group));
      const hosts = groups ? contested.flatMap((group) => hostsIn(groups, group)) : contested;
      const residents = hosts.flatMap((host) => nativesOf(this.problem)[host].filter((vm) => runs(this.problem, vm)));
      const nearby = new Set(hosts.length > 0 ? [...this.scope.free.keys(), ...residents, ...this.passers(hosts)] : []);
      sets.push([...nearby].filter((vm) => !primitive.sets.some((vms) => setOf(vms).has(vm))));
    }
    const sides = sets.filter((vms) => vms.length > 0);
    if (sides.length < 2) return undefined;
    this.hold(sides.flat());
    return { ...primitive, sets: sides, againstOthers: false };
  }

  private readonly openGroups = memoize(
    (groups: Partition) => new Set([...this.open].map((place) => groups[place] ?? -1).filter((group) => group >= 0)),
  );
}
