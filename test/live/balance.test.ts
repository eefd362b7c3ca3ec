import { describe, expect, it } from 'vitest';
import { serve } from '../service/serve.ts';
import { runCli } from '../support/cli.ts';
import { liveCluster } from './cluster.ts';

describe.each(['without', 'with'])('vmshift balance, %s a controller', (how) => {
  it('evens the hosts out within the rules and the limit, and then has nothing to do', async () => {
    const cluster = liveCluster({ rules: [{ root: 'a' }, { root: 'b' }], service: { state: 'state' } });
    for (const name of ['a', 'b', 'c', 'd']) cluster.add(name, 'h1');
    for (const name of ['e', 'f']) cluster.add(name, 'h2');
    const env = how === 'with' ? { VMSHIFT_TOKEN: 'a-token-for-these-tests' } : undefined;
    const source = ['--config', cluster.path('vmshift.json')];
    if (env) await serve(source);
    const balance = (...flags: string[]) =>
      runCli(['balance', '--yes', '--time-limit=2m', ...flags, ...source], { env });

    const first = await balance('--weights=memory', '--max-moves=1');
    expect(first.status, first.stderr).toBe(0);
    expect(first.stdout).toMatch(/balance: h1 is at 50% memory and h3 at 0%[^]*Unevenness: 20.41 -> 10.21 points/);
    expect(cluster.log()).toHaveLength(1);
    expect((await balance()).status).toBe(0);
    expect(cluster.log().toSorted()).toEqual(['migrate c h1 h3', 'migrate d h1 h3']);
    expect(await balance('--weights=memory')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('even already'),
    });
    expect(await balance('--weights=ram')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('--weights: unknown resource "ram"'),
    });
  });
});
