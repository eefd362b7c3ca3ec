import { expect, it, onTestFinished, vi } from 'vitest';
import { Bridge } from '../../drivers/libvirt/hosts/bridge.ts';
import { LIBVIRT_BED, until } from '../support/libvirt-bed.ts';
import { SLOWLY, useLibvirtBed } from '../support/libvirt-harness.ts';
import { describeWith } from '../support/requires.ts';

/** As a store hands them to a successor. */
const stored = (site) => new Map(JSON.parse(JSON.stringify([...site.hostRecords.read()])));

describeWith(LIBVIRT_BED, 'libvirt when a host dies', () => {
  const lab = useLibvirtBed();
  const successorOf = (site, ...settings) => {
    const successor = lab.connect(...settings);
    successor.hostRecords.restore(stored(site));
    return successor;
  };

  it('lets a successor restart its VMs on their own disks, and clears their old definitions when it returns', async () => {
    const devicesXml = "<graphics type='vnc' passwd='s3cret'><listen type='none'/></graphics>";
    const [{ dataDisk }] = await Promise.all([
      lab.bed.addGuest('shared', { disk: 'shared', devicesXml }),
      lab.bed.addGuest('local', { disk: 'local' }),
    ]);
    const first = lab.connect({ each: { cpu: undefined } });
    const before = await first.monitor.observe();
    await lab.bed.killDaemon('h1', { withGuests: true });

    // One successor dies before it has polled, and the next before it has acted.
    const second = successorOf(successorOf(first));
    await second.monitor.observe();
    const site = successorOf(second, { each: { cpu: undefined } });
    const { hosts, vms } = await site.monitor.observe();
    const { cpu, memoryMiB } = before.hosts[0];
    expect(hosts[0]).toMatchObject({ state: 'unreachable', cpu, memoryMiB });
    expect(vms).toMatchObject(
      before.vms.map(({ name, storage }) => ({ name, storage, state: 'running', frozen: 'h1 is unreachable' })),
    );
    expect(await site.attempt({ kind: 'start', vm: 'shared', to: 'h2' })).toMatchObject({ ok: false });

    site.setPoweredOff('h1', true);
    expect(await site.attempt({ kind: 'start', vm: 'local', to: 'h2' })).toMatchObject({ ok: false, permanent: true });
    await site.perform({ kind: 'start', vm: 'shared', to: 'h2' });
    await expect.poll(() => lab.bed.counter('shared').breaks, { timeout: 60_000 }).toEqual(['0001']);
    const definition = () => lab.bed.virsh('h2', 'dumpxml', '--inactive', '--security-info', 'shared');
    expect(await definition()).toContain(dataDisk);
    // The record has no password, and the console is not left open.
    expect(await definition()).toMatch(/passwd='[\w-]{8}'/);

    // With nothing to do, recovery goes by the last poll. It still notices that the host is back.
    const claim = await site.claim('ann');
    onTestFinished(() => claim.release());
    await site.monitor.observe();
    const calls = vi.spyOn(Bridge.prototype, 'call');
    expect(await site.recover()).toEqual([]);
    expect(calls.mock.calls.map(([, name]) => name)).not.toContain('domains');
    calls.mockRestore();
    await site.monitor.observe();
    await lab.bed.startDaemon('h1');
    expect(await site.recover()).toEqual([
      { vm: 'shared', result: 'finished', message: 'its obsolete copy on h1 was removed' },
    ]);
    expect(await lab.bed.hostsWith('shared', '--all')).toEqual(['h2']);
    expect(await definition()).toContain("passwd='s3cret'");
    expect(await site.see('local')).toMatchObject({ state: 'waiting', stoppedBy: 'crash' });
  });

  it('keeps a record as it is until its host changes, and says when one cannot be read', async () => {
    await lab.bed.addGuest('a');
    const site = lab.connect();
    const poll = async () => (await site.monitor.observe(), site.hostRecords.read());
    const [before, same] = [await poll(), await poll()];
    await lab.bed.virsh('h1', 'suspend', 'a');
    const changed = await poll();
    const kept = (after) => [...after.keys()].filter((host) => after.get(host) === before.get(host));
    expect(kept(same)).toEqual(['h1', 'h2', 'h3']);
    expect(kept(changed)).toEqual(['h2', 'h3']);

    await lab.bed.killDaemon('h3');
    const successor = lab.connect();
    successor.hostRecords.restore(new Map([['h3', { format: 1, packed: 'damaged' }]]));
    expect((await successor.monitor.observe()).hosts[2].unreachableBecause).toMatch(/record of its VMs cannot be read/);
  });

  it('reports an old definition that was started before it could be removed', async () => {
    await lab.bed.addGuest('a');
    const site = lab.connect();
    await site.monitor.observe();
    await lab.bed.killDaemon('h1', { withGuests: true });
    site.setPoweredOff('h1', true);
    await site.perform({ kind: 'start', vm: 'a', to: 'h2' });
    await lab.bed.startDaemon('h1');
    await lab.bed.virsh('h1', 'start', 'a');
    expect(await site.recover()).toMatchObject([
      { vm: 'a', result: 'pending', message: expect.stringContaining('obsolete copy on h1 has been started') },
    ]);
    await lab.bed.virsh('h1', 'destroy', 'a');
    expect(await site.recover()).toMatchObject([{ vm: 'a', result: 'finished' }]);
    expect(await lab.bed.hostsWith('a', '--all')).toEqual(['h2']);
  });

  it('discards the image of a VM that sleeps in a store, and keeps its domain for the host', async () => {
    await lab.bed.addGuest('a', { disk: 'local' });
    const site = lab.connect({ stores: [{ name: 'nfs', directory: lab.bed.shared }] });
    await site.perform({ kind: 'suspend', vm: 'a', from: 'h1', to: 'nfs' });
    await lab.bed.killDaemon('h1');
    site.setPoweredOff('h1', true);
    await site.perform({ kind: 'stop', vm: 'a', from: 'nfs', leaves: 'terminated' });
    expect(await site.see('a')).toMatchObject({ state: 'waiting', storage: ['shared', 'local:h1'] });
    await expect(lab.bed.virsh('h2', 'start', 'a')).rejects.toThrow();

    await lab.bed.startDaemon('h1');
    await site.recoverFully();
    expect(await lab.bed.hostsWith('a', '--all')).toEqual(['h1']);
    expect(await site.see('a')).toMatchObject({ state: 'waiting', stoppedBy: 'operator' });
    await lab.bed.virsh('h1', 'start', 'a');
  });

  it('lets recovery run beside operations without disturbing them', async () => {
    await lab.bed.addGuest('a', { ballastMiB: 2, autostart: true, disk: 'network' });
    const site = lab.connect(SLOWLY);
    let done = false;
    const repairs = [];
    const recovering = until('the operations end', async () => (repairs.push(...(await site.recover())), done));
    await site.perform(
      { kind: 'migrate', vm: 'a', from: 'h1', to: 'h2' },
      { kind: 'pause', vm: 'a', host: 'h2' },
      { kind: 'suspend', vm: 'a', from: 'h2', to: 'h2' },
      { kind: 'resume', vm: 'a', from: 'h2', to: 'h3' },
      { kind: 'unpause', vm: 'a', host: 'h3' },
    );
    done = true;
    await recovering;
    expect(repairs).toEqual([]);
    await lab.expectAtRest('a', 'h3', { autostart: true });
  });
});
