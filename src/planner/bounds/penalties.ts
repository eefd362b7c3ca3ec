import { sumOf } from '../../core/collections.ts';
import { ofKind } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { pathBetween } from '../../core/timing.ts';
import { domainsOf } from '../problem/domains.ts';
import { changesState } from '../problem/loads.ts';
import { obligationsOf } from './obligations.ts';
import { leastForBendables } from './soft-rules.ts';

/**
 * The least that soft primitives add to a score. Each penalty of the present placement is either paid, or escaped by a
 * migration. A migration can escape several, so its price is shared among them. That is 0 for one that is counted elsewhere.
 */
export function leastPenalty(problem: Problem, wholePriceOf: (vm: number) => number): number {
  const { least, counted } = leastForBendables(problem, wholePriceOf);
  const priceOf = (vm: number): number => (counted.has(vm) ? 0 : wholePriceOf(vm));
  const domains = domainsOf(problem);
  const { origin, wanted, network } = problem;
  const { evacuees } = obligationsOf(problem);
  const mayStay = (vm: number): boolean => wanted[vm] === 'running' && !changesState(problem, vm) && !evacuees.has(vm);
  const charges: { readonly penalty: number; readonly vms: readonly number[] }[] = [];
  for (const each of ofKind(problem, 'soft')) {
    if (each.kind === 'preference') {
      const listed = new Set(each.hosts);
      const suits = (vm: number, host: number): boolean =>
        listed.has(host) !== each.exclude && domains.whyNotEnd(vm, host) === undefined;
      for (const vm of each.vms) {
        if (wanted[vm] !== 'running' || (mayStay(vm) && listed.has(origin[vm]) !== each.exclude)) continue;
        // A VM that may end on no host that suits it pays whatever it does.
        if (!(each.exclude ? domains.candidates(vm) : each.hosts).some((host) => suits(vm, host)))
          charges.push({ penalty: each.penalty, vms: [] });
        else if (mayStay(vm)) charges.push({ penalty: each.penalty, vms: [vm] });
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
  const share = (vm: number): number => (domains.pin(vm) ? 1 : priceOf(vm) / (atStake.get(vm)! || 1));
  const charged = sumOf(charges, ({ penalty, vms }) => penalty * Math.min(1, ...vms.map(share)));
  return Math.max(0, Math.ceil((least + charged) * (1 - 1e-12) - 1e-6));
}
