import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { InputError } from '../../src/core/input-error.ts';
import { Budget } from '../../src/planner/budget.ts';
import { Incumbent } from '../../src/planner/incumbent.ts';
import { decideFeasibility } from '../../src/planner/minizinc/feasibility.ts';
import { runModels } from '../../src/planner/minizinc/run-models.ts';
import { compile } from '../../src/rules/compile.ts';
import { crowdedCluster, host, vm } from '../planner/clusters.ts';
import { exhaustive } from '../support/exhaustive.ts';
import { describeWith } from '../support/requires.ts';
import { tinyCluster } from '../support/tiny-clusters.ts';
import { AMPLE, modelsAlone, verdictOf } from './models-alone.ts';

/** No solver settles this within the tests' time limit, so a test that returns was not left waiting for one. */
const hard = () => compile(crowdedCluster(40, 1), {});

/** Two VMs that must swap hosts, each of which holds one. */
const swap = (...more) =>
  compile(
    { hosts: [host('x', 2), host('y', 2), ...more], vms: [vm('a', 2, 'x'), vm('b', 2, 'y')] },
    { rules: [{ fence: { vms: ['a'], hosts: ['y'] } }, { ban: { vms: ['b'], hosts: ['y'] } }] },
  );

afterEach(() => void vi.unstubAllEnvs());

describe('a solve', () => {
  test('ends at the deadline', async () => {
    const budget = new Budget({ timeLimitMs: 1500 });
    const incumbent = new Incumbent(hard());
    await runModels(incumbent, budget, { seed: 1, workers: 2 });
    expect([budget.expired, incumbent.settled]).toEqual([true, false]);
  });

  test('ends when it is aborted', async () => {
    const incumbent = await modelsAlone(hard(), { timeLimitMs: 3_600_000, signal: AbortSignal.timeout(1500) });
    expect(incumbent.settled).toBe(false);
  });

  test('ends when another stage settles the problem', async () => {
    const incumbent = new Incumbent(hard());
    setTimeout(() => incumbent.raiseBound(Infinity, 'bound'), 500);
    await runModels(incumbent, new Budget({ timeLimitMs: 3_600_000 }), { seed: 1, workers: 1 });
    expect(incumbent.boundBy).toBe('bound');
  });

  test('leaves nothing that keeps the process alive', async () => {
    const from = (path) => JSON.stringify(new URL(path, import.meta.url).href);
    const script = `
      const [{ modelsAlone }, { crowdedCluster }, { compile }] = await Promise.all(
        [${from('models-alone.ts')}, ${from('../planner/clusters.ts')}, ${from('../../src/rules/compile.ts')}].map((url) => import(url)));
      await modelsAlone(compile(crowdedCluster(40, 1), {}), { timeLimitMs: 3600000, signal: AbortSignal.timeout(1500) });
      console.log('returned');`;
    const loader = new URL('../support/typescript.mjs', import.meta.url).href;
    const { stdout, stderr } = await promisify(execFile)(process.execPath, [
      '--import',
      loader,
      '-e',
      `(async () => {${script}})()`,
    ]);
    expect({ stdout, stderr }).toEqual({ stdout: 'returned\n', stderr: '' });
  });
});

describe('decideFeasibility', () => {
  test('tells a cycle with a pivot from one without', async () => {
    expect(await decideFeasibility(swap(), new Budget(AMPLE), {})).toBe('impossible');
    expect(await decideFeasibility(swap(host('z', 2)), new Budget(AMPLE), {})).toBe('feasible');
  });

  test('does not guess when it has no budget', async () => {
    const work = { iterations: 0, solves: 0, failsPerSolve: 0 };
    expect(await decideFeasibility(swap(), new Budget({ work }), {})).toBe('unknown');
  });
});

test('a native solver without MiniZinc on the PATH is refused by name', async () => {
  vi.stubEnv('PATH', '');
  const refusal = modelsAlone(swap(), AMPLE, { solver: 'gecode' });
  await expect(refusal).rejects.toThrow(InputError);
  await expect(refusal).rejects.toThrow('--solver gecode needs MiniZinc');
});

describeWith({ programs: ['minizinc'], install: 'apt-get install minizinc' }, 'a native MiniZinc', () => {
  test.each([1, 2, 7])('proves the optimum of seed %i with Gecode', async (seed) => {
    const { cluster, goal } = tinyCluster(seed);
    const incumbent = await modelsAlone(compile(cluster, goal), AMPLE, { solver: 'gecode' });
    expect(verdictOf(incumbent)).toBe((exhaustive(cluster, goal) as any).score);
  });

  test('takes a work budget', async () => {
    const work = { iterations: 0, solves: 2, failsPerSolve: 10_000 };
    expect(verdictOf(await modelsAlone(swap(), { work }, { solver: 'gecode' }))).toBe('impossible');
  });

  test('ends at the deadline', async () => {
    expect((await modelsAlone(hard(), { timeLimitMs: 1500 }, { solver: 'gecode' })).settled).toBe(false);
  });

  test('lists its solvers when it lacks the one asked for', async () => {
    await expect(modelsAlone(swap(), AMPLE, { solver: 'gecko' })).rejects.toThrow(/no solver "gecko".*gecode/);
  });
});
