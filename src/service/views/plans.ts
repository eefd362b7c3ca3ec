import { type OperationRow, whyQueued } from '../../controller/dispatch/operations.ts';
import type { Engine } from '../../controller/engine.ts';
import type { ActionRecord, PlanRecord } from '../../controller/state/plan-record.ts';
import type { ActionView, PlanDetailView, PlanView } from './schemas.ts';

export function planViewOf(record: PlanRecord): PlanView {
  const { id, state, origin, message, summary, status, cost, lowerBound, makespan, cpuExceededInPassing } = record;
  const { actionCount, actionsEnded, proposedAt, expiresAt, decidedBy, startedAt, endedAt } = record;
  const figures = { status, cost, lowerBound, makespan, cpuExceededInPassing, actionCount, actionsEnded };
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

/** Those that await approval, then those under way, then advice. */
export function presentPlansOf({ table, approval }: Engine): PlanView[] {
  const live = [...table.plans.values()].sort((a, b) => Number(a.isApproved) - Number(b.isApproved));
  return [...live.map(({ record }) => record), ...approval.advice.values()].map(planViewOf);
}
