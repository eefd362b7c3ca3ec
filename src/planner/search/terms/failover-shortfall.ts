import { append, range, sumOf } from '../../../core/collections.ts';
import type { AllowedHosts, Failover } from '../../../core/primitives.ts';
import { allows } from '../../../check/placement.ts';
import { dimensionsOf, isPerHost, type Dimension } from '../../loads.ts';
import { Isolation, Occupancy } from './isolation.ts';
import type { Space } from '../space.ts';
import { Clashes, GroupExcess, Strays, type Term } from './terms.ts';

const NO_TERMS: readonly Term[] = [];

/**
 * How far an end state is from surviving any one host's failure: for each VM that first-fit decreasing cannot
 * restart, the least room that some host lacks for it. It looks at the whole cluster, so it is judged last.
 */
export class FailoverShortfall {
  private readonly failing: readonly number[];
  private readonly refuges: readonly number[];
  private readonly ownRules = new Map<number, AllowedHosts[]>();
  private readonly largestFirst: readonly number[];
  private readonly dimensions: readonly Dimension[];
  private readonly perTypicalVm: readonly number[];
  /** The rules that each VM's restart must keep, and where those terms take each VM to be. */
  private readonly termsOf = new Map<number, Term[]>();
  private readonly hosts: Int32Array;
  private readonly occupancy: Occupancy;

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
        forAll.every((rule) => allows(rule, host)),
    );
    const running = range(space.vmCount).filter((vm) => problem.wanted[vm] === 'running');
    this.dimensions = dimensionsOf(problem).filter(({ weights }) => weights);
    this.perTypicalVm = this.dimensions.map(({ landing }) => running.length / sumOf(landing, Number));
    const size = (vm: number): number =>
      this.dimensions.reduce((sum, { landing }, index) => sum + landing[vm] * this.perTypicalVm[index], 0);
    this.largestFirst = running.sort((a, b) => size(b) - size(a));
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

  /** `hosts` gives each running VM's host, or -1. */
  measure(hosts: Int32Array): number {
    const { dimensions } = this;
    const guests = new Map<number, number[]>();
    const free = dimensions.map(({ endCapacity }) => endCapacity.slice());
    const take = (vm: number, host: number, sign: number): void =>
      dimensions.forEach(({ landing }, index) => (free[index][host] -= sign * landing[vm]));
    for (const vm of this.largestFirst) {
      this.place(vm, hosts[vm]);
      if (hosts[vm] < 0) continue;
      append(guests, hosts[vm], vm);
      take(vm, hosts[vm], 1);
    }
    let shortfall = 0;
    for (const failed of this.failing) {
      const restarted: [vm: number, host: number][] = [];
      const lost = guests.get(failed) ?? [];
      for (const vm of lost) this.place(vm, -1);
      for (const vm of lost) {
        let least = 2;
        for (const host of this.refuges) {
          if (host === failed || this.ownRules.get(vm)?.every((rule) => allows(rule, host)) === false) continue;
          let lack = 0;
          for (let index = 0; index < dimensions.length; index++) {
            const need = dimensions[index].landing[vm];
            if (need > 0) lack += Math.max(0, need - free[index][host]) * this.perTypicalVm[index];
          }
          if (lack === 0 && this.place(vm, host)) {
            this.place(vm, -1);
            continue;
          }
          least = Math.min(least, lack / (1 + lack));
          if (lack > 0) continue;
          take(vm, host, 1);
          restarted.push([vm, host]);
          break;
        }
        if (least > 0) shortfall += 0.5 + 2 * least;
      }
      for (const [vm, host] of restarted) take(vm, host, -1);
      for (const vm of lost) this.place(vm, failed);
    }
    return shortfall;
  }
}
