import { describe, expect, test } from 'vitest';
import { checkPlan } from '../../src/check/check-plan.ts';
import { compile, plan } from '../../src/index.ts';
import { host, moves, searchOnly, vm } from '../planner/clusters.ts';

const survives = (sizes, vms, rule) => {
  const hosts = sizes.map((size, at) => host(`h${at}`, size));
  const problem = compile({ hosts, vms }, { rules: [rule, { nPlusOne: true }] });
  return checkPlan(problem, { actions: [], barriers: [] }).length === 0;
};
const apart = [vm('a', 4, 'h0'), vm('b', 4, 'h1')];
const together = [vm('a', 4, 'h0'), vm('b', 4, 'h0')];
const racks = [
  ['h0', 'h1'],
  ['h2', 'h3'],
];

describe('a restart keeps', () => {
  test.each([
    ['spread', apart, { spread: ['a', 'b'] }, [8, 8], [8, 8, 4]],
    ['lonely', apart, { lonely: ['a'] }, [8, 8], [8, 8, 4]],
    ['split', apart, { split: [['a'], ['b']] }, [8, 8], [8, 8, 4]],
    ['maxVms', apart, { maxVms: 1 }, [8, 8], [8, 8, 4]],
    ['gather', together, { gather: ['a', 'b'] }, [8, 4, 4], [8, 4, 8]],
    ['among', apart, { among: { vms: ['a', 'b'], by: racks } }, [4, 4, 8, 8], [8, 8, 1, 1]],
    [
      'spread by rack',
      [apart[0], vm('b', 4, 'h2')],
      { spread: { vms: ['a', 'b'], by: racks } },
      [8, 1, 8, 8],
      [4, 4, 4, 4],
    ],
    ['runningCapacity', apart, { runningCapacity: { hosts: ['h1', 'h2'], count: 1 } }, [8, 8, 8], [8, 8, 8, 4]],
  ])('%s', (_, vms, rule, tooFew, enough) => {
    expect(survives(tooFew, vms, { root: 'a' })).toBe(true);
    expect(survives(tooFew, vms, rule)).toBe(false);
    expect(survives(enough, vms, rule)).toBe(true);
  });
});

test('the search clears a host on which spread VMs could restart', async () => {
  const hosts = [host('h0', 16), host('h1', 16), host('h2', 5)];
  const rules = [{ spread: ['a', 'b'] }, { nPlusOne: true }];
  const result = await plan({ hosts, vms: [...apart, vm('c', 2, 'h2')] }, { rules }, searchOnly());
  expect(moves(result.plan)).toEqual([expect.stringMatching(/^migrate c h2/)]);
});
