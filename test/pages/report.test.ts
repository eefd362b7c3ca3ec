import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { runCli } from '../support/cli.ts';
import { describeWith } from '../support/requires.ts';
import { scratchFolder } from '../support/scratch.ts';
import { CHROMIUM, HOSTILE, openPage } from './browser.ts';

const { folder, write } = scratchFolder();

async function reportOf(args: string[], status = 0) {
  const path = join(folder, 'report.html');
  expect(await runCli([...args, '--report', path])).toMatchObject({ status });
  return openPage(pathToFileURL(path).href);
}

const queue = (jobs: object[]) => ({
  hosts: [{ name: 'n', count: 3, cpu: 2, memory: '8GiB' }],
  jobs,
  planner: { solves: 0 },
});

describeWith(CHROMIUM, 'a report in Chromium', () => {
  it("draws a plan's actions and dependencies, and the hosts before and after, with names as text", async () => {
    const name = `</script><!--${HOSTILE}`;
    const file = write('plan.json', {
      hosts: ['n1', 'n2'].map((host) => ({ name: host, cpu: 2, memory: '4GiB' })),
      vms: [
        { name, vcpus: 1, memory: '4GiB', host: 'n1' },
        { name: 'old', vcpus: 1, memory: '4GiB', host: 'n2', want: 'terminated' },
      ],
      rules: [{ drain: 'n1' }],
    });
    const page = await reportOf(['plan', file]);
    const timeline = page.getByRole('img', { name: 'Timeline of the plan' });
    await timeline.getByText('stop old').waitFor();
    expect(await timeline.locator('path[stroke="#3c4657"]').count()).toBe(1);
    await timeline.locator('path[fill="#2f6fdd"]').last().hover();
    expect(await page.locator('.tooltip').textContent()).toContain(`migrate ${name}\nn1 → n2`);
    const cells = page.getByRole('table', { name: 'Hosts before and after' }).locator('tbody tr').first().locator('td');
    expect(await cells.allTextContents()).toEqual([
      'n1',
      'online',
      '1 → 0',
      '1 of 2',
      '0 of 2',
      '4 GiB of 4 GiB',
      '0 MiB of 4 GiB',
      name,
      '',
    ]);
  });

  it('says why there is no plan', async () => {
    const page = await reportOf(['plan', 'examples/impossible.yaml'], 3);
    expect(await page.locator('.warning').textContent()).toContain('spread');
  });

  it('compares policies, and shows the run of each', async () => {
    const job = { vms: { count: 4, vcpus: 1, memory: '1GiB' }, work: { graph: 'chain', task: '2m' } };
    const file = write(
      'queue.json',
      queue([
        { name: HOSTILE, ...job },
        { name: 'second', ...job },
      ]),
    );
    const page = await reportOf(['compare', file, '--policy', 'fcfs,entropy', '--seeds', '2']);
    expect(
      await page
        .getByRole('row', { name: /^Mean wait/ })
        .locator('.better')
        .count(),
    ).toBe(1);
    for (const policy of ['fcfs', 'entropy']) {
      await page.getByRole('button', { name: policy, exact: true }).click();
      await page.getByRole('img', { name: 'Jobs over time' }).getByText('second').waitFor();
      for (const name of ['CPU, in cores', 'Memory']) await page.getByRole('img', { name }).getByText('used').waitFor();
    }
    await page.getByRole('combobox').selectOption({ index: 0 });
    await page.getByRole('table', { name: 'Actions' }).getByText(`start ${HOSTILE}-1`).waitFor();
  });

  it('draws only the rows in view of a long queue', async () => {
    const jobs = [{ name: 'j', count: 1000, every: '1m', vms: { vcpus: 1, memory: '1GiB' }, work: '2m' }];
    const page = await reportOf(['simulate', write('long.json', queue(jobs)), '--policy', 'fcfs']);
    const gantt = page.getByRole('img', { name: 'Jobs over time' });
    await gantt.getByText('j25', { exact: true }).waitFor();
    expect(await gantt.locator('path').count()).toBeLessThan(400);
  });
});
