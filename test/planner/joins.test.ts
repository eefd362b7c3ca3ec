import { expect, test } from 'vitest';
import { checkPlan } from '../../src/check/check-plan.ts';
import { sleep } from '../../src/controller/clock.ts';
import { parsePlanFile } from '../../src/formats/plan-file.ts';
import { compile, plan } from '../../src/index.ts';
import { execute } from '../support/execute.ts';
import { failed, label, loopBed } from '../support/loop-bed.ts';
import { host, searchOnly, vm } from './clusters.ts';

async function pair(size, state = {}) {
  const members = (job, more) =>
    Array.from({ length: size }, (_, at) => vm(`${job}${at}`, 1, undefined, { job, ...more }));
  const cluster: any = {
    hosts: [host('h', 4 * size, { cpu: 4 * size })],
    vms: [...members('a', state), ...members('b', {})],
    jobs: [{ name: 'a' }, { name: 'b', after: ['a'] }],
  };
  const goal: any = { jobs: { a: 'running', b: 'running' } };
  return { cluster, problem: compile(cluster, goal), plan: (await plan(cluster, goal, searchOnly(1000))).plan };
}

test('small jobs in order list their dependencies directly', async () => {
  const { plan: found } = await pair(3);
  expect(found.joins).toBeUndefined();
  expect(found.actions.at(-1).after).toEqual(['a1', 'a2', 'a3']);
});

test.each([{}, { state: 'sleeping', host: 'h' }])('a large job follows another through one join: %o', async (state) => {
  const { plan: found, problem } = await pair(100, state);
  expect(found.joins.map(({ actions }) => actions.length)).toEqual([100]);
  expect(found.actions.flatMap(({ after }) => after)).toEqual(Array(100).fill('j1'));
  const { graph } = parsePlanFile({ path: 'plan.json', text: JSON.stringify(found) } as any, { problem } as any);
  expect(checkPlan(problem, graph)).toEqual([]);
});

test('the checker takes a join for its actions, and nothing more', async () => {
  const { plan: found, problem } = await pair(40);
  const [{ actions }] = found.joins;
  const faultsWith = (joins) => checkPlan(problem, { ...found, joins }).map(({ message }) => message)[0];
  expect(faultsWith([{ id: 'j1', actions: actions.slice(1) }])).toMatch(
    /must wait for start a0 .*does not depend on it/,
  );
  expect(faultsWith([{ id: 'j1', actions: [...actions, 'a80'] }])).toMatch(/waits for/);
  expect(faultsWith([{ id: 'j1', actions: [...actions, 'j1'] }])).toBe('join j1 lists the unknown action j1');
  expect(faultsWith([{ id: 'a1', actions }])).toMatch(/has the id of an action/);
  expect(faultsWith(undefined)).toMatch(/waits for the unknown action j1/);
  const spelt = found.actions.map((action) => ({ ...action, after: action.after.length > 0 ? actions : [] }));
  expect(checkPlan(problem, { actions: spelt, barriers: [] })).toEqual([]);
});

test('nothing passes a join before its slowest action, or after a failed one', async () => {
  const { plan: found, cluster } = await pair(40);
  const run = async (meddle) => {
    const bed = loopBed(cluster);
    bed.meddle = (operation, carryOut) => (label(operation) === 'start a7' ? meddle(bed, carryOut) : undefined);
    await bed.clock.run(execute(found, { ...bed, cluster }));
    return bed.log.filter((line) => line.includes('start b')).map((line) => parseInt(line));
  };
  const starts = await run((bed, carryOut) => sleep(bed.clock, 20_000).then(carryOut));
  expect(starts).toHaveLength(40);
  expect(Math.min(...starts)).toBeGreaterThanOrEqual(26);
  expect(await run(() => failed())).toEqual([]);
});
