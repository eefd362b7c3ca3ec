/** Looser problems, in which best effort can lessen a fault that it has found no way to cure. */
import { largest, range, sumOf } from '../../core/collections.ts';
import type { Violation } from '../../core/plan.ts';
import { isSpread } from '../../core/primitives.ts';
import type { Problem, Step } from '../../core/problem.ts';
import { finalHosts } from '../../core/score.ts';
import { withResources } from '../problem/variants.ts';

/** Load is passed between overloaded hosts only to lower the worst of them by this share of its load. */
const LEAST_RELIEF = 0.1;

/** Each online host's CPU demand after the steps, as a share of its capacity. */
function cpuShares(problem: Problem, steps: readonly Step[]): Float64Array {
  const cpu = problem.resources.find(({ elastic }) => elastic);
  const { hosts } = problem.cluster;
  const loads = new Float64Array(hosts.length);
  if (!cpu) return loads;
  finalHosts(problem, steps).forEach((host, vm) => host >= 0 && (loads[host] += cpu.next[vm]));
  return loads.map((load, host) =>
    hosts[host].state === 'online' && cpu.capacity[host] > 0 ? load / cpu.capacity[host] : 0,
  );
}

/** Whether the second plan leaves the worst overload enough lower than the first does. */
export function relievesWorst(problem: Problem, first: readonly Step[], second: readonly Step[]): boolean {
  return largest(cpuShares(problem, second)) <= (1 - LEAST_RELIEF) * largest(cpuShares(problem, first));
}

/**
 * Problems in which the hosts that are overloaded already have more CPU, enough to share what `steps` leave on them.
 * The first asks for equal shares, and the second for less, in case the VMs are too large for that.
 */
export function withOverloadShared(problem: Problem, steps: readonly Step[]): Problem[] {
  const [before, after] = [cpuShares(problem, []), cpuShares(problem, steps)];
  const overloaded = range(before.length).filter((host) => before[host] > 1);
  if (overloaded.length < 2) return [];
  const { capacity } = problem.resources.find(({ elastic }) => elastic)!;
  const even = sumOf(overloaded, (host) => after[host] * capacity[host]) / sumOf(overloaded, (host) => capacity[host]);
  const worst = largest(after);
  return [even, (even + worst) / 2]
    .filter((level) => level > 1 && level <= (1 - LEAST_RELIEF) * worst)
    .map((level) => {
      const raised = capacity.map((room, host) => (before[host] > 1 ? Math.ceil(room * level - 1e-6) : room));
      return withResources(problem, (resource) => (resource.elastic ? { ...resource, capacity: raised } : resource));
    });
}

/** The problem in which the VMs of each `spread` that is still `unmet` may join each other, or none if there is no such. */
export function withCrowdsThinned(problem: Problem, unmet: readonly Violation[]): Problem | undefined {
  const broken = new Set(unmet.map(({ rule }) => rule));
  const primitives = problem.primitives.map((each) =>
    each.kind === 'disjoint' && each.continuous && isSpread(each) && each.sets.length > 2 && broken.has(each.rule)
      ? { ...each, continuous: false }
      : each,
  );
  return primitives.some((each, index) => each !== problem.primitives[index]) ? { ...problem, primitives } : undefined;
}
