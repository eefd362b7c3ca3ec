// The steps that leave a VM that has moved, or tried to, on one host alone.
import { SHUT_OFF } from '../constants.ts';
import { withNotes } from '../documents/notes.ts';
import { withPasswords } from '../documents/passwords.ts';
import { orElse } from '../errors.ts';
import type { Copy } from '../hosts/host.ts';
import { stampOf } from '../monitor/sharing.ts';
import { hasHandedOver, isRunning, isSuperseded } from '../monitor/vm-status.ts';
import { handOverSnapshots } from './snapshots.ts';
import { finished, pending, superseding, undefine, undone, withLitter, type Scene, type Step } from './step.ts';

export function removeObsolete({ copies, present }: Scene): Step | undefined {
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
    if (heir && copy.snapshots) await handOverSnapshots(copy, heir);
    await undefine(copy);
  };
  return { report, act, failure: `its obsolete definition on ${copy.host.name} could boot it twice, and stays` };
}

/** An obsolete copy that `removeObsolete` leaves, because something would be lost with it. */
export function reportObsolete({ copies, present }: Scene): Step | undefined {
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
export function resolveMove(scene: Scene): Step | undefined {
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
