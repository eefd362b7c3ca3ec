import { describe, expect } from 'vitest';
import { hostOf } from '../../src/service/views/cluster.ts';
import { halt } from '../../src/simulator/cluster/transitions.ts';
import { host, job, OPERATOR, story, vm, type World } from '../service/world.ts';

const FENCING = { loop: { fencing: { afterSeconds: 30, mostAtOnce: 1 } } };
const hosts = (...names: string[]) => names.map((name) => ({ ...host(name, 8), powerControl: true }));
const guarded = (name: string, on: string, priority = 0, memoryMiB = 1024, more = {}) =>
  vm(name, on, { ha: { priority }, memoryMiB, ...more });

function stop(world: World, name: string, stoppedBy: string | undefined) {
  const guest = world.cluster.guest(name)!;
  halt(guest, 'waiting', 'crash');
  Object.assign(guest, { stoppedBy }).changed();
}
const runs = (world: World, name: string) => world.cluster.guest(name)!.state === 'running';
const starts = (world: World) => world.done.filter((each) => each.startsWith('start')).map((each) => each.slice(6));
const actions = (world: World) => world.engine.table.history.all().flatMap((plan) => plan.actions);
const waitOf = (world: World, name: string) =>
  world.engine.restarts.viewOf(world.engine.observer.latest!.vms.get(name)!)?.waitsBecause;

async function lose(world: World, name: string) {
  await world.pass(15);
  const mend = world.cluster.cutOff(name, true);
  await world.until(() => world.done.includes(`fence ${name}`));
  return mend;
}

async function replaceController(world: World, meanwhile: () => unknown) {
  world.kill();
  meanwhile();
  await world.start();
}

describe('a protected VM', () => {
  const one = { vms: [guarded('db', 'a', 5), vm('plain', 'a')] };

  for (const cause of ['crash', undefined])
    story(
      `is restarted after a stop whose cause is ${cause ?? 'unknown'}, and no other VM is`,
      one,
      {},
      async (world) => {
        await world.pass(15);
        for (const name of ['db', 'plain']) stop(world, name, cause);
        await world.pass(60);
        expect(starts(world)).toEqual(['db']);
        expect(actions(world)[0].reason).toMatch(/^db stopped .*, and is protected \(priority 5\)$/);
        expect(world.alarms()).toEqual([expect.stringMatching(/^plain stopped/)]);
        const views = ['a', 'b'].flatMap((name) => hostOf(world.engine, name).vms);
        expect(views).toMatchObject([{ name: 'db', ha: { priority: 5 } }]);
      },
    );

  for (const by of ['guest', 'operator'])
    story(`stays stopped once its ${by} stops it, and is protected when it runs again`, one, {}, async (world) => {
      await world.pass(15);
      stop(world, 'db', by);
      await world.pass(60);
      // Its host reboots, and forgets why it stopped.
      await replaceController(world, () => stop(world, 'db', undefined));
      await world.pass(600);
      expect([starts(world), world.alarms()]).toEqual([[], []]);
      await world.byHand({ kind: 'start', vm: 'db', to: 'b' });
      await world.pass(15);
      stop(world, 'db', 'crash');
      await world.until(() => runs(world, 'db'), 30);
    });

  story(
    'stays stopped after a plan has stopped it, although its host is then fenced',
    { ...one, hosts: hosts('a', 'b') },
    FENCING,
    async (world) => {
      const task = (cluster: any) => ({ cluster, goal: { vms: { db: 'waiting' as const } } });
      const { plan } = await world.engine.requests.plan({ origin: 'command', sinceMs: 0, task });
      await world.engine.approval.approve(plan!.record.id, OPERATOR);
      await world.until(() => world.done.includes('stop db'));
      stop(world, 'db', 'crash');
      await lose(world, 'a');
      await world.pass(600);
      expect(starts(world)).toEqual([]);
    },
  );

  story('is restarted by a controller that was not there when it stopped', one, {}, async (world) => {
    await world.pass(15);
    await replaceController(world, () => stop(world, 'db', undefined));
    await world.until(() => runs(world, 'db'), 15);
  });

  story(
    'is accepted where it is moved by hand, and forgotten once it is deleted',
    one,
    { protectedNames: ['db'] },
    async (world) => {
      await world.pass(15);
      await world.byHand({ kind: 'migrate', vm: 'db', from: 'a', to: 'b' });
      await world.pass(15);
      stop(world, 'db', 'operator');
      world.cluster.forget(world.cluster.guest('db')!);
      await world.pass(60);
      expect([world.done, world.engine.context.state.table('protectedVms').size]).toEqual([[], 0]);
      expect(world.alarms()).toEqual(['the configuration protects the VM "db", which the cluster lacks']);
    },
  );

  story('waits for a silent host that cannot be fenced, and says so', one, {}, async (world) => {
    await world.pass(15);
    const mend = world.cluster.cutOff('a', false);
    await replaceController(world, () => (world.forgotten = ['a']));
    await world.pass(600);
    world.forgotten = [];
    await world.pass(15);
    expect(world.alarms()).toContainEqual(expect.stringMatching(/^db cannot be restarted until a is fenced/));
    mend();
    await world.pass(60);
    expect([world.done, world.refused, world.alarms()]).toEqual([[], [], []]);
  });

  story(
    'is not started again while the host that may have started it is silent',
    { ...one, hosts: hosts('a', 'b', 'c') },
    { ...FENCING, rules: [{ ban: { vms: 'db', hosts: 'a' } }] },
    async (world) => {
      await world.pass(60);
      let first = '';
      world.meddle = ({ kind, to }) => {
        if (kind !== 'start' || first) return undefined;
        world.cluster.cutOff((first = to), false);
        return { ok: false, message: 'no answer' };
      };
      stop(world, 'db', 'crash');
      await world.until(() => first);
      await world.pass(5);
      await replaceController(world, () => {});
      await world.until(() => runs(world, 'db'), 120);
      expect(world.done.slice(-2)).toEqual([`fence ${first}`, 'start db']);
    },
  );

  story(
    'that keeps crashing rests for longer each time, also under a new controller',
    one,
    { loop: { intervalSeconds: 300 } },
    async (world) => {
      const downFor = async (meanwhile = async () => {}) => {
        await world.pass(5);
        const sinceMs = world.clock.nowMs();
        stop(world, 'db', 'crash');
        world.engine.observer.pollBy();
        await world.pass(2);
        await meanwhile();
        await world.until(() => runs(world, 'db'));
        return (world.clock.nowMs() - sinceMs) / 1000;
      };
      const first = await downFor();
      for (const pause of [10, 20, 40, 80, 160, 320, 600, 600])
        expect(Math.abs((await downFor(() => replaceController(world, () => {}))) - first - pause)).toBeLessThan(2);
      expect(world.alarms()).toEqual(['db has crashed 9 times in a row, soon after each start']);
      await world.pass(920);
      expect(world.alarms()).toEqual([]);
      expect(Math.abs((await downFor()) - first)).toBeLessThan(2);
    },
  );

  story('is tried on another host when its start fails, and again later when all have', one, {}, async (world) => {
    await world.pass(15);
    const tried: string[] = [];
    world.meddle = ({ to }) => (tried.push(to), { ok: false, message: 'its disk is locked' });
    stop(world, 'db', 'crash');
    await world.pass(40);
    expect(tried.toSorted()).toEqual(['a', 'b']);
    expect(world.alarms()).toEqual([
      expect.stringMatching(/^db stopped .* waits to be restarted: .*its disk is locked/),
    ]);
    await world.pass(360);
    expect(tried).toHaveLength(6);
    world.meddle = undefined;
    await world.until(() => runs(world, 'db'), 700);
  });

  story(
    'is restarted without approval in recommend mode, and only advised in observe',
    one,
    { mode: 'observe' },
    async (world) => {
      await world.pass(15);
      stop(world, 'db', 'crash');
      await world.pass(120);
      expect([world.done, world.engine.approval.advice.get('restart')?.actionCount]).toEqual([[], 1]);
      expect(world.alarms()).toEqual([expect.stringMatching(/^db stopped .*the mode is observe$/)]);
      await world.engine.rules.setMode('recommend', OPERATOR);
      await world.until(() => runs(world, 'db'), 15);
    },
  );

  story(
    'cannot be made a job, and is never suspended for one',
    { vms: [guarded('db', 'a'), guarded('web', 'b')] },
    {},
    async (world) => {
      await world.pass(15);
      await expect(world.submit({ name: 'own', vms: ['db'] })).rejects.toThrow('"db" is protected');
      await world.submit(job('urgent', 4, { priority: 100 }));
      await world.pass(60);
      expect([world.done, world.job('urgent').state]).toEqual([[], 'waiting']);
    },
  );
});

story(
  'a protected VM whose autostart cannot be taken over restarts only where that might boot it',
  { vms: [guarded('db', 'b', 0, 1024, { autostart: 'on' }), vm('x', 'b')] },
  {},
  async (world) => {
    await world.pass(15);
    stop(world, 'db', undefined);
    await world.pass(30);
    expect((await world.places()).db).toBe('running b');
  },
);

describe('the protected VMs of a host that is fenced', () => {
  const three = [guarded('low', 'a', -1), guarded('high', 'a', 9), guarded('middle', 'a', 5)];

  story(
    'start highest priority first, beside a slow migration, and use the room that N+1 kept',
    { hosts: hosts('a', 'b', 'c'), vms: [...three, vm('slow', 'b', { durations: { migrate: 900 } })] },
    { ...FENCING, rules: [{ nPlusOne: true }] },
    async (world) => {
      await world.pass(5);
      await world.engine.rules.put('away', { ban: { vms: 'slow', hosts: ['a', 'b'] } }, OPERATOR);
      await lose(world, 'a');
      await world.until(() => runs(world, 'low'), 25);
      expect(world.done).toEqual(['fence a', 'start high', 'start middle', 'start low']);
      const [high, middle] = ['high', 'middle'].map((name) => actions(world).find((each: any) => each.vm === name)!);
      expect(middle.startedAt! >= high.endedAt!).toBe(true);
    },
  );

  story(
    'keep to the rules, whatever else is broken or overloaded',
    {
      hosts: hosts('a', 'b', 'c', 'd'),
      vms: [guarded('db-1', 'a'), vm('db-2', 'b'), vm('stuck', 'd', { migratable: false, cpu: 9 })],
    },
    {
      ...FENCING,
      rules: [{ spread: { vms: ['db-1', 'db-2'], continuous: false } }, { ban: { vms: 'stuck', hosts: 'd' } }],
    },
    async (world) => {
      await lose(world, 'a');
      await world.pass(15);
      expect(await world.places()).toEqual({ 'db-1': 'running c', 'db-2': 'running b', stuck: 'running d' });
    },
  );

  story(
    'name the rule that keeps one down, until an operator dismisses it',
    { hosts: hosts('a', 'b'), vms: [guarded('db-1', 'a'), vm('db-2', 'b')] },
    { ...FENCING, rules: [{ spread: ['db-1', 'db-2'] }] },
    async (world) => {
      const mend = await lose(world, 'a');
      await world.pass(15);
      expect(waitOf(world, 'db-1')).toContain('spread(db-1, db-2)');
      await world.engine.lostVms.dismiss('db-1', OPERATOR);
      mend();
      await world.pass(120);
      expect([starts(world), world.alarms()]).toEqual([[], []]);
    },
  );

  const short = {
    hosts: hosts('a', 'b'),
    vms: [guarded('low', 'a', 1, 1536), guarded('high', 'a', 9, 2048), guarded('tiny', 'a', 0, 512), vm('plain', 'b')],
  };
  story(
    'give short room to the higher priority, and an alarm says who waits and why',
    short,
    FENCING,
    async (world) => {
      const mend = await lose(world, 'a');
      await world.pass(50);
      expect(starts(world)).toEqual(['high', 'tiny']);
      expect(world.alarms()).toContainEqual(
        expect.stringMatching(
          /^low stopped when a was fenced, is protected \(priority 1\), and waits to be restarted: .*memory/,
        ),
      );
      // The one that crashes twice rests, and still keeps its room.
      for (const _ of [1, 2]) {
        stop(world, 'high', 'crash');
        await world.until(() => runs(world, 'high'), 60);
      }
      expect(runs(world, 'low')).toBe(false);
      mend();
      await world.until(() => runs(world, 'low'), 20);
      await world.pass(15);
      expect(world.alarms()).toEqual([]);
    },
  );

  const scattered = {
    hosts: hosts('a', 'b', 'c'),
    vms: [
      guarded('big', 'a', 9, 3072),
      guarded('small', 'a', 0),
      vm('x', 'b', { memoryMiB: 2048 }),
      vm('y', 'c', { memoryMiB: 2048 }),
    ],
  };
  story('have other VMs moved if that makes room', scattered, FENCING, async (world) => {
    await lose(world, 'a');
    await world.pass(120);
    expect(world.done.map((each) => each.split(' ')[0]).sort()).toEqual(['fence', 'migrate', 'start', 'start']);
    expect(actions(world).find(({ kind }) => kind === 'migrate')!.reason).toBe('makes room to restart big');
  });

  const marked = { ...scattered, vms: scattered.vms.map((each) => ({ ...each, needsApproval: true })) };
  story('ask before VMs are moved that need approval', marked, FENCING, async (world) => {
    await lose(world, 'a');
    await world.pass(120);
    expect(runs(world, 'big')).toBe(false);
    await world.engine.approval.approve(world.engine.approval.pending[0].record.id, OPERATOR);
    await world.until(() => runs(world, 'big') && runs(world, 'small'), 120);
  });

  story('have them moved only with approval in recommend mode', scattered, { mode: 'recommend' }, async (world) => {
    await world.pass(15);
    world.cluster.cutOff('a', true);
    await world.pass(15);
    world.engine.fencer.request('a', OPERATOR);
    await world.pass(120);
    const [{ record }] = world.engine.approval.pending;
    expect(world.alarms()).toContainEqual(expect.stringMatching(`^big stopped .*: plan ${record.id} awaits approval$`));
    expect(world.done.filter((each) => each.startsWith('migrate'))).toEqual([]);
    await world.engine.approval.approve(record.id, OPERATOR);
    await world.until(() => runs(world, 'big') && runs(world, 'small'), 120);
  });

  story(
    'come before jobs, of which the lowest priority is suspended',
    { hosts: hosts('a', 'b'), vms: [guarded('db', 'a', 0, 2048), vm('rest', 'a', { memoryMiB: 2048 })] },
    FENCING,
    async (world) => {
      await world.submit(job('cheap', 2));
      await world.submit(job('dear', 2, { priority: 5 }));
      await world.untilJob('dear', 'running');
      await world.submit(job('queued', 1));
      await lose(world, 'a');
      await world.pass(200);
      expect(['cheap', 'dear', 'queued'].map((name) => world.job(name).state)).toEqual([
        'sleeping',
        'running',
        'waiting',
      ]);
      expect(runs(world, 'db')).toBe(true);
      expect(actions(world).find(({ kind }) => kind === 'suspend')!.reason).toBe(
        'job cheap is suspended to make room to restart db',
      );
    },
  );

  const idle = {
    hosts: hosts('a', 'b'),
    vms: [guarded('db', 'a', 0, 1024, { vcpus: 8, cpu: 2 }), vm('x', 'b', { cpu: 6 })],
  };
  story(
    'need the CPU that they used, and not all their vCPUs, also under a new controller',
    idle,
    FENCING,
    async (world) => {
      await world.pass(15);
      world.cluster.cutOff('a', true);
      await replaceController(world, () => world.cluster.guest('db')!.setDemand(8));
      await world.until(() => world.done.includes('start db'), 60);
    },
  );
});
