// Brings one VM to rest, from its copies and their notes alone. Operations end with this, and so does recovery,
// so that the way out of a crash is the code that runs every day.
import type { Repair } from '../../../src/plugin/backend/index.ts';
import { ERROR } from '../constants.ts';
import { pauseMark, type Notes } from '../documents/notes.ts';
import { attempt, hasCode } from '../errors.ts';
import type { Copy, HostClient } from '../hosts/host.ts';
import { describe, type Description } from '../monitor/describe.ts';
import type { Survey } from '../monitor/inventory.ts';
import { isRunning, isSuperseded } from '../monitor/vm-status.ts';
import { removeObsolete, reportObsolete, resolveMove } from './moves.ts';
import { resolveSleep } from './sleep.ts';
import { unpackSnapshots } from './snapshots.ts';
import { finished, pending, undefine, undone, type Scene, type Step } from './step.ts';
import type { Site } from '../site.ts';

interface Settled extends Description {
  readonly repair?: Repair;
}

const MOST_STEPS = 20;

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
    if (notes.takenOver && (copy.autostart || notes.autostart)) {
      const act = () => host.ask('setAutostart', uuid, false).then(() => host.note(copy, { autostart: undefined }));
      return { report: finished('its autostart flag was cleared, because vmshift starts it'), act };
    }
    if (notes.autostart && !notes.sleep) {
      const act = () => host.ask('setAutostart', uuid, true).then(() => host.note(copy, { autostart: undefined }));
      return { report: finished('its autostart flag was put back'), act };
    }
    if (notes.stopped !== undefined && copy.active && notes.stopped !== copy.id)
      return { act: () => host.note(copy, { stopped: undefined }) };
    if (notes.unbooted && copy.active) return { act: () => host.note(copy, { unbooted: undefined }) };
    if (copy.pauseMarked && isRunning(copy)) return { act: () => host.ask('setLiveMetadata', uuid, pauseMark()) };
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

function returnSnapshots({ copies, present }: Scene): Step | undefined {
  const copy = present.find((each) => each.notes.snapshots !== undefined && !isSuperseded(each, copies));
  return (
    copy && {
      report: finished(`its snapshots were put back on ${copy.host.name}`),
      failure: `its snapshots wait in its notes, because ${copy.host.name} does not take them`,
      act: () => unpackSnapshots(copy),
    }
  );
}

function releasePause({ site, present }: Scene): Step | undefined {
  const active = present.filter((copy) => copy.active);
  const [copy] = active;
  if (active.length !== 1 || !copy.paused || !copy.pauseMarked || site.holding.has(copy.name)) return undefined;
  return {
    report: undone('it was left paused, and runs again'),
    act: () => copy.host.unpause(copy),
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
    returnSnapshots(scene) ??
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
