import { describe, expect, it } from 'vitest';
import { policyRunnerOf } from '../../src/controller/decide/policy-runner.ts';
import { definePolicy, openPolicy, policies } from '../../src/index.ts';
import { host, job, OPERATOR, story, vm, World } from '../service/world.ts';
import { failed, label } from '../support/loop-bed.ts';

const fcfs = { policy: policyRunnerOf(policies.fcfs) };
const one = { hosts: [host('a')] };
const three = { hosts: [host('a'), host('b'), host('c')], vms: [vm('web', 'a')] };
const drained = { ...fcfs, rules: [{ drain: 'a' }] };

describe('jobs', () => {
  story('say why they wait', one, fcfs, async (world) => {
    for (const name of ['x', 'y', 'z']) await world.submit(job(name, 2));
    await world.pass(20);
    expect(['x', 'y', 'z'].map((name) => world.job(name).reason)).toEqual([
      undefined,
      'it is first in line, and waits for room',
      'it is in line behind y',
    ]);
  });

  story('keep their turn while the job ahead is starting', one, fcfs, async (world) => {
    await world.submit(job('x', 1));
    await world.pass(1);
    await world.submit(job('wide', 2));
    await world.submit(job('narrow', 1));
    await world.pass(60);
    expect(world.done).toEqual(['start x-1']);
  });

  story('start after a job that they name, also when that is in an earlier plan', {}, {}, async (world) => {
    await world.submit(job('db', 1));
    await world.pass(1);
    await world.submit(job('app', 1, { after: ['db'] }));
    await world.pass(6);
    expect([world.done, world.job('app').state]).toEqual([['start db-1'], 'waiting']);
    await world.pass(6);
    expect(world.job('app').state).toBe('running');
  });

  story(
    'that were left half started are finished, on another host',
    { hosts: ['a', 'b', 'c'].map((name) => host(name, 1)) },
    fcfs,
    async (world) => {
      let refused: string | undefined;
      world.meddle = (operation) =>
        label(operation) === 'start j-2' && (refused ??= operation.to) === operation.to ? failed() : undefined;
      await world.submit(job('j', 2));
      await world.pass(15);
      expect(world.job('j').state).toBe('running');
      expect((await world.places())['j-2']).toMatch(new RegExp(`^running (?!${refused})`));
    },
  );

  story('that were left paused are unpaused, even after a restart', one, fcfs, async (world) => {
    await world.submit(job('j', 1));
    await world.untilJob('j', 'running');
    await world.engine.jobs.amend('j', OPERATOR, { held: true });
    await world.untilJob('j', 'sleeping');
    world.meddle = (operation) => (operation.kind === 'unpause' ? failed() : undefined);
    await world.engine.jobs.amend('j', OPERATOR, { held: false });
    await world.pass(40);
    expect(world.alarms()).toEqual(['j-1 cannot be unpaused: broken']);
    world.kill();
    world.meddle = undefined;
    await world.start();
    await world.pass(1);
    expect(await world.places()).toEqual({ 'j-1': 'running a' });
  });

  story('do not get back a VM that was stopped by hand, nor lose a pause made by hand', one, fcfs, async (world) => {
    await world.submit(job('j', 2));
    await world.untilJob('j', 'running');
    await world.byHand({ kind: 'stop', vm: 'j-1', from: 'a', leaves: 'waiting' });
    await world.byHand({ kind: 'pause', vm: 'j-2', host: 'a' });
    await world.pass(30);
    world.kill();
    await world.start();
    await world.pass(30);
    expect(await world.places()).toEqual({ 'j-1': 'waiting', 'j-2': 'paused a' });
  });
});

describe('the loop', () => {
  it('plans around a pair that cannot work', () => {
    const world = new World(three, drained);
    let refused: string | undefined;
    world.meddle = (operation) =>
      (refused ??= operation.to) === operation.to ? failed({ permanent: true }) : undefined;
    return world.run(async () => {
      await world.pass(30);
      expect(await world.places()).toEqual({ web: `running ${refused === 'b' ? 'c' : 'b'}` });
      expect([world.refused, world.done]).toEqual([['migrate web'], ['migrate web']]);
    });
  });

  it('backs off from a VM on which everything fails, and says so', () => {
    const world = new World(three, drained);
    world.meddle = () => failed();
    return world.run(async () => {
      await world.pass(3600);
      expect(world.refused.length).toBeLessThan(15);
      expect(world.alarms()).toEqual([
        expect.stringMatching(/^actions on web keep failing: migrate web from a to . failed: broken$/),
      ]);
    });
  });

  story(
    'goes on without an unreachable host, and does not take it for empty',
    { vms: [vm('web', 'a')] },
    fcfs,
    async (world) => {
      world.cluster.cutOff('a', false);
      await world.submit(job('j', 2));
      await world.submit(job('k', 1));
      await world.pass(60);
      expect(await world.places()).toEqual({ web: 'running a', 'j-1': 'running b', 'j-2': 'running b' });
    },
  );

  const stuck = { vms: [vm('stuck', 'a', { migratable: false }), vm('free', 'a')] };
  story('starts jobs although a drain rule cannot be met, and says what is left', stuck, drained, async (world) => {
    await world.submit(job('j', 1));
    await world.pass(60);
    expect(await world.places()).toEqual({ stuck: 'running a', free: 'running b', 'j-1': 'running b' });
    expect(world.service.status()).toMatchObject({ unmet: [{ rule: 'drain(a)' }], alarms: [] });
  });

  story('does nothing while it cannot see', three, fcfs, async (world) => {
    const monitor = { observe: () => Promise.reject(new Error('no route')) };
    world.service.reload({ ...world.setup, ...drained, backend: { ...world.setup.backend, monitor } });
    await world.pass(60);
    expect([world.done, world.alarms()]).toEqual([[], ['the cluster cannot be observed: no route']]);
  });

  const wishes = { preferences: [{ vms: ['web'], hosts: ['b'], weight: 1 }] };
  story('searches for a better placement only now and then', three, { ...fcfs, wishes }, async (world) => {
    await world.pass(400);
    expect(world.searches).toBe(2);
  });
});

describe('a faulty policy', () => {
  const broken = definePolicy({ name: 'broken', decide: () => Promise.reject(new Error('boom')) });
  story('does not stop repairs', three, { ...drained, policy: policyRunnerOf(broken) }, async (world) => {
    await world.pass(30);
    expect([world.done, world.alarms()]).toEqual([['migrate web'], [expect.stringContaining('boom')]]);
  });

  it('that loops for ever costs one round, and keeps its state', async () => {
    const isolated = await openPolicy([{ use: 'fixtures/hangs-once.mjs' }], import.meta.dirname);
    const answers: string[] = [];
    const ask = (question: any) => {
      // The fixture counts its questions, and only those about the job are to count.
      if (question.snapshot.jobs.length === 0) return Promise.resolve({ decision: {}, state: question.state });
      return world.clock.hold(
        isolated.ask({ ...question, snapshot: { ...question.snapshot, nowSeconds: answers.length } }),
      );
    };
    const world: World = new World(one, { policy: { name: isolated.name, ask }, loop: { policyTimeoutSeconds: 5 } });
    await world.run(async () => {
      world.service.on('round', ({ whyWaiting }) => answers.push(...[whyWaiting?.('j') ?? []].flat()));
      await world.submit(job('j', 1));
      await world.until(() => answers.length >= 3);
    });
    await isolated.close!();
    expect(answers).toEqual(['answer 1', 'policy hangs-once did not decide within 5 s', 'answer 2']);
  });
});
