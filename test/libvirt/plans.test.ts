import fs from 'node:fs';
import { basename } from 'node:path';
import { expect, it } from 'vitest';
import { LIBVIRT_BED } from '../support/libvirt-bed.ts';
import { useLibvirtBed } from '../support/libvirt-harness.ts';
import { describeWith } from '../support/requires.ts';

describeWith(LIBVIRT_BED, 'plans on libvirt', () => {
  const lab = useLibvirtBed();

  it('drains a host, and the definitions and autostart flags follow', async () => {
    await Promise.all([lab.bed.addGuest('a', { autostart: true, disk: 'network' }), lab.bed.addGuest('b')]);
    const site = lab.connect({ each: { memoryMiB: 64 } });
    const goal = { rules: [{ drain: 'h1' }, { spread: ['a', 'b'] }] };
    const { status, cluster } = await site.reach(goal);
    expect(status).toBe('done');
    const [a, b] = cluster.vms;
    expect([a.host, b.host].sort()).toEqual(['h2', 'h3']);
    await lab.expectAtRest('a', a.host, { autostart: true });
    await lab.expectAtRest('b', b.host);
    expect(await site.contents('h1')).toEqual({ running: [], savedImages: [], shutOff: [] });
    expect((await site.reach(goal)).actions).toEqual([]);
  });

  it('swaps two VMs on full hosts through a pivot', async () => {
    await Promise.all([lab.bed.addGuest('a'), lab.bed.addGuest('b', { host: 'h2' })]);
    const site = lab.connect({ each: { memoryMiB: 32 } });
    const rules = [
      { ban: { vms: ['a'], hosts: ['h1'] } },
      { ban: { vms: ['b'], hosts: ['h2'] } },
      { maxVms: { hosts: ['h3'], count: 0, continuous: false } },
    ];
    const { status, actions } = await site.reach({ rules });
    expect(status).toBe('done');
    expect(actions.map(({ kind }) => kind)).toEqual(['migrate', 'migrate', 'migrate']);
    expect(actions[0].to).toBe('h3');
    await lab.expectAtRest('a', 'h2');
    await lab.expectAtRest('b', 'h1');
  });

  it('suspends one job for another, and resumes it elsewhere', async () => {
    await Promise.all([
      lab.bed.addGuest('old-1', { disk: 'shared', autostart: true }),
      lab.bed.addGuest('old-2', { disk: 'network' }),
      lab.bed.addGuest('new-1', { running: false, host: 'h3', memoryMiB: 64 }),
    ]);
    const site = lab.connect({
      each: { memoryMiB: 32 },
      only: { h1: { memoryMiB: 64 } },
      vms: { 'new-1': { job: 'new' } },
    });
    for (const vm of ['old-1', 'old-2']) expect(await site.provisioner.assignJob(vm, 'old')).toEqual({ ok: true });
    const sent = [];
    const driver = {
      execute: (operation, context) => (sent.push(operation.kind), site.driver.execute(operation, context)),
    };

    expect((await site.reach({ jobs: { old: 'sleeping', new: 'running' } }, { driver })).status).toBe('done');
    expect(sent.splice(0)).toEqual(['pause', 'pause', 'suspend', 'suspend', 'start']);
    await lab.expectAtRest('new-1', 'h1');
    expect((await site.contents('h1')).savedImages.map(({ vm }) => vm).sort()).toEqual(['old-1', 'old-2']);
    // A sleeping VM boots neither by hand nor with its host.
    await expect(lab.bed.virsh('h1', 'start', 'old-1')).rejects.toThrow(/this-VM-is-suspended/);
    expect(await lab.bed.hostsWith('old-1', '--all', '--autostart')).toEqual([]);

    const { status, cluster } = await site.reach({ jobs: { old: 'running' } }, { driver });
    expect(status).toBe('done');
    expect(sent).toEqual(['resume', 'resume', 'unpause', 'unpause']);
    const [, first, second] = cluster.vms;
    expect([first.host, second.host].sort()).toEqual(['h2', 'h3']);
    await lab.expectAtRest('old-1', first.host, { autostart: true });
    await lab.expectAtRest('old-2', second.host);
    expect(['h1', 'h2', 'h3'].flatMap(lab.imagesOn)).toEqual([]);
  });

  it('leaves a VM with a local disk by default, and copies the disk there and back when told to', async () => {
    const { dataDisk } = await lab.bed.addGuest('a', { disk: 'local' });
    const refused = await lab.connect().planFor({ rules: [{ drain: 'h1' }] });
    expect(refused.outcome).toBe('impossible');
    expect(refused.explanation.summary).toContain(`a local disk, ${dataDisk}`);

    const site = lab.connect({ unmovable: 'copyStorage' });
    expect((await site.reach({ rules: [{ drain: 'h1' }, { drain: 'h3' }] })).status).toBe('done');
    await lab.expectAtRest('a', 'h2');
    expect(await site.diagnose()).toContainEqual(
      expect.objectContaining({ message: `h1 keeps ${dataDisk}, a former disk of a` }),
    );
    await site.perform({ kind: 'migrate', vm: 'a', from: 'h2', to: 'h1', method: 'copyStorage' });
    await lab.expectAtRest('a', 'h1');
    // The guest does use that disk, so its unbroken count says that the copies were faithful.
    expect(fs.readFileSync(lab.bed.localOf('h1', basename(dataDisk))).readUInt16LE()).toBeGreaterThan(0);
  });

  it('never forces a migration that libvirt calls unsafe, and restarts the VM instead only when told to', async () => {
    await lab.bed.addGuest('a', { disk: 'shared', autostart: true });
    const site = lab.connect({ unmovable: 'restart' });
    const goal = { rules: [{ drain: 'h1' }, { drain: 'h3' }] };
    const { results } = await site.reach(goal);
    expect(results).toMatchObject([{ status: 'failed', permanent: true, message: expect.stringMatching(/unsafe/i) }]);
    await lab.expectAtRest('a', 'h1', { autostart: true });

    expect(await site.reach(goal)).toMatchObject({ status: 'done', actions: [{ method: 'restart' }] });
    expect(await lab.bed.hostsWith('a', '--all')).toEqual(['h2']);
    expect(await lab.bed.hostsWith('a', '--autostart')).toEqual(['h2']);
    await expect.poll(() => lab.bed.counter('a').breaks, { timeout: 60_000 }).toEqual(['0001']);
  });
});
