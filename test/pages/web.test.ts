import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Locator, Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { halt } from '../../src/simulator/cluster/transitions.ts';
import { scratch, serve, TOKEN } from '../service/serve.ts';
import { host, job, vm } from '../service/world.ts';
import { describeWith } from '../support/requires.ts';
import { CHROMIUM, click, cutOff, eventually, HOSTILE, openPage, PHONE } from './browser.ts';
import { openController } from './controller.ts';

const follow = (within: Page | Locator, name: string) => within.getByRole('link', { name, exact: true }).click();
const shows = (part: Locator, text: string | RegExp) => eventually(() => part.innerText()).toMatch(text);
const focused = (page: Page) =>
  page.evaluate<string>('document.activeElement.ariaLabel ?? document.activeElement.textContent');

/** Where the buttons of the hosts and the queue are on the page. */
const buttonPlaces = (page: Page) =>
  page.evaluate(`[...document.querySelectorAll('.hosts button, .queue button')].map((button) => {
    const { x, y } = button.getBoundingClientRect();
    return [Math.round(x), Math.round(y + scrollY)];
  })`);

describeWith(CHROMIUM, "the controller's page in Chromium", () => {
  it('takes a token typed or pasted, pages and searches hosts, and says when the controller hangs or has gone', async () => {
    const state = scratch();
    const served = await serve(['--demo', '--state', state, '--hosts', '100']);
    const page = await openPage(served.url, { expectedErrors: /status of 401|net::ERR_/ });
    const signIn = async (token: string) => {
      await page.getByLabel('Token').fill(token);
      await click(page, 'Sign in');
    };
    await signIn('a guess');
    await shows(page.getByRole('alert'), 'the token is not valid');
    await page.goto(`${served.url}/#token=${readFileSync(join(state, 'reader.token'), 'utf8').trim()}`);
    const hosts = page.getByRole('region', { name: 'Hosts' });
    await click(hosts, 'Next');
    await hosts.getByRole('article', { name: 'n49' }).waitFor();
    expect([page.url(), await hosts.getByRole('article').count()]).toEqual([`${served.url}/`, 48]);
    await page.getByLabel('Search hosts').fill('DB-87 ');
    await eventually(() => hosts.locator('mark').allTextContents()).toEqual(['db-87']);
    expect(await page.locator('button').allTextContents()).toEqual(['Sign out', 'Plans', 'Events']);
    await click(page, 'Sign out');
    await page.reload();

    await signIn(TOKEN);
    const drain = hosts.getByRole('button', { name: 'Drain' }).first();
    await drain.waitFor();
    served.child.kill('SIGSTOP');
    await shows(page.getByRole('alert'), /Not connected: the controller does not answer. What is shown dates from/);
    expect(await drain.isDisabled()).toBe(true);
    served.child.kill('SIGCONT');
    await eventually(() => drain.isDisabled()).toBe(false);
    await served.stop();
    await shows(page.getByRole('alert'), 'Not connected: the controller cannot be reached.');
  });

  it('says which drained hosts are safe to reboot, counts them, marks a full host, and ranks an exact match first', async () => {
    const { page, cluster, card, tile, dialog, region } = await openController(
      ['image', 'silent', 'empty', 'full'].map((name) => host(name, 8)),
      [
        vm('nap', 'image', { state: 'sleeping' }),
        vm('db-10', 'silent'),
        vm('db-11', 'full', { memoryMiB: 3000 }),
        vm('db-1', 'full', { memoryMiB: 973 }),
      ],
    );
    await shows(card('full').locator('.load.high'), '97%');
    expect(await card('silent').locator('.load.high').count()).toBe(0);
    await page.getByLabel('Search hosts').fill('db-1');
    await eventually(() => region('Hosts').locator('mark').allTextContents()).toEqual(['db-1', 'db-11', 'db-10']);
    await page.getByLabel('Search hosts').fill('');

    cluster.cutOff('silent', false);
    await shows(card('silent'), 'unreachable');
    for (const name of ['image', 'silent', 'empty']) await click(card(name), 'Drain');
    await shows(card('image'), /NOT safe to reboot.*nap has a saved image/s);
    await shows(card('silent'), 'NOT safe to reboot: it cannot be read');
    await shows(card('empty'), 'empty is safe to reboot');
    expect(await focused(page)).toBe('Return');
    await shows(tile('Hosts online'), '3 in maintenance, 1 unreachable');

    await follow(card('image'), 'image');
    await shows(dialog, /nap has a saved image.*operator put image in maintenance/s);
    await page.keyboard.press('Escape');
    await click(region('History'), 'Events');
    await shows(region('History'), 'operator put empty in maintenance');
  });

  it("shows a plan's effect, keeps a failure in sight, and moves no button meanwhile", async () => {
    const { page, cluster, driver, call, card, dialog, region } = await openController(
      [host('n1'), host('n2')],
      [vm('db', 'n1', { memoryMiB: 3500 })],
    );
    await call('POST', '/jobs', job(HOSTILE, 2, { held: true }));
    await region('Queue').getByRole('button', { name: 'Release' }).waitFor();
    await card('n2').waitFor();
    const before = await buttonPlaces(page);
    await call('POST', `/jobs/${encodeURIComponent(HOSTILE)}/release`);
    await shows(card('Plan 1'), `start ${HOSTILE}-1: n2`);
    await shows(region('Queue'), 'awaits approval');
    expect(await buttonPlaces(page)).toEqual(before);

    await follow(card('Plan 1'), 'Review');
    await shows(dialog.getByRole('table', { name: 'Hosts before and after' }), /n2\s+online\s+0 → 2.*2 GiB of 4 GiB/s);
    await click(dialog, 'Close');

    const execute = driver.execute.bind(driver);
    driver.execute = async () => ({ ok: false, message: 'the disk is gone' });
    const approve = (await card('Plan 1').getByRole('button', { name: 'Approve' }).boundingBox())!;
    await click(card('Plan 1'), 'Approve');
    await shows(card('Plan 1'), /failed.*the disk is gone/s);
    expect(await focused(page)).toBe('Plan 1');
    driver.execute = execute;
    await call('POST', '/vms/db/stop');
    const next = page.getByRole('button', { name: 'Approve' }).first();
    await eventually(async () => (await next.boundingBox())?.y ?? 0).toBeGreaterThan(approve.y + approve.height);
    await page.reload();
    await click(card('Plan 1'), 'Dismiss');
    await card('Plan 1').waitFor({ state: 'detached' });
    await follow(region('History'), 'Plan 1');
    await shows(dialog.getByRole('table', { name: 'Actions' }), 'failed: the disk is gone');
    expect(cluster.guest('db')!.state).toBe('running');
  });

  it('migrates a VM from its own view, beside another plan that shows its progress and is aborted', async () => {
    const { page, cluster, driver, call, card, dialog, region } = await openController(
      ['n1', 'n2', 'n3', 'n4'].map((name) => host(name)),
      [vm('db', 'n1', { ha: { priority: 9 } }), vm('slow', 'n3')],
      { rules: [{ ban: { vms: ['db'], hosts: ['n4'] } }] },
    );
    const execute = driver.execute.bind(driver);
    driver.execute = (operation: any, context) => {
      if (operation.vm !== 'slow') return execute(operation, context);
      context.onProgress!(0.4);
      return new Promise((resolve) => (context.signal.onabort = () => resolve({ ok: false, message: 'cancelled' })));
    };
    await call('POST', '/vms/slow/migrate', { host: 'n4' });
    await click(card('Plan 1'), 'Approve');
    await shows(card('Plan 1'), '40%');

    await follow(card('n1'), 'db');
    await shows(dialog.locator('option:disabled'), /n4 \(.*ban/);
    await dialog.getByRole('combobox').selectOption('n2');
    await click(dialog, 'Migrate');
    await shows(dialog.getByRole('table', { name: 'Actions' }), 'n1 → n2');
    await shows(page.getByRole('status'), '1 to approve, 1 under way');
    await click(dialog, 'Approve');
    await shows(dialog, /State\s+done/);
    await page.goBack();
    await shows(dialog, /Host\s+n2.*restarted after a crash.*priority 9.*History.*migrate db from n1 to n2/s);
    await click(dialog, 'Close');

    await click(card('Plan 1'), 'Abort');
    await shows(region('History'), 'operator aborted it');
    expect(cluster.guest('slow')!.machine!.spec.name).toBe('n3');
  });

  it('fits a phone: a priority is changed, a plan rejected, and a lost VM left stopped', async () => {
    const { page, cluster, call, card, region } = await openController([host('n1')], [vm('db', 'n1')], {
      viewport: PHONE,
    });
    await call('POST', '/jobs', job('a-job-with-quite-a-long-name-for-a-phone', 1));
    await shows(region('Queue'), 'awaits approval');
    expect(await cutOff(page)).toEqual([]);
    await page.getByText('Plans and alarms').click();
    await click(card('Plan 1'), 'Reject');
    await shows(region('History'), 'rejected');

    halt(cluster.guest('db')!, 'waiting', 'crash');
    await click(page, 'Leave it stopped');
    await eventually(async () => (await call('GET', '/status')).alarms).toEqual([]);

    await page.getByText('Plans and alarms').click();
    await page.getByLabel('Search hosts').fill('db');
    await shows(region('Hosts'), /On no host\s+db \(waiting\)/);
    await page.getByLabel('Priority of').fill('7');
    await page.keyboard.press('Enter');
    await eventually(async () => (await call('GET', '/jobs')).jobs[0].priority).toBe(7);
    await page.getByLabel('Priority of').fill('1e30');
    await page.keyboard.press('Enter');
    await shows(page.getByRole('alert'), 'The priority was refused');
    await eventually(() => page.getByLabel('Priority of').inputValue()).toBe('7');
  });

  it('gives balance and capacity at a glance, and accepts a restored backup', async () => {
    const records = new Map([
      ['singles/version', '2'],
      ['singles/identity', '"restored"'],
      ['singles/restored', '{"atMs":0}'],
      ['drains/n3', '{"by":"operator","atMs":0}'],
    ]);
    const { page, tile, dialog, call } = await openController(
      [host('n1', 4), host('n2', 4), host('n3', 4)],
      [vm('big', 'n1', { memoryMiB: 4096 }), vm('a', 'n2'), vm('b', 'n3')],
      { records, hasCapacity: true, rules: [{ gather: { vms: ['a', 'big'], soft: true } }] },
    );
    // n3 is in maintenance. The others are 37.5 points either side of their mean in memory, and level in CPU.
    await shows(tile('Unevenness'), /37.5 points\s+CPU 25–25%\s+Memory 25–100%/);
    await shows(tile('Room for'), /3 more VMs\s+of 1 vCPU and 1 GiB/);
    await shows(tile('If a host fails'), /2 at risk\s+n1: the other hosts have no room for big/);
    await page.getByText('A soft rule is bent').waitFor();
    await follow(page, 'Review the differences');
    await shows(dialog, 'n3 is in maintenance in the backup, and has VMs.');
    await click(dialog, 'Accept');
    await shows(dialog, 'No restored backup is waiting');
    expect(await call('GET', '/restore')).toMatchObject({ awaited: false });
  });
});
