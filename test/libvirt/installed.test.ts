import { expect, it } from 'vitest';
import { LIBVIRT_BED, until } from '../support/libvirt-bed.ts';
import { useLibvirtBed } from '../support/libvirt-harness.ts';
import { addInstalledGuest, BOOT_MS } from '../support/libvirt-uefi-guest.ts';
import { describeWith } from '../support/requires.ts';

for (const system of [true, false]) {
  describeWith(LIBVIRT_BED, `a domain as virt-install writes it, on ${system ? 'system' : 'session'} daemons`, () => {
    const lab = useLibvirtBed({ system, networkFs: true });

    it('keeps its TPM when it is drained, suspended, resumed elsewhere and stopped', { timeout: 900_000 }, async () => {
      const { keysSeen } = await addInstalledGuest(lab.bed, 'vm');
      const [key] = keysSeen();
      expect(new Set(key).size).toBeGreaterThan(4);
      // System daemons keep images where they do by default.
      const site = lab.connect(system ? { each: { imageDirectory: undefined } } : {});

      expect(await site.reach({ rules: [{ drain: ['h1', 'h3'] }] })).toMatchObject({ results: [{ status: 'done' }] });
      await lab.expectAtRest('vm', 'h2');
      await site.perform(
        { kind: 'suspend', vm: 'vm', from: 'h2', to: 'h2' },
        { kind: 'resume', vm: 'vm', from: 'h2', to: 'h3' },
        { kind: 'unpause', vm: 'vm', host: 'h3' },
      );
      await lab.expectAtRest('vm', 'h3');

      // Its image and definition go to h1, which has a TPM state of long ago or none.
      await site.perform(
        { kind: 'suspend', vm: 'vm', from: 'h3', to: 'h1' },
        { kind: 'stop', vm: 'vm', from: 'h1', leaves: 'terminated' },
      );
      expect(await lab.bed.hostsWith('vm', '--all')).toEqual(['h3']);
      expect(await site.see('vm')).toMatchObject({ stoppedBy: 'operator', storage: ['shared', 'local:h3'] });
      expect(await site.attempt({ kind: 'start', vm: 'vm', to: 'h1' })).toMatchObject({ ok: false, permanent: true });
      await site.perform({ kind: 'start', vm: 'vm', to: 'h3' });
      await until('it has booted again', () => lab.bed.counter('vm').breaks.length > 0, BOOT_MS);
      await site.perform({ kind: 'stop', vm: 'vm', from: 'h3', leaves: 'waiting' });

      expect(lab.bed.counter('vm').breaks).toEqual(['0001']);
      expect(keysSeen()).toEqual([key]);
    });

    if (!system) return;
    it('has crashed, and not finished, if libvirt-guests shuts it down', { timeout: 600_000 }, async () => {
      await lab.bed.addGuest('a', { running: false, powerOffAt: 3 });
      const site = lab.connect();
      const endOfRun = async () => {
        await lab.bed.virsh('h1', 'start', 'a');
        await until('it is off', async () => (await lab.bed.list('h1')).length === 0);
        return (await site.see('a')).stoppedBy;
      };
      await site.monitor.observe();
      expect(await endOfRun()).toBe('guest');
      const uuid = (await lab.bed.virsh('h1', 'domuuid', 'a')).trim();
      await lab.bed.inside('h1', 'sh', '-c', `echo default ${uuid} >/var/lib/libvirt/libvirt-guests`);
      expect(await endOfRun()).toBe('crash');
    });
  });
}
