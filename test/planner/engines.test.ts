// Both engines, through the public entry point, against a search of every schedule.
import { beforeAll, describe, expect, test } from 'vitest';
import { InputError, plan } from '../../src/index.ts';
import { exhaustive } from '../support/exhaustive.ts';
import { PHENOMENA, phenomenaOf } from '../support/phenomena.ts';
import { tinyCluster } from '../support/tiny-clusters.ts';
import { host, vm } from './clusters.ts';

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

test.each(['migrations', 'makespan'] as const)(
  'cost breaks the ties of %s, though the first plan is proved',
  async (objective) => {
    // Under makespan, the evacuation of `slow` sets the score whichever of the others moves.
    const cluster = {
      hosts: [host('n1', 64), host('n2', 128), host('n3', 64)],
      vms: [vm('small', 1, 'n1'), vm('big', 32, 'n1'), vm('slow', 48, 'n3')],
    };
    for (const spread of [
      ['small', 'big'],
      ['big', 'small'],
    ]) {
      const result = await plan(cluster, { rules: [{ spread }, { drain: 'n3' }] }, { objective });
      expect(result.plan).toMatchObject({ status: 'optimal', cost: 14 + 625 });
    }
  },
);

test.each([
  [{ timeLimitMs: '5s' }, 'timeLimitMs must be a number'],
  [{ maxTimeMs: NaN }, 'maxTimeMs must be a number'],
  [{ work: { iterations: 1000 } }, 'work.solves must be a number'],
])('the budget %o is refused', async (options: any, message) => {
  await expect(plan({ hosts: [host('n1', 8)], vms: [] }, {}, options)).rejects.toThrow(new InputError(message));
});
