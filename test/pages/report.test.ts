import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Locator, Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { range } from '../../src/core/collections.ts';
import { runCli } from '../support/cli.ts';
import { describeWith } from '../support/requires.ts';
import { scratchFolder } from '../support/scratch.ts';
import { CHROMIUM, click, cutOff, eventually, HOSTILE, openPage, PHONE } from './browser.ts';
import { writePlanReport } from './plan-report.ts';

const { folder, write } = scratchFolder();
const path = join(folder, 'report.html');

async function reportOf(args: string[], status = 0) {
  expect(await runCli([...args, '--report', path])).toMatchObject({ status });
  return openPage(pathToFileURL(path).href);
}

async function planOf(cluster: object) {
  await writePlanReport(write('plan.json', cluster), path);
  return openPage(pathToFileURL(path).href);
}

const queue = (jobs: object[], more = {}) =>
  write('queue.json', {
    hosts: [{ name: 'n', count: 3, cpu: 2, memory: '8GiB' }],
    jobs,
    planner: { solves: 0 },
    ...more,
  });

const rowsOf = (page: Page, name: string) => page.getByRole('table', { name }).locator('tbody tr');
const textsOf = (chart: Locator) => chart.locator('svg text').allTextContents();

/** Reads the page as it is while Chromium prints it. */
async function whilePrinting<T>(page: Page, expression: string) {
  await page.evaluate(`addEventListener('beforeprint', () => (window.printed = ${expression}))`);
  await page.pdf();
  return page.evaluate<T>('window.printed');
}

describeWith(CHROMIUM, 'a report in Chromium', () => {
  it("draws a plan's actions and dependencies, and the hosts before and after, with names as text", async () => {
    const name = `</script><!--${HOSTILE}`;
    const page = await planOf({
      hosts: ['n1', 'n2'].map((host) => ({ name: host, cpu: 2, memory: '4GiB' })),
      vms: [
        { name, vcpus: 1, memory: '4GiB', host: 'n1' },
        { name: 'old', vcpus: 1, memory: '4GiB', host: 'n2', want: 'terminated' },
      ],
      rules: [{ drain: 'n1' }],
    });
    const timeline = page.getByRole('img', { name: 'Timeline' });
    await timeline.getByText('stop old').waitFor();
    expect(await timeline.locator('path[stroke="#1c2430"]').count()).toBe(1);
    await timeline.locator('path[fill="#2f6fdd"]').first().hover();
    expect(await page.locator('.tooltip').textContent()).toContain(`migrate ${name}\nn1 → n2`);
    expect(await rowsOf(page, 'Hosts before and after').first().locator('td').allTextContents()).toEqual([
      'n1',
      'online',
      '1 → 0',
      'before 1 of 2 50%after 0 of 2 0%',
      'before 4 GiB of 4 GiB 100%after 0 MiB of 4 GiB 0%',
      name,
      '',
    ]);

    await page.emulateMedia({ colorScheme: 'dark' });
    await eventually(() => timeline.getByText('stop old').getAttribute('fill')).toBe('#9ba6b6');
    expect(await page.evaluate('getComputedStyle(document.body).backgroundColor')).toBe('rgb(17, 21, 28)');
    const save = async (format: string) => {
      const [download] = await Promise.all([page.waitForEvent('download'), click(page, format)]);
      expect(download.suggestedFilename()).toBe(`timeline.${format.toLowerCase()}`);
      return readFileSync(await download.path());
    };
    const svg = String(await save('SVG'));
    for (const part of ['>stop old<', '>migrate<', 'fill="#ffffff"', '&lt;/script']) expect(svg).toContain(part);
    const png = await save('PNG');
    expect([png.toString('latin1', 1, 4), png.readUInt32BE(16)]).toEqual(['PNG', 1920]);
  });

  it('says why there is no plan', async () => {
    const page = await reportOf(['plan', 'examples/impossible.yaml'], 3);
    expect(await page.locator('.warning').textContent()).toContain('spread');
  });

  it('keeps a pivot in sight among many hosts, and tells long names apart on a phone', async () => {
    const [a, b] = ['01', '02'].map((number) => `the-customer-database-replica-${number}-of-the-northern-region`);
    const page = await planOf({
      hosts: [
        ...['n1', 'n2', 'spare'].map((name) => ({ name, cpu: 4, memory: '8GiB' })),
        ...range(50).map((index) => ({ name: `tiny${index}`, cpu: 4, memory: '1GiB' })),
      ],
      vms: [a, b].map((name, index) => ({ name, vcpus: 2, memory: '6GiB', host: `n${index + 1}` })),
      rules: [
        { fence: { vms: [a], hosts: ['n2', 'spare'] } },
        { fence: { vms: [b], hosts: ['n1', 'spare'] } },
        { maxVms: { hosts: ['spare'], count: 0, continuous: false } },
      ],
    });
    expect(await rowsOf(page, 'Hosts before and after').last().textContent()).toMatch(/^spare.*\(passing through\)$/);
    await page.getByText('Left out: 50 hosts').waitFor();

    await page.setViewportSize(PHONE);
    await eventually(() => cutOff(page)).toEqual([]);
    const timeline = page.getByRole('img', { name: 'Timeline' });
    const labels = (await textsOf(timeline)).filter((text) => text.includes('…'));
    expect(labels.map((label) => /0[12]/.exec(label)?.[0]).sort()).toEqual(expect.arrayContaining(['01', '02']));
    expect((await timeline.locator('path[fill="#2f6fdd"]').first().boundingBox())!.width).toBeGreaterThan(50);
  });

  it('finds a VM in a large plan, names what it waits for through a join, explains barriers, and prints it all', async () => {
    const vms = (job: string, more = {}) =>
      range(40).map((index) => ({ name: `${job}-${index + 1}`, job, vcpus: 1, memory: '1GiB', ...more }));
    const page = await planOf({
      hosts: [{ name: 'n1', cpu: 128, memory: '128GiB' }],
      vms: [...vms('db', { state: 'sleeping', host: 'n1' }), ...vms('web')],
      jobs: [
        { name: 'db', want: 'running' },
        { name: 'web', want: 'running', after: ['db'] },
      ],
    });
    expect(readFileSync(path, 'utf8')).toContain('"joins":[{');
    const actions = rowsOf(page, 'Actions');
    expect(await actions.count()).toBe(25);

    const printed = await whilePrinting<Record<string, string[]>>(
      page,
      `Object.fromEntries(['svg text', '[aria-label=Actions] tbody tr'].map((query) =>
        [query, [...document.querySelectorAll(query)].map((each) => each.textContent)]))`,
    );
    expect(printed['svg text'].filter((text) => /^(resume|start) /.test(text))).toHaveLength(80);
    expect(printed['[aria-label=Actions] tbody tr']).toHaveLength(80);
    expect(await actions.count()).toBe(25);

    await page.getByLabel('Find a VM or host').fill('WEB-40 ');
    await eventually(() => actions.count()).toBe(1);
    await click(actions, 'and 37 more');
    await click(actions, 'resume db-4');
    await eventually(() => actions.first().locator('td').first().textContent()).toBe('resume db-4');
    expect(await actions.first().textContent()).toContain('Job db (40 VMs) stays paused until all of it is restored.');
  });

  it('shows a failed start as failed, and explains a skipped job', async () => {
    const job = (name: string, count: number, memory: string) => ({
      name,
      vms: { count, vcpus: 1, memory },
      work: '5m',
    });
    const file = queue([job('j', 6, '1GiB'), job('huge', 1, '64GiB')], { faults: { actionFailureRate: 0.3 } });
    const page = await reportOf(['simulate', file]);
    expect(await rowsOf(page, 'Not completed').textContent()).toMatch(/^hugeskippedit needs 64 GiB/);
    await page.getByRole('combobox').selectOption({ index: 0 });
    const startedBy = async (state: string) =>
      (await rowsOf(page, 'Actions').filter({ hasText: state }).locator('td:first-child').allTextContents()).map(
        (text) => text.replace('start ', ''),
      );
    const arrived = await rowsOf(page, 'Hosts before and after').locator('td:last-child').allTextContents();
    expect(await startedBy('failed')).not.toEqual([]);
    expect(arrived.flatMap((cell) => cell.match(/j-\d/g) ?? []).sort()).toEqual((await startedBy('done')).sort());
  });

  it('compares policies on one axis, shows the run of each, and zooms its charts together', async () => {
    const job = { vms: { count: 4, vcpus: 1, memory: '1GiB' }, work: { graph: 'chain', task: '2m' } };
    const file = queue([HOSTILE, 'second'].map((name) => ({ name, ...job })));
    const page = await reportOf(['compare', file, '--policy', 'fcfs,entropy', '--seeds', '2']);
    const waits = page.getByRole('row', { name: /^Mean wait/ });
    expect(await waits.locator('.better').count()).toBe(1);
    const [fcfs, entropy] = await waits.locator('span').allTextContents();
    expect(await page.getByLabel('Headline').textContent()).toContain(`Mean waitfcfs ${fcfs} entropy ${entropy}`);
    expect(await textsOf(page.getByRole('img', { name: 'Mean wait, by policy' }))).toContain(fcfs);
    const figures = await rowsOf(page, 'Figures').locator('td:first-child').allTextContents();
    expect(await page.getByRole('combobox', { name: 'Figure' }).locator('option').allTextContents()).toEqual(figures);
    await page.getByRole('combobox', { name: 'Over time' }).selectOption('Cores used');
    expect(await textsOf(page.getByRole('img', { name: 'Cores used' }))).toEqual(
      expect.arrayContaining(['fcfs', 'entropy']),
    );

    const [jobs, cpu] = ['Each job', 'CPU, in cores'].map((name) => page.getByRole('figure', { name }));
    for (const policy of ['fcfs', 'entropy']) {
      await click(page, policy);
      await page.getByRole('heading', { name: `The run of ${policy}` }).waitFor();
      await jobs.getByText('second').waitFor();
    }
    await cpu.locator('.chart').hover({ position: { x: 250, y: 80 } });
    await page.mouse.down();
    await cpu.locator('.chart').hover({ position: { x: 350, y: 80 } });
    await page.mouse.up();
    for (const chart of [cpu, jobs]) await eventually(() => textsOf(chart)).not.toContain('0:00:00');
    await click(jobs, 'All the time');
    await eventually(() => textsOf(cpu)).toContain('0:00:00');

    await page.getByRole('combobox', { name: 'Show' }).selectOption({ index: 0 });
    await rowsOf(page, 'Actions').getByText(`start ${HOSTILE}-1`).waitFor();
    const printed = await whilePrinting<[string, boolean]>(
      page,
      `[document.body.innerText, [...document.querySelectorAll('table, svg')].every((each) => each.getBoundingClientRect().width < 705)]`,
    );
    expect(printed).toEqual([expect.stringMatching(/The run of fcfs.*The run of entropy/s), true]);
  });

  it('draws only the rows in view of a long queue, and finds a job in it', async () => {
    const jobs = [{ name: 'j', count: 200, every: '1m', vms: { vcpus: 1, memory: '1GiB' }, work: '2m' }];
    const page = await reportOf(['simulate', queue(jobs), '--policy', 'fcfs']);
    const gantt = page.getByRole('img', { name: 'Each job' });
    await gantt.getByText('j25', { exact: true }).waitFor();
    expect(await gantt.locator('path').count()).toBeLessThan(200);
    await page.getByLabel('Find a job').fill('j187');
    await gantt.getByText('j187').waitFor();
  });

  it('replaces the previous report when a run fails', async () => {
    write('report.html', 'an earlier report');
    const policy = write('broken.mjs', 'export default { name: "broken", decide() { throw new Error("no idea"); } };');
    const file = queue([{ name: 'j', vms: { vcpus: 1, memory: '1GiB' }, work: '2m' }]);
    const page = await reportOf(['simulate', file, '--policy', policy], 1);
    expect(await page.title()).toBe('A failed run on queue.json');
    expect(await page.locator('.warning').textContent()).toContain('no idea');
  });
});
