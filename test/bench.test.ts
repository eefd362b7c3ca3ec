import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { EVERYDAY_FAMILIES, everydayCluster } from '../experiments/bench/everyday/families.ts';
import { SHAPE_NAMES, shapedCluster } from '../experiments/bench/everyday/shapes.ts';
import { generate } from '../experiments/bench/generate.ts';
import { instancesOf } from '../experiments/bench/instances.ts';
import { readProblemFile } from '../src/index.ts';
import { scratchFolder } from './support/scratch.ts';

const { folder, write } = scratchFolder();
const bench = (...args) => promisify(execFile)(process.execPath, ['dist/experiments/bench/main.js', ...args]);

it('checks and costs the plans of vmshift and first-fit decreasing', async () => {
  const path = write('failure.json', generate('host-failure', 25, 1));
  const { stdout } = await bench(path, '--no-btrplace', '--time-limit', '120');
  const [ours, firstFit] = ['vmshift', 'FFD, evicting largest'].map((planner) =>
    stdout
      .split('\n')
      .map((line) => line.split(' | '))
      .find((cells) => cells[2] === planner),
  );
  // Every VM of the failed hosts can start at once, so the optimum is the sum of their boot times.
  const { problem } = await readProblemFile(path);
  const optimum = problem.seconds.start.reduce((sum, seconds, vm) => sum + (problem.origin[vm] < 0 ? seconds : 0), 0);
  expect([ours[5], ours[6], ours[8]]).toEqual([`${optimum}`, `${optimum}`, 'valid, optimal |']);
  expect([firstFit[5], firstFit[8]]).toEqual([`${optimum}`, 'valid |']);
});

it('strips clone attributes, and nothing else', async () => {
  const json = generate('load-increase', 10, 1);
  const cloned = structuredClone(json);
  cloned.model.attributes.vms[0].clone = true;
  const [instance] = instancesOf([write('cloned.json', cloned)], 1, folder);
  expect(instance).toMatchObject({ name: 'cloned', hosts: 10, vms: 60 });
  expect((await readProblemFile(instance.path)).instance.model).toEqual(json.model);
});

it.each([...EVERYDAY_FAMILIES, ...SHAPE_NAMES])(
  'generates %s as a valid cluster file, the same each time',
  async (name) => {
    const make = () => (SHAPE_NAMES.includes(name) ? shapedCluster(name, 12) : everydayCluster(name, 12, 5));
    const { cluster } = await readProblemFile(write(`${name}.json`, make()));
    expect(cluster.hosts).toHaveLength(12);
    expect(make()).toEqual(make());
  },
);

it('compares planners on the chosen family, size and seed', async () => {
  const { stdout } = await bench(...'everyday --family pair --hosts 4 --planner no-flags search'.split(' '));
  // Four VMs start in 6 s, and four more after them.
  expect(stdout).toMatch(/\| pair-4 \| 32 \| no-flags \|.*\| 72 \|.*\| valid/);
  expect(stdout).toMatch(/\| pair-4 \| 72 \(.*\) \| 72 \(.*\) \|/);
});

it('has the library and the controller solve the same problem as the command', async () => {
  const hosts = ['a', 'b'].map((name) => ({ name, cpu: 2, memory: '8GiB' }));
  const vm = (name, more) => ({ name, vcpus: 2, memory: '1GiB', ...more });
  const files = [
    // A migration takes 14 s, a suspend 35 s and a start 6 s.
    write('overload.json', { hosts, vms: [vm('x', { host: 'a' }), vm('y', { host: 'a' })] }),
    write('drain.json', { hosts, vms: [vm('x', { host: 'a' })], rules: [{ drain: 'a' }] }),
    write('switch.json', {
      hosts,
      vms: [vm('x', { host: 'a', job: 'old' }), vm('y', { job: 'new' })],
      jobs: [
        { name: 'old', want: 'sleeping' },
        { name: 'new', want: 'running' },
      ],
    }),
    write('instance.json', generate('host-failure', 25, 1)),
  ];
  const { stdout } = await bench('everyday', ...files, '--planner', 'library', 'controller');
  for (const [name, cost] of Object.entries({ overload: 14, drain: 14, switch: 41 }))
    expect(stdout).toMatch(new RegExp(`\\| ${name} \\| ${cost} \\(.*\\) \\| ${cost} \\(`));
  expect(stdout).toMatch(/\| instance \|.*\| controller \|.*not run: it cannot be stated to the controller/);
});

it('measures the unevenness that balancing leaves', async () => {
  const { stdout } = await bench(...'lopsided --hosts 4 --seed 2'.split(' '));
  const [before, after] = ['none', 'vmshift'].map((name) =>
    stdout
      .split('\n')
      .find((line) => line.includes(`| ${name} |`))
      .split(' | '),
  );
  expect([after[3], after[8]]).toEqual(['4', 'valid |']);
  expect(Number(after[7])).toBeLessThan(Number(before[7]));
});

it('says how to get the CP-SAT peer', async () => {
  await expect(bench('everyday', '--planner', 'cp-sat', '--python', 'false')).rejects.toThrow('pip install ortools');
});
