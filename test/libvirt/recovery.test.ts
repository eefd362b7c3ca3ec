import { expect, it } from 'vitest';
import { LIBVIRT_BED } from '../support/libvirt-bed.ts';
import { SLOWLY, useLibvirtBed } from '../support/libvirt-harness.ts';
import { describeWith } from '../support/requires.ts';

const MIGRATE = { kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' };

describeWith(LIBVIRT_BED, 'libvirt after its controller is killed', () => {
  const lab = useLibvirtBed();

  it('undoes a migration that was under way, and finishes one that was over', async () => {
    await lab.bed.addGuest('a', { ballastMiB: 24, autostart: true, disk: 'network' });
    const site = lab.connect();
    expect(await lab.crash({ operations: [MIGRATE], at: 'progress' }, SLOWLY)).toBe(true);
    expect(await site.recoverFully()).toMatchObject([{ vm: 'a', result: 'undone' }]);
    await lab.expectAtRest('a', 'h1', { autostart: true });

    expect(await lab.crash({ operations: [MIGRATE], at: { after: 'migrate' } })).toBe(true);
    expect(await site.recoverFully()).toMatchObject([{ vm: 'a', result: 'finished' }]);
    await lab.expectAtRest('a', 'h2', { autostart: true });
    expect(await site.recover()).toEqual([]);
  });

  it('winds up a suspension and then a resumption', async () => {
    await lab.bed.addGuest('a', { autostart: true, disk: 'shared' });
    const site = lab.connect();
    const suspend = [
      { kind: 'pause', vm: 'a', host: 'h1' },
      { kind: 'suspend', vm: 'a', from: 'h1', to: 'h1' },
    ];
    expect(await lab.crash({ operations: suspend, at: { during: 'save', ms: 200 } })).toBe(true);
    await site.recoverFully();
    // On a slow machine the request may not have left.
    if ((await site.see('a')).state === 'running') await site.perform(...suspend);
    expect(await site.see('a')).toMatchObject({ state: 'sleeping', host: 'h1' });

    const resume = { kind: 'resume', vm: 'a', from: 'h1', to: 'h2' };
    expect(await lab.crash({ operations: [resume], at: { after: 'restorePaused' } })).toBe(true);
    expect(await site.recoverFully()).toMatchObject([{ vm: 'a', result: 'finished' }]);
    await lab.expectAtRest('a', 'h2', { autostart: true });
    expect(['h1', 'h2'].flatMap(lab.imagesOn)).toEqual([]);
  });

  it('refuses a second controller, until the first releases its claim or falls silent', async () => {
    const [first, second] = [lab.connect(), lab.connect()];
    const claim = await first.claim('ann <at> "work"');
    expect(await second.claim('bob')).toEqual({ ok: false, message: 'ann <at> "work" is at work on h1' });
    await claim.release();
    expect(await lab.bed.virsh('h2', 'secret-list')).toBe('');

    const abandoned = await second.claim('bob');
    await second.close();
    const last = await first.claim('ann');
    expect([last.ok, last.lost.aborted, abandoned.lost.aborted]).toEqual([true, false, true]);
    await Promise.all([abandoned.release(), last.release()]);
  });

  it("ends a dead controller's pause, and neither its own nor one by hand", async () => {
    await Promise.all(['dead', 'own', 'hand'].map((name) => lab.bed.addGuest(name)));
    const [dead, site] = [lab.connect(), lab.connect()];
    await dead.perform({ kind: 'pause', vm: 'dead', host: 'h1' });
    await dead.close();
    await site.perform({ kind: 'pause', vm: 'own', host: 'h1' });
    await lab.bed.virsh('h1', 'suspend', 'hand');
    expect(await site.recover()).toMatchObject([{ vm: 'dead', result: 'undone' }]);
    expect(await lab.bed.list('h1', '--state-running')).toEqual(['dead']);
  });
});
