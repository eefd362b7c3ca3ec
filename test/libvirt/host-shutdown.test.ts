import { beforeEach, describe, expect, it, vi } from 'vitest';
import { ERROR } from '../../drivers/libvirt/constants.ts';
import { LibvirtError } from '../../drivers/libvirt/errors.ts';
import { Listener } from '../../drivers/libvirt/native/events.ts';
import { readText } from '../../drivers/libvirt/native/file-calls.ts';
import { isStoppedWithHost } from '../../drivers/libvirt/native/libvirt-guests.ts';

vi.mock('../../drivers/libvirt/native/bindings.ts', () => ({ lifecycleCallback: () => {} }));
vi.mock('../../drivers/libvirt/native/connections.ts', () => ({}));
vi.mock('../../drivers/libvirt/native/file-calls.ts', () => ({ readText: vi.fn() }));

const [UUID, OTHER] = ['0b7e4c1a-52d3-4f6e-9a10-3c5d7e9f1a2b', '6f1d2e3c-4b5a-4978-8a6b-5c4d3e2f1a0b'];

describe('a guest that powers off', () => {
  let listener;
  const ending = () => listener.endingOf(UUID, () => isStoppedWithHost({ uri: 'qemu+tls://h1/system' } as never, UUID));
  const listIs = (list: string | number) =>
    vi.mocked(readText).mockImplementation(async () => {
      if (typeof list === 'number') throw new LibvirtError('failed', list);
      return list;
    });
  /** Started, shut down by the guest, stopped. */
  const run = () =>
    [
      [2, 0],
      [6, 1],
      [5, 0],
    ].forEach(([event, detail]) => listener.hear(UUID, event, detail));
  beforeEach(() => {
    listener = new Listener(0 as never);
    run();
  });

  it.each([
    ['libvirt-guests lists it', `default ${OTHER} ${UUID}\n`, 'host'],
    ['libvirt-guests lists only others', `default ${OTHER}\n`, 'guest'],
    ['libvirt-guests has no list', ERROR.noVolume, 'guest'],
    ['the connection is read-only', ERROR.denied, 'guest'],
    ['the storage daemon has gone', ERROR.system, undefined],
  ])('is put down to the right side when %s', async (_, list, side) => {
    listIs(list);
    expect(await ending()).toBe(side);
  });

  it('keeps its cause until it runs again', async () => {
    listIs(`default ${UUID}\n`);
    await ending();
    listIs(ERROR.noVolume);
    expect(await ending()).toBe('host');
    run();
    expect(await ending()).toBe('guest');
  });

  it('is looked up again after a reading that was given up', async () => {
    listIs(ERROR.noAnswer);
    await expect(ending()).rejects.toThrow();
    listIs(`default ${UUID}\n`);
    expect(await ending()).toBe('host');
  });
});
