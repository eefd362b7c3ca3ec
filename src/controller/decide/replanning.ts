/** When a new plan takes the place of actions that have not started. */
import { sumOf } from '../../core/collections.ts';
import type { Approval } from '../dispatch/approval.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import {
  hasBegun,
  isOpen,
  type LivePlan,
  type OperationRow,
  replaceableRows,
  switchesOf,
  vmOf,
} from '../dispatch/operations.ts';
import type { FixedStep } from '../dispatch/projection.ts';
import type { OperationTable } from '../dispatch/table.ts';
import type { QueuedJob } from '../jobs/queue.ts';
import type { PlanDraft } from '../state/plan-record.ts';
import type { Proposal } from './plan-with-fallbacks.ts';

/** A start that is expected sooner than this is not worth planning again. */
const LONG_WAIT_SECONDS = 30;
/** A plan is clearly better if it saves this share of the cost that is left, and this many seconds. */
const CLEAR_SHARE = 0.25;
const CLEAR_SECONDS = 10;

interface Parts {
  readonly table: OperationTable;
  readonly dispatcher: Dispatcher;
  readonly approval: Approval;
}

export function draftOf({ plan, goal }: Proposal, origin: PlanDraft['origin']): PlanDraft {
  const { actions, barriers, joins, status, cost, lowerBound, makespan, cpuExceededInPassing, unmet } = plan;
  return {
    origin,
    targets: goal.jobs,
    actions,
    barriers,
    joins,
    status,
    cost,
    lowerBound,
    makespan,
    cpuExceededInPassing,
    unmet,
  };
}

/**
 * A plan that would act again on a VM whose action has not started shows that action to be of no use. The rest of the
 * earlier plan is then withdrawn, and the caller plans anew. False if there was nothing of the kind.
 */
export function withdrawOutdated({ table, approval }: Parts, draft: PlanDraft, fixed: readonly FixedStep[]): boolean {
  if (fixed.length === 0) return false;
  const vms = new Set(draft.actions.map(vmOf));
  const why = 'it no longer leads where the cluster should go';
  let any = false;
  for (const plan of new Set(fixed.flatMap(({ row }) => row?.plan ?? []))) {
    const { id, origin } = plan.record;
    if (!table.plans.has(id) || (origin !== 'policy' && origin !== draft.origin) || origin === 'command') continue;
    const rows = replaceableRows(plan);
    if (!rows.some(({ action }) => 'vm' in action && vms.has(action.vm))) continue;
    approval.withdrawRows(plan, rows, why);
    any = true;
  }
  return any;
}

/** Withdraws what would take a job where its owner no longer wants it. Without `queued`, the job is gone. */
export function withdrawAgainstWishes(
  { table, dispatcher, approval }: Parts,
  job: string,
  queued: Pick<QueuedJob, 'want'> | undefined,
  why: string,
): void {
  const want = queued ? queued.want : 'terminated';
  if (want === undefined) return;
  for (const plan of table.plans.values()) {
    const { targets = {}, checkpoint } = plan.record;
    if (checkpoint?.taken && checkpoint.job === job && want === 'terminated') dispatcher.abort(plan, why, true);
    if (!Object.hasOwn(targets, job) || (want === 'held' ? targets[job] !== 'running' : targets[job] === want))
      continue;
    const own = switchesOf(plan).get(job)?.filter(isOpen) ?? [];
    if (!plan.isApproved) approval.withdraw(plan, why);
    else if (own.some(({ phase }) => phase === 'queued')) {
      // Half a job is resumed to the end, since what is restored cannot run without the rest.
      const isResuming =
        want === 'held' &&
        switchesOf(plan)
          .get(job)!
          .some((row) => row.action.kind === 'resume' && hasBegun(row));
      dispatcher.withdraw(plan, [...(isResuming ? [] : own), ...replaceableRows(plan)], why);
    }
  }
}

export interface Remainder {
  readonly plan: LivePlan;
  readonly rows: ReadonlySet<OperationRow>;
  /** True for a plan that does the same at clearly less cost, and with no more migrations. */
  isBeatenBy(proposal: Proposal): boolean;
}

/** The unstarted rest of a policy's plan in which a job has long to wait, and on which no other plan is built. */
export function slowRemainder(table: OperationTable): Remainder | undefined {
  if (table.plans.size === 0) return undefined;
  const fixed = table.fixedSteps(false);
  const waitsLong = ({ row, secondsLeft }: FixedStep): boolean =>
    row?.phase === 'queued' &&
    ['start', 'resume'].includes(row.action.kind) &&
    secondsLeft - (row.action.end - row.action.start) > LONG_WAIT_SECONDS;
  const awaited = new Set(fixed.flatMap(({ row }) => row?.action.waitsFor ?? []));
  for (const plan of new Set(fixed.filter(waitsLong).map(({ row }) => row!.plan))) {
    const rows = new Set(plan.record.origin === 'policy' ? replaceableRows(plan) : []);
    const steps = fixed.filter(({ row }) => rows.has(row!));
    if (!steps.some(waitsLong) || [...rows].some(({ key }) => awaited.has(key))) continue;
    const cost = sumOf(steps, ({ secondsLeft }) => secondsLeft);
    const migrations = steps.filter(({ step }) => step.kind === 'migrate').length;
    const isBeatenBy = ({ plan: other }: Proposal): boolean =>
      cost - other.cost >= Math.max(CLEAR_SECONDS, CLEAR_SHARE * cost) &&
      other.actions.filter(({ kind }) => kind === 'migrate').length <= migrations;
    return { plan, rows, isBeatenBy };
  }
  return undefined;
}
