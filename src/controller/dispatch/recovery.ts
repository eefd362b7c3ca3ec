/** Takes over the operations of a controller that died. */
import { timeOf } from '../clock.ts';
import type { Context } from '../context.ts';
import type { Observation } from '../observe/observation.ts';
import type { Ending } from '../state/plan-record.ts';
import { isOpen, livePlanOf, type OperationRow, placesOf, vmOf } from './operations.ts';
import { shows, whyMisplaced } from './preconditions.ts';
import type { OperationTable } from './table.ts';

const LONGEST_WAIT_MS = 600_000;
/** A back end that can recover marks each operation on the hosts as it begins, and shows its VM as frozen. */
const LONGEST_WAIT_IF_MARKED_MS = 10_000;

/** Enters the plans that were under way. Their rows that had been sent are `adopted`. */
export function reloadTable({ state, clock, log }: Context, table: OperationTable): void {
  const stored = state.table('operations');
  const rows = new Map<string, OperationRow>();
  for (const record of table.history.all().reverse()) {
    if (record.endedAt !== undefined) continue;
    if (record.state !== 'executing')
      table.history.close(record, { state: 'stale', message: 'the controller restarted' });
    else if (state.single('restored'))
      table.history.close(record, { state: 'interrupted', message: 'a backup was restored' });
    if (record.endedAt !== undefined) continue;

    const plan = Object.assign(
      livePlanOf(record, clock.nowMs(), (key) => rows.get(key)),
      { isApproved: true },
    );
    for (const row of plan.rows) {
      rows.set(row.key, row);
      const { status, startedAtMs, endedAtMs, message, wasPoweredOff } = stored.get(row.key) ?? {};
      const phase = status === undefined ? 'queued' : status === 'running' ? 'adopted' : 'ended';
      Object.assign(row, {
        phase,
        endedAtMs,
        wasPoweredOff,
        startedAtMs: startedAtMs && Math.min(startedAtMs, clock.nowMs()),
      });
      const times = { startedAt: timeOf(startedAtMs), endedAt: timeOf(endedAtMs) };
      Object.assign(row.action, times, { message, status: phase === 'adopted' ? phase : (status ?? 'planned') });
    }
    record.actionsEnded = plan.rows.filter((row) => !isOpen(row)).length;
    table.plans.set(record.id, plan);
    log.warn({ plan: record.id, actions: record.summary }, 'taking over an unfinished plan');
  }
  for (const key of stored.keys()) if (!rows.has(key)) state.record(['operations', key]);
}

export type AdoptedFate =
  | { readonly fate: Ending; readonly message?: string }
  /** It never took effect, and is sent again. */
  | { readonly fate: 'queued' }
  /** `untilMs` is when it stops counting as running unseen. */
  | { readonly fate: 'adopted'; readonly message: string; readonly untilMs?: number };

/**
 * What an observation says of a row that an earlier controller sent. It may be running unseen, and would then be sent
 * twice, so it gets time to show. `isRepaired` is true once the back end has finished or undone what was half done.
 */
export function fateOf(
  { action, startedAtMs = 0, wasPoweredOff }: OperationRow,
  observation: Observation,
  { marksOperations, isRepaired }: { readonly marksOperations: boolean; readonly isRepaired: boolean },
): AdoptedFate {
  const vm = observation.vms.get(vmOf(action)!);
  if (shows(action, observation)) return { fate: 'done' };
  if (action.kind === 'start' && vm?.state === 'waiting' && vm.stoppedBy === 'guest' && !wasPoweredOff)
    return { fate: 'done' };
  // A fence probes its host again, and a checkpointer's calls can be repeated.
  if (action.kind === 'fence' || 'copy' in action) return { fate: 'queued' };
  const silent = placesOf(action).find((host) => observation.unreachable.has(host));
  if (silent !== undefined && 'vm' in action)
    return { fate: 'interrupted', message: `the controller stopped while it ran, and ${silent} does not answer` };

  const isMarked = vm?.migratingTo !== undefined || vm?.frozen !== undefined;
  const estimateMs = 1000 * (action.end - action.start);
  const message = 'an earlier controller sent it, and it may still be running';
  if (isMarked && (vm.migratingTo !== undefined || observation.atMs < startedAtMs + LONGEST_WAIT_MS + 5 * estimateMs))
    return { fate: 'adopted', message };
  const isMarkable = marksOperations && 'vm' in action;
  const untilMs = startedAtMs + Math.min(isMarkable ? LONGEST_WAIT_IF_MARKED_MS : LONGEST_WAIT_MS, 2 * estimateMs);
  if (observation.atMs < untilMs || !isRepaired) return { fate: 'adopted', message, untilMs };
  const why = vm?.frozen ?? (vm || action.kind !== 'start' ? whyMisplaced(action, vm) : undefined);
  return why === undefined
    ? { fate: 'queued' }
    : { fate: 'interrupted', message: `the controller stopped while it ran, and now ${why}` };
}
