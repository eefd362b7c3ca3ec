import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { shapedCluster } from '../../experiments/bench/everyday/shapes.ts';
import { runCli } from '../support/cli.ts';
import { describeWith } from '../support/requires.ts';
import { scratchFolder } from '../support/scratch.ts';

const { folder, write } = scratchFolder();
let exports = 0;

async function exported(file, ...flags) {
  const cwd = join(folder, `new ${exports++}`, 'model');
  const { status, stdout } = await runCli(['plan', file, '--format=json', '--export-model', cwd, ...flags]);
  /** The optimal objective, as MiniZinc itself reports it. */
  const solve = async (model) => {
    const args = ['--output-mode', 'json', '--output-objective', `${model}.mzn`, `${model}.dzn`];
    const { stdout: answer } = await promisify(execFile)('minizinc', args, { cwd });
    if (answer.includes('=====UNSATISFIABLE=====')) return 'impossible';
    expect(answer).toContain('==========');
    return JSON.parse(answer.split('----------')[0])._objective;
  };
  return { status, plan: stdout && JSON.parse(stdout), solve, cwd };
}

const host = (name, more = {}) => ({ name, cpu: 2, memory: '8GiB', ...more });
const vm = (name, on, more = {}) => ({ name, host: on, vcpus: 2, cpu: 2, memory: '1GiB', ...more });

describeWith({ programs: ['minizinc'], install: 'apt-get install minizinc' }, 'exported models', () => {
  test.each([
    ['cost', 370],
    ['makespan', 185],
    ['migrations', 3],
  ])('have the score as their objective under %s', async (objective, score) => {
    const { plan, solve } = await exported('examples/swap.yaml', '--objective', objective);
    expect([plan.score, await solve('schedule')]).toEqual([score, score]);
    const bound = await solve('placement');
    expect(bound).toBeGreaterThan(0);
    expect(bound).toBeLessThanOrEqual(score);
  });

  test('have the score as their objective under balance, or a hundredth of a point less', async () => {
    const vms = [vm('a', 'x', { cpu: 1 }), vm('b', 'x', { cpu: 0.5, memory: '3GiB' }), vm('c', 'x', { cpu: 0.25 })];
    const file = write('balance.json', { hosts: [host('x'), host('y'), host('z')], vms });
    const { plan, solve } = await exported(file, '--objective=balance', '--max-moves=1', '--time-limit=2m');
    for (const model of ['schedule', 'placement']) expect([plan.score - 1, plan.score]).toContain(await solve(model));
  });

  test('are solved under balance where the hosts differ and the moves are not capped', async () => {
    const hosts = ['32GiB', '32GiB', '16GiB'].map((memory, at) => host(`h${at}`, { cpu: 8, memory }));
    const vms = [8, 8, 2, 4].map((gib, at) => vm(`v${at}`, 'h0', { cpu: gib === 8 ? 2 : 1, memory: `${gib}GiB` }));
    const { plan, solve } = await exported(
      write('uneven.json', { hosts, vms }),
      '--objective=balance',
      '--time-limit=2m',
    );
    expect([await solve('schedule'), await solve('placement')]).toEqual([plan.score, plan.score]);
  });

  test('have no solution when the goal is impossible', async () => {
    const { status, solve } = await exported('examples/impossible.yaml');
    expect([status, await solve('schedule')]).toEqual([3, 'impossible']);
  });

  test('let CPU be exceeded in passing when the plan has to, whatever the names', async () => {
    const odd = 'a" */ horizon = 0; %';
    const rules = [{ ban: { vms: [odd], hosts: ['x'] } }, { ban: { vms: ['b'], hosts: ['y'] } }];
    const file = write('cpu.json', { hosts: [host('x'), host('y')], vms: [vm(odd, 'x'), vm('b', 'y')], rules });
    const { plan, solve, cwd } = await exported(file);
    expect([plan.cpuExceededInPassing, await solve('schedule')]).toEqual([true, plan.score]);
    expect(readFileSync(join(cwd, 'schedule.dzn'), 'utf8')).toContain(`% Vm 1: ${JSON.stringify(odd)}\n`);
  });

  test('score 0 when there is nothing to do', async () => {
    const { solve } = await exported(write('empty.json', { hosts: [host('x')], vms: [] }));
    expect([await solve('schedule'), await solve('placement')]).toEqual([0, 0]);
  });
});

const crowd = Array.from({ length: 20 }, (_, at) => vm(`v${at}`, `h${at}`));
const spreadAt = (soft) =>
  write(`soft-${soft}.json`, {
    hosts: crowd.map((each) => host(each.host)),
    vms: crowd,
    rules: [{ spread: { vms: crowd.map(({ name }) => name), soft } }],
  });

test('--export-model takes penalties that 32 bits can add up', async () => {
  expect(await exported(spreadAt(1000))).toMatchObject({ status: 0, plan: { score: 0 } });
});

test.each([
  ['penalties that overflow 32 bits', spreadAt(1_000_000), folder, 'count in 32 bits; lower their weights'],
  ['a file in place of the folder', 'examples/swap.yaml', write('file', ''), 'cannot write to it as a folder'],
  ['a problem that is too large', write('large.json', shapedCluster('serial', 500)), folder, '1,500,000 pairs'],
])('--export-model refuses %s before planning', async (_, file, target, message) => {
  const { status, stdout, stderr } = await runCli(['plan', file, '--export-model', target]);
  expect([status, stdout]).toEqual([2, '']);
  expect(stderr).toContain(message);
});
