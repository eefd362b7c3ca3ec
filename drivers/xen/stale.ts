/**
 * A VM that is restarted elsewhere leaves its configuration file on the dead host, where `xl create` would run it twice.
 * The host that took it keeps a list of such files, so that whoever is in charge when the dead host returns removes them.
 */
import { DONE, type Outcome, type Script, sh } from '../../src/plugin/backend/index.ts';
import type { Dom0, Pool, Sighting } from './hosts.ts';
import { fileOf } from './layout.ts';
import type { StaleFile } from './survey.ts';
import { guestsOf } from './view.ts';

export function listAsStale({ layout }: Dom0, vm: string, files: readonly StaleFile[]): Script {
  const list = JSON.stringify(files.map(({ host, path, sum }) => ({ host, path, sum })));
  return sh`mkdir -p ${layout.images} && printf %s ${list} >${fileOf(layout.images, vm, 'stale')} && sync`;
}

/** The listed files that a host that answers still has, unchanged, while the VM is not there. */
export function staleFilesOf({ surveys }: Sighting, vm: string): StaleFile[] {
  return [...surveys.values()]
    .flatMap(({ stale }) => stale.get(vm) ?? [])
    .filter(({ host, path, sum }) => {
      const survey = surveys.get(host);
      if (!survey || guestsOf(survey).some(({ name }) => name === vm || name.startsWith(`${vm}--`))) return false;
      return survey.definitions.some((definition) => definition.path === path && definition.sum === sum);
    });
}

/** The hosts whose list can go once the stale files have: every host that it names answers, or is no longer a host. */
export function spentListsOf(pool: Pool, { surveys }: Sighting, vm: string): string[] {
  const isHeard = ({ host }: StaleFile): boolean => surveys.has(host) || !pool.hosts.has(host);
  return [...surveys].filter(([, { stale }]) => stale.get(vm)?.every(isHeard)).map(([name]) => name);
}

export async function removeStaleFiles(pool: Pool, seen: Sighting, vm: string): Promise<Outcome> {
  const lists = spentListsOf(pool, seen, vm).map((host) => ({
    host,
    path: fileOf(pool.hosts.get(host)!.layout.images, vm, 'stale'),
  }));
  for (const { host, path } of [...staleFilesOf(seen, vm), ...lists]) {
    const removed = await pool.hosts.get(host)!.chore(`remove ${path}`, sh`rm -f -- ${path} && sync`);
    if (!removed.ok) return removed;
  }
  return DONE;
}
