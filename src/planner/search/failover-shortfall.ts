import { append, range, sumOf } from '../../core/collections.ts';
import type { AllowedHosts, Failover } from '../../core/primitives.ts';
import { allows } from '../../check/placement.ts';
import type { Space } from './space.ts';

/**
 * How far an end state is from surviving any one host's failure: for each VM that first-fit decreasing cannot
 * restart, the least room that some host lacks for it. It looks at the whole cluster, so it is judged last.
 */
export class FailoverShortfall {
  private readonly space: Space;
  private readonly failing: readonly number[];
  private readonly refuges: readonly number[];
  private readonly ownRules = new Map<number, AllowedHosts[]>();
  private readonly largestFirst: readonly number[];
  private readonly perTypicalVm: readonly number[];

  constructor(space: Space, primitives: readonly Failover[]) {
    const { problem, domains } = space;
    const { hosts } = problem.cluster;
    const rules = problem.primitives.filter((each) => each.kind === 'allowedHosts');
    for (const rule of rules) if (rule.vms !== 'all') for (const vm of rule.vms) append(this.ownRules, vm, rule);
    const forAll = rules.filter(({ vms }) => vms === 'all');
    this.space = space;
    this.failing = [...new Set(primitives.flatMap((each) => each.hosts))].filter(
      (host) => hosts[host].state !== 'unreachable',
    );
    this.refuges = range(hosts.length).filter(
      (host) =>
        (hosts[host].state === 'online' ? !domains.wantedOff.has(host) : domains.wantedOn.has(host)) &&
        forAll.every((rule) => allows(rule, host)),
    );
    const running = range(space.vmCount).filter((vm) => problem.wanted[vm] === 'running');
    this.perTypicalVm = problem.resources.map(({ next }) => running.length / (sumOf(running, (vm) => next[vm]) || 1));
    const size = (vm: number): number =>
      problem.resources.reduce((sum, { next }, index) => sum + next[vm] * this.perTypicalVm[index], 0);
    this.largestFirst = running.sort((a, b) => size(b) - size(a));
  }

  /** `hosts` gives each running VM's host, or -1. */
  measure(hosts: Int32Array): number {
    const { resources } = this.space.problem;
    const guests = new Map<number, number[]>();
    const free = resources.map(({ capacity }) => capacity.slice());
    const take = (vm: number, host: number, sign: number): void =>
      resources.forEach(({ next }, index) => (free[index][host] -= sign * next[vm]));
    for (const vm of this.largestFirst) {
      if (hosts[vm] < 0) continue;
      append(guests, hosts[vm], vm);
      take(vm, hosts[vm], 1);
    }
    let shortfall = 0;
    for (const failed of this.failing) {
      const restarted: [vm: number, host: number][] = [];
      for (const vm of guests.get(failed) ?? []) {
        let least = 2;
        for (const host of this.refuges) {
          if (host === failed || this.ownRules.get(vm)?.every((rule) => allows(rule, host)) === false) continue;
          let lack = 0;
          for (let index = 0; index < resources.length; index++) {
            const need = resources[index].next[vm];
            if (need > 0) lack += Math.max(0, need - free[index][host]) * this.perTypicalVm[index];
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
    }
    return shortfall;
  }
}
