/** The table of operations: every step of every plan that is proposed or under way. */
import { describeChange } from '../../check/describe.ts';
import type { VmState } from '../../core/cluster.ts';
import { append, memoize } from '../../core/collections.ts';
import type { Proposal } from '../decide/plan-with-fallbacks.ts';
import type { ActionRecord, PlanRecord, Step } from '../state/plan-record.ts';

/** Rows that must have ended well. Of them, `resumes` must also have been unpaused. */
export interface Prerequisite {
  readonly rows: readonly OperationRow[];
  readonly resumes: readonly OperationRow[];
}

export interface OperationRow {
  /** `PLAN/ACTION` */
  readonly key: string;
  readonly plan: LivePlan;
  readonly action: ActionRecord;
  prerequisites: readonly Prerequisite[];
  /** The rows of its barrier, itself included: a job's suspends or its resumes. */
  unit: readonly OperationRow[];
  /** `returned` has its driver's answer, and awaits a reading that began after that. */
  phase: 'queued' | 'running' | 'returned' | 'adopted' | 'ended';
  /** What keeps it queued although its prerequisites are done. */
  heldUpBy?: string;
  startedAtMs?: number;
  endedAtMs?: number;
  /** True when the driver says that this VM and this destination will never work together. */
  permanent?: boolean;
  /** Its VM's memory when it began, if how long it takes says something of the duration model. */
  typicalMiB?: number;
  wasPoweredOff?: boolean;
}

export interface LivePlan {
  /** Changed in place. It is stored when the plan changes state; the rows' own records cover the rest. */
  readonly record: PlanRecord;
  readonly rows: readonly OperationRow[];
  /** What it was planned on. A plan that was reloaded from the store has none. */
  readonly proposal?: Proposal;
  /** When it was entered in the table. */
  readonly proposedAtMs: number;
  /** The hosts and VMs that it touches. */
  readonly hosts: ReadonlySet<string>;
  readonly vms: ReadonlySet<string>;
  isApproved: boolean;
  /** Why some of its rows were withdrawn. */
  withdrawn?: string;
}

export const vmOf = (step: Step): string | undefined => ('vm' in step ? step.vm : undefined);

/** The hosts and stores that a step names. */
export function placesOf(step: Step): string[] {
  const { host, from, to } = step as Partial<Record<'host' | 'from' | 'to', string>>;
  return [host, from, to].filter((place) => place !== undefined);
}

export function describeStep(step: Step): string {
  if (step.kind === 'fence') return `fence ${step.host}`;
  if (!('copy' in step)) return describeChange(step);
  return step.kind === 'checkpoint' ? `copy ${step.vm} to its checkpoint` : `put ${step.vm} back to its checkpoint`;
}

export const hasBegun = ({ startedAtMs }: OperationRow): boolean => startedAtMs !== undefined;
export const isOpen = ({ phase }: OperationRow): boolean => phase !== 'ended';
export const isUnderWay = ({ phase }: OperationRow): boolean => phase !== 'queued' && phase !== 'ended';

/** The job whose state the row helps to change, if it does. */
export function switchedJobOf({ action: { job, kind }, plan }: OperationRow): string | undefined {
  const { targets } = plan.record;
  return job !== undefined && kind !== 'migrate' && targets && Object.hasOwn(targets, job) ? job : undefined;
}

export const targetOf = (row: OperationRow): VmState | undefined => row.plan.record.targets?.[switchedJobOf(row)!];

export function footprintOf(steps: readonly Step[]): Pick<LivePlan, 'hosts' | 'vms'> {
  return { hosts: new Set(steps.flatMap(placesOf)), vms: new Set(steps.flatMap((step) => vmOf(step) ?? [])) };
}

export function overlap(a: Pick<LivePlan, 'hosts' | 'vms'>, b: Pick<LivePlan, 'hosts' | 'vms'>): boolean {
  return [...a.vms].some((vm) => b.vms.has(vm)) || [...a.hosts].some((host) => b.hosts.has(host));
}

/** `earlier` finds the rows of other plans that its steps wait for. */
export function livePlanOf(
  record: PlanRecord,
  proposedAtMs: number,
  earlier: (key: string) => OperationRow | undefined,
  proposal?: Proposal,
): LivePlan {
  const rows: OperationRow[] = [];
  const plan: LivePlan = { record, rows, proposal, proposedAtMs, ...footprintOf(record.actions), isApproved: false };
  const byId = new Map<string, OperationRow>();
  for (const action of record.actions) {
    const row: OperationRow = {
      key: `${record.id}/${action.id}`,
      plan,
      action,
      prerequisites: [],
      unit: [],
      phase: 'queued',
    };
    row.unit = [row];
    rows.push(row);
    byId.set(action.id, row);
  }
  const rowsOf = (ids: readonly string[]): OperationRow[] => ids.flatMap((id) => byId.get(id) ?? []);
  for (const barrier of record.barriers) {
    const unit = rowsOf(barrier.actions);
    for (const row of unit) row.unit = unit;
  }
  // Waiting for one resume of a job is waiting for its image to go, and the others may in turn wait for this row.
  const prerequisiteOf = (awaited: readonly OperationRow[]): Prerequisite => {
    const resumes = awaited.filter(({ action }) => action.kind === 'resume');
    const listed = new Set(resumes);
    const whole = new Set(
      [...new Set(resumes.map(({ unit }) => unit))].filter((unit) => unit.every((row) => listed.has(row))),
    );
    return { rows: awaited, resumes: resumes.filter(({ unit }) => whole.has(unit)) };
  };
  const joins = new Map(record.joins?.map(({ id, actions }) => [id, prerequisiteOf(rowsOf(actions))]));
  for (const row of rows) {
    const { after, waitsFor = [] } = row.action;
    const others = waitsFor.flatMap((key) => earlier(key) ?? []);
    row.prerequisites = [
      ...(after.length > 0 ? [prerequisiteOf(rowsOf(after)), ...after.flatMap((id) => joins.get(id) ?? [])] : []),
      ...(others.length > 0
        ? [{ rows: others, resumes: others.filter(({ action }) => action.kind === 'resume') }]
        : []),
    ];
  }
  return plan;
}

/** The rows of each job that the plan switches. */
export const switchesOf = memoize(({ rows }: LivePlan): ReadonlyMap<string, readonly OperationRow[]> => {
  const switches = new Map<string, OperationRow[]>();
  for (const row of rows) {
    const job = switchedJobOf(row);
    if (job !== undefined) append(switches, job, row);
  }
  return switches;
});

/** The queued rows that may be taken back without leaving a job half switched, or asleep after a checkpoint. */
export function replaceableRows(plan: LivePlan): OperationRow[] {
  const needed = new Set<OperationRow>();
  for (const rows of switchesOf(plan).values()) if (rows.some(hasBegun)) for (const row of rows) needed.add(row);
  // A set is iterated to its end as it grows.
  for (const row of needed) for (const { rows } of row.prerequisites) for (const other of rows) needed.add(other);
  return withdrawableRows(plan).filter((row) => !needed.has(row));
}

/** The queued rows that a stop takes back. */
export function withdrawableRows({ rows }: LivePlan): OperationRow[] {
  const isBegun = rows.some(hasBegun);
  return rows.filter(({ phase, action }) => phase === 'queued' && !(action.always && isBegun));
}

/** What a queued row waits for, in an operator's words. */
export function whyQueued(row: OperationRow): string | undefined {
  if (row.phase !== 'queued' || !row.plan.isApproved) return undefined;
  // A job's suspends begin together.
  const together = row.action.kind === 'suspend' ? row.unit : [row];
  const prerequisites = together.flatMap((each) => each.prerequisites);
  const awaited = prerequisites.flatMap(({ rows }) => rows.find(isOpen) ?? []).at(0);
  if (!awaited) return together.find(({ heldUpBy }) => heldUpBy)?.heldUpBy;
  const { record, isApproved } = awaited.plan;
  const where = awaited.plan === row.plan ? '' : ` (plan ${record.id}${isApproved ? '' : ', which awaits approval'})`;
  return `it waits for: ${describeStep(awaited.action)}${where}`;
}
