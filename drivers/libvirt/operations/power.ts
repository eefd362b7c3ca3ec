// Starting, stopping and pausing.
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt, Refusal } from '../errors.ts';
import type { HostClient } from '../hosts/host.ts';
import { pauseMark } from '../documents/notes.ts';
import { discardImage } from './settle.ts';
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
  const definedThere = current.some((copy) => copy.host === to);
  const rival = current.find((copy) => copy.autostart && copy.host !== to && (definedThere || copy !== main));
  if (rival)
    throw new Refusal(`a second definition on ${rival.host.name} would autostart it there too`, { permanent: true });
  await checkDestination(task, to, { boots: true });
  if (!definedThere) await moveDefinition(task, main, to, { notes: { transient: undefined } });
  await to.run({ signal }, 'tell', main.uuid, 'start');
}

export async function stop(asked: Task): Promise<void> {
  if (asked.state === 'waiting') return;
  if (asked.state === 'sleeping') return discardImage(asked.main, { stopped: -1, transient: undefined });

  const { site, main, signal } = await gatherDefinition(asked);
  const { host, uuid, name } = main;
  const { stopGraceMs = DEFAULT_GRACE_MS, forceStop } = site.options;
  // A transient VM keeps the definition that this gives it, or it could not start again.
  await host.note(main, { stopped: main.id, transient: undefined });
  if (main.paused) await host.ask('tell', uuid, 'unpause');
  const isUp = async () => (await host.read({ name, uuid })).some((copy) => copy.uuid === uuid && copy.active);
  const endMs = performance.now() + stopGraceMs;
  for (let pressedMs = -Infinity; await isUp(); await sleep(POLL_MS)) {
    if (signal.aborted) throw new Refusal('its guest had not shut down in time');
    if (performance.now() > endMs) {
      if (forceStop) return host.run({ signal }, 'tell', uuid, 'destroy');
      throw new Refusal(`its guest did not shut down within ${stopGraceMs / 1000} s, and forceStop is off`);
    }
    if (performance.now() - pressedMs < PRESS_AGAIN_MS) continue;
    pressedMs = performance.now();
    // This fails if the guest has just stopped, which the next look shows.
    await attempt(host.ask('tell', uuid, 'shutDown'));
  }
}

export async function pause({ main: { host, uuid, paused } }: Task): Promise<void> {
  if (paused) return;
  await host.ask('setLiveMetadata', uuid, pauseMark(true));
  await host.ask('tell', uuid, 'pause');
}

export async function unpause({ main: { host, uuid, paused, notes } }: Task): Promise<void> {
  if (notes.sleep) throw new Refusal('its image could not be marked as spent');
  if (paused) await host.ask('tell', uuid, 'unpause');
}
