import fs from 'node:fs';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Bridge } from '../../drivers/libvirt/hosts/bridge.ts';
import { LibvirtError } from '../../drivers/libvirt/errors.ts';
import { LIBVIRT_BED, until } from '../support/libvirt-bed.ts';
import { useLibvirtBed } from '../support/libvirt-harness.ts';
import { describeWith } from '../support/requires.ts';

describeWith(LIBVIRT_BED, 'libvirt hosts that others also work on', () => {
  const lab = useLibvirtBed();

  it("holds room on both hosts for someone else's migration, never aborts it, and accepts the result", async () => {
    await lab.bed.addGuest('a', { ballastMiB: 24, autostart: true });
    const site = lab.connect();
    await site.monitor.observe();
    const migration = lab.bed.virsh('h1', 'migrate', '--live', '--bandwidth', '1', 'a', lab.bed.uri('h2'));
    await until('it is seen to migrate', async () => (await site.see('a')).frozen === 'it is migrating to h2');
    expect(await site.see('a')).toMatchObject({ host: 'h1', migratingTo: 'h2' });
    expect(await site.attempt({ kind: 'migrate', vm: 'a', from: 'h1', to: 'h3' })).toMatchObject({ ok: false });
    expect(await site.recover()).toEqual([]);
    await lab.bed.virsh('h1', 'migrate-setspeed', 'a', '1000');
    await migration;

    // virsh left the definition and its autostart flag on h1.
    expect(await site.see('a')).toEqual(expect.not.objectContaining({ frozen: expect.anything() }));
    expect(await site.diagnose()).toContainEqual(
      expect.objectContaining({ severity: 'error', check: 'autostart', vm: 'a', host: 'h1' }),
    );
    await site.perform({ kind: 'migrate', vm: 'a', from: 'h2', to: 'h3' });
    await lab.expectAtRest('a', 'h3', { autostart: true });
  });

  it('tells who stopped a VM, and sees pauses, saves and deletions', async () => {
    const names = ['crashed', 'deleted', 'destroyed', 'paused', 'saved', 'stopped', 'terminated'];
    await Promise.all(
      names.map((name, index) =>
        lab.bed.addGuest(name, { running: name !== 'deleted', host: index < 3 ? 'h1' : 'h2' }),
      ),
    );
    await lab.bed.addGuest('done', { running: false, powerOffAt: 30 });
    const site = lab.connect();
    await site.monitor.observe();
    process.kill(lab.bed.guestPid('h1', 'crashed'), 'SIGKILL');
    process.kill(lab.bed.guestPid('h2', 'terminated'), 'SIGTERM');
    await Promise.all([
      lab.bed.virsh('h1', 'undefine', 'deleted'),
      lab.bed.virsh('h1', 'destroy', 'destroyed'),
      lab.bed.virsh('h1', 'start', 'done'),
      lab.bed.virsh('h2', 'suspend', 'paused'),
      lab.bed.virsh('h2', 'managedsave', 'saved'),
      site.perform({ kind: 'stop', vm: 'stopped', from: 'h2', leaves: 'waiting' }),
    ]);
    await until('h1 is empty', async () => (await lab.bed.list('h1')).length === 0);
    await until('h2 has only one', async () => (await lab.bed.list('h2')).length === 1);
    expect((await site.monitor.observe()).vms).toMatchObject([
      { name: 'crashed', state: 'waiting', stoppedBy: 'crash' },
      { name: 'destroyed', state: 'waiting', stoppedBy: 'operator' },
      { name: 'done', state: 'waiting', stoppedBy: 'guest' },
      { name: 'paused', state: 'running', paused: true },
      { name: 'saved', state: 'sleeping', host: 'h2', frozen: expect.stringContaining('managed save') },
      { name: 'stopped', state: 'waiting', stoppedBy: 'operator' },
      { name: 'terminated', state: 'waiting', stoppedBy: 'crash' },
    ]);
    expect(await site.contents('h2')).toEqual({
      running: ['paused'],
      savedImages: [{ vm: 'saved' }],
      shutOff: expect.arrayContaining(['stopped', 'terminated'].map((vm) => ({ vm, autostart: false }))),
    });
    expect((await site.reach({ rules: [{ spread: ['deleted', 'paused'] }] })).actions).toEqual([]);

    // Who did not hear the events cannot tell the guest's end from the signal, and a new daemon knows still less.
    const causes = async () =>
      Object.fromEntries(
        (await lab.connect().monitor.observe()).vms.flatMap((vm) => (vm.stoppedBy ? [[vm.name, vm.stoppedBy]] : [])),
      );
    expect(await causes()).toEqual({ crashed: 'crash', destroyed: 'operator', stopped: 'operator' });
    for (const host of ['h1', 'h2']) await lab.bed.killDaemon(host).then(() => lab.bed.startDaemon(host));
    expect(await causes()).toEqual({ stopped: 'operator' });
    await site.perform({ kind: 'start', vm: 'done', to: 'h1' });
    await expect.poll(async () => (await site.see('done')).stoppedBy, { timeout: 60_000 }).toBe('guest');
  });

  it('never restores the image of a VM that was booted by hand, here or on another host', async () => {
    const guests = await Promise.all([
      lab.bed.addGuest('here', { disk: 'network' }),
      lab.bed.addGuest('there', { disk: 'shared' }),
    ]);
    const site = lab.connect();
    await Promise.all(guests.map(({ name }) => site.perform({ kind: 'suspend', vm: name, from: 'h1', to: 'h1' })));
    await Promise.all(
      guests.map(async ({ name, xmlFile }, index) => {
        const [host, before] = [`h${index + 1}`, lab.bed.counter(name).count];
        await lab.bed.virsh(host, 'create', xmlFile);
        await until('it has written', () => lab.bed.counter(name).count > before + 1);
        await lab.bed.virsh(host, 'destroy', name);
      }),
    );
    const resume = (vm) => site.attempt({ kind: 'resume', vm, from: 'h1', to: 'h1' });
    expect(await resume('here')).toMatchObject({ ok: false, message: 'cannot resume: here is waiting' });
    expect(await resume('there')).toMatchObject({
      ok: false,
      permanent: true,
      message: expect.stringContaining('has changed since'),
    });
    expect((await site.monitor.observe()).vms).toMatchObject([{ state: 'waiting' }, { state: 'waiting' }]);
    expect(await site.see('there')).not.toHaveProperty('stoppedBy');
    expect(lab.imagesOn('h1')).toEqual([]);
    await site.perform({ kind: 'start', vm: 'there', to: 'h1' });
  });

  it('freezes a UUID that runs on two hosts, and raises an alarm', async () => {
    const { xmlFile } = await lab.bed.addGuest('a');
    await lab.bed.virsh('h2', 'create', xmlFile);
    const site = lab.connect();
    expect(await site.see('a')).toMatchObject({ frozen: 'it runs on both h1 and h2', migratingTo: 'h2' });
    expect(await site.attempt({ kind: 'stop', vm: 'a', from: 'h1', leaves: 'waiting' })).toMatchObject({ ok: false });
    expect(await site.diagnose()).toContainEqual(expect.objectContaining({ severity: 'error', vm: 'a' }));
    await site.recover();
    expect(await lab.bed.hostsWith('a', '--state-running')).toEqual(['h1', 'h2']);
  });

  it('believes the hosts when a migration that worked is reported failed, and leaves a transient VM transient', async () => {
    await lab.bed.addGuest('a');
    await lab.bed.virsh('h1', 'undefine', 'a');
    const { call } = Bridge.prototype as { call: (...parameters: unknown[]) => Promise<unknown> };
    const spy = vi.spyOn(Bridge.prototype, 'call').mockImplementation(async function (uri, name, parameters, options) {
      if (name !== 'migrate') return call.call(this, uri, name, parameters, options);
      await call.call(this, uri, name, [parameters[0], { ...(parameters[1] as object), unpause: false }], options);
      throw new LibvirtError('End of file while reading data');
    });
    onTestFinished(() => spy.mockRestore());
    await lab.connect().perform({ kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' });
    expect(await lab.bed.hostsWith('a', '--all')).toEqual(['h2']);
    expect(await lab.bed.list('h2', '--transient')).toEqual(['a']);
    await lab.bed.expectUnbroken('a');
  });

  it('takes one path on two hosts for two disks, in starts, resumes and copies', async () => {
    const { uuid, dataDisk } = await lab.bed.addGuest('a', { disk: 'local', running: false });
    // A second link has the same size and times, as the file of a cloned host has.
    const [own, twin] = ['h1', 'h2'].map((host) => lab.bed.localOf(host, `${uuid}.data`));
    fs.linkSync(own, twin);
    const site = lab.connect();
    const apart = {
      ok: false,
      permanent: true,
      message: expect.stringContaining(`h2 is not known to share ${dataDisk}`),
    };
    expect(await site.attempt({ kind: 'start', vm: 'a', to: 'h2' })).toMatchObject(apart);
    expect((await site.see('a')).storage).toEqual(['shared', 'local:h1']);

    fs.rmSync(twin);
    fs.writeFileSync(twin, "someone else's");
    await site.perform({ kind: 'start', vm: 'a', to: 'h1' });
    const copy = await site.attempt({ kind: 'migrate', vm: 'a', from: 'h1', to: 'h2', method: 'copyStorage' });
    expect(copy).toMatchObject({ ok: false, message: expect.stringContaining('h2 already has a file') });
    await site.perform({ kind: 'suspend', vm: 'a', from: 'h1', to: 'h1' });
    const resume = { kind: 'resume', vm: 'a', from: 'h1', to: 'h2' };
    expect(await lab.connect().attempt(resume)).toMatchObject(apart);
    const misled = lab.connect({ sharedStorage: [{ path: lab.bed.local }] });
    expect(await misled.attempt(resume)).toMatchObject({
      ok: false,
      message: expect.stringContaining('is not the disk'),
    });
    expect(await misled.diagnose()).toContainEqual(
      expect.objectContaining({ severity: 'error', check: 'storage', host: 'h3' }),
    );
    expect(await site.see('a')).toMatchObject({ state: 'sleeping', host: 'h1' });
    expect(fs.readFileSync(twin, 'utf8')).toBe("someone else's");
  });
});
