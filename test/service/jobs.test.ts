import { describe, expect, it } from 'vitest';
import { policyRunnerOf } from '../../src/controller/decide/policy-runner.ts';
import { refinedModel, withMeasurement } from '../../src/controller/dispatch/durations.ts';
import { workThenPowerOff } from '../../src/simulator/cluster/backend.ts';
import { halt } from '../../src/simulator/cluster/transitions.ts';
import { job, OPERATOR, story, vm, type World } from './world.ts';

describe('a job', () => {
  story('is suspended for a more urgent one, says why it waits, and both finish', {}, {}, async (world) => {
    await world.submit(job('first', 3));
    await world.untilJob('first', 'running');
    await world.submit(job('second', 3));
    await world.pass(15);
    expect(world.job('second')).toMatchObject({
      state: 'waiting',
      reason: 'it does not fit beside the jobs ahead of it',
    });
    expect(world.cluster.guest('second-1')).toBeUndefined();
    await world.engine.jobs.amend('second', OPERATOR, { priority: 5 });
    await world.untilJob('second', 'running');
    expect(world.job('first').state).toBe('sleeping');
    await world.untilJob('first', 'terminated');
    await world.pass(1);
    expect([world.job('first').outcome, world.job('second').outcome]).toEqual(['completed', 'completed']);
    expect((await world.cluster.observe()).vms).toEqual([]);
  });

  story('counts only its running time against its wall time', {}, {}, async (world) => {
    await world.submit(job('j', 1, { wallTime: '200s' }));
    await world.pass(60);
    await world.engine.jobs.amend('j', OPERATOR, { held: true });
    await world.pass(1000);
    expect(world.job('j')).toMatchObject({ state: 'sleeping', reason: 'it is held' });
    await world.engine.jobs.amend('j', OPERATOR, { held: false });
    await world.untilJob('j', 'terminated');
    expect(world.job('j').outcome).toBe('timedOut');
    expect(world.job('j').ranSeconds).toBeGreaterThanOrEqual(200);
    expect(world.job('j').ranSeconds).toBeLessThan(230);
  });

  story('outlives a crash of its guest and of its host', {}, {}, async (world) => {
    await world.submit(job('j', 1));
    await world.untilJob('j', 'running');
    halt(world.cluster.guest('j-1')!, 'waiting', 'crash');
    await world.pass(60);
    expect(world.job('j').state).toBe('running');
    const reboot = world.cluster.cutOff(world.cluster.guest('j-1')!.machine!.spec.name, true);
    await world.pass(60);
    expect(world.service.status().alarms).toMatchObject([{ kind: 'host' }]);
    reboot();
    await world.untilJob('j', 'terminated');
    expect(world.done).toEqual(['start j-1', 'start j-1', 'start j-1']);
    expect(world.job('j').outcome).toBe('completed');
  });

  story(
    'of existing domains leaves them defined, however it ends',
    { vms: [vm('x'), vm('y', 'a')] },
    {},
    async (world) => {
      workThenPowerOff(world.cluster.guest('x')!, 50_000);
      await world.submit({ name: 'one', vms: ['x'] });
      await world.submit({ name: 'two', vms: ['y'] });
      await expect(world.submit({ name: 'three', vms: ['y'] })).rejects.toThrow('"y" belongs to job "two"');
      await world.untilJob('one', 'terminated');
      await world.engine.jobs.cancel('two', OPERATOR);
      await world.untilJob('two', 'terminated');
      await world.pass(30);
      expect((await world.cluster.observe()).vms).toMatchObject([
        { name: 'x', state: 'waiting' },
        { name: 'y', state: 'waiting' },
      ]);
      await world.submit({ name: 'one', vms: ['x'] });
      await world.untilJob('one', 'running');
    },
  );

  story("never takes over someone else's VM of the same name", { vms: [vm('old-1', 'a')] }, {}, async (world) => {
    await expect(world.submit(job('old', 1))).rejects.toThrow('a VM named "old-1" exists already');
    await world.submit(job('new', 1, { held: true }));
    world.cluster.declare(vm('new-1') as any);
    await world.cluster.execute({ kind: 'start', vm: 'new-1', to: 'b' }, { signal: new AbortController().signal });
    await world.untilJob('new', 'terminated');
    await world.pass(60);
    expect(world.job('new')).toMatchObject({ outcome: 'failed', reason: expect.stringContaining('did not create') });
    expect(world.cluster.guest('new-1')!.state).toBe('running');
  });

  story('that can never run is refused at submission, with the reason', {}, {}, async (world) => {
    await expect(world.submit(job('j', 5))).rejects.toThrow('it needs 5 cores, and the cluster has 4');
    await expect(world.submit(job('j', 3, { spread: true }))).rejects.toThrow(/can never run.*spread/);
    await expect(world.submit(job('j', 1, { hostLabels: { gpu: 'yes' } }))).rejects.toThrow('can never run');
    await expect(world.submit(job('j', 11))).rejects.toThrow('the limit is 10');
    await expect(world.submit(job('j', 1, { after: ['ghost'] }))).rejects.toThrow('"ghost", which is no job');
    await expect(world.submit(job('j', 1, { after: ['j'] }))).rejects.toThrow('would wait for itself');
    await expect(world.submit(job('j', 2, { traffic: { pattern: 'ring', vms: ['j-1', 'web'] } }))).rejects.toThrow(
      'not a part of this job',
    );
    await expect(world.submit({ name: 'j', vms: { template: 'smal' } })).rejects.toThrow('small');
    expect(world.engine.jobs.active()).toEqual([]);
  });

  story('keeps its own rules and its order', {}, {}, async (world) => {
    await world.submit(job('db', 2, { spread: true, held: true, traffic: 'ring' }));
    await world.submit(job('app', 1, { after: ['db'] }));
    await world.pass(30);
    expect(world.job('app').state).toBe('waiting');
    await world.engine.jobs.amend('db', OPERATOR, { held: false });
    await world.untilJob('app', 'running');
    expect(world.done.at(-1)).toBe('start app-1');
    expect(world.cluster.guest('db-1')!.machine).not.toBe(world.cluster.guest('db-2')!.machine);
  });

  story('is made once, however often and however late its submission is repeated', {}, {}, async (world) => {
    const answers = await Promise.all([
      world.submit(job('j', 1), 'k'),
      world.submit(job('j', 1), 'k'),
      world.submit(job('j', 1)),
    ]);
    expect(answers.map(({ created }) => created)).toEqual([true, false, false]);
    await expect(world.submit(job('j', 2))).rejects.toThrow('exists already');
    await expect(world.submit(job('other', 1), 'k')).rejects.toThrow('was used for another submission');
    await world.untilJob('j', 'terminated');
    await world.stop();
    await world.start();
    expect(await world.submit(job('j', 1), 'k')).toMatchObject({ created: false, job: { id: 1 } });
    expect(await world.submit(job('j', 1), 'new')).toMatchObject({ created: true, job: { id: 2 } });
    await world.untilJob('j', 'running');
  });

  story('that takes the name of one just cancelled starts afresh', {}, {}, async (world) => {
    await world.submit(job('j', 1));
    await world.untilJob('j', 'running');
    await world.engine.jobs.cancel('j', OPERATOR);
    await world.until(() => world.engine.jobs.active().length === 0);
    await world.submit(job('j', 2));
    await world.untilJob('j', 'running');
    expect(world.job('j').ranSeconds).toBeLessThan(3);
  });

  story('leaves a bounded history', {}, { limits: { jobs: 10, vmsPerJob: 1, history: 3 } }, async (world) => {
    for (let at = 0; at < 8; at++) {
      await world.submit(job(`j${at}`, 1, { wallTime: '1s' }));
      await world.untilJob(`j${at}`, 'terminated');
    }
    await world.pass(5);
    const kept = [...world.records.keys()].filter((key) => !/^(singles|durations|history)/.test(key));
    expect(kept.sort()).toEqual(['ended/6', 'ended/7', 'ended/8', 'plans/14', 'plans/15', 'plans/16']);
  });
});

describe('in recommend mode, a plan', () => {
  const recommend = { mode: 'recommend' };

  story('waits for approval, and a rejected one does not come back at once', {}, recommend, async (world) => {
    await world.submit(job('j', 1));
    const { id } = await world.pending();
    await world.pass(100);
    expect(world.job('j').reason).toBe(`plan ${id} would start it, and awaits approval`);
    await world.engine.approval.reject(id, OPERATOR);
    await world.pass(800);
    expect([world.service.status().plan, world.job('j').reason, world.done]).toEqual([
      undefined,
      expect.stringMatching(`^plan ${id} was rejected, and is not proposed again before`),
      [],
    ]);
    await world.engine.approval.approve((await world.pending()).id, OPERATOR);
    await world.untilJob('j', 'running');
  });

  const changes: Record<string, (world: World) => unknown> = {
    'a VM is moved to its host by hand': (world) => world.byHand({ kind: 'migrate', vm: 'web', from: 'a', to: 'b' }),
    'its host stops answering': (world) => world.cluster.cutOff('b', false),
    'its job is cancelled': (world) => world.engine.jobs.cancel('j', OPERATOR),
    'its job is held': (world) => world.engine.jobs.amend('j', OPERATOR, { held: true }),
    'a host is drained': (world) => world.engine.drains.drain('b', OPERATOR),
    'the configuration is reloaded': (world) => world.service.reload({ ...world.setup }),
    'it expires': (world) => world.pass(901),
    'the controller restarts': (world) => (world.kill(), world.start().then(() => world.pass(1))),
  };
  for (const [title, change] of Object.entries(changes)) {
    story(
      `is not executed after ${title}`,
      { vms: [vm('web', 'a', { vcpus: 2, cpu: 2 })] },
      recommend,
      async (world) => {
        await world.submit(job('j', 1));
        const { id } = await world.pending();
        await change(world);
        await expect(world.engine.approval.approve(id, OPERATOR)).rejects.toThrow(`plan ${id} is stale`);
        await world.pass(30);
        expect([world.done, world.errors]).toEqual([[], []]);
      },
    );
  }
});

describe('the controller', () => {
  story(
    'only advises in observe mode, and keeps a mode that was set through a restart',
    {},
    { mode: 'observe' },
    async (world) => {
      await world.submit(job('j', 1));
      await world.pass(100);
      expect(world.engine.table.history.all()).toMatchObject([{ id: 1, state: 'advisory' }]);
      await expect(world.engine.approval.approve(1, OPERATOR)).rejects.toThrow('the mode is observe');
      expect([world.done, world.job('j').reason]).toEqual([[], 'the controller is in observe mode']);
      await world.engine.rules.setMode('auto', OPERATOR);
      await world.untilJob('j', 'running');
      await world.stop();
      await world.start();
      expect(world.service.status().mode).toBe('auto');
    },
  );

  const pinned = { vms: [vm('web', 'a'), vm('gpu', 'a', { migratable: false, pinnedBy: 'a passthrough device' })] };
  story(
    'drains what it can, says what is left, and keeps the host empty until it is returned',
    pinned,
    {},
    async (world) => {
      await world.engine.drains.drain('a', OPERATOR);
      await world.pass(60);
      expect(world.done).toEqual(['migrate web']);
      expect(world.service.status()).toMatchObject({
        unmet: [{ rule: 'drain(a)' }],
        shortfall: { summary: expect.stringContaining('passthrough') },
      });
      halt(world.cluster.guest('gpu')!, 'waiting', 'operator');
      await world.submit(job('j', 2));
      await world.stop();
      await world.start();
      await world.pass(100);
      expect(world.job('j').state).toBe('waiting');
      await world.engine.drains.giveBack('a', OPERATOR);
      await world.untilJob('j', 'running');
    },
  );

  story(
    'follows a rule that was added, and refuses one that is wrong',
    { vms: [vm('x', 'a'), vm('y', 'a')] },
    {},
    async (world) => {
      await expect(world.engine.rules.put('slip', { spread: ['x', 'z'] }, OPERATOR)).rejects.toThrow('"z"');
      await world.engine.rules.put('apart', { spread: ['x', 'y'] }, OPERATOR);
      await world.until(() => world.cluster.guest('x')!.machine !== world.cluster.guest('y')!.machine);
    },
  );

  story('lets a suspension that is under way end when it stops, and starts nothing more', {}, {}, async (world) => {
    await world.submit(job('low', 4));
    await world.untilJob('low', 'running');
    await world.submit(job('high', 4, { priority: 5 }));
    await world.pass(5);
    await world.stop();
    expect((await world.cluster.observe()).vms.map(({ state }) => state)).toEqual(Array(4).fill('sleeping'));
    await world.start();
    await world.untilJob('high', 'running');
    expect(world.engine.table.history.get(2).state).toBe('stopped');
  });

  let throws = true;
  const decide = () => {
    if (throws) throw new Error('no luck');
    return { jobs: { j: 'running' } } as const;
  };
  story(
    'loses only rounds to a policy that throws',
    {},
    { policy: policyRunnerOf({ name: 'mine', decide }) },
    async (world) => {
      await world.submit(job('j', 1));
      await world.pass(30);
      expect(world.service.status().alarms).toMatchObject([
        { kind: 'policy', message: expect.stringContaining('no luck') },
      ]);
      throws = false;
      await world.untilJob('j', 'running');
      expect(world.errors).toHaveLength(1);
    },
  );

  story('does not act while another holds the claim on the hosts', {}, {}, async (world) => {
    let claim: any = { ok: false, message: 'vmshift drain is at work on a' };
    world.service.reload({ ...world.setup, backend: { ...world.setup.backend, claim: async () => claim } });
    await world.submit(job('j', 1));
    await world.pass(60);
    expect([world.done, world.job('j').reason]).toEqual([
      [],
      'the controller cannot act: vmshift drain is at work on a',
    ]);
    claim = { ok: true, lost: new AbortController().signal, async release() {} };
    await world.untilJob('j', 'running');
  });

  story('learns how long actions take', {}, {}, async (world) => {
    const execute = world.cluster.execute.bind(world.cluster);
    world.cluster.execute = (operation, context) => world.pass(14).then(() => execute(operation, context));
    await world.submit(job('first', 3));
    await world.untilJob('first', 'running');
    await world.submit(job('second', 1));
    await world.untilJob('second', 'running');
    expect(world.engine.table.history.all().map(({ makespan }) => makespan)).toEqual([20, 6]);
  });

  it('tells fixed time from time per GiB, once it has seen VMs of different sizes', () => {
    const moments = [1, 2, 4, 8].reduce(
      (before, gib) => withMeasurement(before, gib * 1024, 3 + 2 * gib),
      undefined as any,
    );
    expect(refinedModel(new Map([['migrate', moments]]))).toEqual({ migrate: { seconds: 3, secondsPerGiB: 2 } });
  });
});
