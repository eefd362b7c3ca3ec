import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { scratch, serve, TOKEN } from '../service/serve.ts';
import { describeWith } from '../support/requires.ts';
import { CHROMIUM, HOSTILE, openPage } from './browser.ts';

async function signIn(page: Page, token = TOKEN) {
  await page.getByLabel('Token').fill(token);
  await page.getByRole('button', { name: 'Sign in' }).click();
}

describeWith(CHROMIUM, "the controller's page in Chromium", () => {
  it('needs a token, approves and rejects plans, follows them live, and says when the controller has gone', async () => {
    const served = await serve(['--demo', '--state', scratch(), '--mode', 'recommend']);
    const page = await openPage(served.url, { expectedErrors: /status of 401|net::ERR_/ });
    await signIn(page, 'a guess');
    await page.getByText('the token is not valid').waitFor();
    await signIn(page);

    const plan = page.getByRole('region', { name: 'Plan' });
    await served.call('POST', '/jobs', { name: HOSTILE, vms: { count: 2, template: 'small' } });
    await plan
      .getByRole('cell', { name: `runs job ${HOSTILE}` })
      .first()
      .waitFor();
    await plan.getByRole('button', { name: 'Approve' }).click();
    await plan
      .getByRole('cell', { name: /^running/ })
      .first()
      .waitFor();
    await page.getByRole('region', { name: 'Hosts' }).getByText(`${HOSTILE}-2`).waitFor();
    await page.getByRole('region', { name: 'Queue' }).getByRole('cell', { name: 'running', exact: true }).waitFor();

    await page.getByRole('article', { name: 'n3' }).getByRole('button', { name: 'Drain' }).click();
    await plan.getByRole('img').getByText('migrate db-3').waitFor();
    await plan.getByRole('button', { name: 'Reject' }).click();
    const history = page.getByRole('region', { name: 'History' });
    await history.getByRole('cell', { name: 'rejected', exact: true }).waitFor();
    await history.getByRole('button', { name: '1', exact: true }).click();
    await history.getByText('Plan 1, done: 2 start').waitFor();
    expect((await served.get('/hosts/n3')).vms.map(({ name }: any) => name)).toContain('db-3');

    await served.stop();
    await page.getByRole('alert').getByText('Not connected').waitFor();
  });

  it('pages and searches 1,000 hosts, and offers a reader no commands', async () => {
    const state = scratch();
    const { url } = await serve(['--demo', '--state', state, '--hosts', '1000']);
    const page = await openPage(`${url}/#token=${readFileSync(join(state, 'reader.token'), 'utf8').trim()}`);
    const hosts = page.getByRole('region', { name: 'Hosts' });
    await hosts.getByRole('button', { name: 'Next' }).click();
    await hosts.getByRole('article', { name: 'n49' }).waitFor();
    expect(await hosts.getByRole('article').count()).toBe(48);
    await page.getByLabel('Search hosts').fill('db-987');
    await hosts.getByRole('article', { name: 'n987' }).waitFor();
    expect(page.url()).toBe(`${url}/`);
    expect(await page.getByRole('button').allTextContents()).toEqual(['Sign out']);
  });
});
