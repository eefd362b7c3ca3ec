import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { generate } from '../experiments/bench/generate.ts';
import { describeWith } from './support/requires.ts';
import { scratchFolder } from './support/scratch.ts';

const { folder, write } = scratchFolder();
const run = promisify(execFile);

describeWith(
  { programs: ['javac', 'mvn'], install: 'apt-get install default-jdk-headless maven' },
  'the BtrPlace harness',
  () => {
    it("has each side's checker accept the other's plans", async () => {
      const path = write('failure.json', generate('host-failure', 25, 1));
      const { stdout } = await run(process.execPath, ['dist/experiments/bench/main.js', path, '--time-limit', '15']);
      expect(stdout.match(/\| valid(, optimal)? \|/g)).toHaveLength(7);
    });

    it('refuses a plan that leaves a node overloaded', async () => {
      const { prepareHarness } = await import('../dist/experiments/bench/btrplace.js');
      const [java, ...args] = prepareHarness(folder);
      const { model, ...rest } = generate('load-increase', 25, 1);
      model.views[0].nodes[0] = 1;
      const files = [
        write('full.json', { ...rest, model, constraints: [] }),
        write('plan.json', { origin: model, actions: [] }),
      ];
      await expect(run(java, [...args, 'check', ...files])).rejects.toThrow('the end breaks resourceCapacity');
    });
  },
);
