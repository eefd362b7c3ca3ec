// The data of models/placement/slot-waits.mzn.
import { append, largest, memoize, sumOf } from '../../../core/collections.ts';
import type { MigrationLimit } from '../../../core/primitives.ts';
import type { Problem } from '../../../core/problem.ts';
import { obligationsOf } from '../../bounds/obligations.ts';
import { leastWait, leastWaitAndSpan, queueAt } from '../../bounds/queues.ts';
import { changesState, nativesOf } from '../../problem/loads.ts';
import type { Subproblem } from '../subproblem/subproblem.ts';
import { column, indexSet, type Data } from './dzn.ts';
import { isPowered, powerOptions } from './end-state.ts';
import { numbers, thresholds, type Numbered } from './room-waits.ts';

const MAX_QUEUES_PER_LIMIT = 8;

/** The tightest limit that binds all VMs. */
const tightestLimit = memoize((problem: Problem): MigrationLimit | undefined =>
  problem.primitives
    .filter((each) => each.kind === 'migrationLimit')
    .filter(({ vms, max }) => vms === 'all' && max > 0 && problem.objective === 'cost')
    .sort((a, b) => a.max - b.max || a.per.localeCompare(b.per))
    .at(0),
);

/** When each VM's action is expected to start. Of the free VMs, those that must leave a host go in their best order, and others at once. */
export const expectedStartsOf = memoize((subproblem: Subproblem): ((vm: number) => number) => {
  const { problem } = subproblem;
  const limit = tightestLimit(problem);
  const starts = new Map<number, number>();
  const queues = new Map<number, number[]>();
  for (const vm of limit?.per === 'host' ? obligationsOf(problem).evacuees.keys() : [])
    append(queues, problem.origin[vm], vm);
  for (const [host, vms] of queues) for (const { vm, start } of queueAt(problem, host, vms)) starts.set(vm, start);
  return (vm) => (subproblem.isCommitted(vm) ? subproblem.stepsOf(vm)[0].start : (starts.get(vm) ?? 0));
});

function mayQueue(subproblem: Subproblem, vm: number): boolean {
  return subproblem.has(vm) && !changesState(subproblem.problem, vm) && subproblem.route(vm).last.length > 0;
}

const staysAmong = (subproblem: Subproblem, candidates: readonly Numbered[]): Numbered[] =>
  candidates.filter(({ by, vms }) => by === 'stay' && mayQueue(subproblem, vms[0]));

/** What emptying a host and then powering it off waits beyond the shortest-first queue and the longest migration. */
function shutdownWait(subproblem: Subproblem, host: number, slots: number): number {
  const { problem } = subproblem;
  const natives = nativesOf(problem)[host];
  if (!isPowered(problem, host) || !powerOptions(subproblem, host).off) return 0;
  if (!natives.every((vm) => mayQueue(subproblem, vm))) return 0;
  const durations = natives.map((vm) => problem.seconds.migrate[vm]);
  return leastWaitAndSpan(durations, slots) - leastWait(durations, slots) - largest(durations);
}

/** One line of queues on each host under a limit for each, or else one in all. */
function queueData(subproblem: Subproblem, candidates: readonly Numbered[], limit?: MigrationLimit): Data {
  const { problem } = subproblem;
  const { migrate } = problem.seconds;
  const lines = new Map<number, number[]>();
  const staysByLine = new Map<number, Numbered[]>();
  if (limit) {
    const lineOf = (vm: number): number => (limit.per === 'host' ? problem.origin[vm] : 0);
    for (const vm of subproblem.vms) if (mayQueue(subproblem, vm)) append(lines, lineOf(vm), vm);
    for (const stay of staysAmong(subproblem, candidates)) append(staysByLine, lineOf(stay.vms[0]), stay);
  }
  const queues = [...lines].flatMap(([line, vms]) =>
    thresholds(
      vms.map((vm) => migrate[vm]),
      MAX_QUEUES_PER_LIMIT,
    )
      .map(({ at, step }) => ({
        step,
        size: vms.filter((vm) => migrate[vm] >= at).length,
        stays: (staysByLine.get(line) ?? []).filter((stay) => migrate[stay.vms[0]] >= at),
      }))
      .filter(({ size }) => size > limit!.max),
  );
  return {
    Queue: indexSet(queues),
    slots: limit?.max ?? 1,
    queue_size: column(queues, ({ size }) => size),
    queue_stays: column(queues, ({ stays }) => numbers(stays)),
    queue_turn_seconds: column(queues, ({ step }) => step),
    shutdown_wait_seconds: column(subproblem.places, (host) =>
      limit?.per === 'host' ? shutdownWait(subproblem, host, limit.max) : 0,
    ),
  };
}

/** A rush for each expected start on a host, unless all of it is still under way at the next. */
function rushData(subproblem: Subproblem, candidatesAt: ReadonlyMap<number, Numbered[]>, slots: number): Data {
  const { problem } = subproblem;
  const startOf = ({ vms }: Numbered): number => expectedStartsOf(subproblem)(vms[0]);
  const endOf = (candidate: Numbered): number => startOf(candidate) + candidate.seconds;
  const rushes = [...candidatesAt].flatMap(([host, candidates]) => {
    const migrations = candidates.filter(({ by }) => by === 'migration');
    const times = [...new Set(migrations.map(startOf))].sort((a, b) => a - b);
    const residents = nativesOf(problem)[host].filter((vm) => mayQueue(subproblem, vm)).length;
    return times.flatMap((time, index) => {
      const arrivals = migrations.filter((each) => startOf(each) <= time && time < endOf(each));
      const leaving = time === 0 ? residents : 0;
      if (leaving === 0 && arrivals.every((each) => endOf(each) > times[index + 1])) return [];
      if (leaving + sumOf(arrivals, ({ vms }) => vms.length) <= slots) return [];
      // The one that is turned away waits for the quicker of the others.
      const remaining = arrivals.map((each) => endOf(each) - time).sort((a, b) => a - b);
      const stays = leaving > 0 ? staysAmong(subproblem, candidates) : [];
      return [{ arrivals, leaving, stays, seconds: remaining[Math.floor(remaining.length / 3)] ?? 0 }];
    });
  });
  return {
    Rush: indexSet(rushes),
    rush_arrivals: column(rushes, ({ arrivals }) => numbers(arrivals)),
    rush_stays: column(rushes, ({ stays }) => numbers(stays)),
    rush_residents: column(rushes, ({ leaving }) => leaving),
    rush_seconds: column(rushes, ({ seconds }) => seconds),
  };
}

export function slotWaitData(
  subproblem: Subproblem,
  candidatesAt: ReadonlyMap<number, Numbered[]>,
  isEstimate: boolean,
): Data {
  const limit = tightestLimit(subproblem.problem);
  const hasRushes = isEstimate && limit?.per === 'host';
  return {
    ...queueData(subproblem, [...candidatesAt.values()].flat(), limit),
    ...rushData(subproblem, hasRushes ? candidatesAt : new Map(), limit?.max ?? 1),
  };
}
