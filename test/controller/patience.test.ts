import { expect, it } from 'vitest';
import { sleep } from '../../src/controller/clock.ts';
import { NO_LOG } from '../../src/controller/context.ts';
import { Engine } from '../../src/controller/engine.ts';
import { State } from '../../src/controller/state/state.ts';
import { range } from '../../src/core/collections.ts';
import { simulatedBackend } from '../../src/simulator/cluster/backend.ts';
import { loopBed } from '../support/loop-bed.ts';

it.each([
  [4, 1200],
  [80, 2400],
  [400, 5000],
])('a drain of %i VMs gives a search that would go on for 5 s %i ms', async (count, expectedMs) => {
  const hosts = ['a', 'b'].map((name) => ({ name, state: 'online', cpu: 500, memoryMiB: 500_000 }) as const);
  const vms = range(count).map(
    (vm) => ({ name: `v${vm}`, state: 'running', host: 'a', vcpus: 1, cpu: 1, memoryMiB: 1024 }) as const,
  );
  const { clock, world, planner } = loopBed({ hosts, vms });
  const { requests } = new Engine({
    state: new State(),
    clock,
    async planner(cluster, goal, options) {
      const result = await planner(cluster, goal, options);
      await sleep(clock, 5000, options.signal);
      return result;
    },
    log: NO_LOG,
    holder: 'a test',
    setup: {
      backend: simulatedBackend(world),
      loop: {},
      mode: 'observe',
      rules: [],
      templates: new Map(),
      limits: { jobs: 0, vmsPerJob: 0, history: 1 },
      timeLimitMs: 10_000,
      planLifetimeMs: 0,
    },
  });
  const drain = { hosts: ['a'], choices: {} };
  const { result } = await clock.run(requests.plan({ origin: 'command', drain, sinceMs: 0, dryRun: true }));
  expect([result.plan!.actions.length, clock.nowMs()]).toEqual([count, expectedMs]);
});
