import { execFileSync } from 'node:child_process';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { readCurrent } from '../../src/service/store/migrations.ts';
import { sqliteStore } from '../../src/service/store/sqlite.ts';
import { runCli } from '../support/cli.ts';
import { describeWith } from '../support/requires.ts';
import { scratch, serve, until } from './serve.ts';

const VERSION_1 = new URL('fixtures/version-1.db', import.meta.url);
const job = (name: string, userData?: string) => ({ name, vms: { count: 1, template: 'small', userData }, held: true });
const names = ({ jobs }: any) => jobs.map(({ name }: any) => name).sort();
const local = (...words: string[]) => runCli(words, { env: { VMSHIFT_URL: '', VMSHIFT_TOKEN: '' } });

async function opened(path: string) {
  const store = sqliteStore(path);
  return { store, term: (await store.lead('', new AbortController().signal))! };
}

it('keeps every acknowledged job through kill -9, refuses a second controller, and restores a backup', async () => {
  const [state, other] = [scratch(), scratch()];
  const first = await serve(['--demo', '--state', state]);
  const second = await local('serve', '--demo', '--port', '0', '--state', state);
  expect([second.status, second.stderr]).toEqual([1, expect.stringContaining('another controller is using')]);

  const acknowledged: string[] = [];
  const submit = async (name: string) => {
    if ((await first.call('POST', '/jobs', job(name))).status === 201 && acknowledged.push(name) === 20)
      first.child.kill('SIGKILL');
  };
  await Promise.allSettled(Array.from({ length: 60 }, (_, at) => submit(`j${at}`)));
  await first.exited;
  const again = await serve(['--demo', '--state', state]);
  const kept = names(await again.get('/jobs'));
  expect(kept).toEqual(expect.arrayContaining(acknowledged));

  const backup = join(other, 'backup.json');
  expect((await again.cli(['backup', backup])).stdout).toContain(`${kept.length} jobs`);
  const restore = (file: string) => local('restore', file, '--demo', '--state', other);
  writeFileSync(`${backup}.bad`, readFileSync(backup, 'utf8').replace('small', 'large'));
  expect(await restore(`${backup}.bad`)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('fails its checksum'),
  });
  expect((await restore(backup)).status).toBe(0);
  expect((await restore(backup)).stderr).toContain('already holds a state');
  const offline = await local('backup', '-', '--demo', '--state', other);
  expect(new Map(JSON.parse(offline.stdout).records)).toEqual(
    new Map([...JSON.parse(readFileSync(backup, 'utf8')).records, ['singles/restored', expect.any(String)]]),
  );
});

const damages: Record<string, (bytes: Buffer) => Buffer> = {
  'not a database': () => Buffer.from('hosts: []\n'.repeat(1000)),
  empty: () => Buffer.alloc(0),
  'cut short': (bytes) => bytes.subarray(0, bytes.length - 4096),
  'zeroed in one page': (bytes) => bytes.fill(0, 4096, 8192),
  'changed in one letter': (bytes) =>
    Buffer.from(bytes.toString('latin1').replaceAll('"priority":5', '"priority":7'), 'latin1'),
};
it.each(Object.keys(damages))('refuses a state file that is %s, and leaves it as it is', async (kind) => {
  const state = scratch();
  const damaged = damages[kind](readFileSync(VERSION_1));
  writeFileSync(join(state, 'demo.db'), damaged);
  const { status, stderr } = await local('serve', '--demo', '--port', '0', '--state', state);
  expect([status, stderr]).toEqual([1, expect.stringMatching(/demo\.db is damaged.*vmshift restore/)]);
  expect(readFileSync(join(state, 'demo.db')).equals(damaged)).toBe(true);
});

it('opens a state of version 1', async () => {
  const state = scratch();
  copyFileSync(VERSION_1, join(state, 'demo.db'));
  const { get } = await serve(['--demo', '--state', state]);
  await until('it leads', async () => (await get('/status')).role === 'leader');
  expect((await get('/jobs')).jobs).toMatchObject([
    { name: 'urgent', priority: 5 },
    { name: 'later', held: true },
    { name: 'gone', outcome: 'cancelled' },
  ]);
  expect(await get('/rules')).toMatchObject([{ name: 'apart' }, { rule: { drain: 'n8' } }]);
  expect((await get('/plans/1')).actions).not.toEqual([]);
});

it('migrates an older state once, and refuses a newer one', async () => {
  const path = join(scratch(), 'state.db');
  copyFileSync(VERSION_1, path);
  let runs = 0;
  const migrations = [
    (records: ReadonlyMap<string, string>) => (
      runs++,
      [
        ['jobs/later', undefined],
        ['parked/later', records.get('jobs/later')],
      ] as any
    ),
  ];
  for (let opening = 0; opening < 2; opening++) {
    const { store, term } = await opened(path);
    const records = await readCurrent(term, path, migrations);
    expect([runs, records.get('singles/version'), records.has('jobs/later'), records.has('parked/later')]).toEqual([
      1,
      '2',
      false,
      true,
    ]);
    await expect(readCurrent(term, path, [])).rejects.toThrow('has schema version 2, and this vmshift reads up to 1');
    await store.close();
  }
});

describeWith(
  { programs: ['unshare', 'nsenter'], install: 'apt install util-linux', root: true },
  'on a disk that fills up',
  () => {
    it('refuses what it cannot store, loses nothing, and goes on once there is room', async () => {
      const [disk, copy] = [scratch(), scratch()];
      const script = 'mount -t tmpfs -o size=1m tmpfs "$0" && head -c 600000 /dev/zero >"$0/ballast" && exec "$@"';
      const { child, call, get, url, untilJob } = await serve(['--demo', '--state', disk], {
        wrapper: ['unshare', '-m', 'sh', '-c', script, disk],
      });
      const inside = (...command: string[]) => execFileSync('nsenter', ['-m', '-t', String(child.pid), ...command]);
      const acknowledged: string[] = [];
      const refusal = await until('the disk is full', async () => {
        const answer = await call('POST', '/jobs', job(`j${acknowledged.length}`, 'x'.repeat(15_000)));
        if (answer.status !== 201) return answer;
        acknowledged.push(answer.body.name);
      });
      expect(refusal).toMatchObject({
        status: 507,
        body: { error: expect.stringMatching(/is full; nothing was changed/) },
      });
      expect(names(await get('/jobs'))).toEqual(acknowledged.sort());
      await until('it is not ready', async () => {
        await call('POST', '/jobs', job('refused', 'x'.repeat(15_000)));
        return (await fetch(`${url}/readyz`)).status === 503;
      });

      inside('cp', join(disk, 'demo.db'), join(disk, 'demo.db-wal'), copy);
      const { store } = await opened(join(copy, 'demo.db'));
      const stored = [...(await store.read()).keys()].filter((key) => key.startsWith('jobs/'));
      expect(stored.sort()).toEqual(acknowledged.map((name) => `jobs/${name}`));
      await store.close();

      inside('rm', join(disk, 'ballast'));
      expect((await call('POST', '/jobs/j0/release')).status).toBe(200);
      await untilJob('j0', 'running');
      expect((await fetch(`${url}/readyz`)).status).toBe(200);
    });
  },
);
