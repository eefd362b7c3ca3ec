/** What happens between two steps of the engine, and what it keeps for longer than it should. */
import { expect } from 'vitest';
import { hostChoicesOf } from '../../src/controller/vms/host-choices.ts';
import { validate } from '../../src/formats/validate.ts';
import { arraySpecSchema, jobSpecSchema } from '../../src/service/job-file.ts';
import { host, job, OPERATOR, story, vm, type World } from './world.ts';

const SUBMITTER = { name: 'team', role: 'submitter' } as const;

/** Each reading shows the cluster as it was when the reading began. */
function slowReadings({ setup: { backend } }: World, pause: () => Promise<void>) {
  const observe = backend.monitor.observe.bind(backend.monitor);
  backend.monitor.observe = (signal) => observe(signal).then((seen) => pause().then(() => seen));
}

story('a task is tried again although a slow reading still lists its last VM', {}, {}, async (world) => {
  const { engine } = world;
  await engine.arrays.submit(validate(arraySpecSchema, { ...job('t', 1), tasks: 1 }), OPERATOR);
  await world.until(() => engine.jobs.find('t-1') && world.job('t-1').state === 'running');
  const provisioner = world.setup.backend.provisioner!;
  const remove = provisioner.delete.bind(provisioner);
  provisioner.delete = (...args) => world.pass(1).then(() => remove(...args));
  slowReadings(world, () => world.pass(3));
  await engine.arrays.results.report('t-1', OPERATOR, { exitStatus: 1, result: '' });
  await world.pass(200);
  expect(world.job('t-1')).toMatchObject({ id: 2, state: 'running' });
});

story('a job that is held while restarts are planned does not start', {}, {}, async (world) => {
  const { restarts, jobs } = world.engine as any;
  await world.pass(5);
  restarts.review = () => world.pass(0.5);
  await world.submit(job('j', 1));
  await world.pass(0.2);
  await jobs.amend('j', OPERATOR, { held: true });
  await world.pass(100);
  expect(world.done).toEqual([]);
});

story('a job that takes the name of one that ended during a long round is run', {}, {}, async (world) => {
  await world.submit(job('j', 1));
  await world.untilJob('j', 'running');
  await world.engine.jobs.cancel('j', OPERATOR);
  await world.until(() => world.engine.table.rowsUnderWay().length > 0);
  world.planningMs = 100_000;
  await world.submit(job('other', 1));
  await world.until(() => world.engine.jobs.history().length === 1);
  await world.submit(job('j', 1));
  world.planningMs = 0;
  await world.pass(200);
  expect(world.job('j')).toMatchObject({ id: 3, state: 'running' });
});

story(
  "a submitter cannot take the name of a job that the operator's rules may select",
  { vms: [vm('db-a', 'a', { job: 'db' }), vm('db-b', 'b', { job: 'db' })] },
  {},
  async ({ engine }) => {
    const submission = engine.jobs.submit(validate(jobSpecSchema, job('db', 1, { held: true })), SUBMITTER);
    await expect(submission).rejects.toThrow('db-a is in a job named');
  },
);

/** `db` cannot migrate, unless the engine says that it may be restarted. */
function pinDb({ setup: { backend } }: World) {
  let chosen: ReadonlyMap<string, string> = new Map();
  const observe = backend.monitor.observe.bind(backend.monitor);
  const shown = (db: any) => ({ ...db, migratable: chosen.has('db'), migrationMethod: chosen.get('db') });
  Object.assign(backend, { chooseMigrationMethods: (methods: typeof chosen) => (chosen = methods) });
  backend.monitor.observe = (signal) => observe(signal).then((seen) => ({ ...seen, vms: seen.vms.map(shown) }));
}
const THREE = { hosts: [host('a'), host('b'), host('c')], vms: [vm('db', 'a', { migrationMethod: 'restart' })] };
const askToRestartDb = ({ engine }: World) =>
  engine.requests.plan({ drain: { hosts: ['a'], choices: { restart: ['db'] } }, origin: 'command', sinceMs: 0 });

story("leave to restart a VM is for one host's drain", THREE, {}, async (world) => {
  pinDb(world);
  await world.engine.approval.approve((await askToRestartDb(world)).plan!.record.id, OPERATOR);
  await world.pass(300);
  await world.engine.drains.drain((await world.places()).db.split(' ')[1], OPERATOR);
  await world.pass(300);
  expect(world.done).toEqual(['migrate db']);
});

story('a standing drain restarts no VM on the strength of a plan that awaits approval', THREE, {}, async (world) => {
  pinDb(world);
  await world.engine.drains.drain('a', OPERATOR);
  await world.pass(10);
  const { plan } = await askToRestartDb(world);
  await world.pass(300);
  expect(world.done).toEqual([]);
  await world.engine.approval.approve(plan!.record.id, OPERATOR);
  await world.pass(300);
  expect(world.done).toEqual(['migrate db']);
});

story('the alarm of a drain that could not be planned ends with it', { vms: [vm('web', 'a')] }, {}, async (world) => {
  const { monitor } = world.setup.backend;
  const observe = monitor.observe.bind(monitor);
  monitor.observe = () => Promise.reject(new Error('no answer'));
  await world.engine.drains.drain('a', OPERATOR);
  await world.until(() => world.alarms().some((alarm) => alarm.includes('could not be planned')));
  await world.engine.drains.giveBack('a', OPERATOR);
  monitor.observe = observe;
  await world.pass(100);
  expect(world.alarms()).toEqual([]);
});

story(
  'nothing is kept of a deleted VM, although a host is off',
  { hosts: [host('a'), host('b'), host('c'), { ...host('d'), state: 'offline' }] },
  {},
  async (world) => {
    world.meddle = ({ kind }) => (kind === 'start' ? { ok: false, message: 'no boot disk' } : undefined);
    await world.submit(job('j', 1));
    await world.until(() => world.alarms().some((alarm) => alarm.includes('keep failing')));
    await world.engine.jobs.cancel('j', OPERATOR);
    await world.pass(100);
    expect.soft(world.alarms()).toEqual([]);
    expect([...world.records.keys()].filter((key) => key.endsWith('/j-1'))).toEqual([]);
  },
);

story("a submitter's arrays push out only that submitter's own", {}, { mode: 'observe' }, async ({ engine }) => {
  const pass = async (name: string, who: any) => {
    await engine.arrays.submit(validate(arraySpecSchema, { ...job(name, 1), tasks: 1 }), who);
    await engine.arrays.cancel(name, who);
  };
  await pass('mine', OPERATOR);
  for (let at = 0; at < 102; at++) await pass(`flood${at}`, SUBMITTER);
  expect([...engine.context.state.table('arrays').keys()].slice(0, 2)).toEqual(['mine', 'flood1']);
});

story('a question about a VM settles no job while a restored backup awaits acceptance', {}, {}, async (world) => {
  await world.submit(job('j', 2));
  await world.untilJob('j', 'running');
  await world.pass(30);
  world.kill();
  await world.byHand({ kind: 'stop', vm: 'j-1', from: (await world.places())['j-1'].split(' ')[1], leaves: 'waiting' });
  world.records.set('singles/restored', '{"atMs":0}');
  await world.start();
  await hostChoicesOf(world.engine, 'j-2').catch(() => {});
  expect(world.job('j').restarts).toBe(0);
});
