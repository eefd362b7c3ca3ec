import { sumOf } from '../../core/collections.ts';
import type { Problem } from '../../core/problem.ts';
import { pathBetween } from '../../core/timing.ts';
import { domainsOf } from '../domains.ts';
import { changesState } from '../loads.ts';
import { obligationsOf } from './obligations.ts';

/**
 * The least that preferences and traffic add to a score. Each penalty of the present placement is either paid, or escaped by a
 * migration. A migration can escape several, so its price is shared among them. `priceOf` is 0 for one that is counted elsewhere.
 */
export function leastPenalty(problem: Problem, priceOf: (vm: number) => number): number {
  const { origin, wanted, network } = problem;
  const { evacuees } = obligationsOf(problem);
  const mayStay = (vm: number): boolean => wanted[vm] === 'running' && !changesState(problem, vm) && !evacuees.has(vm);
  const charges: { readonly penalty: number; readonly vms: readonly number[] }[] = [];
  for (const each of problem.primitives) {
    if (each.kind === 'preference') {
      const listed = new Set(each.hosts);
      for (const vm of each.vms.filter(mayStay)) {
        if (listed.has(origin[vm]) === each.exclude) charges.push({ penalty: each.penalty, vms: [vm] });
      }
    } else if (each.kind === 'traffic') {
      for (const { a, b, penalty } of each.pairs) {
        const links = mayStay(a) && mayStay(b) ? pathBetween(network, origin[a], origin[b]).length : 0;
        if (links > 0) charges.push({ penalty: penalty * links, vms: [a, b] });
      }
    }
  }
  const atStake = new Map<number, number>();
  for (const { penalty, vms } of charges) for (const vm of vms) atStake.set(vm, (atStake.get(vm) ?? 0) + penalty);
  const share = (vm: number): number => (domainsOf(problem).pin(vm) ? 1 : priceOf(vm) / (atStake.get(vm)! || 1));
  return Math.max(0, Math.ceil(sumOf(charges, ({ penalty, vms }) => penalty * Math.min(1, ...vms.map(share))) - 1e-6));
}
