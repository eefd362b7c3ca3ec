import { expect, test } from 'vitest';
import { plan } from '../../src/index.ts';
import { host, vm } from '../planner/clusters.ts';
import { mostEven } from '../support/most-even.ts';
import { tinyCluster } from '../support/tiny-clusters.ts';

const alone = { engine: 'minizinc', timeLimitMs: 120_000 } as const;

test('the models alone find and prove the most even plan within the moves', async () => {
  const hosts = [host('h1', 32, { cpu: 8 }), host('h2', 16, { cpu: 8 })];
  const cluster = { hosts, vms: [vm('a', 8, 'h2'), vm('b', 4, 'h2', { cpu: 2 }), vm('c', 2, 'h2')] };
  const result = await plan(cluster, { balance: { maxMoves: 1 } }, alone);
  expect(result.plan).toMatchObject({ status: 'optimal', foundBy: 'placement-model', provedBy: 'placement-model' });
  expect([result.plan.score, result.plan.actions]).toMatchObject([1875, [{ vm: 'a' }]]);
});

test('their bound is within a hundredth of the truth, and never above', async () => {
  const { cluster, goal } = tinyCluster(2);
  const least = mostEven(cluster, goal, 3);
  const { score, lowerBound } = (await plan(cluster, { ...goal, balance: { maxMoves: 3 } }, alone)).plan;
  expect(score).toBe(least);
  expect([least - 1, least]).toContain(lowerBound);
});
