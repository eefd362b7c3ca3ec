import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { shortened } from '../../src/formats/report/browser/labels.ts';
import type { Report } from '../../src/formats/report/data.ts';
import { runCli } from '../support/cli.ts';
import { scratchFolder } from '../support/scratch.ts';

const { folder, write } = scratchFolder();

async function reportOf(args: string[]) {
  const path = join(folder, 'report.html');
  const { status, stdout } = await runCli([...args, '--report', path]);
  const report: Report = JSON.parse(/id="report">(.*)<\/script>/.exec(readFileSync(path, 'utf8'))![1]);
  return { status, stdout, report };
}

it.each(readdirSync('examples').filter((name) => name.endsWith('.yaml')))('reports on examples/%s', async (name) => {
  const file = join('examples', name);
  const isScenario = /\bwork:/.test(readFileSync(file, 'utf8'));
  const { status, report } = await reportOf(isScenario ? ['simulate', file] : ['plan', file, '--engine', 'search']);
  expect([status, report.title.endsWith(name)]).toEqual([name === 'impossible.yaml' ? 3 : 0, true]);
  expect((report.plan ?? report.runs![0].switches[0].picture).effect!.hosts).not.toEqual([]);
});

it("reports on a scenario whose rule names a later job's VM", async () => {
  const file = write('later.json', {
    hosts: [{ name: 'n', count: 2, cpu: 2, memory: '4GiB' }],
    jobs: [{ name: 'j', count: 2, every: '5m', vms: { vcpus: 1, memory: '1GiB' }, work: '10m' }],
    rules: [{ spread: ['j1-1', 'j2-1'] }],
    planner: { solves: 0 },
  });
  const { status, stdout, report } = await reportOf(['simulate', file]);
  expect([status, stdout]).toEqual([0, expect.stringMatching(/Jobs completed +2/)]);
  expect(report.runs![0].jobs).toHaveLength(2);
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
