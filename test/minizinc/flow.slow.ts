import { test } from 'vitest';
import { seeds } from './comparisons.ts';
import { expectFlowBelowOptimum, expectFlowBelowSearch } from './flow-checks.ts';

test.each(seeds(1000, 300))('no flow is dearer than the optimum of a tiny cluster, seed %i', expectFlowBelowOptimum);
test.each(seeds(1000, 300))(
  'no flow is dearer than the search, with any features together, seed %i',
  expectFlowBelowSearch,
);
