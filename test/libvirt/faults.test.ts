import fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { LIBVIRT_BED } from '../support/libvirt-bed.ts';
import { SLOWLY, useLibvirtBed } from '../support/libvirt-harness.ts';
import { describeWith } from '../support/requires.ts';

const TO_H2 = { rules: [{ fence: { vms: ['a'], hosts: ['h2'] } }] };

/** Options that do something once a migration is under way. */
function midway(act) {
  let done = false;
  const onOperation = ({ progress }) => {
    if (progress === undefined || done) return;
    done = true;
    void act();
  };
  return { onOperation };
}

describeWith(LIBVIRT_BED, 'faults on libvirt', () => {
  const lab = useLibvirtBed();
  const slowGuest = () => lab.bed.addGuest('a', { ballastMiB: 24, autostart: true, disk: 'network' });

  it('keeps the VM when its destination dies in mid-migration, and drains it to another host', async () => {
    await slowGuest();
    const site = lab.connect(SLOWLY);
    const { status, cluster } = await site.reach(
      TO_H2,
      midway(() => lab.bed.killDaemon('h2')),
    );
    expect(status).toBe('failed');
    expect(cluster.hosts.map(({ state }) => state)).toEqual(['online', 'unreachable', 'online']);
    expect(cluster.vms).toMatchObject([{ state: 'running', host: 'h1' }]);
    expect(await lab.bed.list('h1', '--autostart')).toEqual(['a']);

    const later = lab.connect();
    expect((await later.reach({ rules: [{ drain: 'h1' }] })).status).toBe('done');
    await lab.bed.startDaemon('h2');
    await later.recoverFully();
    await lab.expectAtRest('a', 'h3', { autostart: true });
  });

  it('aborts a migration to a daemon that freezes, and serves the other hosts without asking it again', async () => {
    await slowGuest();
    const site = lab.connect({ ...SLOWLY, timeoutMs: 4000 });
    const { results, cluster } = await site.reach(
      TO_H2,
      midway(() => lab.bed.signalDaemon('h2', 'SIGSTOP')),
    );
    expect(results).toMatchObject([{ status: 'failed', message: expect.stringContaining('h2 stopped answering') }]);
    expect(cluster.hosts[1]).toMatchObject({ state: 'unreachable', unreachableBecause: 'no answer within 4 s' });
    expect(cluster.vms).toMatchObject([{ state: 'running', host: 'h1' }]);
    await site.perform({ kind: 'pause', vm: 'a', host: 'h1' }, { kind: 'unpause', vm: 'a', host: 'h1' });

    lab.bed.signalDaemon('h2', 'SIGCONT');
    await expect.poll(async () => (await site.monitor.observe()).hosts[1].state, { timeout: 60_000 }).toBe('online');
    await site.recoverFully();
    await lab.expectAtRest('a', 'h1', { autostart: true });
  });

  it('aborts a migration at its deadline, and the VM runs on', async () => {
    await slowGuest();
    const site = lab.connect(SLOWLY);
    // However slow the machine is, the driver learns of the deadline only once memory is being sent.
    const execute = (operation, { signal }) => {
      const late = new AbortController();
      return site.driver.execute(operation, { signal: late.signal, onProgress: () => signal.aborted && late.abort() });
    };
    const { results } = await site.reach(TO_H2, { driver: { execute }, deadlineMs: 1000 });
    expect(results).toMatchObject([
      { status: 'failed', message: expect.stringMatching(/^not done within 1 s: it was aborted .*a is running on h1/) },
    ]);
    await lab.expectAtRest('a', 'h1', { autostart: true });
  });

  it('leaves a whole job running when the image store is full or read-only', async () => {
    await Promise.all([
      lab.bed.addGuest('a', { autostart: true, ballastMiB: 2 }),
      lab.bed.addGuest('b', { ballastMiB: 2 }),
    ]);
    for (const [name, options, cause] of [
      ['full', 'size=256k', /No space left/],
      ['read-only', 'ro', /Read-only file system/],
    ]) {
      const imageDirectory = join(lab.bed.root, name);
      fs.mkdirSync(imageDirectory);
      await lab.bed.inside('h1', 'mount', '-t', 'tmpfs', '-o', options, 'tmpfs', imageDirectory);
      // The stated capacity hides from the planner how little room there is.
      const each = { imageDirectory, imageCapacityMiB: 1024 };
      const site = lab.connect({ each, vms: { a: { job: 'j' }, b: { job: 'j' } } });
      const { results, leftPaused } = await site.reach({ jobs: { j: 'sleeping' } });
      expect(results).toMatchObject(
        ['a', 'b'].map(() => ({ status: 'failed', message: expect.stringMatching(cause) })),
      );
      expect(leftPaused).toEqual([]);
      await lab.expectAtRest('a', 'h1', { autostart: true });
      await lab.expectAtRest('b', 'h1');
    }
  });

  it('keeps the image when the destination has no room for a copy, and resumes from a shared store', async () => {
    await lab.bed.addGuest('a', { ballastMiB: 2 });
    const [imageDirectory, directory] = [join(lab.bed.root, 'small'), lab.bed.shared];
    fs.mkdirSync(imageDirectory);
    await lab.bed.inside('h2', 'mount', '-t', 'tmpfs', '-o', 'size=1m', 'tmpfs', imageDirectory);
    const site = lab.connect({ only: { h2: { imageDirectory } }, stores: [{ name: 'nfs', directory }] });
    expect((await site.monitor.observe()).hosts[1].imageCapacityMiB).toBe(1);
    await site.perform({ kind: 'suspend', vm: 'a', from: 'h1', to: 'h3' });
    expect(['h1', 'h3'].map((host) => lab.imagesOn(host).length)).toEqual([0, 1]);
    const outcome = await site.attempt({ kind: 'resume', vm: 'a', from: 'h3', to: 'h2' });
    expect(outcome).toMatchObject({ ok: false, message: expect.stringContaining('a is sleeping on h3') });

    await site.perform(
      { kind: 'resume', vm: 'a', from: 'h3', to: 'h3' },
      { kind: 'suspend', vm: 'a', from: 'h3', to: 'nfs' },
    );
    expect(await site.see('a')).toMatchObject({ state: 'sleeping', store: 'nfs' });
    expect((await site.contents('h3')).savedImages).toEqual([]);
    await site.perform({ kind: 'resume', vm: 'a', from: 'nfs', to: 'h2' });
    expect(fs.readdirSync(directory).filter((file) => file.endsWith('.save'))).toEqual([]);
    await site.perform({ kind: 'unpause', vm: 'a', host: 'h2' });
    await lab.expectAtRest('a', 'h2');
  });

  it('starts the VM of a dead host only once that is fenced, and never one that would autostart there', async () => {
    await Promise.all([lab.bed.addGuest('a'), lab.bed.addGuest('b', { autostart: true })]);
    const site = lab.connect();
    await site.monitor.observe();
    await lab.bed.killDaemon('h1', { withGuests: true });
    expect(await site.see('a')).toMatchObject({ state: 'running', host: 'h1', frozen: 'h1 is unreachable' });
    expect(await site.attempt({ kind: 'start', vm: 'a', to: 'h2' })).toMatchObject({ ok: false });
    expect(await site.contents('h1')).toBeUndefined();

    site.setPoweredOff('h1', true);
    expect((await site.monitor.observe()).hosts[0].state).toBe('offline');
    expect(await site.see('a')).toMatchObject({ state: 'waiting', stoppedBy: 'crash' });
    await site.perform({ kind: 'start', vm: 'a', to: 'h2' });
    expect(await site.attempt({ kind: 'start', vm: 'b', to: 'h2' })).toMatchObject({
      message: expect.stringContaining('would autostart'),
    });

    await lab.bed.startDaemon('h1');
    expect(await site.recoverFully()).toMatchObject([{ vm: 'a', message: 'its obsolete copy on h1 was removed' }]);
    expect(await lab.bed.hostsWith('a', '--all')).toEqual(['h2']);
  });

  it('cuts the power of a guest that ignores its shutdown only when that is allowed', async () => {
    await lab.bed.addGuest('a', { deaf: true });
    const stop = { kind: 'stop', vm: 'a', from: 'h1', leaves: 'waiting' };
    expect(await lab.connect({ stopGraceMs: 300 }).attempt(stop)).toMatchObject({
      message: expect.stringContaining('did not shut down'),
    });
    await lab.expectAtRest('a', 'h1');
    await lab.connect({ stopGraceMs: 300, forceStop: true }).perform(stop);
    expect(await lab.bed.hostsWith('a')).toEqual([]);
  });
});
