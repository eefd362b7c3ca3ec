// At a host's shutdown, the libvirt-guests service may press each guest's power button, and libvirt then reports the
// guest's own power-off. The service lists those guests in a file first, and removes it when the host has booted again.
import { ERROR } from '../constants.ts';
import { attempt, hasCode } from '../errors.ts';
import { readText } from './file-calls.ts';
import type { Link } from './link.ts';

const LIST_FILE = '/var/lib/libvirt/libvirt-guests';

/** Undefined if the list cannot be read just now, as when the shutdown has already stopped the storage daemon. */
export async function isStoppedWithHost(link: Link, uuid: string): Promise<boolean | undefined> {
  if (!/\/system(\?|$)/.test(link.uri)) return false;
  const list = await attempt(readText(link, LIST_FILE));
  if (typeof list === 'string') return list.includes(uuid);
  if (hasCode(list, ERROR.noAnswer)) throw list;
  return hasCode(list, ERROR.noVolume, ERROR.noSupport, ERROR.denied) ? false : undefined;
}
