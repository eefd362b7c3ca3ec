/** Sorts things into a few classes, each of which counts as its least values, so that what is rounded away is small. */
import { groupBy, sumOf } from '../../core/collections.ts';

export interface Weighted {
  /** On one scale, so that their sum means something. */
  readonly values: readonly number[];
  readonly weight: number;
}

interface Point<T> extends Weighted {
  readonly items: readonly T[];
}

interface Split<T> {
  readonly points: readonly Point<T>[];
  /** The best way to cut it in two, and how much less that rounds away. */
  readonly halves: readonly Point<T>[][];
  readonly gain: number;
}

/** For the first 0, 1, 2... points, their weight times the sum of their least values. */
function kept(points: readonly Weighted[]): number[] {
  const least = points[0].values.map(() => Infinity);
  let total = 0;
  return [
    0,
    ...points.map(({ values, weight }) => {
      values.forEach((value, axis) => (least[axis] = Math.min(least[axis], value)));
      return (total += weight) * sumOf(least, Number);
    }),
  ];
}

function bestSplit<T>(points: readonly Point<T>[]): Split<T> {
  let best: Split<T> = { points, halves: [], gain: 0 };
  for (const axis of points[0].values.keys()) {
    const sorted = points.toSorted((a, b) => a.values[axis] - b.values[axis]);
    const [below, above] = [kept(sorted), kept(sorted.toReversed())];
    let [cut, most] = [0, best.gain];
    for (let at = 1; at < sorted.length; at++) {
      const gain = below[at] + above[sorted.length - at] - below[sorted.length];
      if (gain > most && sorted[at].values[axis] > sorted[at - 1].values[axis]) [cut, most] = [at, gain];
    }
    if (cut > 0) best = { points, halves: [sorted.slice(0, cut), sorted.slice(cut)], gain: most };
  }
  return best;
}

function merged<T extends Weighted>(items: readonly T[]): Point<T>[] {
  return groupBy(items, ({ values }) => values.join()).map((alike) => ({
    values: alike[0].values,
    weight: sumOf(alike, ({ weight }) => weight),
    items: alike,
  }));
}

/** Cuts `groups` further, until there are `most` classes or no cut gains more than `negligible`. */
export function roundDown<T extends Weighted>(groups: readonly (readonly T[])[], most: number, negligible = 0): T[][] {
  const classes = groups.filter(({ length }) => length > 0).map((items) => bestSplit(merged(items)));
  while (classes.length > 0 && classes.length < most) {
    const best = classes.reduce((a, b) => (b.gain > a.gain ? b : a));
    if (best.gain <= negligible) break;
    classes.splice(classes.indexOf(best), 1, ...best.halves.map(bestSplit));
  }
  return classes.map(({ points }) => points.flatMap(({ items }) => items));
}
