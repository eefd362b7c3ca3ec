import { expect, test } from 'vitest';
import { seeds } from '../minizinc/comparisons.ts';
import { compareSearchAndBounds, expectModelsFindOptimum } from './soft-comparisons.ts';

test('under soft rules the bounds are sound, and the search mostly finds the optimum', async () => {
  const { possible, found } = await compareSearchAndBounds(100, 300);
  expect(found).toBeGreaterThan(0.75 * possible);
}, 900_000);

test.each(seeds(100, 60))('under soft rules the models match an exhaustive search: seed %i', async (seed) => {
  await expectModelsFindOptimum(seed);
});
