import { setTimeout as sleep } from 'node:timers/promises';
import { type HostContents, sumOf } from '../../../src/plugin/backend/index.ts';
import { SHORTEST_SPAN_MS } from './demand.ts';
import { describe, disksOf, storeOf, type Description } from './describe.ts';
import { attempt, orElse } from '../errors.ts';
import type { Copy, HostClient } from '../hosts/host.ts';
import type { Survey } from './inventory.ts';
import type { Site } from '../site.ts';
import { imageOf, isRunning, statusOf } from './vm-status.ts';

const IMAGE_ROOM_LASTS_MS = 60_000;
const MIB = 2 ** 20;

export function answeringHosts(site: Site, survey: Survey): HostClient[] {
  return [...site.inventory.hosts.values()].filter(({ name }) => !survey.problems.has(name));
}

function localImageOf(site: Site, copy: Copy): string | undefined {
  const image = imageOf(copy);
  return image !== undefined && !storeOf(site, image) ? image : undefined;
}

/** True if a running VM was sampled and has no measure yet. */
async function sampleCpu(site: Site, host: HostClient, mains: ReadonlyMap<string, Copy>): Promise<boolean> {
  let unmeasured = false;
  for (const sample of await orElse(host.ask('cpuSamples'), [])) {
    const copy = mains.get(sample.uuid);
    if (copy?.host !== host) continue;
    site.demand.add(copy, sample);
    unmeasured ||= isRunning(copy) && site.demand.coresOf(copy.uuid) === undefined;
  }
  return unmeasured;
}

/** The room for images is what is free, and what the images there now take. */
async function measureImageRoom(site: Site, host: HostClient, mains: Iterable<Copy>): Promise<void> {
  const atMs = performance.now();
  if (host.settings.imageCapacityMiB !== undefined) return;
  if (atMs - (site.imageRoom.get(host.name)?.atMs ?? -Infinity) < IMAGE_ROOM_LASTS_MS) return;
  const free = await attempt(host.ask('freeBytes', host.imageDirectory, false));
  const usedMiB = sumOf(mains, (copy) => (copy.host === host && localImageOf(site, copy) ? copy.memoryMiB : 0));
  // A directory that fails, and may be a hung mount, is not asked again soon.
  if (free instanceof Error) site.imageRoom.set(host.name, { atMs: atMs + 30 * IMAGE_ROOM_LASTS_MS });
  else
    site.imageRoom.set(host.name, {
      capacityMiB: free === undefined ? undefined : Math.floor(free / MIB) + usedMiB,
      atMs,
    });
}

/** Reads everything. The first reading takes a moment longer, because CPU demand needs two samples. */
export function createReader(site: Site): () => Promise<Description> {
  let isFirst = true;
  return async () => {
    const atMs = performance.now();
    const survey = await site.inventory.survey();
    site.lastPoll = { survey, atMs };
    const mains = new Map([...survey.vms].map(([uuid, copies]) => [uuid, statusOf(copies).main]));
    const hosts = answeringHosts(site, survey);
    const measure = async (host: HostClient) => {
      if (!(await sampleCpu(site, host, mains)) || !isFirst) return;
      await sleep(SHORTEST_SPAN_MS + 50);
      await sampleCpu(site, host, mains);
    };
    await Promise.all([
      ...hosts.map(measure),
      ...hosts.map((host) => measureImageRoom(site, host, mains.values())),
      site.sharing.refresh(
        [...mains.values()].flatMap((copy) => disksOf(site, copy, true)),
        hosts,
      ),
    ]);
    isFirst = false;
    site.demand.keepOnly(mains);
    for (const uuid of site.refusedMigrations.keys()) if (!mains.has(uuid)) site.refusedMigrations.delete(uuid);
    return describe(site, survey);
  };
}

export async function contentsOf(site: Site, name: string): Promise<HostContents | undefined> {
  const copies = await attempt(site.inventory.hosts.get(name)?.read() ?? Promise.resolve(undefined));
  if (!copies || copies instanceof Error) return undefined;
  const stopped = copies.filter((copy) => !copy.active);
  const holdsImage = (copy: Copy) => copy.managedSave || localImageOf(site, copy) !== undefined;
  return {
    running: copies.filter((copy) => copy.active).map((copy) => copy.name),
    savedImages: stopped
      .filter(holdsImage)
      .map((copy) => ({ vm: copy.name, ...(!copy.managedSave && { path: localImageOf(site, copy) }) })),
    shutOff: stopped.filter((copy) => !holdsImage(copy)).map(({ name: vm, autostart }) => ({ vm, autostart })),
  };
}
