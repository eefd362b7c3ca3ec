// Both engines, through the public entry point, against a search of every schedule.
import { beforeAll, describe, expect, test } from 'vitest';
import { plan } from '../../src/index.ts';
import { exhaustive } from '../support/exhaustive.ts';
import { PHENOMENA, phenomenaOf } from '../support/phenomena.ts';
import { tinyCluster } from '../support/tiny-clusters.ts';

/** The first seed to show each phenomenon. */
const SEEDS = [0, 1, 5, 7, 8, 10, 13, 14, 17, 18, 29];

describe('tiny clusters', () => {
  const cases = new Map();
  beforeAll(() => {
    for (const seed of SEEDS) {
      const { cluster, goal } = tinyCluster(seed);
      cases.set(seed, { cluster, goal, optimum: exhaustive(cluster, goal) });
    }
  });

  test('show every phenomenon between them', () => {
    const seen = new Set(
      [...cases.values()].flatMap(({ cluster, goal, optimum }) => phenomenaOf(cluster, goal, optimum)),
    );
    expect([...seen].sort()).toEqual(PHENOMENA.toSorted());
  });

  describe.each(['auto', 'minizinc'])('engine %s', (engine) => {
    test.each(SEEDS)('proves the optimum of seed %i', async (seed) => {
      const { cluster, goal, optimum } = cases.get(seed);
      const result = await plan(cluster, goal, { engine, timeLimitMs: 170_000 });
      const { score, cpuExceededInPassing } = optimum;
      expect(result).toMatchObject(
        optimum === 'impossible'
          ? { outcome: 'impossible' }
          : { plan: { status: 'optimal', score, cpuExceededInPassing } },
      );
    });
  });
});
