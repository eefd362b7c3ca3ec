/** Where things are kept on a Xen host. */
import { posix } from 'node:path';
import type { XenHost, XenOptions } from './options.ts';

/** Emptied by a reboot, as the processes that its files name are. */
export const RUN_DIRECTORY = '/run/vmshift';
/** The ending of a sleeping VM's configuration file, so that `xl create` on the usual path boots nothing. */
export const ASLEEP = '.asleep';
/** The comment line of a configuration file that holds its job, and what was created for it. */
export const NOTE = '# vmshift ';

export interface Layout {
  readonly configs: string;
  readonly autostart: string;
  readonly images: string;
  /** The directory of each shared store. */
  readonly stores: ReadonlyMap<string, string>;
}

export function layoutOf(host: XenHost, options: XenOptions): Layout {
  const tidy = (path: string): string => posix.resolve('/', path);
  return {
    configs: tidy(options.configDirectory ?? '/etc/xen'),
    autostart: tidy(options.autostartDirectory ?? '/etc/xen/auto'),
    images: tidy(host.imageDirectory ?? options.imageDirectory ?? '/var/lib/vmshift/images'),
    stores: new Map(options.stores?.map(({ name, directory }) => [name, tidy(directory)])),
  };
}

/**
 * The file of a VM with one of these endings. Beside its `memory`, an image is `saving`, `saved` or `restoring`, and has
 * the fingerprints of its `disks`. `autostart` is an autostart flag set aside, `stopped` the time of our last stop,
 * and `stale` a list of the configuration files that the VM left on dead hosts.
 */
export function fileOf(
  directory: string,
  vm: string,
  ending:
    | 'cfg'
    | 'memory'
    | 'saving'
    | 'saved'
    | 'restoring'
    | 'disks'
    | 'autostart'
    | 'stopped'
    | 'stale'
    | 'pid'
    | 'log'
    | 'transport',
): string {
  return `${directory}/${encodeURIComponent(vm).replace(/^\./, '%2E')}.${ending}`;
}

/** Undefined for a file that `fileOf` cannot have named. */
export function vmOfFile(path: string): string | undefined {
  try {
    return decodeURIComponent(posix.basename(path).replace(/\.\w+$/, ''));
  } catch {
    return undefined;
  }
}
