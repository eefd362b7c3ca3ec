/** The least that bendable primitives cost: each breach is paid for, or escaped by a migration. */
import { breachesOf, campsOf, guestsOfPools, pairsAmong, unitsOver } from '../../core/breaches.ts';
import { memoize, range, sumOf } from '../../core/collections.ts';
import { type Bendable, type Ceilings, type Disjoint, ofKind, type Partition } from '../../core/primitives.ts';
import { NOWHERE, type Problem } from '../../core/problem.ts';
import { domainsOf } from '../problem/domains.ts';
import { changesState } from '../problem/loads.ts';
import { obligationsOf } from './obligations.ts';

/** Breaches that only migrations of `vms` can lessen. With k of those, `left[k]` remain at least; with more, the last. */
interface Strain {
  readonly penalty: number;
  readonly vms: readonly number[];
  readonly left: readonly number[];
}

const descending = (a: number, b: number): number => b - a;

/** What is left of `amount` as each of `reliefs` is taken off, the largest first. */
function relieved(amount: number, reliefs: readonly number[]): number[] {
  return [amount, ...reliefs.toSorted(descending).map((relief) => (amount -= relief))].map((left) => Math.max(0, left));
}

/** How many groups may hold a VM. Hosts in no group take any number of rivals. */
const groupCounter = memoize((problem: Problem) => {
  const domains = domainsOf(problem);
  const usable = range(problem.cluster.hosts.length).filter(
    (host) => domains.mayHoldVms(host) || problem.cluster.hosts[host].state === 'unreachable',
  );
  const countOf = memoize((groups: Partition) => {
    const found = new Set(usable.map((host) => groups[host]));
    return found.has(-1) ? Infinity : found.size;
  });
  return (groups: Partition | undefined): number => (groups ? countOf(groups) : usable.length);
});

/**
 * VMs that are all rivals. Pairs grow ever faster with a group's size, so the best that any move can do is to go from
 * the fullest group to the emptiest. VMs that have to move or start take the emptiest for nothing.
 */
function evenedOut(sizes: readonly number[], unsettled: number, groupCount: number): number[] {
  const total = sumOf(sizes, Number) + unsettled;
  const groupsOfSize = new Int32Array(total + 2);
  for (const size of sizes) groupsOfSize[size]++;
  groupsOfSize[0] = Math.max(1, Math.min(total, groupCount), sizes.length) - sizes.length;
  let [pairs, least, most] = [sumOf(sizes, pairsAmong), 0, total];
  const settle = (): void => {
    while (groupsOfSize[least] === 0) least++;
    pairs += least;
    groupsOfSize[least]--;
    groupsOfSize[least + 1]++;
  };
  for (let placed = 0; placed < unsettled; placed++) settle();
  const left = [pairs];
  for (;;) {
    while (groupsOfSize[least] === 0) least++;
    while (groupsOfSize[most] === 0) most--;
    if (most - least < 2) return left;
    pairs -= most - 1;
    groupsOfSize[most]--;
    groupsOfSize[most - 1]++;
    settle();
    left.push(pairs);
  }
}

function rivalries(problem: Problem, wish: Disjoint, resting: Int32Array): Omit<Strain, 'penalty'>[] {
  const groups = campsOf(wish, resting);
  if (!wish.againstOthers && wish.sets.every((set) => set.length === 1)) {
    const running = wish.sets.flat().filter((vm) => problem.wanted[vm] === 'running');
    const unsettled = running.filter((vm) => resting[vm] === NOWHERE).length;
    const sizes = groups.map(({ length }) => length);
    const left = evenedOut(sizes, unsettled, groupCounter(problem)(wish.groups));
    return [{ vms: groups.filter(({ length }) => length > 1).flat(2), left }];
  }
  return groups.map((camps) => {
    const vms = camps.flat();
    const rivals = camps.flatMap((camp) => camp.map(() => vms.length - camp.length));
    return { vms, left: relieved(sumOf(rivals, Number) / 2, rivals) };
  });
}

function overflows(wish: Ceilings, resting: Int32Array): Omit<Strain, 'penalty'>[] {
  return guestsOfPools(wish, resting).map((vms, pool) => {
    const amounts = vms.map((vm) => wish.weights.next[vm]);
    const excesses = relieved(sumOf(amounts, Number) - wish.pools[pool].max, amounts);
    return { vms, left: excesses.map((excess) => unitsOver(excess, wish.unit)) };
  });
}

function strainsIn(problem: Problem, primitive: Bendable, resting: Int32Array): Omit<Strain, 'penalty'>[] {
  const { wish } = primitive;
  if (wish.kind === 'disjoint') return rivalries(problem, wish, resting);
  if (wish.kind === 'ceilings') return overflows(wish, resting);
  const strays = sumOf(breachesOf(primitive, resting), ({ count }) => count);
  const vms = wish.vms.filter((vm) => resting[vm] !== NOWHERE);
  return [{ vms, left: range(strays + 1).map((moves) => strays - moves) }];
}

const strainsOf = memoize((problem: Problem): readonly Strain[] => {
  const bendables = ofKind(problem, 'bendable');
  if (bendables.length === 0) return [];
  const { evacuees } = obligationsOf(problem);
  const resting = problem.origin.map((host, vm) =>
    problem.wanted[vm] === 'running' && !changesState(problem, vm) && !evacuees.has(vm) ? host : NOWHERE,
  );
  return bendables.flatMap((primitive) =>
    strainsIn(problem, primitive, resting)
      .filter(({ left }) => left[0] > 0)
      .map(({ vms, left }) => ({
        penalty: primitive.penalty,
        vms: vms.filter((vm) => !domainsOf(problem).pin(vm)),
        left,
      })),
  );
});

/** The bound, and the VMs whose migrations it counts. One migration may ease several strains, which share its price. */
export function leastForBendables(
  problem: Problem,
  priceOf: (vm: number) => number,
): { least: number; counted: Pick<ReadonlySet<number>, 'has'> } {
  const strains = strainsOf(problem);
  const sharers = new Map<number, number>();
  for (const { vms } of strains) for (const vm of vms) sharers.set(vm, (sharers.get(vm) ?? 0) + 1);
  const least = sumOf(strains, ({ penalty, vms, left }) => {
    const prices = vms.map((vm) => priceOf(vm) / sharers.get(vm)!).sort((a, b) => a - b);
    let [best, spent] = [penalty * left[0], 0];
    for (let moves = 1; moves < left.length && moves <= prices.length; moves++) {
      spent += prices[moves - 1];
      best = Math.min(best, spent + penalty * left[moves]);
    }
    return best;
  });
  return { least, counted: sharers };
}
