import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';

export const CHROMIUM = { programs: ['chromium'], install: 'apt install chromium' };
export const HOSTILE = `<img src=x onerror=alert(1)>'"&{a|b}`;

/** A page in Chromium. The test fails if it throws, logs an error, opens an alert or asks anything of another origin. */
export async function openPage(url: string, { expectedErrors = /^$/ } = {}) {
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  const faults: string[] = [];
  page.setDefaultTimeout(90_000);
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
    await browser.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}
