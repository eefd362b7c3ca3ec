// The steps that seal a VM's image, or give it up.
import { ERROR, SAVED } from '../constants.ts';
import { withNotes, type Notes, type Sleep } from '../documents/notes.ts';
import { attempt, hasCode, isMissingFile } from '../errors.ts';
import type { Copy, HostClient } from '../hosts/host.ts';
import { stampOf } from '../monitor/sharing.ts';
import { hasWoken, isSuperseded } from '../monitor/vm-status.ts';
import { finished, superseding, undone, withLitter, type Scene, type Step } from './step.ts';

/** The clocks of two file servers may differ. */
const CLOCK_SLACK_SECONDS = 2;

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

async function sealImage(copy: Copy, sleep: Sleep): Promise<void> {
  const { host } = copy;
  const verdict = await attempt(host.ask('verifyImage', sleep.image));
  if (verdict instanceof Error) {
    // libvirt has one code for every way in which a file is not a whole image.
    if (!isMissingFile(verdict) && !hasCode(verdict, ERROR.operationFailed)) throw verdict;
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

export function resolveSleep(scene: Scene): Step | undefined {
  const { copies, present } = scene;
  const copy = present.find((each) => each.notes.sleep && !isSuperseded(each, copies));
  if (!copy) return undefined;
  const sleep = copy.notes.sleep!;
  if (sleep.phase === 'discarded') return returnHome(scene, copy, sleep.home!);
  if (copy.active && sleep.phase === 'restoring') {
    const act = async () => {
      if (copy.paused) await copy.host.markPaused(copy);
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
