import { Refusal } from '../../controller/context.ts';
import { type OperationRow, vmOf, whyQueued } from '../../controller/dispatch/operations.ts';
import type { Engine } from '../../controller/engine.ts';
import type { ActionRecord, PlanRecord } from '../../controller/state/plan-record.ts';
import { sumOf } from '../../core/collections.ts';
import type { HostChanges } from '../../formats/report/data.ts';
import { hostChanges } from '../../formats/report/host-changes.ts';
import { compile } from '../../rules/compile.ts';
import type { ActionView, PlanDetailView, PlanView } from './schemas.ts';

/** An action that has ended counts in full, however it ended. */
function progressOf({ actions }: PlanRecord): number {
  const secondsOf = ({ start, end }: ActionRecord): number => Math.max(1, end - start);
  const done = sumOf(actions, (action) => secondsOf(action) * (action.endedAt ? 1 : (action.progress ?? 0)));
  return +(done / (sumOf(actions, secondsOf) || 1)).toFixed(3);
}

export function planViewOf(record: PlanRecord): PlanView {
  const { id, state, origin, message, summary, status, cost, lowerBound, makespan, cpuExceededInPassing } = record;
  const { actionCount, actionsEnded, proposedAt, expiresAt, decidedBy, startedAt, endedAt } = record;
  const figures = {
    status,
    cost,
    lowerBound,
    makespan,
    cpuExceededInPassing,
    actionCount,
    actionsEnded,
    progress: progressOf(record),
  };
  return { id, state, origin, message, summary, ...figures, proposedAt, expiresAt, decidedBy, startedAt, endedAt };
}

/** `row` is its row, while its plan is in the table. */
export function actionViewOf(action: ActionRecord, row?: OperationRow): ActionView {
  const { id, kind, job, start, end, after, waitsFor, reason, status, progress, startedAt, endedAt } = action;
  const { vm, host, from, to } = action as Partial<Record<'vm' | 'host' | 'from' | 'to', string>>;
  const message = action.message ?? (row && whyQueued(row));
  const order = { start, end, after: [...after], waitsFor: waitsFor && [...waitsFor] };
  return { id, kind, vm, job, host, from, to, ...order, reason, status, progress, message, startedAt, endedAt };
}

export function planDetailOf({ table }: Engine, id: number): PlanDetailView {
  const record = table.history.get(id);
  const rows = table.plans.get(id)?.rows;
  return {
    ...planViewOf(record),
    actions: record.actions.map((action, index) => actionViewOf(action, rows?.[index])),
    joins: record.joins?.map((join) => ({ id: join.id, actions: [...join.actions] })),
    unmet: [...record.unmet],
  };
}

/** On the cluster that it was planned for, in which earlier plans have ended. Advice is shown on the present one. */
export async function planEffectOf({ table, observer, tracker }: Engine, id: number): Promise<HostChanges> {
  const { state, actions } = table.history.get(id);
  if (state !== 'pending' && state !== 'advisory') throw new Refusal(409, `plan ${id} is ${state}, not pending`);
  const known = table.plans.get(id)?.proposal?.cluster ?? (observer.latest ?? (await observer.fresh())).cluster;
  const absent = new Set(actions.flatMap((action) => vmOf(action) ?? []));
  for (const { name } of known.vms) absent.delete(name);
  const cluster = { ...known, vms: [...known.vms, ...[...absent].flatMap((name) => tracker.declared(name) ?? [])] };
  return hostChanges(cluster, compile(cluster, {}, 'cost', { live: true }).resources, actions, 0);
}

/** Those that await approval, then those under way, then advice. */
export function presentPlansOf({ table, approval }: Engine): PlanView[] {
  const live = [...table.plans.values()].sort((a, b) => Number(a.isApproved) - Number(b.isApproved));
  return [...live.map(({ record }) => record), ...approval.advice.values()].map(planViewOf);
}
