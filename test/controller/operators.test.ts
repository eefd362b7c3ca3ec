/** What operators have said holds: against a backup, a submitter, a typo and the clock. */
import { describe, expect } from 'vitest';
import { validate } from '../../src/formats/validate.ts';
import { arraySpecSchema } from '../../src/service/job-file.ts';
import { backUp, restore } from '../../src/service/store/backup.ts';
import { memoryStore } from '../../src/service/store/memory.ts';
import { arrayDetailOf } from '../../src/service/views/jobs.ts';
import { host, job, OPERATOR, story, vm } from '../service/world.ts';

const TEAM = { name: 'team', role: 'submitter' } as const;
const hosts = ['a', 'b', 'c'].map((name) => host(name));

story('a restored backup does nothing until an operator has seen how it differs', { hosts }, {}, async (world) => {
  await world.submit(job('gone', 1, { held: true }));
  await world.submit(job('reused', 1));
  await world.untilJob('reused', 'running');
  await world.engine.jobs.amend('gone', OPERATOR, { held: false });
  const sweep = { name: 'sweep', vms: { template: 'small' }, tasks: 3, atOnce: 1 };
  await world.engine.arrays.submit(validate(arraySpecSchema, sweep), OPERATOR);
  const backup = await backUp(world.service.store);
  await world.engine.arrays.cancel('sweep', OPERATOR);
  for (const name of ['gone', 'reused']) await world.engine.jobs.cancel(name, OPERATOR);
  await world.engine.drains.drain('c', OPERATOR);
  await world.submit(job('newer', 1));
  await world.pass(100);

  await world.stop();
  world.records.clear();
  await restore(memoryStore(world.records), backup, new AbortController().signal);
  const done = [...world.done];
  await world.start();
  await world.pass(300);
  expect([world.done, world.alarms()]).toEqual([done, [expect.stringContaining('until you run "vmshift accept"')]]);
  expect(world.engine.restored.differences().map(({ message }) => message)).toEqual(
    expect.arrayContaining(
      [
        /^job gone is waiting in the backup/,
        /^reused-1 .* no host has it now/,
        /^newer-1 is in job newer/,
        /^c is empty/,
        /^array sweep has \d tasks yet to be queued/,
      ].map((each) => expect.stringMatching(each)),
    ),
  );
  await expect(world.engine.rules.setMode('auto', OPERATOR)).rejects.toThrow('awaits "vmshift accept"');

  await world.engine.arrays.cancel('sweep', OPERATOR);
  await world.engine.restored.accept(['gone', 'reused'], OPERATOR);
  await world.submit(job('next', 1));
  await world.pass(100);
  expect([world.done, world.alarms()]).toEqual([[...done, 'start next-1'], []]);
});

story('a mode on the command line outranks one that was chosen before', {}, { mode: 'observe' }, async (world) => {
  await world.engine.rules.setMode('auto', OPERATOR);
  await world.stop();
  await world.start();
  expect(world.service.status().mode).toBe('auto');
  await world.stop();
  await world.pass(1);
  world.settings = { mode: 'observe', modeGivenAtMs: world.clock.nowMs() };
  await world.start();
  expect(world.service.status().mode).toBe('observe');
});

story(
  'a rule that names a VM which the cluster lacks raises an alarm',
  { vms: [vm('db-1', 'a'), vm('db-2', 'b')] },
  { rules: [{ spread: ['db-1', 'db2'] }] },
  async (world) => {
    await world.pass(1);
    expect(world.alarms()).toEqual(['a spread rule of the configuration names the VM "db2", which the cluster lacks']);
    expect(world.engine.rules.list()).toMatchObject([{ unknown: ['VM "db2"'] }]);
  },
);

story('a wall time goes on counting after the clock is set back', {}, {}, async (world) => {
  await world.submit(job('j', 1, { wallTime: '300s' }));
  await world.pass(100);
  await world.stop();
  const later = (key: string, change: (value: any) => unknown) =>
    world.records.set(key, JSON.stringify(change(JSON.parse(world.records.get(key)!))));
  later('runs/j', (run) => ({ ...run, sinceMs: run.sinceMs + 3_600_000 }));
  later('singles/aliveAtMs', (ms) => ms + 3_600_000);
  await world.start();
  await world.until(() => world.job('j').outcome === 'timedOut', 250);
});

describe('a submitter', () => {
  const array = validate(arraySpecSchema, {
    name: 'sweep',
    vms: { template: 'small' },
    tasks: ['a', 'b', 'c'].map((secret) => ({ secret })),
    atOnce: 1,
  });

  story("cannot undo an operator's hold or lowered priority", {}, {}, async (world) => {
    const { jobs } = world.engine;
    await jobs.submit(job('j', 1), TEAM);
    await jobs.amend('j', OPERATOR, { held: true, priority: -5 });
    await expect(jobs.amend('j', TEAM, { held: false })).rejects.toThrow('only an operator may release it');
    await jobs.amend('j', TEAM, { held: true, priority: -6 });
    await expect(jobs.amend('j', TEAM, { held: false })).rejects.toThrow('only an operator may release it');
    await expect(jobs.amend('j', TEAM, { priority: 0 })).rejects.toThrow('only an operator may raise it above -5');
    await jobs.amend('j', OPERATOR, { held: false });
    await jobs.amend('j', TEAM, { held: true });
    expect(await jobs.amend('j', TEAM, { held: false })).toMatchObject({ held: false });
  });

  story("cannot take the name of another's task, nor read its parameters", {}, {}, async (world) => {
    await world.engine.arrays.submit(array, { ...TEAM, name: 'other' });
    await expect(world.engine.jobs.submit(job('sweep-3', 1), TEAM)).rejects.toThrow(
      'is kept for a task of array "sweep"',
    );
    const parametersFor = (who: any) => arrayDetailOf(world.engine, 'sweep', who).tasks[0].parameters;
    expect([TEAM, { name: 'other', role: 'reader' }, { ...TEAM, name: 'other' }, OPERATOR].map(parametersFor)).toEqual([
      undefined,
      undefined,
      { secret: 'a' },
      { secret: 'a' },
    ]);
  });
});
