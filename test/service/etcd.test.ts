import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { Members } from '../../src/service/store/etcd-members.ts';
import { etcdStore } from '../../src/service/store/etcd.ts';
import { StoreFull } from '../../src/service/store/store.ts';
import { startEtcd } from '../support/etcd.ts';
import { describeWith } from '../support/requires.ts';
import { scratchFolder } from '../support/scratch.ts';

const MIB = 2 ** 20;
const { folder } = scratchFolder();
let count = 0;

/** JSON that compresses to about this many bytes. */
const noise = (bytes: number) => JSON.stringify(randomBytes(bytes).toString('base64'));

async function open(flags: Record<string, number> = {}) {
  const { endpoints } = await startEtcd(join(folder, String(count++)), 1, flags);
  const store = etcdStore({ endpoints, prefix: '/vmshift', leaseSeconds: 30 });
  // Another user of the same etcd, without the library's retries.
  const others = new Members({ endpoints, prefix: '', leaseSeconds: 0 });
  const other = await others.ask(async (etcd) => etcd);
  const closing = new AbortController();
  onTestFinished(async () => {
    closing.abort();
    other.close();
    await store.close();
  });
  async function lead() {
    const term = (await store.lead('here', closing.signal))!;
    onTestFinished(() => term.resign());
    await term.read();
    return term;
  }
  /** As a controller that never compacted left it. */
  async function fill() {
    await expect(async () => {
      for (;;) await other.put('/vmshift/records/jobs/a').value(noise(200_000));
    }).rejects.toThrow('database space exceeded');
  }
  const parts = () => other.getAll().prefix('/vmshift/parts/').count();
  return { store, other, lead, fill, parts, signal: closing.signal };
}

const SMALL = { 'quota-backend-bytes': 8 * MIB };

describeWith({ programs: ['etcd'], install: 'apt install etcd-server' }, 'the state in etcd', () => {
  it.each([false, true])('is rewritten for twice the quota (shared: %s)', async (isShared) => {
    const { store, other, lead } = await open(SMALL);
    if (isShared) await other.put('/theirs').value('kept');
    const term = await lead();
    let text = '';
    for (let written = 0; written < 16 * MIB; written += 40_000) await term.write([['jobs/a', (text = noise(40_000))]]);
    expect(await store.read()).toEqual(new Map([['jobs/a', text]]));
    expect(await other.get('/theirs')).toBe(isShared ? 'kept' : null);
  });

  it("leaves others' history alone while there is room", async () => {
    const { other, lead } = await open(SMALL);
    const { revision } = (await other.put('/theirs').value('first')).header;
    await other.put('/theirs').value('second');
    const term = await lead();
    for (let round = 0; round < 40; round++) await term.write([['jobs/a', noise(40_000)]]);
    expect(await other.get('/theirs').revision(revision).string()).toBe('first');
  });

  it('frees a full etcd that is its own', async () => {
    const { store, other, lead, fill } = await open(SMALL);
    await fill();
    const last = await other.get('/vmshift/records/jobs/a');
    await (await lead()).write([['jobs/b', '1']]);
    expect(Object.fromEntries(await store.read())).toEqual({ 'jobs/a': last, 'jobs/b': '1' });
  });

  it('says how to free a full etcd that it shares, keeps leading, and goes on once that is done', async () => {
    const { store, other, lead, fill, signal } = await open(SMALL);
    await other.put('/theirs').value('kept');
    const term = await lead();
    await fill();
    await expect(term.write([['jobs/b', '1']])).rejects.toThrow(StoreFull);
    await expect(term.write([['jobs/b', '1']])).rejects.toThrow(/reached its quota.*etcdctl compact.*alarm disarm/);

    const { revision } = (await other.maintenance.status()).header;
    await other.kv.compact({ revision, physical: true });
    await other.maintenance.defragment();
    for (const alarm of (await other.maintenance.alarm({ action: 'Get' })).alarms)
      await other.maintenance.alarm({ ...alarm, action: 'Deactivate' });
    await term.write([['jobs/b', '2']]);
    expect((await store.read()).get('jobs/b')).toBe('2');

    await term.resign();
    await fill();
    void store.lead('here', signal);
    await expect.poll(() => store.standing().problem, { timeout: 60_000 }).toContain('etcdctl defrag');
  });

  it('takes records larger than a request, all or nothing, and keeps no part that nothing needs', async () => {
    const { store, other, lead, parts } = await open();
    await other.put('/vmshift/parts/left-by-a-crash/000000').value('x');
    const term = await lead();
    const records = new Map([
      ['plans/1', noise(5 * MIB)],
      ...Array.from({ length: 100 }, (_, at) => [`jobs/${at}`, noise(20_000)] as const),
    ]);
    await term.write([...records]);
    expect(await store.read()).toEqual(records);

    const tooLarge = term.write([
      ['jobs/0', '0'],
      ['plans/1', 'x'.repeat(64 * MIB + 1)],
    ]);
    await expect(tooLarge).rejects.toThrow('record plans/1 is larger than the limit of 64 MiB');
    await term.write([['plans/1', records.set('plans/1', noise(2 * MIB)).get('plans/1')]]);
    await term.resign();

    const next = await lead();
    expect(await next.read()).toEqual(records);
    await next.write([...records.keys()].map((key) => [key, key === 'plans/1' ? '{}' : undefined]));
    expect([await store.read(), await parts()]).toEqual([new Map([['plans/1', '{}']]), 0]);
  });

  it('keeps leading where etcd takes only smaller requests', async () => {
    const { lead, parts } = await open({ 'max-request-bytes': 100_000 });
    const term = await lead();
    await expect(term.write([['plans/1', noise(2 * MIB)]])).rejects.toThrow('--max-request-bytes');
    await term.write([['plans/1', '{}']]);
    expect(await parts()).toBe(0);
  });
});
