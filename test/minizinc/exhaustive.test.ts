import { test } from 'vitest';
import { FAMILY_NAMES } from '../support/tiny-clusters.ts';
import { expectExhaustiveOptimum, expectNoLuckierPlan, OBJECTIVES, seeds } from './comparisons.ts';

// Every family twice, under two of the three objectives.
const cases = seeds(3 * FAMILY_NAMES.length, 2 * FAMILY_NAMES.length).map((seed) => ({
  seed,
  family: FAMILY_NAMES[seed % FAMILY_NAMES.length],
  objective: OBJECTIVES[(seed + Math.floor(seed / FAMILY_NAMES.length)) % OBJECTIVES.length],
}));

test.each(cases)('the models match an exhaustive search: $family, $objective, seed $seed', ({ seed, objective }) =>
  expectExhaustiveOptimum(seed, objective),
);

test.each(seeds(0, 6))('the models agree with the checker on odd cluster %i', expectNoLuckierPlan);
