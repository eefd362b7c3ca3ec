import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { generate } from '../experiments/bench/generate.ts';
import { instancesOf } from '../experiments/bench/instances.ts';
import { contributionsOf } from '../experiments/bench/stages.ts';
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

it('credits each gain to the stage that made it', () => {
  const progress = [
    { stage: 'bound', lowerBound: 20 },
    { stage: 'first-plan', score: 100, lowerBound: 20 },
    { stage: 'local-search', score: 70, lowerBound: 20 },
    { stage: 'placement-model', score: 70, lowerBound: 45 },
    { stage: 'schedule-model', score: 62, lowerBound: 45 },
    { stage: 'local-search', score: 60, lowerBound: 45 },
  ];
  expect(contributionsOf(progress)).toEqual({
    firstCost: 100,
    savedBySearch: 32,
    savedByModels: 8,
    cost: 60,
    firstBound: 20,
    raisedByModels: 25,
  });
});
