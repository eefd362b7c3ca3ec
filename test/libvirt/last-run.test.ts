import { describe, expect, it } from 'vitest';
import { SHUT_OFF, STATE } from '../../drivers/libvirt/constants.ts';
import { STOPPED } from '../../drivers/libvirt/documents/notes.ts';
import { LibvirtError } from '../../drivers/libvirt/errors.ts';
import { Inventory } from '../../drivers/libvirt/monitor/inventory.ts';
import { statusOf, stoppedBy } from '../../drivers/libvirt/monitor/vm-status.ts';

const RUNNING = { active: true, state: 1, reason: 1 };
const ended = (reason, more = {}) => ({ active: false, state: STATE.shutOff, reason, ...more });
const DESTROYED = ended(SHUT_OFF.destroyed);

/** Two hosts that may both have a definition of one VM. A host whose copy is `dead` does not answer. */
function twoHosts(recordOfH2?) {
  let copies;
  const copyOn = (host, copy) => ({
    uuid: 'u',
    name: 'vm',
    guestType: 'kvm/x86_64',
    notes: {},
    seen: 'now',
    host,
    ...copy,
  });
  const hosts = ['h1', 'h2'].map((name, index) => ({
    name,
    async read() {
      if (copies[index] === 'dead') throw new LibvirtError('no answer');
      return copies[index] ? [copyOn(this, copies[index])] : [];
    },
  }));
  const inventory = new Inventory(
    hosts as never,
    { recall: (host) => recordOfH2 && [copyOn(host, recordOfH2)] } as never,
  );
  return async (...now) => {
    copies = now;
    inventory.setPoweredOff('h2', now[1] === 'dead');
    const found = (await inventory.survey()).vms.get('u')!;
    return { definition: statusOf(found).main.host.name, stoppedBy: stoppedBy(found) };
  };
}

describe('a VM that an earlier run has left defined on another host', () => {
  it.each([
    ['a crash', ended(SHUT_OFF.crashed), 'crash'],
    ['a fence', 'dead', 'crash'],
    ['a reboot of its host', ended(0), undefined],
    ["its guest's power-off", ended(SHUT_OFF.shutdown, { endedBy: 'guest' }), 'guest'],
  ])('goes by the host where it last ran, after %s', async (_, end, cause) => {
    const see = twoHosts();
    await see(DESTROYED, RUNNING);
    expect(await see(DESTROYED, end)).toEqual({ definition: 'h2', stoppedBy: cause });
  });

  it("goes by a fenced host's record", async () => {
    expect(await twoHosts(RUNNING)(DESTROYED, 'dead')).toEqual({ definition: 'h2', stoppedBy: 'crash' });
  });

  it('has no known cause if its last run left no trace', async () => {
    const see = twoHosts();
    await see(DESTROYED, RUNNING);
    expect(await see(DESTROYED, undefined)).toEqual({ definition: 'h1', stoppedBy: undefined });
  });

  it('needs the hosts to agree if nobody saw it run', async () => {
    expect((await twoHosts()(DESTROYED, ended(SHUT_OFF.crashed))).stoppedBy).toBeUndefined();
    expect((await twoHosts()(DESTROYED, DESTROYED)).stoppedBy).toBe('operator');
  });

  it('goes by its notes once it has slept', async () => {
    const see = twoHosts();
    await see(undefined, RUNNING);
    await see(ended(0, { guarded: true, notes: { sleep: { phase: 'saved', image: '/a.save' } } }), undefined);
    expect((await see(ended(0, { notes: { stopped: STOPPED } }), undefined)).stoppedBy).toBe('operator');
  });
});
