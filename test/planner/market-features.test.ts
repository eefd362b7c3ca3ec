import { expect, onTestFinished, test, vi } from 'vitest';
import { checkPlan } from '../../src/check/check-plan.ts';
import { costOf } from '../../src/core/plan.ts';
import { Random } from '../../src/core/random.ts';
import { compile } from '../../src/index.ts';
import { Budget } from '../../src/planner/budget.ts';
import { drain, tryFirstPlan } from '../../src/planner/first-plan.ts';
import { buildGraph } from '../../src/planner/graph/graph.ts';
import { Incumbent } from '../../src/planner/incumbent.ts';
import { relaxCpu } from '../../src/planner/problem/variants.ts';
import { Market } from '../../src/planner/search/market/market.ts';
import { crowdedCluster, searchOnly, vm } from './clusters.ts';

const { hosts, vms } = crowdedCluster(60, 2);
const firstOn = (index) => vms.find(({ host }) => host === hosts[index].name).name;
const problemWith = ({ rules = [], objective = 'cost', ...cluster }) =>
  compile({ hosts, vms, ...cluster }, { rules }, objective);
const spare = (state, more = {}) => ({ ...hosts[0], name: state, state, ...more });

function search(problem) {
  const sales = vi.spyOn(Market.prototype, 'routes').mockClear();
  onTestFinished(() => sales.mockRestore());
  const [incumbent, budget] = [new Incumbent(problem), new Budget(searchOnly(100_000))];
  const localSearch = drain(tryFirstPlan(problem, incumbent, budget, new Random(1), { triesPerVm: Infinity }));
  const firstCost = costOf(incumbent.best.steps);
  drain(localSearch.improve(budget));
  const { steps } = incumbent.best;
  expect(checkPlan(problem, buildGraph(problem, steps))).toEqual([]);
  return { steps, firstCost, hasTraded: sales.mock.calls.length > 0 };
}

test.each(
  Object.entries({
    'one slot on each host': () => problemWith({ rules: [{ maxMigrations: { perHost: 1 } }] }),
    'relaxed CPU': () => relaxCpu(problemWith({})),
    'hosts that are offline, unreachable or without memory': () =>
      problemWith({
        hosts: [
          ...hosts,
          spare('offline', { memoryMiB: 4096 }),
          spare('unreachable'),
          spare('online', { memoryMiB: 0 }),
        ],
        vms: [...vms, vm('lost', 1, 'unreachable')],
      }),
    'hard and soft rules on some VMs': () =>
      problemWith({
        rules: [
          { root: [firstOn(0)] },
          { spread: [1, 2, 3].map(firstOn) },
          { gather: { vms: [4, 5].map(firstOn), soft: true } },
          { maxVms: { hosts: [hosts[6].name], count: 20 } },
        ],
      }),
    'VMs that stop, suspend, start and resume': () =>
      problemWith({
        vms: [...vms, vm('new', 1, undefined, { cpu: 0 }), vm('asleep', 1, hosts[2].name, { state: 'sleeping' })],
        rules: [{ killed: [firstOn(0)] }, { sleeping: [firstOn(1)] }, { running: ['new', 'asleep'] }],
      }),
  }),
)('a search that trades improves on its first plan, with %s', (_, problemOf) => {
  const { steps, firstCost, hasTraded } = search(problemOf());
  expect(hasTraded).toBe(true);
  expect(costOf(steps)).toBeLessThan(firstCost);
});

test.each([
  ['another objective', { objective: 'migrations' }],
  ['a limit on the whole cluster', { rules: [{ maxMigrations: { perCluster: 20 } }] }],
])('there is no market under %s', (_, more) => {
  expect(search(problemWith(more)).hasTraded).toBe(false);
});

test('under a work budget, a search that trades gives one plan however the clock runs', () => {
  const problem = problemWith({});
  const first = search(problem);
  let nowMs = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => (nowMs += 1000));
  onTestFinished(() => clock.mockRestore());
  expect(first.hasTraded).toBe(true);
  expect(search(problem)).toEqual(first);
});
