import { expect, it } from 'vitest';
import { LIBVIRT_BED, until } from '../support/libvirt-bed.ts';
import { SLOWLY, useLibvirtBed } from '../support/libvirt-harness.ts';
import { describeWith } from '../support/requires.ts';

describeWith(LIBVIRT_BED, 'libvirt VMs that are paused, asleep in RAM or dying', () => {
  const lab = useLibvirtBed();

  it.each(['vmshift', 'virsh'])('keeps a VM that %s migrated while paused, until it has run', async (mover) => {
    await lab.bed.addGuest('a', { disk: 'network', busy: true });
    await lab.bed.virsh('h1', 'suspend', 'a');
    const first = lab.connect();
    expect(await first.see('a')).toMatchObject({ paused: true, cpu: 0 });
    if (mover === 'vmshift') await first.perform({ kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' });
    else await lab.bed.virsh('h1', 'migrate', '--live', '--persistent', '--undefinesource', 'a', lab.bed.uri('h2'));

    const site = lab.connect({ unmovable: 'restart' });
    const why = 'its not having run since it came to h2 paused';
    expect((await site.planFor({ rules: [{ drain: 'h2' }] })).explanation.summary).toContain(why);
    for (const kind of ['migrate', 'suspend']) {
      const outcome = await site.attempt({ kind, vm: 'a', from: 'h2', to: 'h3' });
      expect(outcome).toEqual({ ok: false, message: expect.stringContaining(why) });
    }
    await lab.bed.virsh('h2', 'resume', 'a');
    await lab.bed.expectUnbroken('a');
    await lab.bed.virsh('h2', 'suspend', 'a');
    await site.perform({ kind: 'migrate', vm: 'a', from: 'h2', to: 'h3' }, { kind: 'unpause', vm: 'a', host: 'h3' });
    await lab.expectAtRest('a', 'h3');
  });

  it('saves or migrates a VM that was only restored, and does not take its own pause for proof elsewhere', async () => {
    await lab.bed.addGuest('a', { disk: 'network' });
    const site = lab.connect();
    const sleepAndRestore = [
      { kind: 'suspend', vm: 'a', from: 'h1', to: 'h1' },
      { kind: 'resume', vm: 'a', from: 'h1', to: 'h1' },
    ];
    await site.perform(...sleepAndRestore, ...sleepAndRestore, { kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' });
    expect(await site.see('a')).toMatchObject({ paused: true, migratable: false });
    await site.perform({ kind: 'unpause', vm: 'a', host: 'h2' });
    await lab.expectAtRest('a', 'h2');
  });

  it('shows a guest that has suspended itself to RAM as paused, and moves it only once it is awake', async () => {
    await lab.bed.addGuest('a', { sleepsAt: 20, running: false });
    await lab.bed.virsh('h1', 'start', 'a');
    await until('it sleeps', async () => (await lab.bed.virsh('h1', 'domstate', 'a')) === 'pmsuspended');
    const site = lab.connect();
    const pinnedBy = expect.stringContaining('suspended itself to RAM');
    expect(await site.see('a')).toMatchObject({ state: 'running', paused: true, cpu: 0, pinnedBy });
    expect(await site.attempt({ kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' })).toMatchObject({ message: pinnedBy });
    // This guest wakes by booting.
    await site.attempt({ kind: 'unpause', vm: 'a', host: 'h1' });
    await until('it has woken', () => lab.bed.counter('a').count > 20);
  });

  it('fails a migration during which the VM dies, and says so', async () => {
    await lab.bed.addGuest('a', { ballastMiB: 24 });
    const pid = lab.bed.guestPid('h1', 'a');
    let killed;
    const context = { signal: new AbortController().signal, onProgress: () => (killed ??= process.kill(pid, 9)) };
    const site = lab.connect(SLOWLY);
    expect(await site.driver.execute({ kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' }, context)).toEqual({
      ok: false,
      message: expect.stringMatching(/^a died during its migration: /),
    });
    await site.recoverFully();
    expect(await lab.bed.hostsWith('a', '--all')).toEqual(['h1']);
    expect((await site.monitor.observe()).durations).toEqual({ migrate: { seconds: 1, secondsPerGiB: 1074 } });
  });
});
