import { append, memoize, sumOf } from '../../core/collections.ts';
import { hostsIn } from '../../core/partitions.ts';
import type { Disjoint, SameGroup } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { domainsOf, groupOf, settledGroup } from '../problem/domains.ts';
import { changesState, isPerHost, nativesOf, runningDimensionsOf } from '../problem/loads.ts';
import { cheapestCover, type Cover, type Excess } from './cheapest-cover.ts';

/** A fault of the start that some of `vms` must migrate to mend. */
export interface Fault {
  readonly rules: readonly string[];
  /** Set when the fault is one host's overload. */
  readonly host?: number;
  /** The VMs whose leaving could help. None of them is an evacuee. */
  readonly vms: readonly number[];
  /** Set when the fault is that of limits, against which some of `vms` may weigh nothing. */
  readonly excesses?: readonly Excess[];
  /** Set when they are rivals in one place: the camps, of which only one may stay. */
  readonly rivals?: readonly (readonly number[])[];
  /** Which of them to move, or nothing when moving all that can move would not do. */
  readonly cure: (priceOf: (vm: number) => number) => Cover | undefined;
}

/** What any plan has to do. */
export interface Obligations {
  readonly stateChanges: readonly number[];
  /** VMs that keep running and may not stay, each with the rule that says so. */
  readonly evacuees: ReadonlyMap<number, string>;
  readonly faults: readonly Fault[];
}

type Stays = (vm: number) => boolean;

function coverFault(problem: Problem, rules: string[], vms: number[], excesses: Excess[], host?: number): Fault {
  const movable = vms.filter((vm) => !domainsOf(problem).pin(vm));
  return { rules, host, vms, excesses, cure: memoize((priceOf) => cheapestCover(movable, excesses, priceOf)) };
}

function overloads(problem: Problem, stays: Stays, evacuees: ReadonlyMap<number, string>): Fault[] {
  const dimensions = runningDimensionsOf(problem);
  const isOver = new Uint8Array(problem.cluster.hosts.length);
  for (const { endLoad, endCapacity } of dimensions)
    for (let host = 0; host < isOver.length; host++) if (endLoad[host] > endCapacity[host]) isOver[host] = 1;
  const faults: Fault[] = [];
  for (let host = 0; host < isOver.length; host++) {
    if (!isOver[host]) continue;
    const natives = nativesOf(problem)[host];
    const leavers = natives.filter((vm) => evacuees.has(vm));
    const excesses = dimensions
      .map(({ name, landing, endLoad, endCapacity, limitedBy }) => ({
        rule: limitedBy.get(host) ?? `capacity(${name})`,
        amount: endLoad[host] - sumOf(leavers, (vm) => landing[vm]) - endCapacity[host],
        weights: landing,
      }))
      .filter(({ amount }) => amount > 0);
    const rules = excesses.map(({ rule }) => rule);
    if (rules.length > 0) faults.push(coverFault(problem, rules, natives.filter(stays), excesses, host));
  }
  return faults;
}

/** Of several camps of VMs, all but one must move. */
function campFault(rule: string, camps: readonly number[][]): Fault {
  const cure = (priceOf: (vm: number) => number): Cover => {
    const vms = camps
      .toSorted((a, b) => sumOf(b, priceOf) - sumOf(a, priceOf))
      .slice(1)
      .flat();
    return { vms, leastPrice: sumOf(vms, priceOf) };
  };
  return { rules: [rule], vms: camps.flat(), cure };
}

/** Most rules hold, which this finds without building anything. `seenBy` has, for each group, the last rule with a VM there. */
function sharesGroup(
  { origin }: Problem,
  primitive: Disjoint,
  stays: Stays,
  seenBy: (Disjoint | undefined)[],
): boolean {
  const { sets, groups } = primitive;
  for (let set = 0; set < sets.length; set++) {
    for (let member = 0; member < sets[set].length; member++) {
      const vm = sets[set][member];
      const group = stays(vm) ? groupOf(groups, origin[vm]) : -1;
      if (group < 0) continue;
      if (seenBy[group] === primitive) return true;
      seenBy[group] = primitive;
    }
  }
  return false;
}

function clashes(problem: Problem, { rule, sets, groups, againstOthers }: Disjoint, stays: Stays): Fault[] {
  const campsByGroup = new Map<number, number[][]>();
  let lastCamp = new Map<number, number[]>();
  for (const set of sets) {
    if (lastCamp.size > 0) lastCamp = new Map();
    for (const vm of set) {
      const group = stays(vm) ? groupOf(groups, problem.origin[vm]) : -1;
      if (group < 0) continue;
      const camp = set.length > 1 ? lastCamp.get(group) : undefined;
      if (camp) camp.push(vm);
      else append(campsByGroup, group, [vm]);
      if (!camp && set.length > 1) lastCamp.set(group, campsByGroup.get(group)!.at(-1)!);
    }
  }
  if (againstOthers) {
    const members = new Set(sets.flat());
    for (const [group, camps] of campsByGroup) {
      const natives = (groups ? hostsIn(groups, group) : [group]).flatMap((host) => nativesOf(problem)[host]);
      const others = natives.filter((vm) => stays(vm) && !members.has(vm));
      if (others.length > 0) camps.push(others);
    }
  }
  return [...campsByGroup.values()]
    .filter((camps) => camps.length > 1)
    .map((camps) => ({ ...campFault(rule, camps), rivals: camps }));
}

function scatterings(problem: Problem, primitive: SameGroup, stays: Stays): Fault[] {
  if (settledGroup(problem, primitive) !== undefined) return [];
  const camps = new Map<number, number[]>();
  for (const vm of primitive.vms) if (stays(vm)) append(camps, groupOf(primitive.groups, problem.origin[vm]), vm);
  return camps.size > 1 ? [campFault(primitive.rule, [...camps.values()])] : [];
}

export const obligationsOf = memoize((problem: Problem): Obligations => {
  const domains = domainsOf(problem);
  const stateChanges: number[] = [];
  const evacuees = new Map<number, string>();
  const staying = new Uint8Array(problem.origin.length);
  for (let vm = 0; vm < problem.origin.length; vm++) {
    if (changesState(problem, vm)) stateChanges.push(vm);
    else if (problem.wanted[vm] === 'running') {
      const rule = domains.whyNotStay(vm);
      if (rule === undefined) staying[vm] = 1;
      else evacuees.set(vm, rule);
    }
  }
  const stays: Stays = (vm) => staying[vm] === 1;
  const faults = overloads(problem, stays, evacuees);
  const add = (fault: Fault): unknown => faults.push(fault);
  const seenBy = problem.cluster.hosts.map((): Disjoint | undefined => undefined);
  for (const primitive of problem.primitives) {
    if (primitive.kind === 'disjoint') {
      if (primitive.againstOthers || sharesGroup(problem, primitive, stays, seenBy))
        clashes(problem, primitive, stays).forEach(add);
    } else if (primitive.kind === 'sameGroup') scatterings(problem, primitive, stays).forEach(add);
    else if (primitive.kind === 'limit' && !isPerHost(primitive)) {
      const vms = primitive.hosts.flatMap((host) => nativesOf(problem)[host].filter(stays));
      const weights = primitive.weights.next;
      const amount = sumOf(vms, (vm) => weights[vm]) - primitive.max;
      if (amount > 0) add(coverFault(problem, [primitive.rule], vms, [{ amount, weights }]));
    }
  }
  return { stateChanges, evacuees, faults };
});

export const one = (): number => 1;

/** What moving a VM adds to the objective at the least. One function for each problem, so that cures are cached. */
export const movePrice = memoize((problem: Problem): ((vm: number) => number) =>
  problem.objective === 'migrations' ? one : (vm) => problem.seconds.migrate[vm],
);

/** The hosts that are overloaded, or that some VMs may not stay on. */
export function crowdedHostsOf(problem: Problem): Set<number> {
  const { evacuees, faults } = obligationsOf(problem);
  return new Set([
    ...faults.flatMap(({ host }) => host ?? []),
    ...Array.from(evacuees.keys(), (vm) => problem.origin[vm]),
  ]);
}
