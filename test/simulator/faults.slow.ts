import { expect, it } from 'vitest';
import { stressCases } from '../support/stress.ts';

it.each(stressCases(1000))('$name survives 100 runs with faults', { timeout: 1_800_000 }, async ({ run }) => {
  expect(await run()).toEqual([]);
});
