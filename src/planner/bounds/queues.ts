/** What the limits on simultaneous migrations add to a plan. */
import { append, largest, memoize, sumOf } from '../../core/collections.ts';
import { ofKind } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { obligationsOf, one } from './obligations.ts';
import { domainsOf } from '../problem/domains.ts';

/** The search for the best split of one host's departures among its slots stops after this many tries. */
const MOST_SPLITS = 2000;

/** How many migrations a host may take part in at once. It may be Infinity. */
export const slotsOf = memoize((problem: Problem): number => {
  const limits = ofKind(problem, 'migrationLimit').filter(({ vms }) => vms === 'all');
  return limits.reduce((slots, { max }) => Math.min(slots, Math.max(1, max)), Infinity);
});

/** Shortest first gives the least total wait in a queue with `slots` servers. */
export function leastWait(durations: readonly number[], slots: number): number {
  return durations
    .toSorted((a, b) => b - a)
    .reduce((wait, seconds, longer) => wait + seconds * Math.floor(longer / slots), 0);
}

/** No queue is over sooner than this. */
export function leastSpan(durations: readonly number[], slots: number): number {
  return Math.max(largest(durations), Math.ceil(sumOf(durations, Number) / slots));
}

/**
 * The queue with the least total wait plus the time at which it is over, which is when an emptied host may be powered off.
 * Shortest first is not always best for that, so this is a branch and bound over the slot that each migration takes.
 * It gives the slots of the migrations, longest first, in the best queue that it found, and a sum that none beats.
 */
function quickestEmptying(longestFirst: readonly number[], slots: number): { slotOf: number[]; least: number } {
  const span = leastSpan(longestFirst, slots);
  const floor = leastWait(longestFirst, slots) + span;
  let slotOf = longestFirst.map((_, at) => at % slots);
  if (slots === 1 || longestFirst.length <= slots) return { slotOf, least: floor };
  const counts = new Int32Array(slots);
  const loads = new Float64Array(slots);
  const trial = [...slotOf];
  let [best, tries] = [Infinity, 0];
  /** The wait that the migrations from `first` on cause, if each goes in front of the fewest others. */
  const waitFrom = (first: number): number => {
    let wait = 0;
    for (let at = first, depth = 0; at < longestFirst.length; depth++) {
      for (let slot = 0; slot < slots && at < longestFirst.length; slot++) {
        if (counts[slot] <= depth) wait += depth * longestFirst[at++];
      }
    }
    return wait;
  };
  const place = (at: number, wait: number, end: number): void => {
    if (++tries > MOST_SPLITS || wait + waitFrom(at) + end >= best) return;
    if (at === longestFirst.length) return void ([best, slotOf] = [wait + end, [...trial]]);
    const seconds = longestFirst[at];
    // Equal migrations take slots in order, and empty slots are all alike.
    for (let slot = seconds === longestFirst[at - 1] ? trial[at - 1] : 0; slot < slots; slot++) {
      if (slot > 0 && counts[slot - 1] === 0) break;
      loads[slot] += seconds;
      trial[at] = slot;
      place(at + 1, wait + seconds * counts[slot]++, Math.max(end, loads[slot]));
      loads[slot] -= seconds;
      counts[slot]--;
    }
  };
  longestFirst.forEach((seconds, at) => (loads[at % slots] += seconds));
  best = floor - span + largest(loads);
  loads.fill(0);
  place(0, 0, span);
  return { slotOf, least: tries > MOST_SPLITS ? floor : best };
}

export function leastWaitAndSpan(durations: readonly number[], slots: number): number {
  return quickestEmptying(
    durations.toSorted((a, b) => b - a),
    slots,
  ).least;
}

/** When each of the VMs that leave a host had best start, if nothing else takes its slots. The earliest comes first. */
export function queueAt(problem: Problem, host: number, vms: readonly number[]): { vm: number; start: number }[] {
  const { migrate } = problem.seconds;
  const slots = slotsOf(problem);
  const longestFirst = vms.toSorted((a, b) => migrate[b] - migrate[a] || b - a);
  const slotOf = domainsOf(problem).wantedOff.has(host)
    ? quickestEmptying(
        longestFirst.map((vm) => migrate[vm]),
        slots,
      ).slotOf
    : longestFirst.map((_, at) => at % slots);
  const ends: number[] = [];
  const turns = longestFirst.map((vm, at) => ({ vm, slot: slotOf[at] })).reverse();
  return turns
    .map(({ vm, slot }) => ({ vm, start: (ends[slot] = (ends[slot] ?? 0) + migrate[vm]) - migrate[vm] }))
    .sort((a, b) => a.start - b.start);
}

export interface Queue {
  /** Times that its migrations cannot beat. */
  readonly durations: readonly number[];
  readonly slots: number;
}

/** The queues that unavoidable migrations form. No migration is in two queues of one list, so their waits add up. */
export function unavoidableQueues(problem: Problem): Queue[][] {
  const limits = ofKind(problem, 'migrationLimit');
  if (limits.length === 0) return [];
  const { migrate } = problem.seconds;
  const { evacuees, faults } = obligationsOf(problem);
  const overloads = faults.filter(({ host }) => host !== undefined);
  const queuesOf = ({ vms, per, max }: (typeof limits)[number]): Queue[] => {
    const queues = new Map<number, number[]>();
    const join = (host: number, seconds: number): void => append(queues, per === 'host' ? host : 0, seconds);
    const listed = vms === 'all' ? undefined : new Set(vms);
    for (const vm of listed ?? evacuees.keys()) if (evacuees.has(vm)) join(problem.origin[vm], migrate[vm]);
    for (const fault of overloads) {
      if (listed && !fault.vms.every((vm) => listed.has(vm))) continue;
      const shortest = fault.vms.map((vm) => migrate[vm]).sort((a, b) => a - b);
      for (const seconds of shortest.slice(0, fault.cure(one)?.leastPrice)) join(fault.host!, seconds);
    }
    return Array.from(queues.values(), (durations) => ({ durations, slots: Math.max(1, max) }));
  };
  const taken = new Set<number>();
  const separate: Queue[] = [];
  const lists = [separate];
  for (const limit of limits) {
    const isSeparate = limit.vms !== 'all' && !limit.vms.some((vm) => taken.has(vm));
    if (isSeparate) for (const vm of limit.vms) taken.add(vm);
    if (isSeparate) for (const queue of queuesOf(limit)) separate.push(queue);
    else lists.push(queuesOf(limit));
  }
  // Evacuees also queue for the slots of the hosts that may take them, which matters when those are the fewer.
  const refuges = problem.cluster.hosts.filter((_, host) => domainsOf(problem).mayHoldVms(host)).length;
  const slots = slotsOf(problem) * refuges;
  if (slots > 0 && slots < evacuees.size)
    lists.push([{ durations: Array.from(evacuees.keys(), (vm) => migrate[vm]), slots }]);
  return lists;
}
