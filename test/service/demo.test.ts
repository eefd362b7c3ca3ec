import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { scratch, serve, type Served, until } from './serve.ts';

const placesOf = async ({ get }: Served) =>
  Object.fromEntries((await get('/vms')).vms.map(({ name, state, host }: any) => [name, `${state} ${host}`]));

it('brings back the simulated VMs of a released state, and keeps them over a restart until their job ends', async () => {
  const state = scratch();
  copyFileSync(new URL('fixtures/version-1.db', import.meta.url), join(state, 'demo.db'));
  const start = () => serve(['--demo', '--state', state, '--speed', '2', '--mode', 'recommend']);
  const carryOut = async ({ call, get }: Served, id: number) => {
    await call('POST', `/plans/${id}/approve`);
    await until(`plan ${id} is done`, async () => (await get(`/plans/${id}`)).state === 'done');
  };
  const first = await start();
  await until('it has looked', async () => (await first.get('/status')).observedAt);
  expect(await placesOf(first)).toMatchObject({ 'urgent-1': 'running n3', 'web-8': 'running n7' });
  await carryOut(first, (await first.call('POST', '/vms/web-1/stop')).body.plan.id);
  await until('web-1 is seen stopped', async () => (await first.get('/vms/web-1')).state !== 'running');
  const before = await placesOf(first);
  first.child.kill('SIGTERM');
  await first.exited;

  const second = await start();
  await until('it has looked', async () => (await second.get('/status')).observedAt);
  expect(await placesOf(second)).toEqual(before);
  expect(await second.get('/jobs/urgent')).toMatchObject({ state: 'running', restarts: 0 });
  await second.call('PUT', '/mode', { mode: 'auto' });
  await second.call('POST', '/jobs/urgent/cancel');
  await until('its VMs are deleted', async () => !('urgent-1' in (await placesOf(second))));
});
