import { describe, expect, it } from 'vitest';
import { host, job, OPERATOR, vm, World } from './world.ts';

const QUICK = { templates: new Map([['small', { definition: '150', vcpus: 1, memoryMiB: 1024 }]]) };

/** One job is suspended for another and resumed, while a drain moves a bystander. */
async function contextSwitch(crashAtStep: number) {
  const world = new World({ hosts: [host('a'), host('b'), host('c', 1)], vms: [vm('web', 'c')] }, QUICK);
  let acknowledged = false;
  await world.run(async () => {
    await world.submit(job('low', 2));
    await world.untilJob('low', 'running');
    await world.pass(20);
    world.steps = 0;
    world.crashAtStep = crashAtStep;
    // A client repeats a request that had no answer.
    while (!acknowledged) {
      void Promise.all([
        world.submit(job('high', 3, { priority: 5 }), 'key'),
        world.engine.drains.drain('c', OPERATOR),
      ]).then(() => (acknowledged = true));
      await world.pass(3);
    }
    await world.until(
      () =>
        world.service.status().jobs.terminated === 2 &&
        ![...world.records.keys()].some((key) => /^(jobs|operations)\//.test(key)),
    );
    await world.pass(15);
  });
  return world;
}

describe('a crash', () => {
  it('at any write or operation of a context switch loses nothing, and does nothing twice', async () => {
    const calm = await contextSwitch(Infinity);
    expect(calm.done).toEqual(expect.arrayContaining(['suspend low-1', 'resume low-2', 'migrate web', 'start high-3']));
    expect(calm.steps).toBeGreaterThan(80);

    for (let step = 1; step <= calm.steps; step++) {
      const world = await contextSwitch(step);
      const at = `crash at step ${step}`;
      const { vms } = await world.cluster.observe();
      expect(vms, at).toMatchObject([{ name: 'web', state: 'running', paused: false }]);
      expect(vms[0].host, at).not.toBe('c');
      expect([world.job('low'), world.job('high')], at).toMatchObject([
        { outcome: 'completed' },
        { outcome: 'completed', id: 2 },
      ]);
      // The start of a job may be undone while only some of its VMs run. Nothing else is lost or repeated.
      const lasting = world.done.filter((deed) => !/pause|stop high/.test(deed));
      const undone = world.done
        .filter((deed) => deed.startsWith('stop high'))
        .map((deed) => deed.replace('stop', 'start'));
      expect(undone.length, at).toBeLessThan(3);
      expect(
        lasting.filter((deed, index) => lasting.indexOf(deed) < index || deed.startsWith('stop')).sort(),
        at,
      ).toEqual(undone.sort());
      expect([...world.refused, ...world.errors], at).toEqual([]);
      expect(world.cluster.memoryOvercommits, at).toBe(0);
      expect(
        [...world.records.keys()].filter((key) => /^(vms|runs)\//.test(key)),
        at,
      ).toEqual([]);
      expect(
        world.engine.table.history.all().filter(({ endedAt }) => !endedAt),
        at,
      ).toEqual([]);
    }
  });

  it('in a migration leaves it running, and the next controller adopts it', async () => {
    const world = new World({ hosts: [host('a'), host('b')], vms: [vm('web', 'a')] });
    await world.run(async () => {
      await world.engine.drains.drain('a', OPERATOR);
      await world.until(() => world.cluster.guest('web')!.migratingTo);
      world.kill();
      await world.start();
      expect(world.engine.table.history.all()).toMatchObject([
        { state: 'executing', actions: [{ status: 'adopted' }] },
      ]);
      await world.pass(60);
      expect(world.engine.table.history.all()).toMatchObject([{ state: 'done', actions: [{ status: 'done' }] }]);
      expect([world.done, world.refused]).toEqual([['migrate web'], []]);
    });
  });

  it('does not make an approved, half-done switch wait for a second approval', async () => {
    const world = new World({ hosts: [host('a'), host('b')] }, { mode: 'recommend' });
    await world.run(async () => {
      await world.submit(job('j', 2));
      await world.engine.approval.approve((await world.pending()).id, OPERATOR);
      await world.untilJob('j', 'running');
      await world.engine.jobs.amend('j', OPERATOR, { held: true });
      const { id } = await world.pending();
      const execute = world.cluster.execute.bind(world.cluster);
      world.cluster.execute = (operation, context) => {
        if (operation.kind !== 'suspend' || operation.vm !== 'j-2') return execute(operation, context);
        world.cluster.execute = execute;
        world.kill();
        return new Promise(() => {});
      };
      await world.engine.approval.approve(id, OPERATOR);
      await world.pass(60);
      expect(world.cluster.guest('j-2')).toMatchObject({ state: 'running', paused: true });
      await world.start();
      await world.until(() => world.cluster.guest('j-2')!.state === 'sleeping');
      await world.pass(5);
      expect(world.engine.table.history.all()[0]).toMatchObject({ id, state: 'done', decidedBy: 'operator' });
    });
  });

  it('does not rerun a guest that finished while no controller ran', async () => {
    const world = new World({ hosts: [host('a')] });
    await world.run(async () => {
      await world.submit(job('j', 2));
      await world.untilJob('j', 'running');
      world.kill();
      await world.pass(700);
      await world.start();
      await world.untilJob('j', 'terminated');
      expect(world.job('j').outcome).toBe('completed');
      expect(world.done).toEqual(['start j-1', 'start j-2']);
    });
  });

  it.each([false, true])(
    'does not start a second copy of a VM on a host that is down at the restart (held: %s)',
    async (held) => {
      const world = new World({ hosts: [host('a'), host('b')] });
      await world.run(async () => {
        await world.submit(job('j', 1));
        await world.untilJob('j', 'running');
        await world.engine.jobs.amend('j', OPERATOR, { held });
        await world.pass(60);
        await world.engine.jobs.amend('j', OPERATOR, { held: false });
        world.kill();
        const { name } = world.cluster.guest('j-1')!.machine!.spec;
        const reconnect = world.cluster.cutOff(name, false);
        world.forgotten = [name];
        await world.start();
        const before = world.engine.table.history.all().length;
        await world.pass(120);
        expect(world.job('j').state).toBe(held ? 'sleeping' : 'running');
        expect(world.engine.table.history.all()).toHaveLength(before);
        world.forgotten = [];
        reconnect();
        await world.untilJob('j', 'terminated');
        expect(world.done.filter((deed) => deed.startsWith('start'))).toHaveLength(1);
      });
    },
  );
});

describe('a full disk', () => {
  it('at any moment of a switch leaves no VM paused, and all goes on once there is room', async () => {
    for (const afterSeconds of [0, 5, 37, 45, 215]) {
      const world = new World({ hosts: [host('a')] }, QUICK);
      await world.run(async () => {
        await world.submit(job('low', 2));
        await world.untilJob('low', 'running');
        await world.submit(job('high', 2, { priority: 5 }));
        await world.pass(afterSeconds);
        world.isFull = true;
        await expect(world.submit(job('late', 1))).rejects.toThrow('the disk is full');
        expect(world.engine.jobs.find('late')).toBeUndefined();
        await world.pass(100);
        expect(world.service.status().alarms).toEqual([{ kind: 'store', message: 'the disk is full' }]);
        expect((await world.cluster.observe()).vms.filter(({ paused }) => paused)).toEqual([]);
        world.isFull = false;
        await world.until(() => world.service.status().jobs.terminated === 2);
        expect([world.job('low').outcome, world.job('high').outcome]).toEqual(['completed', 'completed']);
        expect(world.done.filter((deed) => deed.startsWith('start'))).toHaveLength(4);
        expect(world.service.status().alarms).toEqual([]);
      });
    }
  });
});
