import { describe, expect, it } from 'vitest';
import {
  type Cluster,
  Controller,
  type ControllerOptions,
  definePolicy,
  openPolicy,
  policies,
  type QueuedJob,
  type Rule,
} from '../../src/index.ts';
import { failed, label, loopBed } from '../support/loop-bed.ts';
import { hosts, vm } from '../support/scenarios.ts';

function loop(cluster: Cluster, { rules = [], ...more }: Partial<ControllerOptions> & { rules?: Rule[] } = {}) {
  const bed = loopBed(cluster);
  const queue = new Map<string, QueuedJob>();
  const options = {
    ...bed,
    policy: policies.fcfs,
    queue: { list: () => [...queue.values()] },
    operatorGoal: () => ({ rules }),
    ...more,
  };
  let controller = new Controller(options);
  return Object.assign(bed, {
    round: () => bed.clock.run(controller.round()),
    restart: () => void (controller = new Controller({ ...options, memory: structuredClone(controller.memory()) })),
    submit(name: string, count: number, terms: Partial<QueuedJob> = {}) {
      const vms = Array.from({ length: count }, (_, index) => vm(`${name}${index + 1}`));
      for (const each of vms) bed.world.declare(each);
      queue.set(name, { name, vms, submittedAtMs: bed.clock.nowMs(), ...terms });
    },
    ask: (name: string, want?: QueuedJob['want']) => queue.set(name, { ...queue.get(name)!, want }),
  });
}

const drain = (host: string) => ({ drain: { hosts: [host] } });
const evacuation = (more = {}) => loop({ hosts: hosts(3), vms: [vm('a', 'n1')] }, { rules: [drain('n1')], ...more });

describe('jobs', () => {
  it('start, are held, are released and end', async () => {
    const bed = loop({ hosts: hosts(1), vms: [] });
    bed.submit('j', 2);
    const states = [(await bed.round()).jobs[0]];
    for (const want of ['held', undefined, 'terminated'] as const) {
      bed.ask('j', want);
      states.push((await bed.round()).jobs[0]);
    }
    expect(states).toMatchObject([
      { state: 'running' },
      { state: 'sleeping', reason: 'it is held' },
      { state: 'running' },
      { state: 'terminated' },
    ]);
    expect(await bed.places()).toEqual({});
  });

  it('say why they wait', async () => {
    const bed = loop({ hosts: hosts(1), vms: [] });
    for (const name of ['a', 'b', 'c']) bed.submit(name, 2);
    expect((await bed.round()).jobs.map(({ reason }) => reason)).toEqual([
      undefined,
      'it is first in line, and waits for room',
      'it is in line behind b',
    ]);
  });

  it('start after the jobs that they name', async () => {
    const bed = loop({ hosts: hosts(1), vms: [] }, { policy: policies.entropy });
    bed.submit('app', 1, { after: ['db'] });
    bed.submit('db', 1);
    await bed.round();
    await bed.round();
    expect(bed.log).toEqual(['0 start db1', '6 start app1']);
  });

  it('that were left half started are finished, on another host', async () => {
    const bed = loop({ hosts: hosts(3, { cpu: 1 }), vms: [] });
    bed.submit('j', 2);
    bed.meddle = (operation) => (label(operation) === 'start j2' ? failed() : undefined);
    const first = await bed.round();
    expect(first.nextAtMs).toBe(bed.clock.nowMs());
    bed.meddle = undefined;
    expect((await bed.round()).jobs).toEqual([{ name: 'j', state: 'running' }]);
    const { action } = first.execution!.results.find(({ status }) => status === 'failed')!;
    expect((await bed.places()).j2).toMatch(new RegExp(`^running (?!${(action as any).to})`));
  });

  it('that were left paused are unpaused, even after a restart', async () => {
    const bed = loop({ hosts: hosts(1), vms: [] });
    bed.submit('j', 1);
    await bed.round();
    bed.ask('j', 'held');
    await bed.round();
    bed.ask('j');
    bed.meddle = (operation) => (operation.kind === 'unpause' ? failed() : undefined);
    await bed.round();
    bed.meddle = undefined;
    bed.restart();
    await bed.round();
    expect(await bed.places()).toEqual({ j1: 'running n1' });
  });

  it('do not get back a VM that was stopped by hand, nor lose a pause made by hand', async () => {
    const bed = loop({ hosts: hosts(1), vms: [] });
    bed.submit('j', 2);
    await bed.round();
    await bed.clock.run(bed.byHand({ kind: 'stop', vm: 'j1', from: 'n1', leaves: 'waiting' }));
    await bed.byHand({ kind: 'pause', vm: 'j2', host: 'n1' });
    expect((await bed.round()).outcome).toBe('idle');
    bed.restart();
    expect((await bed.round()).outcome).toBe('idle');
    expect(await bed.places()).toEqual({ j1: 'waiting', j2: 'paused n1' });
  });
});

describe('the loop', () => {
  it('plans around a pair that cannot work', async () => {
    const bed = evacuation();
    let refused: string | undefined;
    bed.meddle = (operation) =>
      'to' in operation && (refused ??= operation.to) === operation.to ? failed({ permanent: true }) : undefined;
    await bed.round();
    await bed.round();
    expect(await bed.places()).toEqual({ a: `running ${refused === 'n2' ? 'n3' : 'n2'}` });
    expect(bed.log).toHaveLength(2);
  });

  it('backs off from a VM on which everything fails', async () => {
    const bed = evacuation();
    bed.meddle = () => failed();
    while (bed.clock.nowMs() < 3_600_000) await bed.wait(((await bed.round()).nextAtMs - bed.clock.nowMs()) / 1000);
    expect(bed.log.length).toBeLessThan(15);
  });

  it('goes on without an unreachable host, and does not take it for empty', async () => {
    const bed = loop({ hosts: hosts(2), vms: [vm('a', 'n1')] });
    bed.world.cutOff('n1', false);
    bed.submit('j', 2);
    bed.submit('k', 1);
    await bed.round();
    expect(await bed.places()).toEqual({ a: 'running n1', j1: 'running n2', j2: 'running n2' });
  });

  it('starts jobs although a drain cannot be finished, and says what is left', async () => {
    const bed = loop(
      { hosts: hosts(2), vms: [vm('stuck', 'n1', { migratable: false }), vm('free', 'n1')] },
      { rules: [drain('n1')] },
    );
    bed.submit('j', 1);
    await bed.round();
    const { unmet, policyFault } = await bed.round();
    expect(await bed.places()).toEqual({ stuck: 'running n1', free: 'running n2', j1: 'running n2' });
    expect(unmet).toMatchObject([{ rule: 'drain(n1)', vms: ['stuck'] }]);
    expect(policyFault).toBeUndefined();
  });

  it('does nothing while it cannot see', async () => {
    const bed = evacuation({ monitor: { observe: () => Promise.reject(new Error('no route')) } });
    expect(await bed.round()).toMatchObject({ outcome: 'blind', error: 'no route' });
    expect(bed.log).toEqual([]);
  });

  it('searches for a better placement only now and then', async () => {
    const cluster = { hosts: hosts(2), vms: [vm('a', 'n1')] };
    const preferences = [{ vms: ['a'], hosts: ['n2'], weight: 1 }];
    let searches = 0;
    const planner: ControllerOptions['planner'] = (snapshot, goal, options) => {
      if (!options.work) searches++;
      return bed.planner(snapshot, goal, options);
    };
    const bed: ReturnType<typeof loop> = loop(cluster, { planner, operatorGoal: () => ({ preferences }) });
    for (let round = 0; round < 40; round++) await bed.round().then(() => bed.wait(10));
    expect(searches).toBe(2);
  });
});

describe('approval', () => {
  it.each([
    [true, 'executed', 1],
    [false, 'rejected', 0],
  ])('%s', async (answer, outcome, sent) => {
    const bed = evacuation({ approve: () => answer });
    expect((await bed.round()).outcome).toBe(outcome);
    expect(bed.log).toHaveLength(sent);
  });

  it('of a plan that has gone stale executes nothing', async () => {
    const approve = () => bed.byHand({ kind: 'migrate', vm: 'a', from: 'n1', to: 'n3' }).then(() => true);
    const bed: ReturnType<typeof loop> = evacuation({ approve });
    expect((await bed.round()).outcome).toBe('stale');
    expect(bed.log).toEqual([]);
  });
});

describe('a faulty policy', () => {
  it('does not stop repairs', async () => {
    const policy = definePolicy({ name: 'broken', decide: () => Promise.reject(new Error('boom')) });
    expect(await evacuation({ policy }).round()).toMatchObject({
      outcome: 'executed',
      policyFault: { kind: 'failed' },
    });
  });

  it('that loops for ever costs one round, and keeps its state', async () => {
    const isolated = await openPolicy([{ use: 'fixtures/hangs-once.mjs' }], import.meta.dirname);
    const policy = { name: isolated.name, ask: (question: never) => bed.clock.hold(isolated.ask(question)) };
    const bed: ReturnType<typeof loop> = loop(
      { hosts: hosts(1), vms: [] },
      { policy, settings: { policyTimeoutSeconds: 5 } },
    );
    bed.submit('j', 1);
    const reasons = [];
    for (let round = 0; round < 3; round++) reasons.push((await bed.round().finally(() => bed.wait(1))).jobs[0].reason);
    await isolated.close!();
    expect(reasons).toEqual(['answer 1', 'policy hangs-once did not decide within 5 s', 'answer 2']);
  });
});
