import type { Copy, HostClient } from '../hosts/host.ts';
import type { Site } from '../site.ts';

/**
 * For each file of `host` that one of these domains uses, as a disk or as the base of one, that domain's name.
 * A domain on another host counts where it is known to reach the same file.
 */
export async function filesInUse(site: Site, host: HostClient, copies: readonly Copy[]): Promise<Map<string, string>> {
  const users = new Map<string, string>();
  for (const { name, host: owner, disks, notes } of copies) {
    const isHere = owner === host || notes.sleep?.home === host.name;
    for (const disk of disks.filter(({ kind }) => kind === 'file')) {
      if (isHere || site.sharing.hostsWith({ owner, disk }).includes(host.name)) users.set(disk.path, name);
    }
  }
  const files = await host.ask('statFiles', [...users.keys()], true);
  for (const [path, name] of users) {
    const base = files.get(path)?.backing?.path;
    if (base !== undefined && !users.has(base)) users.set(base, name);
  }
  return users;
}
