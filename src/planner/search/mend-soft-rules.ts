import { range } from '../../core/collections.ts';
import type { Random } from '../../core/random.ts';
import type { Candidate } from './candidate.ts';

/** In a larger cluster, so many hosts are sampled for each VM. */
const MOST_HOSTS = 48;
/** It offers to pause after so many VMs. */
const SLICE = 128;

/**
 * Moves each VM that bends a soft rule to the best host with room, where that pays. One pass mends all that takes no
 * making of room, so even a planner with no time to search does that much.
 */
export function* mendSoftRules(candidate: Candidate, random: Random): Generator<void, void> {
  const { assignment, space } = candidate;
  let tried = 0;
  for (const term of assignment.terms) {
    if (!term.isRule || term.value === 0) continue;
    for (const vm of term.vms.toSorted((a, b) => space.awayPrice[a] - space.awayPrice[b])) {
      if (term.value === 0) break;
      if (!space.isChooser[vm] || assignment.hosts[vm] < 0 || !term.blames(vm, assignment.hosts)) continue;
      const open = space.domains.candidates(vm);
      const sampled = open.length <= MOST_HOSTS ? open : range(MOST_HOSTS).map(() => random.pick(open));
      const suggested = range(4).map(() => term.suggest(vm, assignment.hosts, random));
      let [best, least] = [-1, 0];
      for (const host of [...suggested, ...sampled]) {
        if (host < 0 || !space.mayEnd(vm, host) || assignment.overloadChange(vm, host, 1) > 0) continue;
        assignment.set(vm, host);
        // Each arrival is guessed to delay the next.
        const change = assignment.delta * (1 - 1e-6 * candidate.legs.into[host].length);
        if (!assignment.breaksRule && change < least) [best, least] = [host, change];
        assignment.undo();
      }
      if (best >= 0) {
        assignment.set(vm, best);
        candidate.settle(0);
      }
      if (++tried % SLICE === 0) yield;
    }
  }
}
