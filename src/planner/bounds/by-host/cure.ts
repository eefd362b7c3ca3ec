import { getOrCreate, memoize } from '../../../core/collections.ts';
import type { Problem } from '../../../core/problem.ts';
import { decompose } from './decompose.ts';
import { HostSearch, type Outcome } from './host-search.ts';
import { measuresFor } from './valuations.ts';

const curesOf = memoize((problem: Problem) => ({
  // With no tolls, sizes play no part.
  whole: decompose(problem, { most: 1 }),
  byHost: new Map<number, Outcome | undefined>(),
}));

/** A host's cheapest departures with their waits, if room elsewhere were no object. Nothing if rules give it a choice. */
export function cheapestCureOf(problem: Problem, host: number): Outcome | undefined {
  const { whole, byHost } = curesOf(problem);
  return getOrCreate(byHost, host, () => {
    const part = whole.partOf(host);
    if (part.alternatives.length !== 1 || part.gatherings.length > 0) return undefined;
    const noTolls = new Float64Array(whole.sizes.length);
    const search = new HostSearch(whole, part, part.alternatives[0]);
    return search.solve(noTolls, measuresFor(whole.sizes, part.room.length), Infinity);
  });
}
