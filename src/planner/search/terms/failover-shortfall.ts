import { append, range, sumOf } from '../../../core/collections.ts';
import type { AllowedHosts, Failover } from '../../../core/primitives.ts';
import { restartNeeds } from '../../../core/protection.ts';
import { isAllowed } from '../../problem/domains.ts';
import { isPerHost, runningDimensionsOf, type Dimension } from '../../problem/loads.ts';
import { discard } from '../index-set.ts';
import type { Space } from '../space.ts';
import { Isolation, Occupancy } from './isolation.ts';
import { Clashes, GroupExcess, Strays, type Term } from './terms.ts';

const NO_TERMS: readonly Term[] = [];
/** A host at risk takes a look at every other, so only so many are compared. */
const MOST_RISKS_COMPARED = 32;

/**
 * How far an end state is from surviving any one host's failure: for each VM that first-fit decreasing cannot
 * restart, the least room that some host lacks for it.  Few hosts are ever at risk, so only those that
 * have been found so are watched, and the others are checked before a state is trusted.
 */
export class FailoverShortfall {
  /** As of the last measure, hosts from which a move may help: those at risk, and the nearest to having room. */
  readonly troubled: number[] = [];
  private readonly failing: readonly number[];
  private readonly refuges: readonly number[];
  private readonly ownRules = new Map<number, AllowedHosts[]>();
  private readonly dimensions: readonly Dimension[];
  /** For each dimension, what each VM holds where it runs, and what it needs to restart. */
  private readonly held: readonly Float64Array[];
  private readonly needs: readonly Float64Array[];
  private readonly perTypicalVm: readonly number[];
  /** The rules that each VM's restart must keep, and where those terms take each VM to be. */
  private readonly termsOf = new Map<number, Term[]>();
  private readonly hosts: Int32Array;
  private readonly occupancy: Occupancy;
  private readonly watched = new Set<number>();
  /** As of the last measure: each VM's host, each host's VMs, largest first, and what it has free of each dimension. */
  private readonly ends: Int32Array;
  private readonly guests: number[][];
  private readonly free: readonly Float64Array[];
  private readonly sizes: Float64Array;
  /** The VMs of the last tentative change, which may have been undone since. */
  private lastChanged: readonly number[] = [];

  constructor(space: Space, primitives: readonly Failover[]) {
    const { problem, domains } = space;
    const { hosts } = problem.cluster;
    const rules = problem.primitives.filter((each) => each.kind === 'allowedHosts');
    for (const rule of rules) if (rule.vms !== 'all') for (const vm of rule.vms) append(this.ownRules, vm, rule);
    const forAll = rules.filter(({ vms }) => vms === 'all');
    this.failing = [...new Set(primitives.flatMap((each) => each.hosts))].filter(
      (host) => hosts[host].state !== 'unreachable',
    );
    this.refuges = range(hosts.length).filter(
      (host) =>
        (hosts[host].state === 'online' ? !domains.wantedOff.has(host) : domains.wantedOn.has(host)) &&
        forAll.every((rule) => isAllowed(rule, host)),
    );
    const running = range(space.vmCount).filter((vm) => problem.wanted[vm] === 'running');
    this.dimensions = runningDimensionsOf(problem);
    this.held = this.dimensions.map(({ landing }) => landing);
    this.needs = this.dimensions.map(({ name, landing }) => restartNeeds(problem.cluster, name, landing));
    this.perTypicalVm = this.dimensions.map(({ landing }) => running.length / sumOf(landing, Number));
    const size = (vm: number): number =>
      this.dimensions.reduce((sum, { landing }, index) => sum + landing[vm] * this.perTypicalVm[index], 0);
    this.sizes = Float64Array.from(problem.origin, (_, vm) => size(vm));
    this.ends = new Int32Array(space.vmCount).fill(-1);
    this.guests = hosts.map(() => []);
    this.free = this.dimensions.map(({ endCapacity }) => endCapacity.slice());
    this.hosts = new Int32Array(space.vmCount).fill(-1);
    this.occupancy = new Occupancy(hosts.length);
    const terms = problem.primitives.flatMap((each): Term | Term[] => {
      if (each.kind === 'disjoint')
        return [new Clashes(each), ...(each.againstOthers ? [new Isolation(each, this.occupancy)] : [])];
      if (each.kind === 'sameGroup') return new Strays(each);
      return each.kind === 'limit' && !isPerHost(each) ? new GroupExcess(each) : [];
    });
    for (const term of terms) for (const vm of term.vms) append(this.termsOf, vm, term);
  }

  /** Tells the terms of a move, and returns whether it breaks a rule. */
  private place(vm: number, host: number): boolean {
    const from = this.hosts[vm];
    if (from === host) return false;
    this.hosts[vm] = host;
    let breaks = false;
    for (const term of this.termsOf.get(vm) ?? NO_TERMS) {
      const before = term.value;
      term.move(vm, from, host, this.hosts);
      breaks ||= term.value > before;
    }
    const { occupancy } = this;
    if (from >= 0) occupancy.counts[from]--;
    if (host >= 0) occupancy.counts[host]++;
    return breaks || occupancy.claimantsOf(host).some(({ members }) => !members.has(vm));
  }

  /**
   * The shortfall of the watched hosts, as far as `limit`. `hosts` gives each running VM's host, or -1. If `changed` is
   * given, no other VM has moved since the last measure.
   */
  measure(hosts: Int32Array, limit = Infinity, changed?: readonly number[]): number {
    if (changed) for (const vm of [...this.lastChanged, ...changed]) this.followVm(vm, hosts[vm]);
    else this.follow(hosts);
    this.lastChanged = changed?.slice() ?? [];
    this.troubled.length = 0;
    let shortfall = 0;
    for (const host of this.watched) if ((shortfall += this.shortfallWithout(host)) > limit) break;
    return shortfall;
  }

  /** Starts to watch the other host whose loss the state would survive worst. False if it would survive any. */
  widen(hosts: Int32Array): boolean {
    this.follow(hosts);
    let [worst, most, risks] = [-1, 0, 0];
    for (const host of this.failing) {
      const shortfall = this.watched.has(host) ? 0 : this.shortfallWithout(host);
      if (shortfall > most) [worst, most] = [host, shortfall];
      if (shortfall > 0 && ++risks === MOST_RISKS_COMPARED) break;
    }
    if (worst >= 0) this.watched.add(worst);
    return worst >= 0;
  }

  private follow(hosts: Int32Array): void {
    for (let vm = 0; vm < hosts.length; vm++) if (hosts[vm] !== this.ends[vm]) this.followVm(vm, hosts[vm]);
  }

  private followVm(vm: number, host: number): void {
    const { ends, guests, sizes } = this;
    if (host === ends[vm]) return;
    if (ends[vm] >= 0) {
      discard(guests[ends[vm]], vm);
      this.take(vm, ends[vm], -1);
    }
    ends[vm] = host;
    this.place(vm, host);
    if (host < 0) return;
    guests[host].push(vm);
    guests[host].sort((a, b) => sizes[b] - sizes[a] || a - b);
    this.take(vm, host, 1);
  }

  private take(vm: number, host: number, sign: number, amounts = this.held): void {
    for (let index = 0; index < amounts.length; index++) this.free[index][host] -= sign * amounts[index][vm];
  }

  private shortfallWithout(failed: number): number {
    const lost = this.guests[failed];
    for (const vm of lost) this.place(vm, -1);
    const shortfall = sumOf(lost, (vm) => this.restart(vm, failed));
    for (const vm of lost) {
      if (this.hosts[vm] >= 0) this.take(vm, this.hosts[vm], -1, this.needs);
      this.place(vm, failed);
    }
    return shortfall;
  }

  /** Puts a VM on the first host that can take it, and returns its shortfall: zero if there is one. */
  private restart(vm: number, failed: number): number {
    const { dimensions, free, perTypicalVm } = this;
    const ownRules = this.ownRules.get(vm);
    let least = Infinity;
    let nearest = failed;
    for (const host of this.refuges) {
      if (host === failed || ownRules?.every((rule) => isAllowed(rule, host)) === false) continue;
      let lack = 0;
      for (let index = 0; index < dimensions.length; index++) {
        const need = this.needs[index][vm];
        if (need > 0 && need > free[index][host]) lack += (need - free[index][host]) * perTypicalVm[index];
      }
      if (lack > 0) {
        if (lack < least) nearest = host;
        least = Math.min(least, lack);
      } else if (this.place(vm, host)) this.place(vm, -1);
      else {
        this.take(vm, host, 1, this.needs);
        return 0;
      }
    }
    this.troubled.push(failed, nearest, nearest);
    return 0.5 + 2 * (least < Infinity ? least / (1 + least) : 2);
  }
}
