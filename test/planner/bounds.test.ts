import { describe, expect, test } from 'vitest';
import { everydayCluster } from '../../experiments/bench/everyday/families.ts';
import { parseProblemFile } from '../../src/formats/problem-file.ts';
import { compile, plan } from '../../src/index.ts';
import { lowerBoundOf } from '../../src/planner/bounds/lower-bound.ts';
import { leastWaitAndSpan } from '../../src/planner/bounds/queues.ts';
import { refute } from '../../src/planner/bounds/refute.ts';
import { Random } from '../../src/core/random.ts';
import {
  bestBound,
  boundByHost,
  expectNoPlanBelowBounds,
  expectNoSearchBelowBounds,
  expectSoundBounds,
} from './bound-checks.ts';
import { host, searchOnly, vm } from './clusters.ts';
import { range } from '../../src/core/collections.ts';

const hostsOf = (...sizes) => sizes.map((size, at) => host(`h${at}`, size));
const slots = { maxMigrations: { perHost: 2 } };

test('no bound exceeds the optimum of a tiny cluster, and many meet it', () => {
  expect(expectSoundBounds(0, 60)).toBeGreaterThan(10);
});

test('no random plan beats a bound under the rarer rules', () => expectNoPlanBelowBounds(0, 60));

test('with any features together, the search beats no bound and meets many', () => {
  expect(expectNoSearchBelowBounds(0, 150)).toBeGreaterThan(20);
});

test('the least wait and span of a queue is that of the best of all orders', () => {
  const random = new Random(1);
  const best = (left, ends) =>
    left.length === 0
      ? Math.max(...ends)
      : Math.min(
          ...left.map(
            (seconds, at) =>
              ends[0] +
              best(
                left.toSpliced(at, 1),
                ends.with(0, ends[0] + seconds).sort((a, b) => a - b),
              ),
          ),
        );
  for (let round = 0; round < 60; round++) {
    const durations = Array.from({ length: 1 + random.below(6) }, () => random.pick([2, 3, 3, 5, 9, 20]));
    const count = 1 + random.below(3);
    expect(leastWaitAndSpan(durations, count)).toBe(best(durations, Array(count).fill(0)));
  }
});

// A VM of 1 GiB migrates in 14 s, starts in 6 s, is suspended in 35 s and resumes in 21 s.
describe('the bound knows about', () => {
  const three = ['a', 'b', 'c'].map((name) => vm(name, 1, 'h0'));
  const links = [{ name: 'uplink', hosts: ['h0'], bandwidthMbps: 10_000 }];
  const waiting = ['a', 'b', 'c'].map((name) => vm(name, 1, undefined, { job: name }));
  const chain = [{ name: 'a' }, { name: 'b', after: ['a'] }, { name: 'c', after: ['b'] }];
  test.each([
    ['slots', { hosts: hostsOf(1, 8, 8), vms: three }, { rules: [slots] }, 28],
    [
      'the slots of the one host that a drain leaves',
      { hosts: hostsOf(8, 8, 8, 8), vms: ['a', 'b', 'c'].map((name, at) => vm(name, 1, `h${at}`)) },
      { rules: [slots, { drain: ['h0', 'h1', 'h2'] }] },
      14 + 14 + 28,
    ],
    [
      'serialize',
      { hosts: hostsOf(8, 8), vms: three },
      { rules: [{ drain: 'h0' }, { serialize: ['a', 'b', 'c'] }] },
      14 + 28 + 42,
    ],
    [
      'maxOnline',
      { hosts: hostsOf(8, 16), vms: [...three, vm('big', 8, 'h1')] },
      { rules: [slots, { maxOnline: 1 }] },
      14 + 14 + 28 + 58,
    ],
    [
      'after',
      { hosts: hostsOf(8), vms: waiting, jobs: chain },
      { jobs: { a: 'running', b: 'running', c: 'running' } },
      6 + 12 + 18,
    ],
    [
      'a spare for N+1',
      { hosts: [host('h0', 8), host('h1', 8, { state: 'offline' })], vms: three },
      { rules: [{ nPlusOne: true }] },
      120,
    ],
    [
      'a refuge for N+1',
      { hosts: hostsOf(4, 4, 4), vms: [vm('big', 4, 'h0'), vm('a', 1, 'h1'), vm('b', 1, 'h2')] },
      { rules: [{ nPlusOne: true }] },
      14,
    ],
    [
      'traffic',
      { hosts: hostsOf(8, 8), vms: [three[0], vm('b', 1, 'h1')], links },
      { rules: [{ traffic: { vms: ['a', 'b'], weight: 50 } }] },
      14,
    ],
    [
      'a resume that waits for a suspend',
      { hosts: hostsOf(1), vms: [three[0], vm('b', 1, 'h0', { state: 'sleeping' })] },
      { vms: { a: 'sleeping', b: 'running' } },
      35 + 56,
    ],
  ])('%s', async (_, cluster: any, goal: any, optimum) => {
    expect(bestBound(compile(cluster, goal))).toBe(optimum);
    expect((await plan(cluster, goal, searchOnly())).plan).toMatchObject({ score: optimum, provedBy: 'bound' });
  });
});

test.each([
  ['hotspots', 0.9],
  ['affinity', 0.8],
  ['consolidate', 0.8],
  ['switch', 0.85],
])('on %s the bound is below the best plan, and near it', async (family: any, share) => {
  const text = JSON.stringify(everydayCluster(family, 12, 5));
  const { problem, cluster, goal } = await parseProblemFile({ path: 'cluster.json', text } as any);
  const { score } = (await plan(cluster, goal, searchOnly(100_000))).plan;
  const bound = Math.max(lowerBoundOf(problem), boundByHost(problem));
  expect(bound).toBeLessThanOrEqual(score);
  expect(bound).toBeGreaterThan(share * score);
});

test.each(['hotspots', 'affinity', 'consolidate'])('%s on four hosts is proved with no solver', async (family: any) => {
  for (const seed of [1, 2, 3]) {
    const text = JSON.stringify(everydayCluster(family, 4, seed));
    const { cluster, goal } = await parseProblemFile({ path: 'cluster.json', text } as any);
    expect((await plan(cluster, goal, searchOnly(2_000_000))).plan.status).toBe('optimal');
  }
});

test.each([1, 2])('the first plan for many hosts to power off has the queues of the bound, seed %i', async (seed) => {
  const text = JSON.stringify(everydayCluster('consolidate', 60, seed));
  const { cluster, goal } = await parseProblemFile({ path: 'cluster.json', text } as any);
  expect((await plan(cluster, goal, searchOnly())).plan).toMatchObject({ status: 'optimal', foundBy: 'first-plan' });
});

describe('refuted with no search', () => {
  const pair = [vm('a', 2, 'h0'), vm('b', 2, 'h1')];
  const trio = [...pair, vm('c', 2, 'h1')];
  const full = ['h0', 'h1'].flatMap((on) => Array.from({ length: 50 }, (_, at) => vm(`${on}-${at}`, 2, on)));
  const waiting = [vm('a', 1), vm('b', 1)];
  test.each([
    [/2 GiB in one piece 101 times/, hostsOf(101, 101), [...full, vm('new', 2)], [{ running: 'new' }]],
    [
      /gather\(a, b\) keeps a, b together, and spread\(a, b\)/,
      hostsOf(8, 8),
      pair,
      [{ gather: ['a', 'b'] }, { spread: ['a', 'b'] }],
    ],
    [
      /keeps a, c together/,
      hostsOf(8, 8),
      trio,
      [{ gather: ['a', 'b'] }, { gather: ['b', 'c'] }, { spread: ['a', 'c'] }],
    ],
    [/lonely\(a\) keeps them apart/, hostsOf(8, 8), pair, [{ gather: ['a', 'b'] }, { lonely: 'a' }]],
    [
      /keeps a, b, c together/,
      hostsOf(8, 8, 8),
      trio,
      [{ among: { vms: ['a', 'b', 'c'], by: [['h0', 'h1'], ['h2']] } }, { spread: ['a', 'b', 'c'] }],
    ],
    [/spread\(a, b\) and nPlusOne need 3 hosts/, hostsOf(64, 64), pair, [{ spread: ['a', 'b'] }, { nPlusOne: true }]],
    [/only 1 can be used under maxOnline/, hostsOf(8, 8), pair, [{ spread: ['a', 'b'] }, { maxOnline: 1 }]],
    [
      /have 3 GiB under maxOnline.*stay on but are to hold nothing/,
      hostsOf(3, 3, 3),
      pair,
      [{ drain: 'h0' }, { maxOnline: 2 }],
    ],
    [/h0, h1 must be on/, hostsOf(8, 8), pair, [{ root: ['a', 'b'] }, { maxOnline: 1 }]],
    [/the VMs of fence.* need 6 GiB/, hostsOf(4, 8), trio, [{ fence: { vms: ['a', 'b', 'c'], hosts: 'h0' } }]],
    [/need 3 of what maxVms/, hostsOf(8, 8), trio, [{ maxVms: 1 }]],
    [/wait for each other/, hostsOf(8), waiting, [{ running: ['a', 'b'] }, { seq: ['a', 'b'] }, { seq: ['b', 'a'] }]],
    [
      /2 VMs must leave h1, 1 at a time/,
      hostsOf(8, 8),
      trio,
      [{ drain: 'h1' }, { maxMigrations: { perHost: 1 } }, { deadline: { vms: ['b', 'c'], within: '30s' } }],
    ],
  ])('%s', (summary, hosts, vms, rules: any) => {
    expect(refute(compile({ hosts, vms }, { rules }))?.summary).toMatch(summary);
  });

  test.each([{ timeLimitMs: 0 }, searchOnly()])('and only the clashing rules are blamed, given %o', async (options) => {
    const rules = [slots, { root: 'c' }, { gather: ['a', 'b'] }, { maxVms: 5 }, { spread: ['a', 'b'] }];
    const result: any = await plan({ hosts: hostsOf(8, 8), vms: trio }, { rules }, options);
    expect(result).toMatchObject({ outcome: 'impossible', explanation: { rules: ['gather(a, b)', 'spread(a, b)'] } });
  });
});

test('starts that must wait for the room of stops are proved optimal at once', async () => {
  const hosts = range(40).map((at) => host(`n${at}`, 8, { cpu: 1 }));
  const leaving = range(30).map((at) => vm(`old${at}`, 1, `n${at}`));
  const arriving = range(32).map((at) => vm(`new${at}`, 1));
  const wanted = [...leaving.map(({ name }) => [name, 'terminated']), ...arriving.map(({ name }) => [name, 'running'])];
  const problem = compile({ hosts, vms: [...leaving, ...arriving] }, { vms: Object.fromEntries(wanted) });
  // Ten start at once, and 22 after a stop of 25 s.
  expect(lowerBoundOf(problem)).toBe(30 * 25 + 32 * 6 + 22 * 25);
});
