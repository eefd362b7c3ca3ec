/**
 * The fixtures were written by vmshift 0.1.0, which was killed while it suspended job `low` for job `high`. The suspends
 * then ran to their end, and left the hosts as in `cluster.json`.
 */
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { parseBackup, restore } from '../../src/service/store/backup.ts';
import { etcdStore } from '../../src/service/store/etcd.ts';
import { sqliteStore } from '../../src/service/store/sqlite.ts';
import type { Store } from '../../src/service/store/store.ts';
import { arrayDetailOf, jobDetailOf, jobListOf } from '../../src/service/views/jobs.ts';
import { startEtcd } from '../support/etcd.ts';
import { describeWith } from '../support/requires.ts';
import { scratch } from './serve.ts';
import { job, OPERATOR, World } from './world.ts';

const fixture = (name: string) => fileURLToPath(new URL(`fixtures/mid-switch/${name}`, import.meta.url));
const text = (name: string) => readFileSync(fixture(name), 'utf8');

async function expectWhole(store: Store, crashAtStep = Infinity) {
  const records = await store.read();
  const world = new World(JSON.parse(text('cluster.json')), { mode: 'recommend' });
  for (const entry of records) world.records.set(...entry);
  world.crashAtStep = crashAtStep;
  await world.clock.run(world.pass(2000));
  void world.start();
  await world.clock.run(
    world
      .until(() => world.isLed)
      .then(async () => {
        const { engine } = world;
        if (engine.restored.isAwaited) await engine.restored.accept([], OPERATOR);
        await world.pass(200);
      }),
  );

  const { engine } = world;
  const { jobs } = jobListOf(engine, { offset: 0, limit: 100 });
  expect(jobs.map(({ name, state, restarts }) => `${name} ${state} ${restarts}`)).toEqual([
    'kept running 0',
    'domains running 0',
    'app running 0',
    'low sleeping 0',
    'later waiting 0',
    'sweep-1 running 0',
    'high running 0',
    'gone terminated 0',
  ]);
  expect([world.done.sort(), world.refused, world.errors]).toEqual([['start high-2', 'start high-3'], [], []]);
  expect(world.job('domains')).toMatchObject({ wallTimeSeconds: 36_000, priority: 7 });
  expect(world.job('domains').ranSeconds).toBeGreaterThan(1500);
  const detail = (name: string) => jobDetailOf(engine, engine.jobs.get(name));
  expect([detail('kept').checkpointed, detail('app').groups![0].ready]).toEqual([true, true]);
  expect(arrayDetailOf(engine, 'sweep', OPERATOR).tasks.map(({ parameters }) => parameters!.input)).toEqual(['a', 'b']);
  expect(engine.rules.list()).toMatchObject([{ name: 'apart' }, { rule: { drain: 'n6' } }]);
  expect([engine.context.mode(), world.alarms()]).toEqual(['auto', [expect.stringContaining('n5 was fenced')]]);
  expect(engine.table.history.get(1)).toMatchObject({ state: 'done', actions: [{ kind: 'migrate', vm: 'web' }] });
  const repeat = world.submit(job('kept', 1, { checkpoint: '1000s', priority: 7 }), 'a-key');
  expect(await world.clock.run(repeat)).toMatchObject({ created: false });
}

it('a state file of version 1 opens whole, also if the controller dies as it migrates it', async () => {
  const path = join(scratch(), 'state.db');
  copyFileSync(fixture('state.db'), path);
  const store = sqliteStore(path);
  for (const step of [Infinity, 1, 2]) await expectWhole(store, step);
  await store.close();
});

it('a backup of version 1 is restored whole', async () => {
  const store = sqliteStore(join(scratch(), 'state.db'));
  await restore(store, parseBackup(text('backup.json'), 'backup.json'), new AbortController().signal);
  await expectWhole(store);
  await store.close();
});

describeWith({ programs: ['etcd'], install: 'apt install etcd-server' }, 'in etcd', () => {
  it('a state of version 1 opens whole', async () => {
    const { endpoints } = await startEtcd(scratch(), 1);
    for (const pair of JSON.parse(text('etcd.json')))
      await fetch(`${endpoints[0]}/v3/kv/put`, { method: 'POST', body: JSON.stringify(pair) });
    const store = etcdStore({ endpoints, prefix: '/vmshift', leaseSeconds: 5 });
    await expectWhole(store);
    await store.close();
  });
});
