import { expect, it } from 'vitest';
import { LIBVIRT_BED } from '../support/libvirt-bed.ts';
import { useLibvirtBed } from '../support/libvirt-harness.ts';
import { describeWith } from '../support/requires.ts';

const DONE = { ok: true };

describeWith(LIBVIRT_BED, "a libvirt VM's autostart, and its restart on another host", () => {
  const lab = useLibvirtBed();
  const booting = (vm) => lab.bed.hostsWith(vm, '--all', '--autostart');

  it('stays taken over through a migration, a new controller and the loss of its host', async () => {
    await lab.bed.addGuest('a', { autostart: true, disk: 'network' });
    const first = lab.connect();
    expect(await first.see('a')).toMatchObject({ autostart: 'on' });
    for (const _ of [1, 2]) expect(await first.autostart.takeOver('a')).toEqual(DONE);
    await first.perform({ kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' });
    await lab.expectAtRest('a', 'h2');
    await lab.bed.killDaemon('h2', { withGuests: true });

    const site = lab.connect();
    site.hostRecords.restore(first.hostRecords.read());
    site.setPoweredOff('h2', true);
    expect(await site.see('a')).toMatchObject({ state: 'waiting', stoppedBy: 'crash', autostart: 'takenOver' });
    expect((await site.autostart.handBack('a')).message).toBe('h2 has a definition of a, and does not answer');
    await site.perform({ kind: 'start', vm: 'a', to: 'h3' });
    expect(await site.see('a')).toMatchObject({ host: 'h3', autostart: 'takenOver' });
    for (const _ of [1, 2]) expect(await site.autostart.handBack('a')).toEqual(DONE);

    await lab.bed.startDaemon('h2');
    expect([await lab.bed.hostsWith('a'), await booting('a')]).toEqual([['h3'], ['h3']]);
    await site.recoverFully();
    expect(await lab.bed.hostsWith('a', '--all')).toEqual(['h3']);
  });

  it('is never given to a VM that had none, and waits for a sleeping one to wake', async () => {
    await Promise.all([lab.bed.addGuest('plain', { running: false }), lab.bed.addGuest('a', { autostart: true })]);
    const site = lab.connect();
    await site.perform({ kind: 'suspend', vm: 'a', from: 'h1', to: 'h1' });
    for (const vm of ['plain', 'a']) expect(await site.autostart.takeOver(vm)).toEqual(DONE);
    expect((await site.monitor.observe()).vms.map(({ autostart }) => autostart)).toEqual(['takenOver', undefined]);
    for (const vm of ['plain', 'a']) expect(await site.autostart.handBack(vm)).toEqual(DONE);
    expect([await booting('plain'), await booting('a')]).toEqual([[], []]);
    await site.perform({ kind: 'resume', vm: 'a', from: 'h1', to: 'h2' }, { kind: 'unpause', vm: 'a', host: 'h2' });
    await lab.expectAtRest('a', 'h2', { autostart: true });
    expect(await site.autostart.takeOver('nobody')).toEqual({ ok: false, message: 'no VM is named nobody' });
  });

  it('is wound up after a crash, and cleared again when it is set by hand', async () => {
    await lab.bed.addGuest('a', { autostart: true, running: false });
    const site = lab.connect();
    const crashIn = (kind) => lab.crash({ operations: [{ kind, vm: 'a' }], at: { changes: 1 } });
    for (const disturb of [() => crashIn('takeOver'), () => lab.bed.virsh('h1', 'autostart', 'a')]) {
      await disturb();
      expect(await site.see('a')).toMatchObject({ autostart: 'on' });
      await site.recoverFully();
      expect([await booting('a'), (await site.see('a')).autostart]).toEqual([[], 'takenOver']);
    }
    expect(await crashIn('handBack')).toBe(true);
    await site.recoverFully();
    expect(await booting('a')).toEqual(['h1']);
  });

  it.each([[[]], [['--persistent']]])('comes back on one host alone after "virsh migrate %s"', async (flags) => {
    await lab.bed.addGuest('a', { autostart: true });
    const site = lab.connect();
    await site.autostart.takeOver('a');
    await lab.bed.virsh('h1', 'migrate', '--live', ...flags, 'a', lab.bed.uri('h2'));
    expect(await site.see('a')).toMatchObject({ host: 'h2', autostart: 'takenOver' });
    expect(await site.autostart.handBack('a')).toEqual(DONE);
    await site.recoverFully();
    expect(await booting('a')).toEqual(['h2']);
  });

  it('is diagnosed as a real restart turns out', async () => {
    const tpm = "<tpm model='tpm-tis'><backend type='emulator' version='2.0'/></tpm>";
    const guests = { free: { disk: 'shared' }, local: { disk: 'local' }, tpm: { devicesXml: tpm } };
    const all = Object.entries({ ...guests, auto: { autostart: true } });
    await Promise.all(all.map(([name, options]) => lab.bed.addGuest(name, options)));
    const site = lab.connect();
    const { vms } = await site.monitor.observe();
    expect(vms.filter((vm) => vm.restartBlockedBy).map(({ name }) => name)).toEqual(['local', 'tpm']);
    const findings = await site.diagnoseRestarts(all.map(([name]) => name));
    expect(findings.map(({ severity, message }) => `${severity}: ${message}`)).toEqual([
      expect.stringMatching(/^warning: auto autostarts on h1/),
      'ok: free could restart on another host',
      expect.stringMatching(/^error: local could not restart if h1 were lost: its disk .* is local$/),
      "error: tpm could not restart if h1 were lost: only that host has its TPM's state",
    ]);

    await lab.bed.killDaemon('h1', { withGuests: true });
    site.setPoweredOff('h1', true);
    for (const { vm, severity } of findings)
      expect([vm, (await site.attempt({ kind: 'start', vm, to: 'h2' })).ok]).toEqual([vm, severity === 'ok']);
  });
});
