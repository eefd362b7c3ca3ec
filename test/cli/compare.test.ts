import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Papa from 'papaparse';
import { describe, expect, it } from 'vitest';
import { runCli } from '../support/cli.ts';
import { scratchFolder } from '../support/scratch.ts';

const { folder, write } = scratchFolder();
const NAME = '=1+1,"a"';
const vms = { count: 2, vcpus: 1, memory: '1GiB' };
const scenario = write('queue.json', {
  hosts: [{ name: 'n', cpu: 2, memory: '8GiB' }],
  jobs: [NAME, 'second'].map((name) => ({ name, vms, work: { graph: 'chain', task: '10m' } })),
  physics: { taskJitter: 0.5 },
  planner: { solves: 0 },
});
const compare = (...args: string[]) => runCli(['compare', scenario, '--policy', 'fcfs,gang', ...args]);
const rowsOf = (name: string) =>
  Papa.parse<any>(readFileSync(join(folder, 'out', name), 'utf8'), { header: true, skipEmptyLines: true }).data;

describe('compare', () => {
  it("gives Student's intervals, on differences paired by seed", async () => {
    const { metrics, runs } = JSON.parse((await compare('--seeds', '5', '--format', 'json')).stdout);
    const [fcfs, gang] = ['fcfs', 'gang'].map((name) =>
      runs.filter(({ policy }: any) => policy === name).map(({ makespanSeconds }: any) => makespanSeconds),
    );
    const interval = (values: number[]) => {
      const mean = values.reduce((sum, value) => sum + value) / 5;
      const variance = values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / 4;
      return { mean: expect.closeTo(mean, 3), margin: expect.closeTo(2.776445 * Math.sqrt(variance / 5), 2) };
    };
    expect(new Set(fcfs).size).toBe(5);
    expect(metrics.find(({ key }: any) => key === 'makespanSeconds').policies).toMatchObject([
      { estimate: interval(fcfs) },
      { estimate: interval(gang), difference: interval(gang.map((value: number, seed: number) => value - fcfs[seed])) },
    ]);
  });

  it('gives the same run as simulate does for that seed', async () => {
    const { runs } = JSON.parse((await compare('--seeds', '2', '--seed', '7', '--format', 'json')).stdout);
    const alone = await runCli(['simulate', scenario, '--policy', 'gang', '--seed', '8', '--format', 'json']);
    expect(JSON.parse(alone.stdout)).toMatchObject(runs[3]);
  });

  it('exports each job, with the version and the hash of the input, and with names that no spreadsheet runs', async () => {
    expect((await compare('--seeds', '2', '--export', join(folder, 'out'))).status).toBe(0);
    const jobs = rowsOf('jobs.csv');
    expect(jobs.map(({ name }) => name)).toEqual(Array.from({ length: 4 }, () => [`'${NAME}`, 'second']).flat());
    expect(jobs[0].version).toBe(JSON.parse(readFileSync('package.json', 'utf8')).version);
    expect(JSON.parse(jobs[0].files)[0].sha256).toBe(createHash('sha256').update(readFileSync(scenario)).digest('hex'));
    expect(rowsOf('runs.csv').map(({ policy, seed }) => policy + seed)).toEqual(['fcfs1', 'gang1', 'fcfs2', 'gang2']);
    expect(JSON.parse(readFileSync(join(folder, 'out/jobs.json'), 'utf8')).runs[0].jobs[0].name).toBe(NAME);
  });

  it.each([
    [['--seeds', '0'], '--seeds'],
    [['--policy', 'fcfs'], 'given twice'],
    [['--policy', 'entorpy'], 'entropy'],
    [['--report', scenario], 'it is an input'],
    [['--report', join(folder, 'missing/out.html')], 'cannot write it'],
  ])('refuses %j before it runs anything', async (args, cause) => {
    expect(await compare(...args)).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(cause) });
  });
});
