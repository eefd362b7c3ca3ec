import { expect, it } from 'vitest';
import { serve, TOKEN } from '../service/serve.ts';
import { runCli } from '../support/cli.ts';
import { liveCluster } from './cluster.ts';

it('the commands ask a running controller, and keep to its maintenance and its rules', async () => {
  const cluster = liveCluster({ service: { mode: 'auto', state: 'state' }, loop: { interval: '1s' } });
  cluster.add('a', 'h1');
  cluster.add('b', 'h1', { state: 'waiting' });
  const { call, get, cli } = await serve(['--config', cluster.path('vmshift.json')]);
  await call('POST', '/hosts/h2/drain');
  await call('PUT', '/rules/apart', { spread: ['a', 'b'] });

  const { rules } = JSON.parse((await cli(['snapshot', '--format', 'json'])).stdout);
  expect(rules).toEqual([{ spread: ['a', 'b'] }, { drain: 'h2' }]);
  expect((await cli(['drain', 'h1', '--dry-run'])).stdout).toMatch(/migrate a from h1 to h3/);
  expect(await cli(['roll', 'h1', '--exec', 'true', '--settle', '100ms', '--yes'])).toMatchObject({ status: 0 });
  expect(await cli(['apply', '--start', 'b', '--yes'])).toMatchObject({ status: 0 });
  const layout = cluster.layout();
  expect([layout.a, layout.b].sort()).toEqual(['h1', 'h3']);
  expect((await get('/hosts')).hosts.map(({ maintenance }: any) => maintenance)).toEqual([
    undefined,
    'drained',
    undefined,
  ]);
  expect((await cli(['history'])).stdout).toContain('rolls h1: its command is running');
});

it('a controller refuses a short token, and lets no one token take every event stream', async () => {
  const state = liveCluster().path('state');
  const short = await runCli(['serve', '--demo', '--port', '0', '--state', state], { env: { VMSHIFT_TOKEN: 'x' } });
  expect(short).toMatchObject({ status: 2, stderr: expect.stringContaining('fewer than 16 characters') });

  const { url } = await serve(['--demo', '--state', state]);
  const over = new AbortController();
  const listen = async () =>
    (await fetch(`${url}/api/v1/events`, { headers: { authorization: `Bearer ${TOKEN}` }, signal: over.signal }))
      .status;
  const statuses = await Promise.all(Array.from({ length: 30 }, listen));
  over.abort();
  expect(statuses.filter((status) => status === 429)).toHaveLength(5);
});
