import { describe, test } from 'vitest';
import { expectExhaustiveOptimum, expectNoLuckierPlan, OBJECTIVES, seeds } from './comparisons.ts';

describe.each(OBJECTIVES)('%s', (objective) => {
  test.each(seeds(0, 96))('the models match an exhaustive search on seed %i', (seed) =>
    expectExhaustiveOptimum(seed, objective),
  );
});

test.each(seeds(0, 150))('the models agree with the checker on odd cluster %i', expectNoLuckierPlan);
