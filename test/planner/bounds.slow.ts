import { test } from 'vitest';
import { seeds } from '../minizinc/comparisons.ts';
import {
  expectModelsAdmitSearch,
  expectModelsBelowSearch,
  expectNoPlanBelowBounds,
  expectNoSearchBelowBounds,
  expectSoundBounds,
} from './bound-checks.ts';

const firsts = [1000, 2000, 3000, 4000];

test.each(firsts)('no bound exceeds the optimum, from seed %i', (first) => void expectSoundBounds(first, 300));
test.each(firsts)('no random plan beats a bound, from seed %i', (first) => expectNoPlanBelowBounds(first, 300));
test.each(firsts)('the search beats no bound, from seed %i', (first) => void expectNoSearchBelowBounds(first, 1000));
test.each(seeds(100, 200))('both models admit the plan of the search, on seed %i', (seed) =>
  expectModelsAdmitSearch(seed),
);
test.each(seeds(100, 200))('no model outbids the search, on seed %i', (seed) =>
  expectModelsBelowSearch(seed, { timeLimitMs: 10_000 }),
);
