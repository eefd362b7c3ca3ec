// For each primitive, a cluster whose optimum it changes. A migration takes a second for each GiB.
import { expect, test } from 'vitest';
import { compile } from '../../src/rules/compile.ts';
import { GiB, host, moves, vm } from '../planner/clusters.ts';
import { modelsAlone, verdictOf } from './models-alone.ts';

const fixed = (seconds) => ({ seconds, secondsPerGiB: 0 });
const durations = {
  start: fixed(1),
  stop: fixed(2),
  migrate: { seconds: 0, secondsPerGiB: 1 },
  suspendLocal: fixed(2),
  suspendRemote: fixed(5),
  resumeLocal: fixed(1),
  resumeRemote: fixed(9),
  powerOn: fixed(3),
  powerOff: fixed(2),
};
const hosts = [host('x', 8), host('y', 8), host('z', 8)];
const to = (name, place) => ({ fence: { vms: [name], hosts: [place] } });
/** Left alone, a and b swap hosts at once, for a cost of 1 + 3. */
const swap = { vms: [vm('a', 1, 'x'), vm('b', 3, 'y')], rules: [to('a', 'y'), to('b', 'x')] };
/** Left alone, a follows b onto its host at once, for a cost of 1 + 3. */
const chase = { vms: swap.vms, rules: [to('a', 'y'), to('b', 'z')] };
const under = (base, ...rules) => ({ ...base, rules: [...base.rules, ...rules] });
const oneOffline = [host('x', 8), host('y', 8, { state: 'offline' })];

const CASES: Record<string, [any, number | 'impossible']> = {
  allowedHosts: [swap, 1 + 3],
  pinned: [under(swap, { root: ['a'] }), 'impossible'],
  'pinned, frozen': [{ vms: [vm('a', 1, 'x', { frozen: 'backup' })], wanted: { a: 'terminated' } }, 'impossible'],
  'limit on a host': [under(chase, { maxVms: 1 }), 3 + 4],
  'limit on a group, which a move inside does not enter': [
    {
      vms: [...swap.vms, vm('c', 2, 'z')],
      rules: [...chase.rules, to('c', 'x'), { runningCapacity: { hosts: ['x', 'y'], count: 2, continuous: true } }],
    },
    1 + 3 + 5,
  ],
  'sameGroup, throughout': [
    {
      vms: [vm('a', 1, 'x'), vm('b', 3, 'x')],
      rules: [to('a', 'y'), { gather: { vms: ['a', 'b'], continuous: true } }],
    },
    'impossible',
  ],
  sameGroup: [{ vms: swap.vms, rules: [{ gather: ['a', 'b'] }, { ban: { vms: ['a'], hosts: ['y'] } }] }, 3],
  'disjoint, throughout': [under(chase, { spread: ['a', 'b'] }), 3 + 4],
  'disjoint from all others': [
    { vms: [vm('a', 3, 'x'), vm('b', 1, 'x'), vm('c', 1, 'x')], rules: [{ lonely: ['a'] }] },
    2,
  ],
  hostPower: [{ hosts: oneOffline, vms: [vm('a', 1, 'x')], rules: [{ offline: 'x' }] }, 3 + 4 + 6],
  poweredLimit: [{ vms: swap.vms, rules: [{ maxOnline: 1 }] }, 2 + 1 + 3],
  'poweredLimit, throughout': [
    {
      hosts: [...oneOffline, host('z', 8)],
      vms: [vm('a', 1, 'x')],
      rules: [to('a', 'y'), { maxOnline: { count: 2, continuous: true } }],
    },
    2 + 5 + 6,
  ],
  failover: [{ hosts: oneOffline, vms: [vm('a', 1, 'x')], rules: [{ nPlusOne: true }] }, 3],
  'order of migrations': [under(swap, { precedence: { first: ['b'], second: ['a'] } }), 3 + 4],
  'order of state changes': [
    { vms: [vm('a', 1, 'x'), vm('b', 1)], wanted: { a: 'terminated', b: 'running' }, rules: [{ seq: ['a', 'b'] }] },
    2 + 3,
  ],
  migrationLimit: [under(swap, { maxMigrations: { perHost: 1 } }), 1 + 4],
  timeWindow: [under(swap, { serialize: ['a', 'b'] }, { noDelay: ['b'] }), 3 + 4],
  'timeWindow, too short': [under(chase, { maxVms: 1 }, { deadline: { vms: ['a'], within: '3s' } }), 'impossible'],
  synchronised: [under(swap, { sync: ['a', 'b'] }), 3 + 3],
  preference: [{ vms: swap.vms, preferences: [{ vms: ['a', 'b'], hosts: ['z'], weight: 2 }] }, 1 + 2],
  'traffic, over a link at half speed': [
    {
      vms: swap.vms,
      links: [{ name: 'up', hosts: ['x'], bandwidthMbps: 4400 }],
      rules: [{ traffic: { vms: ['a', 'b'], weight: 5 } }],
    },
    2,
  ],
  'a link that carries one migration': [{ ...swap, links: [{ name: 'up', hosts: ['x'], bandwidthMbps: 9000 }] }, 1 + 4],
  'a full image store': [
    {
      hosts: [host('x', 8, { imageCapacityMiB: GiB }), host('y', 8)],
      vms: [vm('a', 4, 'x')],
      wanted: { a: 'sleeping' },
    },
    5,
  ],
  'a local resume, then a migration': [
    {
      hosts: [host('x', 2), host('y', 2)],
      vms: [vm('a', 1, 'x', { state: 'sleeping' })],
      wanted: { a: 'running' },
      rules: [{ offline: 'x' }],
    },
    1 + 2 + 4,
  ],
};

const problemOf = ({ rules, wanted, preferences, ...cluster }: any, objective?) =>
  compile({ hosts, durations, ...cluster }, { rules, preferences, vms: wanted }, objective);

test.each(Object.entries(CASES))('%s', async (_, [input, optimum]) => {
  expect(verdictOf(await modelsAlone(problemOf(input)))).toBe(optimum);
});

test.each(['makespan', 'migrations'])('cost breaks ties under the objective %s', async (objective) => {
  const input = under({ ...chase, vms: [...chase.vms, vm('idle', 1, 'z'), vm('c', 1, 'z')] }, to('c', 'x'), {
    spread: ['a', 'b'],
  });
  const { best } = await modelsAlone(problemOf(input, objective));
  expect(moves(best!.graph)).toEqual(['migrate c z x', 'migrate b y z', 'migrate a x y']);
  expect(best!.cost).toBe(1 + 3 + 4);
});
