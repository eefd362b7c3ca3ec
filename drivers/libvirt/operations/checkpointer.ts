// A checkpoint of a VM is two files in the first shared store: its saved memory, and its overlay at that instant.
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { type Checkpointer, DONE, type Outcome } from '../../../src/plugin/backend/index.ts';
import { definitionOf } from '../documents/definition.ts';
import { failureOf } from './driver.ts';
import { attempt, orElse, Refusal } from '../errors.ts';
import type { HostClient } from '../hosts/host.ts';
import { answeringHosts } from '../monitor/monitor.ts';
import { notesOf, withNotes } from '../documents/notes.ts';
import { settle } from '../settle/settle.ts';
import { undefine } from '../settle/step.ts';
import { stampOf } from '../monitor/sharing.ts';
import type { Site } from '../site.ts';
import { rankOf } from '../monitor/vm-status.ts';
import { newImage } from './suspend.ts';
import { parseXml } from '../documents/xml.ts';

/** By this much a reverted definition outranks the others, since the rank of one on a dead host may not be known. */
const LEAD = 1000;

interface Files {
  readonly directory: string;
  readonly memory: string;
  readonly disk: string;
}

/** Nothing of a submitter's reaches a path. */
function filesOf(directory: string, vm: string, id: string): Files {
  const digest = createHash('sha256')
    .update(JSON.stringify([vm, id]))
    .digest('hex')
    .slice(0, 32);
  const stem = posix.join(posix.resolve(directory), `checkpoint-${digest}`);
  return { directory, memory: `${stem}.save`, disk: `${stem}.disk` };
}

/** The one disk that the VM writes to, if any. It must be a file that vmshift made, because a revert replaces it. */
function overlayOf(xml: string): string | undefined {
  const domain = parseXml(xml);
  const { created } = notesOf(domain);
  const written = definitionOf(domain).disks.filter(({ writable, target }) => writable && target !== 'nvram');
  if (!created || written.length > 1 || written.some(({ path }) => !created.files.includes(path)))
    throw new Refusal('only a VM whose one writable disk vmshift created can be checkpointed', { permanent: true });
  return written[0]?.path;
}

async function replaceFile(host: HostClient, from: string, to: string, signal: AbortSignal): Promise<void> {
  await host.ask('deleteFile', to);
  await host.run({ signal }, 'copyFile', from, { uri: host.settings.uri, path: to });
}

async function keep(site: Site, name: string, files: Files, signal: AbortSignal): Promise<void> {
  const found = (await settle(site, name)).vms.find(({ vm }) => vm.name === name);
  const sleep = found?.state === 'sleeping' && found.frozen === undefined ? found.main.notes.sleep : undefined;
  if (sleep?.phase !== 'saved') throw new Refusal(`${name} is not asleep`);
  const { host, storedXml } = found!.main;
  const overlay = overlayOf(storedXml!);
  // The memory goes first and comes last, so that it is never there beside another instant's disk.
  await host.ask('deleteFile', files.memory);
  if (overlay !== undefined) {
    await replaceFile(host, overlay, files.disk, signal);
    const file = (await host.ask('statFiles', [overlay])).get(overlay);
    if (!file || stampOf(file) !== sleep.disks[overlay]) throw new Refusal(`${overlay} has changed since it was saved`);
  }
  await replaceFile(host, sleep.image, files.memory, signal);
}

/** The first of the hosts that sees the copy, and the base disk that it rests on. */
async function hostSeeing(hosts: readonly HostClient[], { memory, disk }: Files): Promise<HostClient> {
  for (const host of hosts) {
    const seen = await orElse(host.ask('statFiles', [memory, disk]), undefined);
    const base = seen?.get(disk)?.backing?.path;
    if (seen?.has(memory) && (base === undefined || seen.has(base))) return host;
  }
  throw new Refusal(`no host that answers sees ${memory}`);
}

async function revert(site: Site, name: string, files: Files, signal: AbortSignal): Promise<void> {
  const { vms, survey } = await settle(site, name);
  const found = vms.find(({ vm }) => vm.name === name);
  if (found && (found.state !== 'waiting' || found.frozen !== undefined))
    throw new Refusal(`${name} is left alone: ${found.frozen ?? `it is ${found.state}`}`);
  if (!found && survey.silentHost !== undefined) throw new Refusal(`${name} may be on ${survey.silentHost}`);
  const copies = found?.copies ?? [];
  const present = copies.filter(({ seen }) => seen === 'now');
  const hosts = [...present.map(({ host }) => host), ...answeringHosts(site, survey)];
  const host = await hostSeeing(hosts, files).catch((error: Error) => {
    // With every host that is not off answering, and the VM still whole, the copy is simply gone.
    const permanent = survey.silentHost === undefined && hosts.length > 0 && present.length > 0;
    throw new Refusal(error.message, { permanent });
  });
  const savedXml = await host.ask('verifyImage', files.memory);
  const xml = found?.main.storedXml ?? savedXml;
  const domain = parseXml(xml);
  const overlay = overlayOf(xml);

  // Without a definition it cannot boot on a half-copied disk, and the new one has no record of having run.
  for (const copy of present) await undefine(copy);
  const image = newImage(files.directory, found?.main.uuid ?? 'reverted');
  if (overlay !== undefined) await replaceFile(host, files.disk, overlay, signal);
  await replaceFile(host, files.memory, image, signal);
  const stamps =
    overlay === undefined ? [] : [[overlay, stampOf((await host.ask('statFiles', [overlay])).get(overlay)!)]];
  const { job, created, litter, takenOver } = notesOf(domain);
  const absent = [...survey.problems.keys()];
  await host.ask(
    'define',
    withNotes(xml, {
      job,
      created,
      takenOver,
      litter: found && litter,
      supersedes: absent.length > 0 ? { rank: Math.max(0, ...copies.map(rankOf)) + LEAD, hosts: absent } : undefined,
      sleep: {
        phase: 'saved',
        image,
        disks: Object.fromEntries(stamps) as Record<string, string>,
        cpuFeatures: [...(await host.featuresOf(definitionOf(parseXml(savedXml)), true))],
      },
    }),
  );
}

async function discard(site: Site, name: string, { directory, memory, disk }: Files): Promise<void> {
  for (const host of answeringHosts(site, await site.inventory.survey({ name }))) {
    if ((await host.ask('freeBytes', directory, false)) === undefined) continue;
    for (const path of [memory, disk]) await host.ask('deleteFile', path);
    return;
  }
  throw new Refusal(`no host that answers sees ${directory}`);
}

/** There is none without a shared store. */
export function createCheckpointer(site: Site): Checkpointer | undefined {
  const directory = site.options.stores?.[0]?.directory;
  if (directory === undefined) return undefined;
  const alone =
    (step: typeof keep) =>
    (vm: string, id: string, signal: AbortSignal): Promise<Outcome> =>
      site.locks.holding(vm, async () => {
        const result = await attempt(step(site, vm, filesOf(directory, vm, id), signal));
        if (!(result instanceof Error)) return DONE;
        return { ...failureOf(result), permanent: result instanceof Refusal && result.permanent };
      });
  return { keep: alone(keep), revert: alone(revert), discard: alone(discard) };
}
