// Brings one VM to rest, from its copies and their notes alone. Operations end with this, and so does recovery,
// so that the way out of a crash is the code that runs every day.
import type { Repair } from '../../../src/plugin/backend/index.ts';
import { ERROR, SAVED, SHUT_OFF, UNDEFINE } from '../constants.ts';
import { describe, type Description } from '../monitor/describe.ts';
import { attempt, hasCode, orElse } from '../errors.ts';
import type { Copy, HostClient } from '../hosts/host.ts';
import { pauseMark, withNotes, type Notes, type Sleep } from '../documents/notes.ts';
import type { Survey } from '../monitor/inventory.ts';
import { withPasswords } from '../documents/passwords.ts';
import { stampOf } from '../monitor/sharing.ts';
import type { Site } from '../site.ts';
import { hasHandedOver, hasWoken, isRunning, isSuperseded, rankOf } from '../monitor/vm-status.ts';

interface Scene {
  readonly site: Site;
  /** Remembered copies included. */
  readonly copies: readonly Copy[];
  readonly present: readonly Copy[];
  readonly answers: (host: string) => boolean;
  readonly silentHost?: string;
}

/** One change, after which the hosts are read again. Without `act`, it cannot be made yet. */
interface Step {
  readonly report?: Omit<Repair, 'vm'>;
  readonly act?: () => Promise<unknown>;
  /** What it means if `act` fails. */
  readonly failure?: string;
}

interface Settled extends Description {
  readonly repair?: Repair;
}

const MOST_STEPS = 20;
/** The clocks of two file servers may differ. */
const CLOCK_SLACK_SECONDS = 2;

const finished = (message: string): Step['report'] => ({ result: 'finished', message });
const undone = (message: string): Step['report'] => ({ result: 'undone', message });
const pending = (message: string): Step => ({ report: { result: 'pending', message } });

export function undefine(copy: Copy): Promise<void> {
  return copy.host.ask('undefine', copy.uuid, UNDEFINE.keepNvram | (copy.emulatesTpm ? UNDEFINE.keepTpm : 0));
}

/** The note by which `copy`'s definition outranks every other, and makes that on `host` obsolete. */
export function superseding(copy: Copy, host: string, copies: readonly Copy[], lead = 1): Notes['supersedes'] {
  return {
    rank: Math.max(...copies.map(rankOf)) + lead,
    hosts: [...new Set([...(copy.notes.supersedes?.hosts ?? []), host])],
  };
}

export function withLitter(copy: Copy, host: string, paths: readonly string[]): Notes['litter'] {
  return [...(copy.notes.litter ?? []), ...paths.map((path) => ({ host, path }))];
}

/**
 * The notes that forget the image, which can then never be restored. A definition that followed the image to another
 * host stays guarded until it is home again, because here the VM would boot without its TPM state, NVRAM or disks.
 */
export function withoutImage(copy: Copy, holder: HostClient = copy.host): Notes {
  const sleep = copy.notes.sleep!;
  const home = sleep.home ?? copy.host.name;
  return {
    sleep: copy.active || home === holder.name ? undefined : { ...sleep, phase: 'discarded', home },
    litter: withLitter(copy, holder.name, [sleep.image]),
  };
}

export function discardImage(copy: Copy, more: Notes = {}): Promise<void> {
  return copy.host.note(copy, { ...withoutImage(copy), ...more });
}

function writableFiles(copy: Copy): string[] {
  return copy.disks
    .filter((disk) => disk.kind === 'file' && disk.writable && disk.target !== 'nvram')
    .map((disk) => disk.path);
}

function removeObsolete({ copies, present }: Scene): Step | undefined {
  const obsolete = present.filter((each) => isSuperseded(each, copies));
  // A paused copy that a migration left has never run, or has handed over. Any other active one is not ours to end.
  const copy = obsolete.find((each) => (each.active ? each.paused && each.notes.move?.live : !each.managedSave));
  if (!copy) return undefined;
  const report = finished(`its obsolete copy on ${copy.host.name} was removed`);
  if (copy.active) return { report, act: () => copy.host.ask('tell', copy.uuid, 'destroy') };
  const heir = present.find((each) => !isSuperseded(each, copies));
  const act = async () => {
    if (heir?.notes.passwordsLost) {
      const xml = withPasswords(heir.storedXml!, copy.storedXml);
      await heir.host.ask('define', withNotes(xml, { ...heir.notes, passwordsLost: undefined }));
    }
    await undefine(copy);
  };
  return { report, act, failure: `its obsolete definition on ${copy.host.name} could boot it twice, and stays` };
}

/** An obsolete copy that `removeObsolete` leaves, because something would be lost with it. */
function reportObsolete({ copies, present }: Scene): Step | undefined {
  const copy = present.find((each) => isSuperseded(each, copies));
  if (!copy) return undefined;
  const where = `its obsolete copy on ${copy.host.name}`;
  return pending(
    copy.active
      ? `${where} has been started, although the VM had moved: destroy the copy that is not wanted`
      : `${where} has a managed save that must not be started: remove that with "virsh managedsave-remove"`,
  );
}

function abandonMove({ copies, answers }: Scene, source: Copy, arrival?: Copy): Step {
  const { to, files } = source.notes.move!;
  // A silent destination may yet get a definition that leads by one.
  const supersedes = arrival || !answers(to) ? superseding(source, to, copies, 2) : source.notes.supersedes;
  return {
    report: undone(`its move to ${to} was given up, and it is still on ${source.host.name}`),
    act: () => source.host.note(source, { move: undefined, supersedes, litter: withLitter(source, to, files) }),
  };
}

function completeMove({ site, copies, answers }: Scene, arrival: Copy, source?: Copy): Step {
  const { from, to, files, paused } = arrival.notes.move!;
  const act = async () => {
    if (arrival.paused && !paused) await arrival.host.ask('tell', arrival.uuid, 'unpause');
    const old =
      files.length > 0 && answers(from) ? await orElse(site.host(from).ask('statFiles', files), undefined) : undefined;
    await arrival.host.note(arrival, {
      move: undefined,
      supersedes: source || !answers(from) ? superseding(arrival, from, copies) : arrival.notes.supersedes,
      leftBehind: [
        ...(arrival.notes.leftBehind ?? []).filter(({ host, path }) => host !== to || !files.includes(path)),
        ...files.map((path) => ({ host: from, path, stamp: old?.has(path) ? stampOf(old.get(path)!) : undefined })),
      ],
    });
  };
  return { report: finished(`its migration to ${to} was completed`), act };
}

/** A VM arrives paused, and runs on its destination only once its source is known to have stopped for good. */
function resolveMove(scene: Scene): Step | undefined {
  const { copies, present, answers, silentHost } = scene;
  const moving = present.filter((copy) => copy.notes.move && !isSuperseded(copy, copies));
  if (moving.length === 0) return undefined;
  const { from, to, live, files } = moving[0].notes.move!;
  const [source, arrival] = [from, to].map((name) => moving.find(({ host }) => host.name === name));
  const undecided = pending(
    `its migration from ${from} to ${to} was interrupted, and only you can tell which copy is current: ` +
      'resume or start that one, and destroy the other',
  );
  if (arrival && isRunning(arrival))
    return source && isRunning(source) ? undecided : completeMove(scene, arrival, source);
  if (!source) {
    if (!arrival) return undecided;
    return answers(from) ? completeMove(scene, arrival) : pending(`${from} must answer before it can run on ${to}`);
  }
  if (!live || (source.active && !hasHandedOver(source))) return abandonMove(scene, source, arrival);
  if (!answers(to)) return pending(`${to} must answer before it can run on ${from}`);
  if (!arrival) {
    if (!source.active) return abandonMove(scene, source);
    if (present.some((copy) => copy !== source && copy.active)) return undecided;
    // It may have arrived and moved on.
    if (silentHost !== undefined) return pending(`${silentHost} must answer before it can run on ${from}`);
    return { act: () => source.host.ask('tell', source.uuid, 'unpause') };
  }
  if (source.active ? arrival.active : source.reason === SHUT_OFF.migrated) return completeMove(scene, arrival, source);
  return source.active || arrival.active || files.length > 0 ? undecided : abandonMove(scene, source, arrival);
}

async function sealImage(copy: Copy, sleep: Sleep): Promise<void> {
  const { host } = copy;
  const verdict = await attempt(host.ask('verifyImage', sleep.image));
  if (verdict instanceof Error) {
    if (!/incomplete|magic|No such file|failed to read/.test(verdict.message)) throw verdict;
    return discardImage(copy);
  }
  const paths = writableFiles(copy);
  const files = await host.ask('statFiles', [sleep.image, ...paths]);
  const savedAt = Number(files.get(sleep.image)?.modified);
  if (paths.some((path) => Number(files.get(path)?.modified) > savedAt + CLOCK_SLACK_SECONDS) && copy.reason !== SAVED)
    return discardImage(copy);
  const disks = Object.fromEntries(
    paths.flatMap((path) => (files.has(path) ? [[path, stampOf(files.get(path)!)]] : [])),
  );
  await host.note(copy, { sleep: { ...sleep, phase: 'saved', disks } });
}

function returnHome({ site, copies, present, answers }: Scene, copy: Copy, home: string): Step | undefined {
  if (copy.active) return { act: () => copy.host.note(copy, { sleep: undefined }) };
  if (!answers(home) || present.some((other) => other.active || other.host.name === home)) return undefined;
  const notes = { ...copy.notes, sleep: undefined, supersedes: superseding(copy, copy.host.name, copies) };
  return {
    report: finished(`its definition went back to ${home}, where it last ran`),
    act: () => site.host(home).ask('define', withNotes(copy.storedXml!, notes)),
  };
}

function resolveSleep(scene: Scene): Step | undefined {
  const { copies, present } = scene;
  const copy = present.find((each) => each.notes.sleep && !isSuperseded(each, copies));
  if (!copy) return undefined;
  const sleep = copy.notes.sleep!;
  if (sleep.phase === 'discarded') return returnHome(scene, copy, sleep.home!);
  if (copy.active && sleep.phase === 'restoring') {
    const act = async () => {
      if (copy.paused) await copy.host.ask('setLiveMetadata', copy.uuid, pauseMark(true));
      await discardImage(copy);
    };
    return { report: finished(`its resumption on ${copy.host.name} was completed`), act };
  }
  if (hasWoken(copy, copies)) {
    const why =
      sleep.phase === 'saving'
        ? 'its suspension was given up'
        : 'it has run since it was saved, so its image was discarded';
    return { report: undone(why), act: () => discardImage(copy) };
  }
  return sleep.phase === 'saving'
    ? { report: finished('its suspension was wound up'), act: () => sealImage(copy, sleep) }
    : undefined;
}

function tidyNotes({ site, copies, present, answers }: Scene): Step | undefined {
  for (const copy of present.filter((each) => !isSuperseded(each, copies))) {
    const { host, uuid, notes } = copy;
    const { supersedes } = notes;
    const isClear = (name: string) =>
      answers(name) && !present.some((other) => other !== copy && other.host.name === name);
    if (supersedes?.hosts.some(isClear)) {
      const hosts = supersedes.hosts.filter((name) => !isClear(name));
      return { act: () => host.note(copy, { supersedes: hosts.length > 0 ? { ...supersedes, hosts } : undefined }) };
    }
    if (notes.autostart && !notes.sleep) {
      const act = () => host.ask('setAutostart', uuid, true).then(() => host.note(copy, { autostart: undefined }));
      return { report: finished('its autostart flag was put back'), act };
    }
    if (notes.stopped !== undefined && copy.active && notes.stopped !== copy.id)
      return { act: () => host.note(copy, { stopped: undefined }) };
    if (copy.pauseMarked && isRunning(copy)) return { act: () => host.ask('setLiveMetadata', uuid, pauseMark(false)) };
    if (notes.transient && copy.active && Object.keys(notes).length === 1) return { act: () => undefine(copy) };
    const due = notes.litter?.find((file) => answers(file.host) && !supersedes?.hosts.includes(file.host));
    if (due) return { report: finished(`${due.path} was deleted`), act: () => sweep(site.host(due.host), due, copy) };
  }
  return undefined;
}

async function sweep(host: HostClient, file: NonNullable<Notes['litter']>[number], copy: Copy): Promise<void> {
  await host.ask('deleteFile', file.path);
  await copy.host.note(copy, { litter: copy.notes.litter!.filter((other) => other !== file) });
}

function releasePause({ site, present }: Scene): Step | undefined {
  const active = present.filter((copy) => copy.active);
  const [copy] = active;
  if (active.length !== 1 || !copy.paused || !copy.pauseMarked || site.holding.has(copy.name)) return undefined;
  return {
    report: undone('it was left paused, and runs again'),
    act: () => copy.host.ask('tell', copy.uuid, 'unpause'),
  };
}

function nextStep(site: Site, survey: Survey, copies: readonly Copy[], release: boolean): Step | undefined {
  const present = copies.filter((copy) => copy.seen === 'now');
  const answers = (host: string) => site.inventory.hosts.has(host) && !survey.problems.has(host);
  const scene = { site, copies, present, answers, silentHost: survey.silentHost };
  if (present.some((copy) => copy.activity)) {
    return present.some(({ notes }) => notes.move ?? notes.sleep)
      ? pending('libvirt is still working on it')
      : undefined;
  }
  return (
    removeObsolete(scene) ??
    resolveMove(scene) ??
    resolveSleep(scene) ??
    (release ? releasePause(scene) : undefined) ??
    tidyNotes(scene) ??
    reportObsolete(scene)
  );
}

export function isUnsettled(site: Site, survey: Survey, copies: readonly Copy[]): boolean {
  return nextStep(site, survey, copies, true) !== undefined;
}

/** `release` also ends a pause that an earlier controller began. The result describes only VMs of this name. */
export async function settle(site: Site, vm: string, { release = false } = {}): Promise<Settled> {
  let repair: Repair | undefined;
  for (let steps = 0; ; steps++) {
    const description = describe(site, await site.inventory.survey({ name: vm }));
    const copies = description.vms.find((each) => each.vm.name === vm)?.copies ?? [];
    const step = nextStep(site, description.survey, copies, release);
    if (!step?.act) return { ...description, repair: step?.report ? { vm, ...step.report } : repair };
    const outcome = steps < MOST_STEPS ? await attempt(step.act()) : new Error('it keeps changing');
    if (outcome instanceof Error && !hasCode(outcome, ERROR.noDomain)) {
      const after = describe(site, await site.inventory.survey({ name: vm }));
      const message = step.failure === undefined ? outcome.message : `${step.failure}: ${outcome.message}`;
      return { ...after, repair: { vm, result: 'pending', message } };
    }
    repair ??= step.report && { vm, ...step.report };
  }
}
