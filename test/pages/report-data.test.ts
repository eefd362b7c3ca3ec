import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { shortened } from '../../src/formats/report/browser/labels.ts';
import type { Report } from '../../src/formats/report/data.ts';
import { runCli } from '../support/cli.ts';
import { scratchFolder } from '../support/scratch.ts';
import { writePlanReport } from './plan-report.ts';

const { folder, write } = scratchFolder();

const path = join(folder, 'report.html');
const written = (): Report => JSON.parse(/id="report">(.*)<\/script>/.exec(readFileSync(path, 'utf8'))![1]);

async function simulate(file: string) {
  expect(await runCli(['simulate', file, '--report', path])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('Makespan'),
  });
}

it.each(readdirSync('examples').filter((name) => name.endsWith('.yaml')))('reports on examples/%s', async (name) => {
  const file = join('examples', name);
  await (/\b(work|duration):/.test(readFileSync(file, 'utf8')) ? simulate(file) : writePlanReport(file, path));
  const { title, plan, runs } = written();
  expect(title).toContain(name);
  expect((plan ?? runs![0].switches[0].picture).effect!.hosts).not.toEqual([]);
});

it("reports on a scenario whose rule names a later job's VM", async () => {
  const file = write('later.json', {
    hosts: [{ name: 'n', count: 2, cpu: 2, memory: '4GiB' }],
    jobs: [{ name: 'j', count: 2, every: '5m', vms: { vcpus: 1, memory: '1GiB' }, work: '10m' }],
    rules: [{ spread: ['j1-1', 'j2-1'] }],
    planner: { solves: 0 },
  });
  await simulate(file);
  expect(written().runs![0].jobs.map(({ summary }) => /completed in/.test(summary))).toEqual([true, true]);
});

it('takes no job that was skipped in the warm-up for a record of a trace', async () => {
  const file = write('warm.json', {
    hosts: [{ name: 'n', cpu: 2, memory: '4GiB' }],
    jobs: [
      { name: 'huge', vms: { vcpus: 1, memory: '8GiB' }, work: '1m' },
      { name: 'small', submit: '5m', vms: { vcpus: 1, memory: '1GiB' }, work: '1m' },
    ],
    warmUp: '1m',
  });
  await simulate(file);
  expect(written().runs![0]).toMatchObject({ jobs: [{ unmet: { outcome: 'skipped' } }, {}], unusableRecords: 0 });
});

it.each([
  [['migrate a-long-name-replica-01', 'migrate a-long-name-replica-02']],
  [['01', '02', '10', '11'].map((number) => `migrate database-${number}-of-the-north`)],
  [
    ['eu-1', 'eu-2', 'us-1', 'us-2'].map(
      (name) => `migrate the-${name.replace('-', '-customer-database-')}-of-the-north`,
    ),
  ],
  [['😀'.repeat(30), '😀'.repeat(31)]],
])('gives %j labels of their own', (names) => {
  const labels = shortened(names, 16);
  expect(new Set(labels).size).toBe(names.length);
  for (const label of labels) expect(Array.from(label).length).toBeLessThanOrEqual(16);
});
