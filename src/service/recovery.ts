/** Takes over from a controller that died: looks first, and turns its journal into what the loop must remember. */
import { sleep } from '../controller/clock.ts';
import { FreshState } from '../controller/recheck.ts';
import type { VmState } from '../core/cluster.ts';
import type { Context } from './context.ts';
import { type Journal, placeAfter } from './journal.ts';
import type { Plans } from './plans.ts';
import type { Sight, Sighting } from './sight.ts';
import type { Change, JournalEntry } from './store/records.ts';
import { type ActionView, type PlanDetailView, timeOf } from './views.ts';

const LONGEST_WAIT_MS = 600_000;
/** A back end that can recover marks each operation on the hosts as it begins, and shows its VM as frozen. */
const LONGEST_WAIT_IF_MARKED_MS = 10_000;
const POLL_MS = 500;

export interface Recovery {
  readonly context: Context;
  readonly sight: Sight;
  readonly journal: Journal;
  readonly plans: Plans;
  /** Has the back end finish or undo single operations. */
  readonly repair: () => Promise<void>;
}

const vmOf = ({ operation }: JournalEntry): string | undefined => ('vm' in operation ? operation.vm : undefined);

/** True when the monitor shows work on the VM, and so keeps the loop off it for as long as that lasts. */
function isUnderWay(entry: JournalEntry, { vms }: Sighting): boolean {
  const vm = vms.get(vmOf(entry)!);
  return vm?.migratingTo !== undefined || vm?.frozen !== undefined;
}

/** An operation without an outcome may be running unseen, and would be sent twice. Each gets time to show. */
async function awaitOperations({ context, sight, journal, repair }: Recovery, signal: AbortSignal): Promise<Sighting> {
  const { clock } = context;
  const startedAtMs = clock.nowMs();
  const longestMs = context.backend().recover ? LONGEST_WAIT_IF_MARKED_MS : LONGEST_WAIT_MS;
  const open = journal.entries().filter(({ outcome }) => !outcome);
  for (;;) {
    const seen = await sight.look();
    if (!seen) throw new Error(`the cluster cannot be observed: ${sight.problem}`);
    signal.throwIfAborted();
    const fresh = new FreshState(seen.cluster);
    const isDue = (entry: JournalEntry): boolean =>
      seen.atMs < Math.min(entry.atMs, startedAtMs) + Math.min(longestMs, 2000 * entry.estimateSeconds) &&
      !fresh.shows(entry.operation) &&
      seen.vms.get(vmOf(entry)!)?.migratingTo === undefined;
    if (!open.some(isDue)) {
      await repair();
      return (await sight.look()) ?? seen;
    }
    await sleep(clock, Math.max(POLL_MS, (clock.nowMs() - startedAtMs) / 10), signal);
    await repair();
  }
}

function placeChanges({ state }: Context, entries: readonly JournalEntry[], seen: Sighting): Change[] {
  const owners = new Map<string, string>();
  for (const { spec, members } of state.table('jobs').values()) {
    // A templated VM without a record was never created, so nothing happened to it.
    for (const { name, template } of members)
      if (template === undefined || state.table('vms').has(name)) owners.set(name, spec.name);
  }
  const changes: Change[] = [];
  for (const { operation } of entries.filter(({ outcome }) => !outcome?.ok)) {
    if (!('vm' in operation) || 'host' in operation || !owners.has(operation.vm)) continue;
    const vm = seen.vms.get(operation.vm);
    if (vm?.state === 'running' || vm?.state === 'sleeping') continue;
    const { madeOn } = state.table('vms').get(operation.vm) ?? {};
    // It may be on a silent host, or have done its work already. Otherwise it was a plan that stopped it, not its guest.
    const hasRun = vm?.stoppedBy === 'guest' && (madeOn !== undefined || operation.kind !== 'start');
    const arrived = 'to' in operation && (seen.unreachable.has(operation.to) || hasRun);
    const place = arrived
      ? placeAfter(hasRun ? { kind: 'start', vm: operation.vm, to: operation.to } : operation, () => false)
      : undefined;
    changes.push(['vms', operation.vm, { job: owners.get(operation.vm)!, place, madeOn }]);
  }
  return changes;
}

function leftPausedBy(entries: readonly JournalEntry[], before: readonly string[]): string[] {
  const paused = new Set(before);
  for (const { operation, outcome } of entries) {
    if (operation.kind === 'pause' || operation.kind === 'resume') paused.add(operation.vm);
    else if (outcome?.ok && (operation.kind === 'unpause' || operation.kind === 'suspend')) paused.delete(operation.vm);
  }
  return [...paused];
}

function closed(plan: PlanDetailView, entries: readonly JournalEntry[], seen: Sighting): PlanDetailView {
  const endedAt = timeOf(seen.atMs);
  if (plan.state !== 'executing') return { ...plan, state: 'stale', message: 'the controller restarted', endedAt };
  const fresh = new FreshState(seen.cluster);
  const sent = new Map(
    entries
      .filter((entry) => entry.plan === plan.id)
      .map((entry) => [`${entry.action} ${entry.operation.kind}`, entry]),
  );
  const actions = plan.actions.map((action): ActionView => {
    const entry = sent.get(`${action.id} ${action.kind}`);
    if (!entry) return { ...action, status: 'skipped' };
    const { outcome, operation, atMs } = entry;
    const begun = { startedAt: timeOf(atMs), ...action };
    if (outcome && !outcome.ok) return { message: outcome.message, ...begun, status: 'failed' };
    if (outcome || fresh.shows(operation)) return { ...begun, status: 'done' };
    return { ...begun, status: isUnderWay(entry, seen) ? 'adopted' : 'interrupted' };
  });
  const message = 'the controller stopped while it ran';
  return { ...plan, state: 'interrupted', message, endedAt, actions, actionsEnded: actions.length };
}

/** It can be cut short at any point and run again. Returns the jobs that were being switched, and where to. */
export async function recover(recovery: Recovery, signal: AbortSignal): Promise<Map<string, VmState>> {
  const { context, journal, plans } = recovery;
  const { state, log } = context;
  const seen = await awaitOperations(recovery, signal);
  const entries = journal.entries();
  const headings = new Map<string, VmState>();
  for (const { job, heading } of entries) if (job !== undefined && heading !== undefined) headings.set(job, heading);

  const changes = placeChanges(context, entries, seen);
  for (const [name, heading] of headings) {
    const job = state.table('jobs').get(name);
    const run = state.table('runs').get(name) ?? {
      state: 'waiting',
      sinceMs: job?.submittedAtMs ?? 0,
      ranMs: 0,
      stopped: [],
    };
    if (job) changes.push(['runs', name, { ...run, heading }]);
  }
  if (entries.length > 0) {
    changes.push(['singles', 'leftPaused', leftPausedBy(entries, state.single('leftPaused') ?? [])]);
    log.warn({ operations: entries.length, jobs: [...headings.keys()] }, 'taking over an unfinished plan');
  }
  await state.commitEach(changes);
  for (const plan of plans.unfinished()) await plans.store(closed(plan, entries, seen));
  await journal.clear();
  return headings;
}
