// Suspending to disk, and resuming.
import { randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { homeOf, storeOf } from '../monitor/describe.ts';
import { attempt, orElse, Refusal } from '../errors.ts';
import type { HostClient } from '../hosts/host.ts';
import { restoreProgress } from './progress.ts';
import { discardImage } from '../settle/sleep.ts';
import { withLitter } from '../settle/step.ts';
import { stampOf } from '../monitor/sharing.ts';
import { isSuperseded } from '../monitor/vm-status.ts';
import {
  announce,
  checkDestination,
  checkMemoryCanLeave,
  gatherDefinition,
  moveDefinition,
  part,
  POLL_MS,
  refresh,
  superviseJob,
  type Task,
} from './task.ts';

/** No name is used twice, so a file of this name is this image, whichever host sees it. */
export const newImage = (directory: string, uuid: string): string =>
  posix.join(posix.resolve(directory), `${uuid}-${randomBytes(6).toString('hex')}.save`);

/** Moves a sleeping VM's definition, and its image unless `to` sees that already. */
async function moveSleeper(task: Task, to: HostClient): Promise<Task> {
  const { site, main, signal, onProgress } = task;
  const home = homeOf(site, main);
  const sleep = { ...main.notes.sleep!, home: home === to ? undefined : home.name };
  if ((await to.ask('statFiles', [sleep.image], true)).has(sleep.image))
    return moveDefinition(task, main, to, { notes: { sleep } });
  if (main.seen !== 'now' || storeOf(site, sleep.image))
    throw new Refusal(`${to.name} does not see its image, ${sleep.image}`);
  const image = newImage(to.imageDirectory, main.uuid);
  return moveDefinition(task, main, to, {
    notes: { sleep: { ...sleep, image }, litter: withLitter(main, main.host.name, [sleep.image]) },
    files: [image],
    prepare: () =>
      main.host.run({ signal, onProgress }, 'copyFile', sleep.image, { uri: to.settings.uri, path: image }),
  });
}

/** `to` is a host or a shared store. */
export async function suspend(asked: Task, to: string): Promise<void> {
  checkMemoryCanLeave(asked);
  const task = await gatherDefinition(asked);
  const { site, main, copies } = task;
  const { host, uuid } = main;
  const twin = copies.find((copy) => copy !== main && !isSuperseded(copy, copies));
  if (twin)
    throw new Refusal(`its second definition, on ${twin.host.name}, could boot it while it sleeps; undefine that one`);
  const store = site.options.stores?.find(({ name }) => name === to);
  const directory = store?.directory ?? host.imageDirectory;
  // A missing store is an unmounted one, and making its directory would hide that.
  if ((await host.ask('freeBytes', directory, !store)) === undefined)
    throw new Refusal(`${host.name} has no directory ${directory}`);

  const image = newImage(directory, uuid);
  await announce(main, { sleep: { phase: 'saving', image, disks: {}, cpuFeatures: [...main.cpuFeatures] } });
  const moves = !store && to !== host.name;
  await superviseJob(part(task, 0, moves ? 0.5 : 1), (options) => host.run(options, 'save', uuid, image));
  if (moves) await moveSleeper(part(await refresh(task), 0.5, 1), site.host(to));
}

/** The first disk that is not as the image expects it. A missing one may only be unmounted, so it throws. */
async function touchedDisk({ main }: Task, host: HostClient): Promise<string | undefined> {
  const { disks } = main.notes.sleep!;
  const files = await host.ask('statFiles', Object.keys(disks));
  return Object.keys(disks).find((path) => {
    const file = files.get(path);
    if (!file) throw new Refusal(`${host.name} has no disk ${path}`);
    return stampOf(file) !== disks[path];
  });
}

/** An abort ends only the waiting. To destroy the half-loaded domain would be to lose the image, as if it had run. */
async function restore({ main: { host, uuid, memoryMiB, notes }, signal, onProgress }: Task): Promise<void> {
  const ending = host.run({ signal }, 'restorePaused', notes.sleep!.image).then(() => true);
  while (!(await Promise.race([ending, delay(POLL_MS, false)]))) {
    const cpuSeconds = await orElse(host.run({ signal, timeoutMs: host.timeoutMs }, 'cpuSeconds', uuid), 0);
    onProgress?.(restoreProgress(cpuSeconds, memoryMiB));
  }
  onProgress?.(1);
}

export async function resume(asked: Task, to: HostClient): Promise<void> {
  if (asked.main.notes.sleep!.phase === 'saving') throw new Refusal('its image could not be verified');
  await checkDestination(asked, to);
  const home = homeOf(asked.site, asked.main);
  if (asked.main.seen === 'now' && !asked.survey.problems.has(home.name)) {
    const touched = await attempt(touchedDisk(asked, home));
    if (typeof touched === 'string') {
      await discardImage(asked.main, { transient: undefined });
      throw new Refusal(`${touched} has changed since its memory was saved, so the image was discarded`, {
        permanent: true,
      });
    }
  }
  const different = await touchedDisk(asked, to);
  if (different)
    throw new Refusal(`${different} on ${to.name} is not the disk that its memory was saved with`, { permanent: true });

  const moves = asked.main.host !== to;
  const { main, state } = moves ? await moveSleeper(part(asked, 0, 0.5), to) : asked;
  if (state !== 'sleeping' || main.host !== to) throw new Refusal('its image is no longer current');
  await to.noticeVolumes(main);
  await to.note(main, { sleep: { ...main.notes.sleep!, phase: 'restoring' } });
  await restore({ ...part(asked, moves ? 0.5 : 0, 1), main });
}
