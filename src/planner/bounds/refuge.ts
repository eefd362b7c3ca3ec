import { memoize, range, sumOf } from '../../core/collections.ts';
import { ofKind } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { domainsOf } from '../problem/domains.ts';
import { changesState, nativesOf } from '../problem/loads.ts';
import { cheapestCover } from './cheapest-cover.ts';
import { movePrice, obligationsOf } from './obligations.ts';

/** Whether N+1 covers every host on which a VM may end. */
export function guardsEveryHost(problem: Problem): string | undefined {
  const { hosts } = problem.cluster;
  if (hosts.some(({ state }) => state === 'unreachable')) return undefined;
  return ofKind(problem, 'failover').find((each) => each.hosts.length === hosts.length)?.rule;
}

/** Under N+1, some other host must end with room for the largest VM. This is the least price of clearing one. */
export const refugePrice = memoize((problem: Problem): number => {
  if (!guardsEveryHost(problem)) return 0;
  const { resources, wanted, origin, cluster } = problem;
  const domains = domainsOf(problem);
  const { evacuees } = obligationsOf(problem);
  const priceOf = movePrice(problem);
  const running = range(origin.length).filter((vm) => wanted[vm] === 'running');
  if (running.length === 0) return 0;
  const stays = (vm: number): boolean => wanted[vm] === 'running' && !changesState(problem, vm) && !evacuees.has(vm);
  const cheapestMove = running.reduce((least, vm) => Math.min(least, priceOf(vm)), Infinity);
  const priceOn = (host: number, guest: number, toBeat: number): number => {
    if (host === origin[guest] && stays(guest)) return priceOf(guest);
    const vms = nativesOf(problem)[host].filter(stays);
    const excesses = resources
      .filter(({ next }) => next[guest] > 0)
      .map(({ next, capacity }) => ({
        amount: sumOf(vms, (vm) => next[vm]) + next[guest] - capacity[host],
        weights: next,
      }))
      .filter(({ amount }) => amount > 0);
    if (excesses.length === 0) return 0;
    if (toBeat <= cheapestMove) return toBeat;
    return (
      cheapestCover(
        vms.filter((vm) => !domains.pin(vm)),
        excesses,
        priceOf,
      )?.leastPrice ?? Infinity
    );
  };
  let dearest = 0;
  for (const { next } of resources) {
    const guest = running.reduce((a, b) => (next[b] > next[a] ? b : a));
    let least = Infinity;
    for (let host = 0; host < cluster.hosts.length && least > dearest; host++) {
      if (domains.mayHoldVms(host)) least = Math.min(least, priceOn(host, guest, least));
    }
    dearest = Math.max(dearest, least);
  }
  return dearest;
});
