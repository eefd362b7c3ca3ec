// Only the notes are changed here. Settling makes the flag follow them, as it would after a crash.
import { type Autostart, DONE, failure, type Outcome } from '../../../src/plugin/backend/index.ts';
import { attempt, Refusal } from '../errors.ts';
import type { Copy } from '../hosts/host.ts';
import type { Described } from '../monitor/describe.ts';
import { autostarts, isSuperseded } from '../monitor/vm-status.ts';
import { settle } from '../settle/settle.ts';
import type { Site } from '../site.ts';
import { failureOf } from './driver.ts';
import { gatherDefinition, type Task } from './task.ts';

function checkReachable({ vm, frozen }: Described, copies: readonly Copy[]): void {
  const absent = copies.find(({ seen }) => seen !== 'now');
  if (absent) throw new Refusal(`${absent.host.name} has a definition of ${vm.name}, and does not answer`);
  if (frozen !== undefined) throw new Refusal(`${vm.name} is left alone: ${frozen}`);
}

async function takeOver(task: Task): Promise<void> {
  const booting = task.copies.filter((copy) => autostarts(copy) && !isSuperseded(copy, task.copies));
  checkReachable(task, booting);
  for (const copy of booting) await copy.host.note(copy, { takenOver: true });
}

/** A migration by hand may have left several definitions, of which only one may autostart. */
async function handBack(asked: Task): Promise<void> {
  checkReachable(asked, [asked.main]);
  const { main, copies } = await gatherDefinition(asked);
  // The others go first, so that the call can be repeated after a crash.
  if (!main.notes.takenOver) await main.host.note(main, { takenOver: true });
  for (const copy of copies)
    if (copy !== main && copy.seen === 'now' && copy.notes.takenOver)
      await copy.host.note(copy, { takenOver: undefined });
  await main.host.note(main, { takenOver: undefined, autostart: true });
}

export function createAutostart(site: Site): Autostart {
  async function carryOut(step: typeof takeOver, name: string, unwanted: 'on' | 'takenOver'): Promise<Outcome> {
    const { vms, survey } = await settle(site, name);
    const found = vms.find(({ vm }) => vm.name === name);
    if (!found) return failure(`no VM is named ${name}`);
    if (found.vm.autostart !== unwanted) return DONE;
    const result = await attempt(step({ ...found, site, survey, signal: new AbortController().signal }));
    if (result instanceof Error) return failureOf(result);
    const after = await settle(site, name);
    if (after.vms.find(({ vm }) => vm.name === name)?.vm.autostart !== unwanted) return DONE;
    return failure(after.repair?.message ?? `the autostart of ${name} did not change`);
  }
  // As with a repair, an operation that comes meanwhile waits instead of failing.
  const alone = async (...[step, name, unwanted]: Parameters<typeof carryOut>): Promise<Outcome> =>
    (await site.locks.repairing(name, () => carryOut(step, name, unwanted))) ??
    failure(`another operation on ${name} is under way`);
  return { takeOver: (vm) => alone(takeOver, vm, 'on'), handBack: (vm) => alone(handBack, vm, 'takenOver') };
}
