import { expect, it } from 'vitest';
import { stopped } from '../faults/hypervisors.ts';
import { Site } from '../faults/site.ts';
import { OPERATOR } from '../service/controllers.ts';

/** Three hosts, of which `h1` runs `db`, which is protected and autostarts. */
function story(title: string, settings: object, tell: (site: Site, db: any) => Promise<void>) {
  it(title, async () => {
    const site = new Site(3, settings);
    const db = { vm: 'db', memoryMiB: 2048, cpu: 1, workMs: Infinity, ha: { priority: 1 }, autostart: 'on' } as const;
    site.hypervisors.define(db, 'h1', 'running');
    await site.run(async () => {
      await site.pass(15);
      await tell(site, site.hypervisors.disks.get('db'));
      site.check();
    });
    expect(site.harm).toEqual([]);
  });
}

story('an autostart is taken over through the loss of a host and a leader, and handed back', {}, async (site, db) => {
  expect(db.autostart).toBe('takenOver');
  site.crash('h1', 1000);
  site.kill();
  await site.start();
  await site.until(() => /running h[23]/.test(site.placeOf('db')), 150);
  site.hypervisors.boot(site.machine('h1'));
  await site.pass(60);
  expect([site.hypervisors.holders('db').length, site.alarms()]).toEqual([1, []]);
  db.ha = undefined;
  await site.until(() => db.autostart === 'on', 15);
});

story('a VM that was shut down stays so when its host reboots', {}, async (site) => {
  Object.assign(site.machine('h1').domains.get('db')!, stopped('guest'));
  await site.pass(15);
  site.crash('h1', 30);
  await site.pass(300);
  expect([site.placeOf('db'), site.alarms()]).toEqual(['waiting', []]);
});

story('a VM that is paused by hand is left so', {}, async (site) => {
  site.machine('h1').domains.get('db')!.paused = true;
  await site.pass(300);
  expect(site.operations).toEqual([]);
});

story('a VM that still autostarts waits for its fenced host, and says so', { mode: 'observe' }, async (site, db) => {
  expect(db.autostart).toBe('on');
  site.crash('h1', 1000);
  await site.engine.rules.setMode('auto', OPERATOR);
  await site.pass(200);
  expect(site.alarms()).toContainEqual(expect.stringMatching(/waits to be restarted: it would autostart when h1/));
  site.hypervisors.boot(site.machine('h1'));
  await site.until(() => db.autostart === 'takenOver', 60);
  expect([site.placeOf('db'), site.operations]).toEqual(['running h1', ['fence h1']]);
});

story('a restored backup says which protected VM it would restart, and waits', {}, async (site) => {
  site.kill();
  site.records.set('singles/restored', JSON.stringify({ atMs: 0 }));
  Object.assign(site.machine('h1').domains.get('db')!, stopped());
  await site.start();
  await site.pass(120);
  expect(site.engine.restored.differences()).toContainEqual({ message: expect.stringMatching(/^db .* be restarted/) });
  expect(site.operations).toEqual([]);
});
