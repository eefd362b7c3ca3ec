/** What goes on while something slow runs, awaits approval or is checkpointed. */
import { describe, expect, it } from 'vitest';
import { sleep } from '../../src/controller/clock.ts';
import { parseScenario } from '../../src/formats/workloads/scenario-file.ts';
import { policies, simulate } from '../../src/index.ts';
import { host, job, OPERATOR, story, vm, type World } from '../service/world.ts';
import { failed } from '../support/loop-bed.ts';

const hosts = ['a', 'b', 'c'].map((name) => host(name));
const slow = { durations: { migrate: 2000 } };
const plansOf = (world: World) => world.engine.table.history.all().reverse();
const underWay = (world: World, kind: string) =>
  world.until(() => world.engine.table.rowsUnderWay().find(({ action }) => action.kind === kind));
/** A start itself takes 6 s. */
const startsAtOnce = async (world: World, name: string) => {
  await world.submit(job(name, 1));
  await world.until(() => world.job(name).state === 'running', 8);
};

it('an urgent job starts on an idle host while another is being suspended', async () => {
  const one = (vcpus: number, memory: string) => ({ count: 1, vcpus, memory });
  const text = JSON.stringify({
    hosts: [
      { name: 'big', cpu: 4, memory: '128GiB' },
      { name: 'idle', cpu: 1, memory: '4GiB' },
    ],
    jobs: [
      { name: 'low', vms: one(4, '64GiB'), work: '5h' },
      { name: 'high', submit: '1000s', priority: 9, vms: one(4, '1GiB'), work: '1h' },
      { name: 'tiny', submit: '1010s', priority: 99, vms: one(1, '1GiB'), work: '60s' },
    ],
  });
  const { jobRecords } = await simulate(parseScenario({ name: 's.json', text }), { policy: policies.entropy });
  const [, high, tiny] = jobRecords.map(({ waitSeconds }) => waitSeconds);
  expect([high! > 2000, tiny]).toEqual([true, 6]);
});

describe('beside a slow migration', () => {
  const cluster = { hosts, vms: [vm('big', 'a', slow)] };

  story('a job starts at once, and planning again adds no move', cluster, {}, async (world) => {
    await world.engine.drains.drain('a', OPERATOR);
    await underWay(world, 'migrate');
    await startsAtOnce(world, 'j');
    await world.pass(3000);
    expect(world.done.filter((line) => line.startsWith('migrate'))).toEqual(['migrate big']);
  });

  story(
    'its plan can be aborted, and does not come straight back under the next controller',
    cluster,
    {},
    async (world) => {
      await world.engine.drains.drain('a', OPERATOR);
      const { plan } = await underWay(world, 'migrate');
      await world.engine.approval.abort(plan.record.id, OPERATOR, true);
      await world.pass(10);
      world.kill();
      await world.start();
      await world.pass(300);
      expect(plansOf(world)).toMatchObject([{ state: 'stopped', message: 'operator aborted it' }]);
      expect([await world.places(), world.alarms()]).toEqual([
        { big: 'running a' },
        [expect.stringMatching(/big cannot leave a: plan 1 was aborted/)],
      ]);
    },
  );

  const oneAtATime = { rules: [{ maxMigrations: { perHost: 1 } }] };
  const two = { hosts, vms: [vm('big', 'a', { durations: { migrate: 100 } }), vm('small', 'a')] };
  story('made by hand, its source can be drained, and it holds its slot', two, oneAtATime, async (world) => {
    void world.byHand({ kind: 'migrate', vm: 'big', from: 'a', to: 'b' });
    await world.engine.drains.drain('a', OPERATOR);
    await world.pass(90);
    expect([world.done, world.alarms(), world.service.status().shortfall]).toEqual([[], [], undefined]);
    await world.pass(90);
    expect(world.done).toEqual(['migrate small']);
  });
});

describe('a migration that outlasts its estimate', () => {
  const cluster = { hosts: hosts.slice(0, 2), vms: [vm('v', 'a')] };
  const advancing = (world: World, until: number) => {
    world.meddle = async (_operation, carryOut, { onProgress, signal }) => {
      for (let share = 0.01; share < 1 && !signal.aborted; share += 0.01) {
        onProgress(Math.min(share, until));
        await sleep(world.clock, 30_000, signal);
      }
      return carryOut();
    };
    return world.engine.drains.drain('a', OPERATOR);
  };

  story('goes on for as long as it advances', cluster, {}, async (world) => {
    await advancing(world, 1);
    await world.pass(3100);
    expect(plansOf(world)).toMatchObject([{ state: 'done' }]);
  });

  story('is cancelled once it has stopped advancing', cluster, {}, async (world) => {
    await advancing(world, 0.2);
    await world.pass(800);
    expect(plansOf(world)).toMatchObject([{ message: expect.stringContaining('it stopped advancing at 20%') }]);
  });
});

describe("the controller's drain", () => {
  const full = {
    hosts,
    vms: [vm('wide', 'a', { cpu: 2 }), ...['b', 'c'].map((on) => vm(`${on}1`, on, { migrationMethod: 'restart' }))],
  };
  story('reboots no bystander to make room', full, {}, async (world) => {
    await world.engine.drains.drain('a', OPERATOR);
    await world.pass(300);
    expect([world.done, world.alarms()]).toEqual([[], [expect.stringContaining('the drain of a is incomplete')]]);
  });

  story('tries each destination once, and keeps the real error', { hosts, vms: [vm('v', 'a')] }, {}, async (world) => {
    world.meddle = () => failed({ message: 'the CPU differs' });
    await world.engine.drains.drain('a', OPERATOR);
    await world.pass(20_000);
    expect(world.refused).toEqual(['migrate v', 'migrate v']);
    expect(world.alarms()).toEqual([expect.stringMatching(/the CPU differs.*Drain it again/)]);
    expect(JSON.stringify(world.service.status())).not.toContain('ban(');
  });

  const local = { hosts, vms: [vm('v', 'a', { migrationMethod: 'copyStorage' })] };
  story('gives a storage copy the hours that it may need', local, {}, async (world) => {
    world.meddle = (_operation, carryOut, { signal }) => sleep(world.clock, 7_200_000, signal).then(carryOut);
    await world.engine.drains.drain('a', OPERATOR);
    await world.pass(8000);
    expect(plansOf(world)).toMatchObject([{ state: 'done' }]);
  });
});

describe('a checkpoint', () => {
  const stored = (capacityMiB?: number) => ({ hosts, stores: [{ name: 'nas', capacityMiB }] });

  story('holds up no other job', stored(), {}, async (world) => {
    await world.submit(job('kept', 2, { checkpoint: '100s' }));
    await underWay(world, 'suspend');
    await startsAtOnce(world, 'j');
  });

  story('is not taken to a store that lacks the room', stored(100), {}, async (world) => {
    await world.submit(job('kept', 2, { checkpoint: '100s' }));
    await world.pass(200);
    expect(world.done.filter((line) => !line.startsWith('start'))).toEqual([]);
    expect(world.alarms()).toEqual([expect.stringMatching(/^job kept: its checkpoint is not taken: .*nas/)]);
  });

  story('gives way to a shutdown, and leaves its job running', stored(), {}, async (world) => {
    await world.submit(job('kept', 2, { checkpoint: '100s' }));
    await underWay(world, 'suspend');
    await world.stop();
    expect(Object.values(await world.places())).toEqual([1, 2].map(() => expect.stringMatching(/^running/)));
    expect(world.records.get('runs/kept')).not.toContain('"checkpoint"');
  });
});

const gpu = { resources: { gpu: 1 } };
story(
  'a start is rechecked for every resource',
  { hosts: [{ ...host('a'), ...gpu }], vms: [vm('ours', undefined, gpu), vm('theirs', undefined, gpu)] },
  {},
  async (world) => {
    await world.submit({ name: 'j', vms: ['ours'], held: true });
    world.planningMs = 20_000;
    await world.engine.jobs.amend('j', OPERATOR, { held: false });
    await world.pass(1);
    await world.byHand({ kind: 'start', vm: 'theirs', to: 'a' });
    await world.pass(300);
    expect(await world.places()).toEqual({ ours: 'waiting', theirs: 'running a' });
  },
);

describe('while a plan awaits approval', () => {
  const recommend = { mode: 'recommend' };
  const cluster = { hosts, vms: [vm('v', 'a')] };

  story('another is proposed, and can go first', cluster, recommend, async (world) => {
    await world.engine.drains.drain('a', OPERATOR);
    await world.pending();
    await world.submit(job('j', 1));
    await world.pass(2);
    await world.engine.approval.approve(2, OPERATOR);
    await world.until(() => world.job('j').state === 'running', 8);
    expect(plansOf(world).map(({ state }) => state)).toEqual(['pending', 'done']);
  });

  story('run times and alarms stay current', cluster, recommend, async (world) => {
    await world.submit(job('j', 1));
    await world.engine.approval.approve((await world.pending()).id, OPERATOR);
    await world.untilJob('j', 'running');
    await world.submit(job('k', 1));
    await world.pending();
    world.cluster.cutOff('c', false);
    await world.pass(100);
    expect(world.job('j').ranSeconds).toBeGreaterThan(100);
    expect(world.alarms()).toContain('c is unreachable: it does not answer');
  });

  story('a rejection holds for the job, on whatever hosts', cluster, recommend, async (world) => {
    await world.submit(job('j', 2));
    await world.engine.approval.reject((await world.pending()).id, OPERATOR);
    await world.pass(600);
    expect([plansOf(world).length, world.job('j').reason]).toEqual([1, expect.stringContaining('plan 1 was rejected')]);
  });

  story('a drain that was rejected is proposed again when it is asked for again', cluster, recommend, async (world) => {
    await world.engine.drains.drain('a', OPERATOR);
    await world.engine.approval.reject((await world.pending()).id, OPERATOR);
    await world.pass(5);
    expect(world.alarms()).toEqual([expect.stringContaining('plan 1 was rejected')]);
    await world.engine.drains.giveBack('a', OPERATOR);
    await world.engine.drains.drain('a', OPERATOR);
    await world.until(() => world.service.status().plan?.state === 'pending', 3);
  });
});

story('a suspend says for whom it is', {}, {}, async (world) => {
  await world.submit(job('big', 4));
  await world.untilJob('big', 'running');
  await world.submit(job('render', 4, { priority: 9 }));
  const { action } = await underWay(world, 'suspend');
  expect(action.reason).toBe('job big is suspended to make room for render (priority 9)');
});
