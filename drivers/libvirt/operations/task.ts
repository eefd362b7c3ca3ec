// What the operations on a VM have in common.
import { setTimeout as sleep } from 'node:timers/promises';
import type { OperationContext } from '../../../src/plugin/backend/index.ts';
import type { CallOptions } from '../hosts/bridge.ts';
import { describe, disksOf, homeOf, type Described } from '../monitor/describe.ts';
import { attempt, orElse, Refusal } from '../errors.ts';
import type { Copy, HostClient } from '../hosts/host.ts';
import type { Survey } from '../monitor/inventory.ts';
import { whyMemoryStays } from '../monitor/vm-status.ts';
import { withNotes, type Notes } from '../documents/notes.ts';
import { stage, TransferProgress } from './progress.ts';
import { settle } from '../settle/settle.ts';
import { superseding } from '../settle/step.ts';
import type { Site } from '../site.ts';

/** A VM at rest, on which an operation has been admitted. */
export interface Task extends Described, OperationContext {
  readonly site: Site;
  readonly survey: Survey;
}

export const POLL_MS = 250;
/** Long enough for the keepalive to end a connection to a frozen host. */
const WIND_DOWN_MS = 25_000;

/** The task, for a stage that is this part of its progress. */
export const part = (task: Task, from: number, to: number): Task => ({
  ...task,
  onProgress: stage(task.onProgress, from, to),
});

/** Settles what has been done so far, and looks again. */
export async function refresh(task: Task): Promise<Task> {
  const { vms, survey, repair } = await settle(task.site, task.vm.name);
  const described = vms.find(({ main }) => main.uuid === task.main.uuid);
  if (!described) throw new Refusal('it no longer exists');
  if (described.frozen !== undefined) throw new Refusal(repair?.message ?? described.frozen);
  return { ...task, ...described, survey };
}

/** Refuses a destination that lacks something, going by a fresh look at the disks. */
export async function checkDestination(
  task: Task,
  to: HostClient,
  { boots = false, copiesDisks = false } = {},
): Promise<void> {
  const { site, main, survey } = task;
  const home = homeOf(site, main);
  if (home !== to && !survey.problems.has(home.name)) {
    const disks = disksOf(site, main, boots);
    if (disks.some(({ disk }) => disk.pool !== undefined && !to.poolNamed(disk.pool))) await to.refreshFacts(0);
    await site.sharing.compare(disks, [home, to]);
    await Promise.all(disks.map((owned) => site.sharing.confirm(owned, to)));
  }
  const refuse = (why: string) => new Refusal(`${to.name} ${why}`, { permanent: true });
  const { cluster, vms } = describe(site, survey);
  const { vm } = vms.find((each) => each.main.uuid === main.uuid)!;
  if (vms.some((each) => each.main.uuid !== main.uuid && each.copies.some((copy) => copy.host === to))) {
    throw refuse('has a different VM of the same name');
  }
  if (home === to) return;
  const host = cluster.hosts.find(({ name }) => name === to.name)!;
  const needs = { cpuFeatures: 'CPU features', networks: 'networks' } as const;
  for (const need of ['cpuFeatures', 'networks'] as const) {
    const missing = vm[need]?.filter((name) => !host[need]?.includes(name)) ?? [];
    if (missing.length > 0) throw refuse(`lacks the ${needs[need]} ${missing.join(', ')}`);
  }
  const bound = main.boundBy ?? (boots ? main.hiddenState : undefined);
  if (bound) throw refuse(`cannot take it: it is tied to ${home.name} by ${bound}`);
  const disks = disksOf(site, main, boots);
  const unpooled = disks.find((owned) => site.sharing.hostsWithPool(owned)?.includes(to.name) === false);
  if (unpooled) throw refuse(`has no active pool ${unpooled.disk.pool} at the same path as ${home.name}`);
  const apart = disks.find((owned) => !site.sharing.hostsWith(owned).includes(to.name));
  if (apart && !copiesDisks) throw refuse(`is not known to share ${apart.disk.path} with ${home.name}`);
}

/** Refuses to migrate or save a VM that would not survive it. */
export function checkMemoryCanLeave({ main }: Task): void {
  const why = whyMemoryStays(main);
  if (why !== undefined) throw new Refusal(`it stays on ${main.host.name} because of ${why}`);
}

/** Notes what is about to happen, and keeps the VM from booting with its host meanwhile. */
export async function announce(copy: Copy, changes: Notes): Promise<void> {
  await copy.host.note(copy, { ...changes, autostart: copy.autostart || copy.notes.autostart });
  if (copy.autostart) await copy.host.ask('setAutostart', copy.uuid, false);
}

/**
 * Moves a definition that is not in use, with its autostart flag. Defining it on `to` is the one step that decides
 * the move. `files` are made there before that, by `prepare`.
 */
export async function moveDefinition(
  task: Task,
  copy: Copy,
  to: HostClient,
  cargo: { readonly notes?: Notes; readonly files?: string[]; readonly prepare?: () => Promise<void> } = {},
): Promise<Task> {
  const from = copy.host.name;
  if (copy.checkpoints) throw new Refusal(`its backup checkpoints tie its definition to ${from}`, { permanent: true });
  if (copy.seen === 'now')
    await announce(copy, { move: { from, to: to.name, live: false, paused: false, files: cargo.files ?? [] } });
  await cargo.prepare?.();
  const notes = {
    ...copy.notes,
    ...cargo.notes,
    move: undefined,
    autostart: copy.autostart || copy.notes.autostart,
    supersedes: superseding(copy, from, task.copies),
  };
  await to.ask('define', withNotes(copy.storedXml ?? copy.liveXml!, notes));
  return refresh(task);
}

/** A migration by hand leaves a VM transient, and its definition behind. This brings the two together. */
export function gatherDefinition(task: Task): Promise<Task> | Task {
  const { main, copies } = task;
  const stray = !main.storedXml && copies.find((copy) => copy.seen === 'now' && !copy.active && !copy.checkpoints);
  return stray ? moveDefinition(task, stray, main.host) : task;
}

/**
 * Follows a migration or a save, and aborts it at the deadline or when `peer` stops answering. The call is
 * waited for even then, because it is what puts the VM back in order.
 */
export async function superviseJob(
  task: Task,
  begin: (options: CallOptions) => Promise<void>,
  { peer, copiesDisks = false }: { readonly peer?: HostClient; readonly copiesDisks?: boolean } = {},
): Promise<void> {
  const { main, signal, onProgress } = task;
  const progress = new TransferProgress(copiesDisks);
  if (signal.aborted) throw new Refusal('it was aborted before it began');
  // A call that is still connecting when it is given up must not begin later.
  const over = new AbortController();
  const ending = attempt(begin({ signal: over.signal })).then((result) => ({ result }));
  const pause = () => Promise.race([ending, sleep(POLL_MS)]);

  let abort: { readonly why: string; readonly atMs: number } | undefined;
  const watch = async (host: HostClient) => {
    while (!(await pause()) && !over.signal.aborted) {
      if (!(await host.answers())) abort ??= { why: `${host.name} stopped answering`, atMs: performance.now() };
    }
  };
  for (const host of peer ? [main.host, peer] : [main.host]) void watch(host);

  try {
    for (let ended; ;) {
      if ((ended = await pause())) {
        if (!(ended.result instanceof Error)) return onProgress?.(1);
        throw abort ? new Refusal(abort.why) : ended.result;
      }
      if (signal.aborted) abort ??= { why: 'it was aborted before it completed', atMs: performance.now() };
      if (!abort) {
        const options = { signal, timeoutMs: main.host.timeoutMs };
        const counters = await orElse(main.host.run(options, 'jobCounters', main.uuid), undefined);
        if (counters) onProgress?.(progress.add(counters));
        continue;
      }
      const copies = await orElse(main.host.read({ name: main.name, uuid: main.uuid }), undefined);
      const here = copies?.find((copy) => copy.uuid === main.uuid);
      // Once the source is at rest, what remains is to tell a destination that does not listen.
      const onlyPeerIsLeft = here && !here.activity && peer && !(await peer.answers());
      if (!copies || onlyPeerIsLeft || performance.now() - abort.atMs > WIND_DOWN_MS) throw new Refusal(abort.why);
      if (here?.activity) await attempt(main.host.ask('tell', main.uuid, 'abortJob'));
    }
  } finally {
    over.abort();
  }
}
