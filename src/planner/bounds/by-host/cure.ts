import { memoize } from '../../../core/collections.ts';
import type { Problem } from '../../../core/problem.ts';
import { decompose } from './decompose.ts';
import { HostSearch, type Outcome } from './host-search.ts';
import { measuresFor } from './valuations.ts';

// With no tolls, sizes play no part.
const decompositionOf = memoize((problem: Problem) => decompose(problem, { most: 1 }));

/** A host's cheapest departures with their waits, if room elsewhere were no object. Nothing if rules give it a choice. */
export function cheapestCureOf(problem: Problem, host: number): Outcome | undefined {
  const whole = decompositionOf(problem);
  const part = whole.partOf(host);
  if (part.alternatives.length !== 1 || part.gatherings.length > 0) return undefined;
  const noTolls = new Float64Array(whole.sizes.length);
  const search = new HostSearch(whole, part, part.alternatives[0]);
  return search.solve(noTolls, measuresFor(whole.sizes, part.room.length), Infinity);
}
