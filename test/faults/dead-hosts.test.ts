import { expect, it } from 'vitest';
import { OPERATOR } from '../service/controllers.ts';
import { Site } from './site.ts';

const web = (vm: string) => ({ vm, memoryMiB: 2048, cpu: 1, workMs: Infinity });
const templated = { name: 'j', vms: { count: 1, template: 'large' } };
const hostOf = (site: Site, vm: string) => site.placeOf(vm).split(' ')[1];

/** Three hosts, of which `h1` runs `web`, and has the stopped domain `old`. */
function story(title: string, tell: (site: Site) => Promise<void>) {
  it(title, async () => {
    const site = new Site(3);
    site.hypervisors.define(web('web'), 'h1', 'running');
    site.hypervisors.define({ ...web('old'), workMs: 700_000 }, 'h1');
    await site.run(() => tell(site).then(() => site.check()));
    expect(site.harm).toEqual([]);
  });
}

/** Has `web` migrate for 450 s, and returns the host that has no part in it. */
async function beginSlowMigration(site: Site) {
  site.weather.slow = 1;
  await site.engine.drains.drain('h1', OPERATOR);
  const { operation } = await site.until(() => site.hypervisors.tasks.get('web'));
  site.weather.slow = 0;
  return operation.to === 'h2' ? 'h3' : 'h2';
}

story('a host that reboots between two readings, during a long migration, costs its job a restart', async (site) => {
  await site.submit(templated);
  await site.untilJob('j', 'running');
  await beginSlowMigration(site);
  const disk = site.hypervisors.disks.get('j-1');
  site.crash(hostOf(site, 'j-1'), 0.5);
  await site.until(() => site.job('j').restarts === 1 && site.job('j').state === 'running', 60);
  expect(site.hypervisors.disks.get('j-1')).toBe(disk);
  await site.untilJob('j', 'terminated');
  expect(site.job('j')).toMatchObject({ outcome: 'completed' });
});

for (const [what, file] of Object.entries({ 'a created VM': templated, 'a domain': { name: 'j', vms: ['old'] } })) {
  story(`${what} whose host dies with the leader restarts on its own disk, and leaves no definition`, async (site) => {
    await site.submit(file);
    await site.untilJob('j', 'running');
    const [vm] = site.jobs.get('j')!.vms;
    const [host, disk] = [hostOf(site, vm), site.hypervisors.disks.get(vm)];
    site.crash(host, 10_000);
    site.kill();
    await site.start();
    await site.pass(60);
    expect(site.job('j').reason).toContain(host);
    expect(site.alarms()).toContainEqual(expect.stringContaining(`${host} is unreachable`));

    await site.until(() => site.placeOf(vm) !== 'waiting', 100);
    expect([site.hypervisors.disks.get(vm) === disk, site.machine(host).off]).toEqual([true, 'fenced']);
    site.hypervisors.boot(site.machine(host));
    await site.pass(60);
    expect(site.hypervisors.holders(vm).map(({ name }) => name)).toEqual([hostOf(site, vm)]);
  });
}

story('two short silences, far apart around a long plan, fence nothing', async (site) => {
  const bystander = await beginSlowMigration(site);
  site.partition(bystander, 15);
  site.engine.observer.pollBy();
  await site.pass(600);
  site.partition(bystander, 8);
  site.engine.observer.pollBy();
  await site.pass(300);
  expect(site.logged.filter((line) => line.startsWith(`${bystander} is unreachable`))).toHaveLength(2);
  expect(site.operations).toEqual(['migrate web']);
});

story('a host is fenced on time during a long migration, and a successor knows of it', async (site) => {
  const bystander = await beginSlowMigration(site);
  site.crash(bystander, 10_000);
  site.engine.observer.pollBy();
  await site.pass(123);
  expect([site.operations.at(-1), site.hypervisors.tasks.has('web')]).toEqual([`fence ${bystander}`, true]);
  site.kill();
  site.weather.switchesPower = true;
  await site.start();
  await site.submit({ name: 'j', vms: { count: 3, template: 'large' } });
  await site.pass(1000);
  expect(site.operations.filter((line) => line.startsWith('power'))).toEqual([]);
  expect(site.alarms()).toContain(`${bystander} was fenced, and stays off until someone powers it on`);
});

story('a successor that finds a fence under way does not power the host on', async (site) => {
  site.weather.switchesPower = site.weather.hasStatusHook = true;
  site.crash('h3', 10_000);
  await site.until(() => site.machine('h3').off === 'fenced');
  site.kill();
  await site.start();
  await site.submit({ name: 'j', vms: { count: 4, template: 'large' } });
  await site.pass(1000);
  expect(site.operations).toEqual(['fence h3']);
});

story('the log and the alarms tell of a lost host, its fence and its ordinary VMs', async (site) => {
  site.crash('h1', 10_000);
  await site.pass(200);
  const news = [/^h1 is unreachable/, /^the power of h1 was cut/, /^web stopped when h1 was fenced/];
  expect(site.logged).toEqual(expect.arrayContaining(news.map((each) => expect.stringMatching(each))));
  site.kill();
  await site.start();
  expect(site.alarms()).toContainEqual(expect.stringMatching(news[2]));
  await site.engine.lostVms.dismiss('web', OPERATOR);
  expect(site.alarms()).not.toContainEqual(expect.stringMatching(news[2]));
});

story('a suspended job of existing domains can be cancelled, and its domains stay', async (site) => {
  await site.submit({ name: 'j', vms: ['old'] });
  await site.untilJob('j', 'running');
  await site.engine.jobs.amend('j', OPERATOR, { held: true });
  await site.untilJob('j', 'sleeping');
  site.cancelled.add('j');
  await site.engine.jobs.cancel('j', OPERATOR);
  await site.until(() => site.job('j').state === 'terminated', 30);
  expect([site.placeOf('old'), site.hypervisors.holders('old').length]).toEqual(['waiting', 1]);
});

story('a VM whose suspend may have ended unseen on a fenced host is not booted elsewhere', async (site) => {
  await site.submit(templated);
  await site.untilJob('j', 'running');
  const host = hostOf(site, 'j-1');
  await site.engine.jobs.amend('j', OPERATOR, { held: true });
  await site.until(() => site.hypervisors.tasks.get('j-1')?.operation.kind === 'suspend');
  site.partition(host, 300);
  await site.engine.jobs.amend('j', OPERATOR, { held: false });
  await site.pass(600);
  expect([site.machine(host).off, site.job('j').reason]).toEqual([
    'fenced',
    expect.stringContaining('its image may be on'),
  ]);
  site.hypervisors.boot(site.machine(host));
  await site.untilJob('j', 'terminated');
  expect(site.job('j')).toMatchObject({ outcome: 'completed', restarts: 0 });
});

story("a fence that a dead controller left is not carried out in a host's next short silence", async (site) => {
  site.setup.backend.driver.execute = () => (site.kill(), new Promise(() => {}));
  site.partition('h1', 200);
  await site.pass(1000);
  site.partition('h1', 30);
  await site.start();
  await site.pass(300);
  expect([site.operations, site.placeOf('web')]).toEqual([[], 'running h1']);
});
