// Starting, stopping and pausing.
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt, Refusal } from '../errors.ts';
import type { HostClient } from '../hosts/host.ts';
import { STOPPED } from '../documents/notes.ts';
import { answeringHosts } from '../monitor/monitor.ts';
import { discardImage, withoutImage } from '../settle/sleep.ts';
import { isSuperseded } from '../monitor/vm-status.ts';
import { checkDestination, gatherDefinition, moveDefinition, type Task } from './task.ts';

const DEFAULT_GRACE_MS = 90_000;
/** A guest that is still booting misses the power button. */
const PRESS_AGAIN_MS = 3000;
const POLL_MS = 150;

export async function start(task: Task, to: HostClient): Promise<void> {
  const { main, copies, signal } = task;
  if (main.notes.created?.ready === false) throw new Refusal('its creation was not completed');
  const current = copies.filter((copy) => !isSuperseded(copy, copies));
  // The definition with which it last ran on a host that is off must be outranked, so that it goes when that returns.
  const definedThere = main.seen === 'now' && current.find((copy) => copy.host === to);
  const rival = current.find((copy) => copy.autostart && copy.host !== to && (definedThere || copy !== main));
  if (rival)
    throw new Refusal(`a second definition on ${rival.host.name} would autostart it there too`, { permanent: true });
  await checkDestination(task, to, { boots: true });
  const notes = { transient: undefined, sleep: undefined, stopped: undefined, unbooted: undefined };
  if (!definedThere) await moveDefinition(task, main, to, { notes });
  else if (Object.keys(notes).some((key) => key in definedThere.notes)) await to.note(definedThere, notes);
  await to.noticeVolumes(main);
  await to.run({ signal }, 'tell', main.uuid, 'start');
}

/** Discards the image. The domain and its disks stay. */
async function stopSleeper(task: Task): Promise<void> {
  const { site, survey, main } = task;
  const stopped = { stopped: STOPPED, transient: undefined };
  if (main.seen === 'now') return discardImage(main, stopped);
  // Its host is off and its image is in a store, so another host keeps the definition meanwhile.
  const [holder] = answeringHosts(site, survey);
  if (!holder) throw new Refusal('no host answers');
  await moveDefinition(task, main, holder, { notes: { ...withoutImage(main, holder), ...stopped } });
}

export async function stop(asked: Task): Promise<void> {
  if (asked.state === 'waiting') return;
  if (asked.state === 'sleeping') return stopSleeper(asked);

  const { site, main, signal, onProgress } = await gatherDefinition(asked);
  const { host, uuid, name } = main;
  const { stopGraceMs = DEFAULT_GRACE_MS, forceStop } = site.options;
  // A transient VM keeps the definition that this gives it, or it could not start again.
  await host.note(main, { stopped: main.id, transient: undefined });
  if (main.paused) await host.unpause(main);
  const look = async () => (await host.read({ name, uuid })).find((copy) => copy.uuid === uuid);
  const startedMs = performance.now();
  let [copy, pressedMs] = [await look(), -Infinity];
  for (; copy?.active; copy = await sleep(POLL_MS).then(look)) {
    const waited = (performance.now() - startedMs) / stopGraceMs;
    if (signal.aborted) throw new Refusal('its guest had not shut down in time');
    if (waited >= 1 && !forceStop)
      throw new Refusal(`its guest did not shut down within ${stopGraceMs / 1000} s, and forceStop is off`);
    // The guest has its grace, whatever the stop was estimated to take.
    if (waited < 1) onProgress?.(waited);
    if (waited >= 1) await host.run({ signal }, 'tell', uuid, 'destroy');
    else if (performance.now() - pressedMs >= PRESS_AGAIN_MS) {
      pressedMs = performance.now();
      // This fails if the guest has just stopped, which the next look shows.
      await attempt(host.ask('tell', uuid, 'shutDown'));
    }
  }
  // libvirt forgets why a domain stopped when its daemon restarts.
  if (copy) await host.note(copy, { stopped: STOPPED });
}

export async function pause({ main }: Task): Promise<void> {
  if (main.paused) return;
  await main.host.markPaused(main);
  await main.host.ask('tell', main.uuid, 'pause');
}

export async function unpause({ main }: Task): Promise<void> {
  if (main.notes.sleep) throw new Refusal('its image could not be marked as spent');
  if (main.paused) await main.host.unpause(main);
}
