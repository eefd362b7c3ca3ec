import { getOrCreate, memoize } from '../../core/collections.ts';
import { transition } from '../../core/life-cycle.ts';
import { isOrdered, ofKind } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { domainsOf } from '../problem/domains.ts';
import { changesState } from '../problem/loads.ts';
import { obligationsOf } from './obligations.ts';

/** Whether a sleeping VM may resume on the host that holds its image. */
export function mayResumeLocally(problem: Problem, vm: number): boolean {
  const place = problem.origin[vm];
  return place < problem.cluster.hosts.length && domainsOf(problem).whyNotArrive(vm, place) === undefined;
}

/** The least time that a VM's start, stop, suspend or resume can take. */
export function quickestChangeSeconds(problem: Problem, vm: number): number {
  const { seconds, cluster } = problem;
  const kind = transition(cluster.vms[vm].state, problem.wanted[vm])!;
  if (kind === 'suspend') return Math.min(seconds.suspendLocal[vm], seconds.suspendRemote[vm]);
  if (kind !== 'resume') return seconds[kind][vm];
  return Math.min(seconds.resumeRemote[vm], mayResumeLocally(problem, vm) ? seconds.resumeLocal[vm] : Infinity);
}

/** The least time that a VM's unavoidable action takes: its change of state, or else its evacuation. */
export function obligedSeconds(problem: Problem, vm: number): number {
  if (changesState(problem, vm)) return quickestChangeSeconds(problem, vm);
  return obligationsOf(problem).evacuees.has(vm) ? problem.seconds.migrate[vm] : 0;
}

/** An unavoidable action, or the instant between two stages of an order. */
interface Event {
  start: number;
  awaited: number;
  readonly seconds: number;
  readonly followers: Event[];
}

/**
 * The earliest start of each unavoidable action that an order concerns, by the longest path to it.
 * It is Infinity in and behind a cycle.
 */
export const earliestStartsOf = memoize((problem: Problem): ReadonlyMap<number, number> => {
  const { cluster, wanted } = problem;
  const events: Event[] = [];
  const create = (seconds: number): Event => events[events.push({ start: 0, awaited: 0, seconds, followers: [] }) - 1];
  const link = (earlier: Event, later: Event): void => {
    earlier.followers.push(later);
    later.awaited++;
  };
  const actionOf = new Map<number, Event>();
  for (const order of ofKind(problem, 'order')) {
    let opens = create(0);
    for (const stage of order.stages) {
      const closes = create(0);
      link(opens, closes);
      for (const vm of stage) {
        const seconds = obligedSeconds(problem, vm);
        if (seconds === 0 || !isOrdered(order.actions, transition(cluster.vms[vm].state, wanted[vm]) ?? 'migrate'))
          continue;
        const action = getOrCreate(actionOf, vm, () => create(seconds));
        link(opens, action);
        link(action, closes);
      }
      opens = closes;
    }
  }
  const ready = events.filter(({ awaited }) => awaited === 0);
  for (const { start, seconds, followers } of ready) {
    for (const follower of followers) {
      follower.start = Math.max(follower.start, start + seconds);
      if (--follower.awaited === 0) ready.push(follower);
    }
  }
  return new Map(Array.from(actionOf, ([vm, { start, awaited }]) => [vm, awaited > 0 ? Infinity : start]));
});

/** When a VM's unavoidable action can end at the earliest, or 0 if it has none. */
export function earliestEnd(problem: Problem, vm: number): number {
  return (earliestStartsOf(problem).get(vm) ?? 0) + obligedSeconds(problem, vm);
}
