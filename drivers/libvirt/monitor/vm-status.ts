// Reads the copies that hosts have of one VM as one VM. It is pure, and both the monitor and repairs go by it.
import type { Vm } from '../../../src/plugin/backend/index.ts';
import { PAUSED, SHUT_OFF, STATE } from '../constants.ts';
import { STOPPED } from '../documents/notes.ts';
import type { Copy } from '../hosts/host.ts';
import type { Activity } from '../native/job-calls.ts';

export interface VmStatus {
  /** The copy that stands for the VM. */
  readonly main: Copy;
  readonly state: 'running' | 'sleeping' | 'waiting';
  readonly frozen?: string;
  /** A second host on which the VM takes room. */
  readonly alsoOn?: string;
}

const BUSY: Record<Activity, string> = {
  starting: 'it is starting',
  arriving: 'it is arriving from a host that cannot be seen',
  leaving: 'it is migrating',
  saving: 'it is being saved',
  other: 'libvirt is running a job on it',
  stuck: 'its hypervisor process does not answer',
};

const RUN_ENDINGS: readonly number[] = Object.values(SHUT_OFF);

export const isRunning = (copy: Copy): boolean => copy.active && !copy.paused;
const hasRun = (copy: Copy): boolean => !copy.active && RUN_ENDINGS.includes(copy.reason);

/** The source of a migration, stopped for the last of its memory to be sent. */
export const hasHandedOver = (copy: Copy): boolean => copy.paused && copy.reason === PAUSED.migration;

/** The file that holds the VM's memory, or is being written with it. */
export const imageOf = ({ notes: { sleep } }: Copy): string | undefined =>
  sleep?.phase === 'discarded' ? undefined : sleep?.image;

/** What keeps a running VM's memory from being migrated or saved, until its guest runs again. */
export function whyMemoryStays({ state, neverRan, disks, guestType, host }: Copy): string | undefined {
  // QEMU wakes such a guest as it sends it, and it arrives without the state that it would wake to.
  if (state === STATE.suspendedToRam) return 'its guest having suspended itself to RAM ("virsh dompmwakeup" wakes it)';
  // QEMU takes over an arrival's disks only once it runs, and aborts if it must hand them on before that.
  if (!neverRan || disks.length === 0 || !/^(kvm|qemu)\//.test(guestType)) return undefined;
  return `its not having run since it came to ${host.name} paused, which QEMU needs ("virsh resume" lets it run)`;
}

/** It boots with its host, or will again once it is awake and has stopped moving. */
export const autostarts = ({ autostart, notes }: Copy): boolean =>
  autostart || Boolean(notes.autostart && !notes.takenOver);

export function autostartOf(copies: readonly Copy[]): Vm['autostart'] {
  const current = copies.filter((copy) => !isSuperseded(copy, copies));
  if (current.some(autostarts)) return 'on';
  return current.some(({ notes }) => notes.takenOver) ? 'takenOver' : undefined;
}

export const rankOf = (copy: Copy): number => copy.notes.supersedes?.rank ?? 0;

export function isSuperseded(copy: Copy, copies: readonly Copy[]): boolean {
  return copies.some((other) => rankOf(other) > rankOf(copy) && other.notes.supersedes!.hosts.includes(copy.host.name));
}

/** True if the VM may have run since `sleeper` was saved, so that its image must never be restored. */
export function hasWoken(sleeper: Copy, copies: readonly Copy[]): boolean {
  const current = copies.filter((copy) => copy.seen === 'now' && !isSuperseded(copy, copies));
  return !sleeper.guarded || current.some((copy) => copy.active || hasRun(copy));
}

/** `guest` and `operator` can end a job, so each needs positive evidence. */
function endingOf({ reason, endedBy, notes, guestType }: Copy): Vm['stoppedBy'] {
  if (reason === SHUT_OFF.crashed || reason === SHUT_OFF.daemon || endedBy === 'host') return 'crash';
  if (reason === SHUT_OFF.destroyed || notes.stopped === STOPPED) return 'operator';
  // Xen gives this reason only for the guest's own power-off.
  if (endedBy !== 'guest' && !(reason === SHUT_OFF.shutdown && guestType.startsWith('xen/'))) return undefined;
  return notes.stopped === undefined ? 'guest' : 'operator';
}

/** What another host says is about an earlier run. If it is not known where the VM last ran, all must agree. */
export function stoppedBy(copies: readonly Copy[]): Vm['stoppedBy'] {
  const witnesses = copies.filter((copy) => copy.ranLast !== false && !isSuperseded(copy, copies));
  const [ending, ...others] = witnesses.map(endingOf);
  return others.every((other) => other === ending) ? ending : undefined;
}

function ofTwoActive(active: readonly Copy[]): VmStatus {
  const arrivesLast = (copy: Copy) =>
    Number(copy.activity === 'arriving') - Number(copy.activity === 'leaving') + Number(copy.paused) / 2;
  const [main, second] = active.toSorted((a, b) => arrivesLast(a) - arrivesLast(b));
  const [here, there] = [main.host.name, second.host.name];
  let frozen = `it runs on both ${here} and ${there}`;
  if (main.activity === 'leaving' || second.activity === 'arriving') frozen = `it is migrating to ${there}`;
  else if (second.paused && second.notes.move) frozen = `an interrupted migration left it on both ${here} and ${there}`;
  return { main, state: 'running', frozen, alsoOn: there };
}

function whyBusy(copy: Copy): string | undefined {
  if (copy.seen === 'silent') return `${copy.host.name} is unreachable`;
  if (copy.activity) return BUSY[copy.activity];
  if (copy.state === STATE.crashed) return 'it has crashed, and is kept for inspection';
  const { move } = copy.notes;
  if (move?.live && copy.seen === 'now') {
    const carriesOn = isRunning(copy) || (copy.active && copy.host.name === move.from && !hasHandedOver(copy));
    if (!carriesOn) return `its migration from ${move.from} to ${move.to} was interrupted`;
  }
  return undefined;
}

function whyNotStartable(main: Copy, copies: readonly Copy[], unseenHost?: string): string | undefined {
  const silent = copies.find((copy) => copy.seen === 'silent');
  if (silent) return `${silent.host.name} is unreachable`;
  const booting = copies.find((copy) => copy.seen === 'off' && copy.autostart);
  if (booting) return `it would autostart when ${booting.host.name} is powered on`;
  const moved = copies.find((copy) => copy.seen === 'off' && copy.notes.move?.live)?.notes.move;
  if (moved && unseenHost !== undefined) return `it was migrating to ${moved.to}, and ${unseenHost} is unreachable`;
  const saved = copies.find((copy) => copy.managedSave);
  if (saved) return `it has a managed save on ${saved.host.name}, which only "virsh start" restores`;
  if (unseenHost !== undefined && main.reason === SHUT_OFF.migrated) {
    return `it was migrated away from ${main.host.name}, perhaps to ${unseenHost}, which is unreachable`;
  }
  return undefined;
}

/** `silentHost` is any host that is unreachable and not known to be off. */
export function statusOf(all: readonly Copy[], silentHost?: string): VmStatus {
  const active = all.filter((copy) => copy.active && copy.seen === 'now');
  if (active.length > 1) return ofTwoActive(active);
  const copies = all.filter((copy) => !isSuperseded(copy, all));
  const running = active[0] ?? copies.find((copy) => copy.active);
  if (running) {
    const alsoOn = running.activity === 'leaving' ? running.notes.move?.to : undefined;
    return { main: running, state: 'running', frozen: whyBusy(running), alsoOn };
  }
  const weight = (copy: Copy) =>
    [
      copy.notes.sleep,
      copy.managedSave,
      copy.autostart,
      copy.notes.job,
      copy.ranLast,
      hasRun(copy),
      copy.seen === 'now',
    ].reduce((sum: number, has) => 2 * sum + Number(Boolean(has)), 0);
  const [main] = copies.toSorted((a, b) => weight(b) - weight(a));
  const asleep = main.managedSave || (imageOf(main) !== undefined && !hasWoken(main, all));
  const frozen = whyBusy(main) ?? whyNotStartable(main, copies, silentHost);
  return { main, state: asleep ? 'sleeping' : 'waiting', frozen };
}
