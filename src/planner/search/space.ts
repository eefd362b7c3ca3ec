import { range, sumOf } from '../../core/collections.ts';
import { transition } from '../../core/life-cycle.ts';
import type { VmActionKind } from '../../core/plan.ts';
import { type MigrationLimit, ofKind, type Primitive } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { migrationSeconds, stepSeconds } from '../../core/timing.ts';
import { domainsOf, type Domains } from '../problem/domains.ts';
import { dimensionsOf, nativesOf, type Dimension } from '../problem/loads.ts';

/** Under other objectives, cost breaks ties: a second weighs this much against a typical action's worth. */
const TIE_BREAK = 0.05;
/** What a place in a long queue weighs, in typical migrations. */
const QUEUE_WEIGHT = 1;

/** The share of some capacity above which a cluster is crowded. */
const CROWDED = 0.7;

function total(amounts: Float64Array): number {
  let sum = 0;
  for (let at = 0; at < amounts.length; at++) sum += amounts[at];
  return sum;
}

function isCrowded(problem: Problem): boolean {
  const { hosts } = problem.cluster;
  const usable = range(hosts.length).filter(
    (host) => hosts[host].state !== 'offline' && domainsOf(problem).mayHoldVms(host),
  );
  return dimensionsOf(problem).some(({ landing, endCapacity }) => {
    const capacity = sumOf(usable, (host) => (endCapacity[host] < Infinity ? endCapacity[host] : 0));
    return capacity > 0 && total(landing) > CROWDED * capacity;
  });
}

export function isSlotLimit(primitive: Primitive): primitive is MigrationLimit {
  return (
    primitive.kind === 'migrationLimit' && primitive.per === 'host' && primitive.vms === 'all' && primitive.max > 0
  );
}

/** What does not change during a search, laid out for its inner loops: amounts are at `index * width + dimension`. */
export class Space {
  readonly problem: Problem;
  readonly domains: Domains;
  readonly natives: readonly (readonly number[])[];
  readonly vmCount: number;
  readonly hostCount: number;
  readonly placeCount: number;
  readonly width: number;
  readonly leaving: Float64Array;
  readonly landing: Float64Array;
  readonly duringCapacity: Float64Array;
  readonly endCapacity: Float64Array;
  readonly restingLoad: Float64Array;
  readonly endLoad: Float64Array;
  /** For each dimension, one over a typical VM's amount. */
  readonly perTypicalVm: Float64Array;
  /** The action that each VM takes if it acts: `migrate` for one that keeps running, none for one that cannot act. */
  readonly action: readonly (VmActionKind | undefined)[];
  /** The VMs whose destination is for the search to choose. */
  readonly choosers: readonly number[];
  readonly isChooser: Uint8Array;
  /** Set for the VMs whose action is `migrate`. */
  readonly keepsRunning: Uint8Array;
  /** What each VM's action adds to the objective with no wait or bottleneck, if it ends on its origin, and elsewhere. */
  readonly homePrice: Float64Array;
  readonly awayPrice: Float64Array;
  /** The duration of a typical migration, which sets the scale of temperatures and penalties. */
  readonly typicalSeconds: number;
  /** The search minimises `perMigration` for each migration, `perSecond` for each action's end, and penalties. */
  perMigration: number;
  readonly perSecond: number;
  perPenalty: number;
  /** How long each host takes to come online: zero for one that is. */
  readonly bootSeconds: Int32Array;
  /** How many migrations one host takes part in at once, whichever VMs they are of. It may be Infinity. */
  readonly slotsPerHost: number;
  readonly isCrowded: boolean;
  private readonly origin: Int32Array;
  private readonly homeSeconds: Int32Array;
  private readonly awaySeconds: Int32Array;
  private readonly hasLinks: boolean;
  /** A VM that no rule of its own restricts may end on any host that is open to all. */
  private readonly isUnrestricted: Uint8Array;
  private readonly isOpen: Uint8Array;

  constructor(problem: Problem) {
    const { cluster, wanted, seconds, objective } = problem;
    const dimensions = dimensionsOf(problem);
    const domains = domainsOf(problem);
    const interleave = (pick: (dimension: Dimension) => Float64Array, count: number): Float64Array => {
      const amounts = new Float64Array(count * dimensions.length);
      dimensions.forEach((dimension, offset) => {
        const own = pick(dimension);
        for (let index = 0; index < count; index++) amounts[index * dimensions.length + offset] = own[index];
      });
      return amounts;
    };
    this.problem = problem;
    this.domains = domains;
    this.natives = nativesOf(problem);
    this.vmCount = cluster.vms.length;
    this.hostCount = cluster.hosts.length;
    this.placeCount = problem.imageCapacity.length;
    this.width = dimensions.length;
    this.leaving = interleave((each) => each.leaving, this.vmCount);
    this.landing = interleave((each) => each.landing, this.vmCount);
    this.duringCapacity = interleave((each) => each.duringCapacity, this.placeCount);
    this.endCapacity = interleave((each) => each.endCapacity, this.placeCount);
    this.restingLoad = interleave((each) => each.restingLoad, this.placeCount);
    this.endLoad = interleave((each) => each.endLoad, this.placeCount);
    this.perTypicalVm = Float64Array.from(dimensions, ({ landing }) => {
      let [users, total] = [0, 0];
      for (let vm = 0; vm < landing.length; vm++) {
        if (landing[vm] > 0) users++;
        total += landing[vm];
      }
      return users / total || 1;
    });
    const choosers: number[] = [];
    this.action = cluster.vms.map(({ state }, vm) => {
      const keepsRunning = state === 'running' && wanted[vm] === 'running';
      const action = keepsRunning ? (domains.pin(vm) ? undefined : 'migrate') : transition(state, wanted[vm]);
      if (action && action !== 'stop') choosers.push(vm);
      return action;
    });
    this.choosers = choosers;
    this.typicalSeconds = sumOf(choosers, (vm) => seconds.migrate[vm]) / choosers.length || 1;
    this.perMigration = objective === 'migrations' ? this.typicalSeconds : 0;
    this.perSecond = objective === 'migrations' ? TIE_BREAK : 1;
    this.perPenalty = objective === 'cost' ? 1 : objective === 'migrations' ? this.typicalSeconds : 1 / TIE_BREAK;
    this.slotsPerHost = ofKind(problem, 'migrationLimit')
      .filter(isSlotLimit)
      .reduce((least, { max }) => Math.min(least, max), Infinity);
    this.bootSeconds = new Int32Array(this.placeCount);
    cluster.hosts.forEach(({ state }, host) => state === 'offline' && (this.bootSeconds[host] = seconds.powerOn[host]));
    this.isCrowded = isCrowded(problem);
    this.origin = problem.origin;
    this.hasLinks = problem.network.linkMbps.length > 0;
    this.isOpen = Uint8Array.from(cluster.hosts, (_, host) => Number(domains.isOpen(host)));
    this.isChooser = new Uint8Array(this.vmCount);
    this.keepsRunning = new Uint8Array(this.vmCount);
    this.isUnrestricted = new Uint8Array(this.vmCount);
    this.homeSeconds = new Int32Array(this.vmCount);
    this.awaySeconds = new Int32Array(this.vmCount);
    this.homePrice = new Float64Array(this.vmCount);
    this.awayPrice = new Float64Array(this.vmCount);
    for (let vm = 0; vm < this.vmCount; vm++) {
      const action = this.action[vm];
      if (!action) continue;
      const migrates = action === 'migrate';
      this.isChooser[vm] = Number(action !== 'stop');
      this.keepsRunning[vm] = Number(migrates);
      this.isUnrestricted[vm] = Number(action !== 'suspend' && !domains.isRestricted(vm));
      this.homeSeconds[vm] = migrates ? 0 : stepSeconds(problem, action, vm, 0, 0);
      this.awaySeconds[vm] = migrates ? seconds.migrate[vm] : stepSeconds(problem, action, vm, 0, 1);
    }
    this.priceActions();
  }

  /**
   * In a cluster-wide queue each migration delays the others, so their number counts besides their length.
   * A timing that leaves that queue out says how many `migrations` there are, and one that does not says none.
   */
  priceQueue(migrations: number): void {
    const { objective, primitives } = this.problem;
    if (objective !== 'cost') return;
    const limit = primitives.find(
      (each) => each.kind === 'migrationLimit' && each.per === 'cluster' && each.vms === 'all',
    );
    const queued = limit?.kind === 'migrationLimit' && migrations > limit.max ? 1 - limit.max / migrations : 0;
    this.perMigration = QUEUE_WEIGHT * queued * this.typicalSeconds;
    if (limit) this.priceActions();
  }

  seconds(vm: number, from: number, to: number): number {
    if (this.hasLinks && this.keepsRunning[vm]) return migrationSeconds(this.problem, vm, from, to);
    return from === to ? this.homeSeconds[vm] : this.awaySeconds[vm];
  }

  /** What a VM's actions add to the search's objective if none of them waits. `via` is a pivot host, or -1. */
  price(vm: number, to: number, via: number): number {
    const origin = this.origin[vm];
    if (via < 0) {
      if (to < 0) return 0;
      if (to === origin) return this.homePrice[vm];
      if (!this.hasLinks || !this.keepsRunning[vm]) return this.awayPrice[vm];
      return this.perMigration + this.perSecond * this.seconds(vm, origin, to);
    }
    return 2 * this.perMigration + this.perSecond * (2 * this.seconds(vm, origin, via) + this.seconds(vm, via, to));
  }

  /** Whether a VM may end on a place: running there or, for one that is suspended, as an image. */
  mayEnd(vm: number, place: number): boolean {
    if (this.isUnrestricted[vm] && this.isOpen[place]) return true;
    if (this.action[vm] !== 'suspend') return this.domains.whyNotEnd(vm, place) === undefined;
    const { origin, imageCapacity, seconds } = this.problem;
    const homeIsBest =
      imageCapacity[origin[vm]] === Infinity &&
      seconds.suspendLocal[vm] <= seconds.suspendRemote[vm] &&
      !this.domains.wantedOff.has(origin[vm]);
    if (homeIsBest) return place === origin[vm];
    const host = this.problem.cluster.hosts.at(place);
    if (!host) return true;
    const usable = host.state === 'online' || (host.state === 'offline' && host.powerControl !== false);
    return usable && !this.domains.wantedOff.has(place);
  }

  /** Whether a VM may stop over on a host between two migrations. */
  mayPass(vm: number, host: number): boolean {
    return host !== this.problem.origin[vm] && this.domains.whyNotArrive(vm, host) === undefined;
  }

  private priceActions(): void {
    for (const vm of this.choosers) {
      this.homePrice[vm] = this.perSecond * this.homeSeconds[vm];
      this.awayPrice[vm] = this.perSecond * this.awaySeconds[vm] + this.perMigration * this.keepsRunning[vm];
    }
  }
}
