import { it } from 'vitest';
import { range } from '../../src/core/collections.ts';
import { expectCleanRuns } from './random-run.ts';

it.each(range(50).map((batch) => 100 * batch + 1))('100 random runs from seed %i are clean', (first) =>
  expectCleanRuns(first, 100),
);
