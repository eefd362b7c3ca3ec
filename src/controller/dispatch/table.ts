import type { Vm, VmState } from '../../core/cluster.ts';
import { timeOf } from '../clock.ts';
import type { Context } from '../context.ts';
import type { Proposal } from '../decide/plan-with-fallbacks.ts';
import type { Observation } from '../observe/observation.ts';
import type { Ending, PlanDraft, PlanRecord, Step } from '../state/plan-record.ts';
import { usualSeconds } from './durations.ts';
import {
  hasBegun,
  isOpen,
  isUnderWay,
  type LivePlan,
  livePlanOf,
  type OperationRow,
  type Prerequisite,
  switchesOf,
  targetOf,
  vmOf,
} from './operations.ts';
import { PlanHistory } from './plan-history.ts';
import type { FixedStep } from './projection.ts';

/** What waiting for someone's approval is expected to add to a plan's times. */
const APPROVAL_SECONDS = 60;
/** A migration that someone else began is expected to end for this long, and five times its estimate. */
const FOREIGN_PATIENCE_MS = 120_000;

interface ForeignMigration {
  readonly step: Extract<Step, { kind: 'migrate' }>;
  readonly sinceMs: number;
  readonly estimateMs: number;
}

/** Every plan that is proposed or under way, with a row for each of its steps. */
export class OperationTable {
  /** Oldest first. */
  readonly plans = new Map<number, LivePlan>();
  readonly history: PlanHistory;
  private readonly context: Context;
  private foreign = new Map<string, ForeignMigration>();

  constructor(context: Context) {
    this.context = context;
    this.history = new PlanHistory(context);
  }

  /** The rows that have not ended, in an order in which they can happen. */
  openRows(which: (plan: LivePlan) => boolean = () => true): OperationRow[] {
    const rows: OperationRow[] = [];
    for (const plan of this.plans.values())
      if (which(plan)) for (const row of plan.rows) if (isOpen(row)) rows.push(row);
    return rows;
  }

  /** For each VM, the row of the newest plan in the table that has begun on it. */
  lastBegunRows(): Map<string | undefined, OperationRow> {
    const rows = [...this.plans.values()].flatMap((plan) => plan.rows.filter(hasBegun));
    return new Map(rows.map((row) => [vmOf(row.action), row]));
  }

  rowsUnderWay(): OperationRow[] {
    return this.openRows(({ isApproved }) => isApproved).filter(isUnderWay);
  }

  vmsUnderWay(): Set<string | undefined> {
    return new Set(this.rowsUnderWay().map(({ action }) => vmOf(action)));
  }

  /** The jobs that open rows switch. */
  switchingJobs(): Set<string> {
    const switches = [...this.plans.values()].flatMap((plan) => [...switchesOf(plan)]);
    return new Set(switches.flatMap(([job, rows]) => (rows.some(isOpen) ? job : [])));
  }

  /** The job's next open row that switches it, and where that takes it. */
  switchOf(job: string): { readonly row: OperationRow; readonly target: VmState } | undefined {
    for (const plan of this.plans.values()) {
      const row = switchesOf(plan).get(job)?.findLast(isOpen);
      if (row) return { row, target: targetOf(row)! };
    }
    return undefined;
  }

  isCheckpointing(job: string): boolean {
    return [...this.plans.values()].some(({ record }) => record.checkpoint?.job === job);
  }

  /** Takes note of the migrations that the observation shows and that are no row's. */
  noteForeignMigrations({ cluster, hosts, atMs }: Observation, isOwn: (vm: string) => boolean): void {
    const before = this.foreign;
    this.foreign = new Map();
    const isOnline = (host?: string): boolean => hosts.get(host)?.state === 'online';
    for (const { name: vm, host: from, migratingTo: to, memoryMiB } of cluster.vms) {
      if (to === undefined || isOwn(vm) || !isOnline(from) || !isOnline(to)) continue;
      const step = { kind: 'migrate', vm, from: from!, to } as const;
      const estimateMs = 1000 * usualSeconds(step, memoryMiB, cluster.durations);
      this.foreign.set(vm, { step, estimateMs, sinceMs: before.get(vm)?.sinceMs ?? atMs });
    }
  }

  /** Others' migrations. One that is long overdue may be a VM that runs twice, and is not counted on to end. */
  foreignSteps(overdueToo = false): FixedStep[] {
    const nowMs = this.context.clock.nowMs();
    return [...this.foreign.values()]
      .filter(({ sinceMs, estimateMs }) => overdueToo || nowMs < sinceMs + FOREIGN_PATIENCE_MS + 5 * estimateMs)
      .map(({ step, sinceMs, estimateMs }) => ({ step, secondsLeft: secondsLeft(nowMs - sinceMs, estimateMs) }));
  }

  /** What a new plan takes as given: all that is approved, others' migrations, and with `proposed` what awaits approval. */
  fixedSteps(proposed: boolean, except?: ReadonlySet<OperationRow>): FixedStep[] {
    const nowMs = this.context.clock.nowMs();
    const ends = new Map<OperationRow | Prerequisite, number>();
    const endOf = (prerequisite: Prerequisite): number => {
      if (!ends.has(prerequisite))
        ends.set(
          prerequisite,
          prerequisite.rows.reduce((last, row) => Math.max(last, ends.get(row) ?? 0), 0),
        );
      return ends.get(prerequisite)!;
    };
    const rows = this.openRows(({ isApproved }) => isApproved || proposed).filter((row) => !except?.has(row));
    const own = rows.map((row): FixedStep => {
      const { action, startedAtMs, prerequisites, plan } = row;
      const seconds = action.end - action.start;
      const left =
        row.phase === 'queued'
          ? seconds + Math.max(plan.isApproved ? 0 : APPROVAL_SECONDS, ...prerequisites.map(endOf))
          : secondsLeft(nowMs - startedAtMs!, 1000 * seconds, action.progress);
      ends.set(row, left);
      return { step: action, secondsLeft: left, row };
    });
    return [...this.foreignSteps(), ...own];
  }

  /** Enters a plan that awaits approval. `beside` are the steps that it was planned around. */
  add(
    draft: PlanDraft,
    jobOf: (vm: string) => string | undefined,
    beside: readonly FixedStep[] = [],
    proposal?: Proposal,
  ): LivePlan {
    const earlier = new Map(beside.flatMap(({ row }) => (row ? [[row.key, row]] : [])));
    const plan = livePlanOf(
      this.history.create(draft, 'pending', jobOf),
      this.context.clock.nowMs(),
      (key) => earlier.get(key),
      proposal,
    );
    this.plans.set(plan.record.id, plan);
    return plan;
  }

  noteBegun(row: OperationRow, vm: Vm | undefined): void {
    row.phase = 'running';
    row.heldUpBy = undefined;
    row.startedAtMs = this.context.clock.nowMs();
    row.wasPoweredOff = (row.action.kind === 'start' && vm?.stoppedBy === 'guest') || undefined;
    Object.assign(row.action, { status: 'running', startedAt: timeOf(row.startedAtMs), message: undefined });
    this.context.events.emit('operation', row);
  }

  noteEnded(row: OperationRow, status: Ending, message?: string, endedAtMs = this.context.clock.nowMs()): void {
    const { state, events, log } = this.context;
    const { action, plan, startedAtMs } = row;
    Object.assign(row, { phase: 'ended', endedAtMs });
    Object.assign(action, { status, message, endedAt: timeOf(endedAtMs), progress: undefined });
    plan.record.actionsEnded++;
    events.emit('operationEnded', row);
    state.record(['operations', row.key, { status, message, startedAtMs, endedAtMs }]);
    const { id, kind, host, from, to, reason } = action as typeof action &
      Partial<Record<'host' | 'from' | 'to', string>>;
    const fields = {
      plan: plan.record.id,
      action: id,
      kind,
      vm: vmOf(action),
      host,
      from,
      to,
      status,
      why: reason,
      reason: message,
    };
    if (hasBegun(row) || status === 'stale') log[status === 'failed' ? 'warn' : 'info'](fields, 'action ended');
    events.emit('operation', row);
  }

  /** Takes a plan out of the table. What was to wait for its rows then finds them not done. */
  close(plan: LivePlan, ending: Pick<PlanRecord, 'state' | 'message' | 'decidedBy'>): void {
    const { state, events } = this.context;
    const { record, rows } = plan;
    // Plans that each wait for the one before would otherwise keep all earlier ones in memory.
    for (const row of rows) Object.assign(row, { phase: 'ended', prerequisites: [] });
    this.plans.delete(record.id);
    Object.assign(record, ending);
    events.emit('planEnded', plan);
    this.history.close(record, ending);
    for (const { key } of rows) if (state.table('operations').has(key)) state.record(['operations', key]);
  }
}

/** By its progress if it reports any. One that is overdue without is given half as long again. */
function secondsLeft(elapsedMs: number, estimateMs: number, progress = 0): number {
  const leftMs = progress > 0 ? (elapsedMs * (1 - progress)) / progress : estimateMs - elapsedMs;
  return Math.max(1, Math.ceil((leftMs >= 0 ? leftMs : elapsedMs / 2) / 1000));
}
