import { expect, it } from 'vitest';
import { definePolicy, policies, simulate, stressPolicy, stressScenario } from '../../src/index.ts';
import { stressCases } from '../support/stress.ts';

it.each(stressCases(20))('$name survives runs with faults', async ({ run }) => {
  expect(await run()).toEqual([]);
});

it('gives the same run for the same seed, and another for another', async () => {
  const faults = { actionFailureRate: 0.3, hostUptimeSeconds: 2000, untilSeconds: 1800 };
  const run = (seed: number) =>
    simulate(
      { ...stressScenario(2), faults },
      { policy: policies.entropy, seed, record: { series: true, switches: 1000 } },
    );
  const first = await run(5);
  expect(first.failedActions).toBeGreaterThan(0);
  expect(await run(5)).toEqual(first);
  expect((await run(6)).jobRecords).not.toEqual(first.jobRecords);
});

it('tells an author what a policy does wrong, and on which seed', async () => {
  expect(await stressPolicy(policies.repair, [4])).toContain(
    'seed 4: job1 is unfinished: policy repair has not chosen it',
  );
  const restless = definePolicy({
    name: 'restless',
    decide({ cluster }) {
      const [web] = cluster.vms.filter((vm) => vm.state === 'running');
      return { improvements: web ? [{ rules: [{ ban: { vms: [web.name], hosts: [web.host!] } }], gain: 1000 }] : [] };
    },
  });
  expect((await stressPolicy(restless, [1, 2, 3])).join()).toContain('it never comes to rest');
});
