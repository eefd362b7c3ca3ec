import { SCORE_PER_POINT } from '../../../core/balance.ts';
import { sumOf } from '../../../core/collections.ts';
import { isSoft } from '../../../core/primitives.ts';
import { UNLIMITED } from '../data/dzn.ts';
import type { Subproblem } from './subproblem.ts';

/**
 * Whether a solver that counts in 32 bits can add up the penalties. It must hold the sum of every term's own worst case,
 * which is far more than any plan pays. Past that, Chuffed calls a problem impossible that is not.
 */
export function arePenaltiesCountable(subproblem: Subproblem): boolean {
  const inside = (vms: readonly number[]): number[] => vms.filter((vm) => subproblem.has(vm));
  const choices = (vms: readonly number[], each: (vm: number) => number = () => 1): number =>
    sumOf(inside(vms), (vm) => each(vm) * subproblem.endPlaces(vm).length);
  const most = sumOf(subproblem.primitives.filter(isSoft), (primitive) => {
    if (primitive.kind === 'preference') return primitive.penalty * choices(primitive.vms);
    if (primitive.kind === 'traffic') {
      const { linksOf } = subproblem.problem.network;
      const farthest = 2 * subproblem.places.reduce((links, place) => Math.max(links, linksOf[place]?.length ?? 0), 0);
      return sumOf(primitive.pairs, ({ penalty }) => penalty * farthest);
    }
    const { wish, penalty } = primitive;
    if (wish.kind === 'sameGroup') return penalty * choices(wish.vms);
    if (wish.kind === 'ceilings') {
      const held = wish.pools.flatMap(({ hosts }) => hosts.flatMap((host) => subproblem.bystandersOn(host)));
      const load = choices(subproblem.vms, (vm) => wish.weights.next[vm]) + sumOf(held, (vm) => wish.weights.next[vm]);
      return Math.max(1, penalty / wish.unit) * load + penalty * wish.pools.length;
    }
    const vms = wish.sets.flat();
    // Only the VMs of the sets before the last count rivals.
    const counting = vms.length - wish.sets.at(-1)!.length;
    return penalty * counting * choices(vms) * (wish.groups ? 2 : 1);
  });
  return most * (subproblem.problem.objective === 'balance' ? SCORE_PER_POINT : 1) < UNLIMITED;
}
