import { expect, it } from 'vitest';
import { checkPlan } from '../../src/check/check-plan.ts';
import { compile } from '../../src/rules/compile.ts';
import { host, vm } from '../planner/clusters.ts';

const brokenRules = (cluster, rules, moves = []) => {
  const problem = compile(cluster, { rules });
  const actions = moves.map(([name, from, to, start], at) => {
    const end = start + problem.seconds.migrate[cluster.vms.findIndex((each) => each.name === name)];
    return { id: `${at}`, kind: 'migrate', vm: name, from, to, start, end, after: [] };
  });
  return checkPlan(problem, { actions, barriers: [] }, { timesOnly: true }).map(({ when, rule }) => `${when} ${rule}`);
};
const hosts = ['h0', 'h1', 'h2'].map((name) => host(name, 8));
const visit = [
  ['a', 'h0', 'h1', 0],
  ['a', 'h1', 'h2', 1000],
];

it.each([
  [4, []],
  [5, ['during capacity(memory)']],
])('judges a host with 4 GiB free that a VM of %i GiB only passes through', (size, expected) => {
  expect(brokenRules({ hosts, vms: [vm('a', size, 'h0'), vm('b', 4, 'h1')] }, [], visit)).toEqual(expected);
});

it('sees spread VMs meet in passing', () => {
  const vms = [vm('a', 1, 'h0'), vm('b', 1, 'h1')];
  expect(brokenRules({ hosts, vms }, [{ spread: ['a', 'b'] }], visit)).toEqual(['during spread(a, b)']);
});

it('judges each spread by itself, whatever those before it saw on the same hosts', () => {
  const vms = [vm('a', 1, 'h0'), vm('b', 1, 'h1'), vm('c', 1, 'h0')];
  const rules = ['ab', 'ac', 'bc', 'ca'].map((names) => ({ spread: names.split('') }));
  expect(brokenRules({ hosts, vms }, rules)).toEqual(['end spread(a, c)', 'end spread(c, a)']);
});

it('sees spread VMs in a group whose number is above that of any host', () => {
  const vms = [vm('a', 1, 'h0'), vm('b', 1, 'h1')];
  const spread = { name: 'pair', vms: ['a', 'b'], by: [[], [], [], ['h0', 'h1']] };
  expect(brokenRules({ hosts, vms }, [{ spread }])).toEqual(['end spread(pair)']);
});
