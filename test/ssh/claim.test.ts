import { join } from 'node:path';
import { expect, it } from 'vitest';
import { claimOverShell } from '../../src/plugin/backend/shell/claim.ts';
import { scratchFolder } from '../support/scratch.ts';

const { folder } = scratchFolder();
const ONE_MACHINE = ['a', 'b'].map((name) => ({ name, local: true }));

it('keeps a second command off a machine that is two hosts, until the first lets go', async () => {
  const claim = (holder) => claimOverShell(ONE_MACHINE, holder, { lockDirectory: join(folder, 'lock') });
  const first: any = await claim('one');
  expect(first.ok).toBe(true);
  try {
    expect(await claim('two')).toMatchObject({ ok: false, message: 'one is at work on a' });
    expect(first.lost.aborted).toBe(false);
  } finally {
    await first.release();
  }
  const next: any = await claim('two');
  await next.release?.();
  expect(next.ok).toBe(true);
});
