import { describe, expect, it } from 'vitest';
import { policies } from '../../scheduling-policies/index.ts';
import { configOf } from '../../src/config/read.ts';
import { withSettings } from '../../src/config/settings.ts';
import { policyRunnerOf } from '../../src/controller/decide/policy-runner.ts';
import { loopSchema } from '../../src/formats/loop-settings.ts';
import { validate } from '../../src/formats/validate.ts';
import { metricsOf } from '../../src/service/http/metrics.ts';
import { host, job, OPERATOR, story, vm, type World } from './world.ts';

const roomy = ['a', 'b', 'c'].map((name) => host(name, 8));
const untilDone = (world: World, count: number) => world.until(() => world.done.length >= count);

describe('windows for optional moves', () => {
  // The virtual clock begins at midnight UTC, which is 01:00 in Paris.
  const loop = (windows: string) => validate(loopSchema, { moveWindows: { windows, timeZone: 'Europe/Paris' } });
  const afterBackups = loop('01:08-23:00');
  const SOFT = { ban: { vms: 'x', hosts: 'a', soft: true } };

  story(
    'keep balancing out of the nightly backups',
    { hosts: roomy.slice(0, 2), vms: [1, 2, 3, 4].map((n) => vm(`v${n}`, 'a', { vcpus: 2, cpu: 1.8 })) },
    { loop: afterBackups, policy: policyRunnerOf(policies.balance) },
    async (world) => {
      await world.pass(475);
      expect(world.engine.table.history.all()).toEqual([]);
      await world.until(() => world.done.length > 0, 120);
    },
  );

  story(
    'hold up no overload, and let no optional move ride along with its cure',
    {
      hosts: [host('a', 8), host('b', 1), host('c', 8)],
      vms: [vm('x', 'a'), vm('y', 'b'), vm('z', 'b', { migratable: false })],
    },
    { loop: afterBackups, rules: [SOFT, { ban: { vms: 'y', hosts: 'a', soft: true } }] },
    async (world) => {
      await world.pass(475);
      expect(await world.places()).toEqual({ x: 'running a', y: 'running c', z: 'running b' });
      await world.until(() => world.done.includes('migrate x'), 120);
    },
  );

  const slow = ['v1', 'v2', 'v3', 'v4'];
  story(
    'start no more of a plan once they have closed',
    { hosts: roomy, vms: slow.map((name) => vm(name, 'a', { durations: { migrate: 100 } })) },
    {
      loop: loop('01:00-01:03'),
      rules: [{ ban: { vms: slow, hosts: 'a', soft: true } }, { maxMigrations: { perHost: 1 } }],
    },
    async (world) => {
      await world.pass(900);
      expect(world.done).toHaveLength(2);
    },
  );

  story('do not bind a drain', { vms: [vm('x', 'a')] }, { loop: afterBackups }, async (world) => {
    await world.engine.drains.drain('a', OPERATOR);
    await world.until(() => world.done.length > 0, 120);
  });
});

describe('a VM that moves only with approval, in auto mode', () => {
  const marked = { needsApproval: true };
  const both = { hosts: roomy, vms: [vm('db', 'a', marked), vm('web', 'a')] };

  async function expectOneQuestion(world: World) {
    const { id, summary } = await world.pending();
    await world.pass(60);
    expect([world.done, summary, world.service.status().plans.map((plan) => plan.id)]).toEqual([
      ['migrate web'],
      '1 migrate',
      [id],
    ]);
    expect(world.alarms()).toContain(`plan ${id} moves db, which needs approval. See "vmshift plans ${id}"`);
    await world.engine.approval.approve(id, OPERATOR);
    await untilDone(world, 2);
    await world.until(() => world.alarms().length === 0, 100);
  }

  story(
    'waits, and holds up no other, for a rule',
    both,
    { rules: [{ ban: { vms: ['db', 'web'], hosts: 'a' } }] },
    expectOneQuestion,
  );

  story('waits, and holds up no other, in a drain', both, {}, async (world) => {
    await world.engine.drains.drain('a', OPERATOR);
    await expectOneQuestion(world);
  });

  story(
    'is not asked about when another can move',
    { vms: [vm('db', 'a', marked), vm('big', 'a', { vcpus: 2, cpu: 2, memoryMiB: 3072 })] },
    {},
    async (world) => {
      await world.pass(200);
      expect([world.done, world.engine.table.history.all().length]).toEqual([['migrate big'], 1]);
    },
  );

  story(
    'stays where nobody can be asked, as in a simulation',
    both,
    { planLifetimeMs: 0, rules: [{ ban: { vms: 'db', hosts: 'a' } }] },
    async (world) => {
      await world.pass(30);
      expect(world.engine.table.history.all()).toEqual([]);
    },
  );

  story('is not asked about again after a no', both, { rules: [{ ban: { vms: 'db', hosts: 'a' } }] }, async (world) => {
    await world.engine.approval.reject((await world.pending()).id, OPERATOR);
    await world.pass(100);
    expect([world.done, world.engine.table.history.all().length]).toEqual([[], 1]);
  });
});

describe('ballooned memory', () => {
  const counted = (memory?: object) => {
    const config = configOf({ driver: 'xen', hosts: ['a'], memory });
    const vms = [
      vm('low', 'a', { memoryMiB: 4096, currentMemoryMiB: 1000 }),
      vm('high', 'a', { memoryMiB: 4096, currentMemoryMiB: 4000 }),
      vm('off', undefined, { memoryMiB: 4096, currentMemoryMiB: 1000 }),
    ];
    return withSettings({ hosts: [], vms } as any, config).vms.map(({ memoryMiB }) => memoryMiB);
  };

  it('counts for its maximum, unless the site chooses otherwise', () => {
    expect(counted()).toEqual([4096, 4096, 4096]);
    expect(counted({ count: 'current' })).toEqual([1250, 4096, 4096]);
    expect(counted({ count: 'current', margin: '10 %' })).toEqual([1100, 4096, 4096]);
    expect(() => counted({ count: 'current', margin: 10 })).toThrow(/a percentage/);
    expect(() => counted({ margin: '10%' })).toThrow(/count: current/);
  });

  /** Someone starts a VM with a maximum of 4 GiB beside a job, on a host of 4 GiB. */
  async function crowd(world: World) {
    await world.submit(job('j', 1));
    await world.untilJob('j', 'running');
    const { monitor } = world.setup.backend;
    const observe = monitor.observe.bind(monitor);
    return (currentMemoryMiB: number) => {
      monitor.observe = async (signal) => {
        const seen = await observe(signal);
        return { ...seen, vms: [...seen.vms, vm('guest', 'a', { memoryMiB: 4096, currentMemoryMiB }) as any] };
      };
      return world.pass(200);
    };
  }

  story('suspends a job only when the host is really over', { hosts: [host('a', 8)] }, {}, async (world) => {
    const inflateTo = await crowd(world);
    await inflateTo(2048);
    await world.submit(job('late', 1));
    await world.pass(100);
    expect([world.job('j').state, world.job('late').state]).toEqual(['running', 'waiting']);
    await inflateTo(4000);
    expect(world.job('j').state).toBe('sleeping');
  });
});

story(
  "the metrics have each host's load",
  { hosts: [host('a'), host('b"\\')], vms: [vm('x', 'a', { cpu: 0.5 })] },
  {},
  async (world) => {
    await world.engine.drains.drain('b"\\', OPERATOR);
    expect((await metricsOf(world.service).render()).split('\n')).toEqual(
      expect.arrayContaining([
        'vmshift_host_cpu_cores{host="a"} 2',
        'vmshift_host_cpu_used_cores{host="a"} 0.5',
        `vmshift_host_memory_bytes{host="a"} ${4 * 2 ** 30}`,
        `vmshift_host_memory_used_bytes{host="a"} ${2 ** 30}`,
        'vmshift_host_vms{host="a"} 1',
        'vmshift_host_up{host="a"} 1',
        String.raw`vmshift_host_maintenance{host="b\"\\"} 1`,
      ]),
    );
  },
);
