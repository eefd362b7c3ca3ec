import { describe, expect, it } from 'vitest';
import { sleep } from '../../src/controller/clock.ts';
import type { Cluster, Goal } from '../../src/index.ts';
import { execute } from '../support/execute.ts';
import { failed, label, loopBed } from '../support/loop-bed.ts';
import { hosts, vm } from '../support/scenarios.ts';

async function planned(cluster: Cluster, goal: Goal) {
  const bed = loopBed(cluster);
  const { plan } = await bed.planner(cluster, goal);
  const run = async (options = {}) => {
    const execution = await bed.clock.run(execute(plan!, { ...bed, ...options }));
    return {
      ...execution,
      statuses: Object.fromEntries(execution.results.map(({ action, status }) => [label(action), status])),
    };
  };
  return { bed, run };
}

const fence = (name: string, host: string) => ({ fence: { vms: [name], hosts: [host] } });

/** b must wait for a to leave n2, and c has nothing to do with either. */
const chain = () =>
  planned(
    { hosts: hosts(5, { memoryMiB: 1024 }), vms: [vm('a', 'n2'), vm('b', 'n1'), vm('c', 'n4')] },
    { rules: [fence('a', 'n3'), fence('b', 'n2'), fence('c', 'n5')] },
  );

describe('the dispatcher', () => {
  it('follows dependencies and not the clock, and runs the rest in parallel', async () => {
    const { bed, run } = await chain();
    bed.meddle = (operation, carryOut) =>
      label(operation) === 'migrate a' ? sleep(bed.clock, 50_000).then(carryOut) : undefined;
    expect((await run()).status).toBe('done');
    expect(bed.log).toEqual(['0 migrate a', '0 migrate c', '64 migrate b']);
  });

  it.each([
    ['fails', () => failed()],
    ['throws', () => Promise.reject(new Error('broken'))],
  ])('skips only the dependants of an action that %s', async (_, answer) => {
    const { bed, run } = await chain();
    bed.meddle = (operation) => (label(operation) === 'migrate a' ? answer() : undefined);
    expect(await run()).toMatchObject({
      status: 'failed',
      statuses: { 'migrate a': 'failed', 'migrate b': 'skipped', 'migrate c': 'done' },
    });
  });

  it('believes the monitor when a failure is reported for what succeeded', async () => {
    const { bed, run } = await chain();
    bed.meddle = (_, carryOut) => carryOut().then(() => failed());
    expect((await run()).status).toBe('done');
  });

  it.each([
    ['heeds the abort', true, 190],
    ['never answers', false, 250],
  ])('gives up at the deadline on a driver that %s', async (_, heeds, seconds) => {
    const { bed, run } = await chain();
    bed.meddle = (_operation, _carryOut, signal) =>
      new Promise((resolve) => heeds && signal.addEventListener('abort', () => resolve(failed())));
    const { results } = await run();
    expect(results[0]).toMatchObject({
      status: 'failed',
      endedAtMs: seconds * 1000,
      message: expect.stringContaining('not done within 190 s'),
    });
    expect(await bed.places()).toEqual({ a: 'running n2', b: 'running n1', c: 'running n4' });
  });

  it('sends nothing to a host that has filled up since the plan was made', async () => {
    const { bed, run } = await chain();
    bed.world.declare(vm('intruder'));
    await bed.clock.run(bed.byHand({ kind: 'start', vm: 'intruder', to: 'n5' }));
    expect((await run()).statuses).toMatchObject({ 'migrate b': 'done', 'migrate c': 'stale' });
    expect(bed.world.memoryOvercommits).toBe(0);
  });

  it('on a stop signal lets operations end and starts no more', async () => {
    const { bed, run } = await chain();
    const stop = new AbortController();
    bed.clock.after(1000, () => stop.abort());
    expect(await run({ signal: stop.signal })).toMatchObject({
      status: 'stopped',
      statuses: { 'migrate a': 'done', 'migrate b': 'skipped' },
    });
  });

  it('sends nothing that could not be stored', async () => {
    const { bed, run } = await chain();
    const write = async () => {
      if (bed.log.length > 0) throw new Error('the disk is full');
    };
    expect(await run({ writer: { mostWrites: 100, write } })).toMatchObject({
      status: 'stopped',
      message: 'the disk is full',
    });
    expect(bed.log.join()).not.toContain('migrate b');
  });
});

describe("a job's VMs", () => {
  const inState = (state: 'running' | 'sleeping', want: 'running' | 'sleeping') =>
    planned(
      {
        hosts: hosts(2),
        vms: [vm('a', 'n1', { job: 'j', state }), vm('b', 'n2', { job: 'j', state, memoryMiB: 2048 })],
      },
      { jobs: { j: want } },
    );

  it('are all paused before any is saved', async () => {
    const { bed, run } = await inState('running', 'sleeping');
    bed.meddle = (operation, carryOut) =>
      label(operation) === 'pause b' ? sleep(bed.clock, 5000).then(carryOut) : undefined;
    await run();
    expect(bed.log).toEqual(['0 pause a', '0 pause b', '5 suspend a', '5 suspend b']);
  });

  it('are all restored before any is unpaused', async () => {
    const { bed, run } = await inState('sleeping', 'running');
    await run();
    expect(bed.log).toEqual(['0 resume a', '0 resume b', '41 unpause a', '41 unpause b']);
  });

  it.each([
    ['pause b', { a: 'running n1', b: 'running n2' }],
    ['suspend b', { a: 'sleeping n1', b: 'running n2' }],
  ])('are not left paused when "%s" fails', async (failing, places) => {
    const { bed, run } = await inState('running', 'sleeping');
    bed.meddle = (operation) => (label(operation) === failing ? failed() : undefined);
    expect(await run()).toMatchObject({ status: 'failed', leftPaused: [] });
    expect(await bed.places()).toEqual(places);
  });

  it('are reported when they cannot be unpaused', async () => {
    const { bed, run } = await inState('sleeping', 'running');
    bed.meddle = (operation) => (label(operation) === 'unpause b' ? failed() : undefined);
    expect(await run()).toMatchObject({ status: 'failed', leftPaused: ['b'] });
  });
});
