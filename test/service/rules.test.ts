import { describe, expect } from 'vitest';
import { policyRunnerOf } from '../../src/controller/decide/policy-runner.ts';
import { definePolicy, defineRule, useRule } from '../../src/index.ts';
import { OPERATOR, story, vm } from './world.ts';

const vms = [vm('x', 'a'), vm('y', 'b')];
const rules = [{ spread: { vms: ['x', 'y'], soft: true } }];

describe('a soft rule', () => {
  story('bends for a drain, is listed as bent, and is mended once after it', { vms }, { rules }, async (world) => {
    await world.engine.drains.drain('a', OPERATOR);
    await world.pass(3600);
    expect(world.done).toEqual(['migrate x']);
    expect(world.engine.rules.assess()[0].bent).toEqual({ message: 'x, y share b', breaches: 1 });
    expect(world.alarms()).toEqual([]);
    await world.engine.drains.giveBack('a', OPERATOR);
    await world.pass(60);
    expect(new Set(Object.values(await world.places())).size).toBe(2);
    await world.pass(3600);
    expect(world.done).toHaveLength(2);
    expect(world.engine.rules.assess()).toEqual([{ source: 'config', rule: rules[0] }]);
  });

  const packing = definePolicy({
    name: 'packing',
    decide: () => ({ improvements: [{ rules: [{ gather: ['x', 'y'] }], gain: 1e9 }] }),
  });
  story(
    "is not bent for a policy's improvement",
    { vms },
    { rules, policy: policyRunnerOf(packing) },
    async (world) => {
      await world.pass(3600);
      expect(world.done).toEqual([]);
    },
  );

  story(
    'and its opposite settle on the heavier',
    { vms },
    { rules: [{ spread: { vms: ['x', 'y'], soft: 500 } }] },
    async (world) => {
      await world.engine.rules.put('near', { gather: { vms: ['x', 'y'], soft: 900 } }, OPERATOR);
      await world.pass(3600);
      expect(world.done).toHaveLength(1);
      expect(world.engine.rules.assess().map(({ bent }) => bent?.breaches)).toEqual([1, undefined]);
    },
  );
});

story("a user's rule that throws raises an alarm, and can be removed", { vms }, {}, async (world) => {
  let isBroken = false;
  const fragile = defineRule({
    name: 'fragile',
    fields: {},
    expand() {
      if (isBroken) throw new Error('the licence server is gone');
      return [];
    },
  });
  useRule(fragile);
  await world.engine.rules.put('own', fragile.with({}), OPERATOR);
  isBroken = true;
  await world.pass(60);
  expect(world.alarms()).toEqual([expect.stringMatching(/fragile: the licence server is gone/)]);
  expect(world.engine.rules.assess()).toHaveLength(1);
  await world.engine.rules.remove('own', OPERATOR);
  await world.pass(60);
  expect(world.alarms()).toEqual([]);
});
