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

/**
 * The lists that name a host that answers, or is no longer a host, each with what is `left` without those. An entry must
 * not wait for the others: the VM may go back to its host, and the same file there is then its only one.
 */
export function spentListsOf(pool: Pool, { surveys }: Sighting, vm: string): { holder: Dom0; left: StaleFile[] }[] {
  return [...surveys].flatMap(([name, { stale }]) => {
    const files = stale.get(vm);
    const left = files?.filter(({ host }) => !surveys.has(host) && pool.hosts.has(host));
    return left && (left.length === 0 || left.length < files!.length) ? [{ holder: pool.hosts.get(name)!, left }] : [];
  });
}

export async function removeStaleFiles(pool: Pool, seen: Sighting, vm: string): Promise<Outcome> {
  const remove = (host: Dom0, path: string) => host.chore(`remove ${path}`, sh`rm -f -- ${path} && sync`);
  for (const { host, path } of staleFilesOf(seen, vm)) {
    const removed = await remove(pool.hosts.get(host)!, path);
    if (!removed.ok) return removed;
  }
  for (const { holder, left } of spentListsOf(pool, seen, vm)) {
    const path = fileOf(holder.layout.images, vm, 'stale');
    const updated = await (left.length > 0
      ? holder.chore(`write ${path}`, listAsStale(holder, vm, left))
      : remove(holder, path));
    if (!updated.ok) return updated;
  }
  return DONE;
}
