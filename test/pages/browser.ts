import { execFileSync } from 'node:child_process';
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from 'playwright-core';
import { afterAll, expect, onTestFinished, vi } from 'vitest';

export const CHROMIUM = { programs: ['chromium'], install: 'apt install chromium' };
export const HOSTILE = `<img src=x onerror=alert(1)>'"&{a|b}`;
export const PHONE = { width: 390, height: 800 };

const PATIENCE_MS = 90_000;
// Each test takes many steps, and on a busy machine a browser is slow at every one.
vi.setConfig({ testTimeout: 600_000 });

// One browser serves all the tests of a file.
let browser: Promise<Browser> | undefined;
afterAll(async () => (await browser)?.close());

/** A page in Chromium. The test fails if it throws, logs an error, opens an alert or asks anything of another origin. */
export async function openPage(
  url: string,
  { expectedErrors = /^$/, ...options }: BrowserContextOptions & { expectedErrors?: RegExp } = {},
) {
  browser ??= chromium.launch({
    // Emulating a GPU costs more than the tests do.
    args: ['--disable-gpu', '--disable-software-rasterizer'],
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
  });
  const page = await (await browser).newPage({ viewport: { width: 1280, height: 900 }, ...options });
  const faults: string[] = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on('pageerror', (error) => faults.push(error.message));
  page.on(
    'console',
    (line) => line.type() === 'error' && !expectedErrors.test(line.text()) && faults.push(line.text()),
  );
  page.on('request', (request) => request.url().startsWith(url.split('#')[0]) || faults.push(request.url()));
  page.on('dialog', (dialog) => {
    if (dialog.type() !== 'confirm') faults.push(dialog.message());
    void dialog.accept();
  });
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}

/** Asserts on what a page will come to show. */
export const eventually = <T>(read: () => Promise<T>) => expect.poll(read, { timeout: PATIENCE_MS });

export const click = (within: Page | Locator, name: string) =>
  within.getByRole('button', { name, exact: true }).click();

/** The text of whatever reaches past the right edge of the page. */
export const cutOff = (page: Page) =>
  page.evaluate<string[]>(`[...document.querySelectorAll('td, button, input, select, svg')]
    .filter((each) => each.getBoundingClientRect().right > document.querySelector('main').getBoundingClientRect().right + 1)
    .map((each) => each.textContent)`);
