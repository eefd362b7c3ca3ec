import { describe, expect, it } from 'vitest';
import { validate } from '../../src/formats/validate.ts';
import { resize, signalReady } from '../../src/controller/jobs/applications.ts';
import { arraySpecSchema } from '../../src/service/job-file.ts';
import { arrayDetailOf } from '../../src/service/views/jobs.ts';
import { scratch, serve, until } from '../service/serve.ts';
import { host, job, OPERATOR, World } from '../service/world.ts';

const hosts = (count: number, cpu = 2) =>
  Array.from({ length: count }, (_, at) => ({ ...host(`n${at + 1}`, cpu), powerControl: undefined }));
const APP = {
  name: 'app',
  groups: [
    { name: 'db', template: 'small', signalsReady: true },
    { name: 'web', template: 'small', after: 'db', max: 3, spread: true },
  ],
};
const names = async (world: World) =>
  (await world.cluster.observe()).vms.map(({ name, state }) => `${name} ${state}`).sort();

/** Runs the story once undisturbed, and then with the controller killed at every so many steps. */
async function withCrashes(stride: number, make: () => World, story: (world: World) => Promise<void>) {
  const whole = make();
  let first = 0;
  await whole.run(() => ((first = whole.steps + 1), story(whole)));
  for (let step = first; step < whole.steps; step += stride) {
    const world = make();
    world.crashAtStep = step;
    await world
      .run(() => story(world))
      .catch((error) => Promise.reject(new Error(`step ${step}: ${error.message}\n${world.trace.join('\n')}`)));
    expect([world.cluster.doubleStarts, world.errors], `step ${step}`).toEqual([0, []]);
  }
}

/** As a client does: a request that a dead controller never answers is sent again. */
async function insist(world: World, request: () => Promise<unknown>) {
  let done = false;
  const attempt = async () => void (await request(), (done = true));
  await world.until(() => done || void attempt().catch(() => {}), 60);
}

describe('an application', () => {
  it('starts in order, grows and shrinks, whenever the controller is killed', () =>
    withCrashes(
      2,
      () => new World({ hosts: hosts(3) }),
      async (world) => {
        await insist(world, () => world.submit(APP));
        await world.pass(60);
        expect(await names(world)).toEqual(['app-db-1 running']);
        await insist(world, () => signalReady(world.engine, 'app', OPERATOR, 'db'));
        await insist(world, () => resize(world.engine, 'app', OPERATOR, 'web', 3));
        await world.pass(60);
        expect(await names(world)).toEqual(['db-1', 'web-1', 'web-2', 'web-3'].map((vm) => `app-${vm} running`));
        await insist(world, () => resize(world.engine, 'app', OPERATOR, 'web', 1));
        await world.pass(120);
        expect(await names(world)).toEqual(['app-db-1 running', 'app-web-1 running']);
        expect(world.job('app')).toMatchObject({ state: 'running', vmCount: 2, restarts: 0 });
        expect(world.done.filter((done) => done === 'start app-db-1')).toHaveLength(1);
      },
    ));

  it("gives its guests a token that reaches this job's size and readiness, and nothing else", async () => {
    const state = scratch();
    const { call, get, cli, untilJob } = await serve(['--demo', '--state', state]);
    expect((await cli(['submit', 'examples/jobs/application.yaml'])).status).toBe(0);
    await call('POST', '/jobs', job('other', 1));
    await untilJob('shop', 'running');
    const { records } = await get('/backup');
    const [token] = /job\.[\w-]{43}/.exec(JSON.stringify(records))!;
    const asGuest = async (method: string, path: string, body?: object) =>
      (await call(method, path, body, { authorization: `Bearer ${token}` })).status;

    expect(await asGuest('POST', '/jobs/shop/ready', { group: 'db' })).toBe(200);
    expect(await asGuest('POST', '/jobs/shop/resize', { group: 'web', count: 4 })).toBe(200);
    expect(await asGuest('POST', '/jobs/shop/resize', { group: 'web', count: 9 })).toBe(422);
    expect(await asGuest('GET', '/jobs/shop')).toBe(200);
    for (const request of [
      'GET /jobs',
      'GET /jobs/other',
      'GET /hosts',
      'GET /events',
      'GET /backup',
      'POST /jobs/shop/cancel',
      'POST /jobs/other/resize',
    ])
      expect(await asGuest(...(request.split(' ') as [string, string])), request).toBe(403);
    await until(
      'it has grown',
      async () => (await get('/jobs/shop')).vms.filter((vm: any) => vm.state === 'running').length === 6,
    );
    expect(JSON.stringify([await get('/jobs'), await get('/jobs/shop')])).not.toContain(token);
    expect((await cli(['resize', 'shop', 'web', '2'])).stdout).toMatch(/db +2 +yes\n +web +2/);
    await call('POST', '/jobs/shop/cancel');
    expect(await asGuest('GET', '/jobs/shop')).toBe(401);
  });

  it.each([
    [
      { groups: APP.groups.map((group) => ({ ...group, after: group.name === 'db' ? 'web' : 'db' })) },
      'in a cycle: db, web',
    ],
    [{ within: 'rack' }, 'unknown host label "rack"'],
    [{ groups: [{ name: 'a', template: 'small', count: 3, within: 'host' }] }, 'can never run'],
    [{ groups: [{ name: 'a', template: 'small', beside: 'nobody' }] }, 'which is no VM'],
    [{ checkpoint: '1h' }, 'a shared store'],
  ])('is refused at submission when it cannot work (%#)', (more, cause) => {
    const world = new World({ hosts: hosts(3) });
    return world.run(() => expect(world.submit({ ...APP, ...more })).rejects.toThrow(cause));
  });
});

describe('a job whose host dies', () => {
  const settings = { loop: { fencing: { afterSeconds: 30, mostAtOnce: 1 } } };
  const kill = (world: World, vm: string) => world.cluster.cutOff(world.cluster.guest(vm)!.machine!.spec.name, true);

  it('goes on from its checkpoint, whenever the controller is killed', () =>
    withCrashes(
      3,
      () => new World({ hosts: hosts(3, 1), stores: [{ name: 'nas' }] }, settings),
      async (world) => {
        await insist(world, () => world.submit(job('j', 2, { checkpoint: '300s' })));
        await world.until(
          () => world.records.get('runs/j')?.includes('"checkpoint"') && world.job('j').state === 'running',
        );
        await world.pass(20);
        kill(world, 'j-1');
        await world.untilJob('j', 'terminated');
        expect(world.job('j')).toMatchObject({ outcome: 'completed', restarts: 1 });
        expect(world.done.filter((done) => done.startsWith('start'))).toHaveLength(2);
      },
    ));

  it('waits once its retries are spent, and runs again when it is released', () => {
    const world = new World({ hosts: hosts(3, 1) }, settings);
    return world.run(async () => {
      await world.submit(job('j', 2, { retries: 0 }));
      await world.untilJob('j', 'running');
      kill(world, 'j-1');
      await world.pass(1000);
      expect(world.job('j')).toMatchObject({ state: 'waiting', reason: expect.stringContaining('release it') });
      await world.engine.jobs.amend('j', OPERATOR, { held: false });
      await world.untilJob('j', 'terminated');
      expect(world.job('j').outcome).toBe('completed');
    });
  });

  it('is not restarted outside auto mode until an operator fences the host', () => {
    const world = new World({ hosts: hosts(2, 1) }, settings);
    return world.run(async () => {
      await world.submit(job('j', 1));
      await world.untilJob('j', 'running');
      await world.engine.rules.setMode('recommend', OPERATOR);
      const dead = world.cluster.guest('j-1')!.machine!.spec.name;
      kill(world, 'j-1');
      await world.pass(300);
      expect(world.service.status().alarms).toContainEqual({
        kind: 'fencing',
        message: expect.stringContaining('not auto'),
      });
      world.engine.fencer.request(dead, OPERATOR);
      expect(await world.pending()).toMatchObject({ summary: '1 start' });
    });
  });
});

it('takes in a host that joins, and never starts again a VM whose host was taken out of the configuration', () => {
  const world = new World({ hosts: hosts(2, 1) });
  const listing = (...listed: string[]) => {
    const observe = async () => {
      const seen = await world.cluster.observe();
      return {
        hosts: seen.hosts.filter(({ name }) => listed.includes(name)),
        vms: seen.vms.filter((vm) => listed.includes(vm.host!)),
      };
    };
    world.service.reload({ ...world.setup, backend: { ...world.setup.backend, monitor: { observe } } });
  };
  return world.run(async () => {
    listing('n1');
    for (const name of ['a', 'b']) await world.submit(job(name, 1));
    await world.pass(60);
    expect([world.job('a').state, world.job('b').state]).toEqual(['running', 'waiting']);
    listing('n1', 'n2');
    await world.untilJob('b', 'running');
    await world.engine.jobs.cancel('b', OPERATOR);
    await world.untilJob('b', 'terminated');
    listing('n2');
    await world.pass(120);
    expect([world.job('a').state, world.refused]).toEqual(['running', []]);
    expect(world.service.status().alarms[0].message).toContain('removed from the configuration while it held a-1');
  });
});

describe('an array', () => {
  const array = (more: object) => validate(arraySpecSchema, { name: 'sweep', vms: { template: 'small' }, ...more });
  const limits = { jobs: 100, vmsPerJob: 10, history: 2 };

  it('runs each task once and keeps every outcome past the history, whenever the controller is killed', () =>
    withCrashes(
      3,
      () => new World({ hosts: hosts(1) }, { limits }),
      async (world) => {
        await insist(world, () => world.engine.arrays.submit(array({ tasks: 5, atOnce: 3 }), OPERATOR));
        await world.pass(3000);
        expect(arrayDetailOf(world.engine, 'sweep', OPERATOR).counts).toMatchObject({ completed: 5 });
        expect(world.done.sort()).toEqual([1, 2, 3, 4, 5].map((task) => `start sweep-${task}-1`));
      },
    ));

  it("gives each guest its task's parameters, and cancels what has not ended", () => {
    const world = new World({ hosts: hosts(1, 1) });
    const { provisioner } = world.backend;
    const [create, given] = [provisioner!.create.bind(provisioner), [] as unknown[]];
    provisioner!.create = (request) => (given.push(request.cloudInit!.metaData), create(request));
    return world.run(async () => {
      const tasks = ['a', `"$(b)"`, 'c', 'd'].map((input) => ({ input }));
      await world.engine.arrays.submit(array({ tasks, atOnce: 2 }), OPERATOR);
      await world.until(() => arrayDetailOf(world.engine, 'sweep', OPERATOR).tasks[1].state === 'running');
      await world.engine.arrays.cancel('sweep', OPERATOR);
      await world.pass(100);
      expect(arrayDetailOf(world.engine, 'sweep', OPERATOR).tasks.map(({ state }) => state)).toEqual([
        'completed',
        'cancelled',
        'cancelled',
        'cancelled',
      ]);
      expect(given).toEqual(
        [1, 2].map((task) => ({
          vmshift: {
            job: `sweep-${task}`,
            task,
            parameters: tasks[task - 1],
            url: 'here',
            token: expect.stringMatching(/^job\./),
          },
        })),
      );
    });
  });
});

describe('the controller', () => {
  const settings = { loop: { fencing: { afterSeconds: 30, mostAtOnce: 1 } } };
  const stores = [{ name: 'nas' }];
  const isCheckpointed = (world: World) =>
    world.records.get('runs/j')?.includes('"checkpoint"') && world.job('j').state === 'running';

  it('keeps holding back from a host that fell silent with one that an operator has fenced', () => {
    const world = new World({ hosts: hosts(3) }, settings);
    return world.run(async () => {
      for (const name of ['n1', 'n2']) world.cluster.cutOff(name, false);
      await world.pass(100);
      world.engine.fencer.request('n1', OPERATOR);
      await world.pass(300);
      expect(world.service.status().hosts).toMatchObject({ offline: 1, unreachable: 1 });
    });
  });

  it('does not power on a fenced host after a restart', () => {
    const world = new World({ hosts: hosts(2, 1) }, settings);
    return world.run(async () => {
      world.cluster.cutOff('n1', true);
      await world.pass(100);
      await world.stop();
      await world.start();
      await world.submit(job('j', 2));
      await world.pass(300);
      expect([world.done, world.refused]).toEqual([['fence n1'], []]);
    });
  });

  it('lets a checkpointed application finish although a VM that it asked for had no room', () => {
    const world = new World({ hosts: hosts(2, 1), stores });
    return world.run(async () => {
      await world.submit({ name: 'j', groups: [{ name: 'g', template: 'small' }], checkpoint: '200s' });
      await world.engine.drains.drain('n2', OPERATOR);
      await world.until(() => isCheckpointed(world));
      await resize(world.engine, 'j', OPERATOR, 'g', 2);
      await world.untilJob('j', 'terminated');
      expect(world.job('j')).toMatchObject({ outcome: 'completed', restarts: 0 });
    });
  });

  it('gives up a checkpoint that cannot be put back once the job is released', () => {
    const world = new World({ hosts: hosts(2, 1), stores }, settings);
    world.backend.checkpointer!.revert = async () => ({ ok: false, message: 'it is damaged' });
    return world.run(async () => {
      await world.submit(job('j', 1, { checkpoint: '200s' }));
      await world.until(() => isCheckpointed(world));
      world.cluster.cutOff(world.cluster.guest('j-1')!.machine!.spec.name, true);
      await world.pass(300);
      expect(world.service.status().alarms).toEqual([
        { kind: 'host', message: expect.stringContaining('was fenced') },
        { kind: 'checkpoint', message: expect.stringContaining('it is damaged') },
      ]);
      await world.engine.jobs.amend('j', OPERATOR, { held: false });
      await world.untilJob('j', 'running');
    });
  });

  it('keeps room in the queue beside an array', () => {
    const world = new World({ hosts: hosts(1) }, { limits: { jobs: 5, vmsPerJob: 10, history: 10 } });
    return world.run(async () => {
      await world.engine.arrays.submit(validate(arraySpecSchema, { ...job('sweep', 1), tasks: 50 }), OPERATOR);
      await world.pass(30);
      expect(await world.submit(job('other', 1))).toMatchObject({ created: true });
    });
  });

  it('forgets a chosen mode once the configured one has changed', () => {
    const world = new World({ hosts: hosts(1) }, { mode: 'recommend' });
    return world.run(async () => {
      await world.engine.rules.setMode('auto', OPERATOR);
      for (const mode of ['observe', 'recommend'] as const) {
        world.service.reload({ ...world.setup, mode });
        await world.pass(5);
      }
      expect(world.service.status().mode).toBe('recommend');
    });
  });
});
