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
    const { energyKWh, extendedSeconds = 0, ...rest } = runs[3];
    const ownKWh = expect.closeTo(energyKWh - (extendedSeconds * rest.finalWatts) / 3.6e6, 6);
    expect(JSON.parse(alone.stdout)).toMatchObject({ ...rest, energyKWh: ownKWh });
  });

  it('exports each job, with the version and the hash of the input, and with names that no spreadsheet runs', async () => {
    expect((await compare('--seeds', '2', '--export', join(folder, 'out'))).status).toBe(0);
    const jobs = rowsOf('jobs.csv');
    expect(jobs.map(({ name }) => name)).toEqual(Array.from({ length: 4 }, () => [`'${NAME}`, 'second']).flat());
    expect(jobs[0].version).toBe(JSON.parse(readFileSync('package.json', 'utf8')).version);
    expect(JSON.parse(jobs[0].files)[0].sha256).toBe(createHash('sha256').update(readFileSync(scenario)).digest('hex'));
    expect(rowsOf('runs.csv').map(({ policy, seed }) => policy + seed)).toEqual(['fcfs1', 'gang1', 'fcfs2', 'gang2']);
    expect(JSON.parse(readFileSync(join(folder, 'out/jobs.json'), 'utf8')).runs[0].jobs[0].name).toBe(NAME);
    const series = rowsOf('series.csv').filter(({ policy, seed }) => policy + seed === 'gang2');
    const coreSeconds = series.reduce((sum, row) => sum + row.cpuUsed * (row.toSeconds - row.fromSeconds), 0);
    expect(coreSeconds / (2 * series.at(-1).toSeconds)).toBeCloseTo(Number(rowsOf('runs.csv')[3].cpuUtilisation), 4);
  });

  it('runs a grid of options, with the chosen figures, alike on any number of threads', async () => {
    const grid = [
      '--policy',
      'fcfs+consolidate',
      '--vary',
      'consolidate:headroom=1,2',
      '--vary',
      'consolidate:minHosts=1,2',
    ];
    const args = [...grid, '--seeds', '3', '--figures', 'meanWaitSeconds,cpuUtilisation'];
    const [one, two] = [await compare(...args, '--workers', '1'), await compare(...args, '--workers', '2')];
    expect(two.stdout).toBe(one.stdout);
    const [heading, ...rows] = one.stdout
      .split('\n\n')[0]
      .split('\n')
      .map((line) => line.trim().split(/ {2,}/));
    expect(heading).toEqual(['Policy', 'Mean wait', 'change', 'CPU utilisation', 'points']);
    expect(rows.map(([policy]) => policy)).toEqual([
      'fcfs',
      'gang',
      ...['1,minHosts=1', '1,minHosts=2', '2,minHosts=1', '2,minHosts=2'].map(
        (end) => `fcfs+consolidate:headroom=${end}`,
      ),
    ]);
  });

  it("replays a scaled window of a trace on a scenario's hosts, with points apart from relative changes", async () => {
    const line = (id: number) => `${id} ${1000 * id} -1 400 2 -1 -1 2 ${id === 4 ? 50 : 400}${' -1'.repeat(9)}\n`;
    const trace = write('t.swf', [1, 2, 3, 4, 5].map(line).join(''));
    const on = write(
      'hosts.yaml',
      'hosts: [{ name: n, cpu: 2, memory: 4GiB, speed: 2 }, { name: m, cpu: 2, memory: 4GiB, state: offline, powerControl: false }]',
    );
    const shape = ['--from', '2000s', '--to', '5000s', '--load', '10', '--warm-up', '50s', '--wall-times', '--instant'];
    const figures = ['--figures', 'completedJobs,timedOutJobs,meanWaitSeconds,cpuUtilisation'];
    const { stdout } = await runCli([
      'compare',
      on,
      '--swf',
      trace,
      ...shape,
      ...figures,
      '--policy',
      'fcfs,backfill',
      '--seeds',
      '1',
    ]);
    // Jobs 2, 3 and 4 come 100 s apart and take 200 s. The first is the warm-up, and the last overruns.
    expect(stdout).toMatch(
      /backfill +change +points\n +Jobs completed +1 +1 +same\n +Jobs timed out +1 +1 +same\n +Mean wait +0:01:40 /,
    );
    expect(stdout).toMatch(/CPU utilisation +50.0% +50.0% {10,}same\n/);
  });

  it.each([
    [['--seeds', '0'], '--seeds'],
    [['--vary', 'entropy:order=smallest'], 'not among those of --policy'],
    [['--vary', 'gang:sliceSeconds=60,soon'], 'sliceSeconds'],
    [['--figures', 'wait'], 'meanWaitSeconds'],
    [['--warm-up', '1d'], 'nothing to measure'],
    [['--policy', 'fcfs'], 'given twice'],
    [['--policy', 'entorpy'], 'entropy'],
    [['--report', scenario], 'it is an input'],
    [['--report', join(folder, 'missing/out.html')], 'cannot write it'],
  ])('refuses %j before it runs anything', async (args, cause) => {
    expect(await compare(...args)).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(cause) });
  });
});
