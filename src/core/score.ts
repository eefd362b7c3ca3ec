import { breachesOf } from './breaches.ts';
import { sumOf } from './collections.ts';
import { balancedHosts, balanceScore, SCORE_PER_POINT } from './balance.ts';
import { costOf, makespanOf } from './plan.ts';
import { ofKind } from './primitives.ts';
import { NOWHERE, type Problem, type Step } from './problem.ts';
import { pathBetween } from './timing.ts';

/** The host on which each VM runs once the steps are done, or NOWHERE. */
export function finalHosts(problem: Problem, steps: readonly Step[]): Int32Array {
  const hosts = problem.origin.map((place, vm) => (problem.cluster.vms[vm].state === 'running' ? place : NOWHERE));
  for (const { kind, vm, to } of steps.toSorted((a, b) => a.start - b.start)) {
    if (vm >= 0) hosts[vm] = kind === 'stop' || kind === 'suspend' ? NOWHERE : to;
  }
  return hosts;
}

/** What the soft primitives charge for an end state, given as `finalHosts` gives it. */
export function penaltyOf(problem: Problem, hosts: Int32Array): number {
  let total = 0;
  for (const primitive of ofKind(problem, 'soft')) {
    if (primitive.kind === 'preference' || primitive.kind === 'bendable') {
      total += primitive.penalty * sumOf(breachesOf(primitive, hosts), ({ count }) => count);
    } else if (primitive.kind === 'traffic') {
      for (const { a, b, penalty } of primitive.pairs) {
        if (hosts[a] >= 0 && hosts[b] >= 0) total += penalty * pathBetween(problem.network, hosts[a], hosts[b]).length;
      }
    }
  }
  return total;
}

/** The figure that the planner minimises. Plans that score the same are ranked by cost. */
export function scoreOf(problem: Problem, steps: readonly Step[]): number {
  const hosts = finalHosts(problem, steps);
  const penalty = penaltyOf(problem, hosts);
  switch (problem.objective) {
    case 'cost':
      return penalty + costOf(steps);
    case 'makespan':
      return penalty + makespanOf(steps);
    case 'migrations':
      return penalty + steps.filter((step) => step.kind === 'migrate').length;
    case 'balance':
      return SCORE_PER_POINT * penalty + balanceScore(problem, hosts, balancedHosts(problem, steps));
  }
}
