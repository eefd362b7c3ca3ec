/** Where the flow model's periods start. It is exact if every action starts with one, and each makes it larger. */
import { append, largest, leastOf } from '../../../core/collections.ts';
import type { Step } from '../../../core/problem.ts';
import { roundDown } from '../../bounds/rounding.ts';
import { nativesOf } from '../../problem/loads.ts';
import { runs } from '../subproblem/scope.ts';
import type { Network } from './network.ts';
import { untilOf } from './streams.ts';
import type { Flow } from './decode.ts';

/** An action's end is a time at which another could start. It weighs this much against one at which an action does. */
const END_WEIGHT = 0.25;

/** How much later than a known plan's last start its last period begins. */
const CLOSING = 1.25;

interface Moment {
  readonly time: number;
  readonly weight: number;
}

export function periodStartAt(periods: readonly number[], time: number): number {
  return periods.findLast((start) => start <= time)!;
}

/** Adds starts to `periods`, up to `count` in all. Early times are told apart more finely, since more happens then. */
function withMoments(periods: readonly number[], moments: readonly Moment[], count: number): number[] {
  const all = [...periods.map((time) => ({ time, weight: END_WEIGHT })), ...moments].map((moment) => ({
    ...moment,
    values: [Math.sqrt(moment.time)],
  }));
  const groups = periods.map((start, at) => all.filter(({ time }) => start <= time && !(time >= periods[at + 1])));
  return roundDown(groups, count)
    .map((members) => leastOf(members, ({ time }) => time))
    .sort((a, b) => a - b);
}

const startsOf = (steps: readonly Step[]): Moment[] => steps.map(({ start }) => ({ time: start, weight: 1 }));

/** Up to `count` periods for plans that are like a `known` one. */
export function firstPeriods({ problem, streams }: Network, known: readonly Step[], count: number): number[] {
  const ends = known
    .filter(({ vm }) => vm >= 0 && runs(problem, vm))
    .map(({ end }) => ({ time: end, weight: END_WEIGHT }));
  const moments = [...startsOf(known), ...ends, ...streams.map(({ seconds }) => ({ time: seconds, weight: 1 }))];
  // The last period has no slots, and all the room of the end state. It should begin after the last start, but not long after.
  const quickest = leastOf(streams, ({ seconds }) => seconds);
  const soonest = Math.ceil(CLOSING * (largest(known.map(({ start }) => start)) + quickest));
  const last = Math.min(2 * soonest, ...moments.map(({ time }) => time).filter((time) => time >= soonest));
  return withMoments(
    [0],
    moments.map(({ time, weight }) => ({ time: Math.min(time, last), weight })),
    count,
  );
}

/**
 * Up to `count` periods in which a flow could not do as it did. It may have started an action on a host with a period,
 * in the room or the slot of one that ended only during that period.
 */
export function finerPeriods(
  { problem }: Network,
  periods: readonly number[],
  flow: Flow,
  known: readonly Step[],
  count: number,
): number[] {
  const [starts, ends] = [new Map<number, number[]>(), new Map<number, number[]>()];
  for (const { host, start, seconds, migrates } of [...flow.leaving, ...flow.arriving]) {
    append(starts, host, start);
    if (migrates) append(ends, host, start + seconds);
  }
  const moments = [...starts].flatMap(([host, own]) => {
    const endings = nativesOf(problem)
      [host].filter((vm) => runs(problem, vm))
      .map((vm) => untilOf(problem, vm));
    return [...new Set([...(ends.get(host) ?? []), ...endings.filter(Number.isFinite)])].map((time) => {
      const start = periodStartAt(periods, time);
      return { time, weight: own.filter((each) => each === start).length };
    });
  });
  const cheats = moments.filter(({ time, weight }) => weight > 0 && !periods.includes(time));
  if (cheats.length === 0) return [...periods];
  return withMoments(periods, [...cheats, ...startsOf(known)], count);
}
