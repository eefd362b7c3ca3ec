import type { Cluster } from '../../core/cluster.ts';
import { timeOf } from '../clock.ts';
import { type Context, type Identity, Refusal } from '../context.ts';
import type { Proposal } from '../decide/plan-with-fallbacks.ts';
import type { Observer } from '../observe/observer.ts';
import type { PlanDraft, PlanRecord } from '../state/plan-record.ts';
import { markedVmsMovedBy } from '../vms/needs-approval.ts';
import type { Dispatcher } from './dispatcher.ts';
import {
  footprintOf,
  isOpen,
  type LivePlan,
  type OperationRow,
  overlap,
  placesOf,
  switchesOf,
  vmOf,
} from './operations.ts';
import type { FixedStep } from './projection.ts';
import type { OperationTable } from './table.ts';

/** A plan, and what it was made from. */
export interface Submission {
  readonly draft: PlanDraft;
  readonly proposal?: Proposal;
  readonly beside?: readonly FixedStep[];
}

export interface ApprovalOptions {
  readonly table: OperationTable;
  readonly dispatcher: Dispatcher;
  readonly observer: Observer;
  readonly jobOf: (vm: string) => string | undefined;
}

/** Two plans that do the same things are one to an operator, whatever their order and estimates. */
const signatureOf = ({ actions }: Pick<PlanDraft, 'actions'>): string =>
  String(actions.map((step) => JSON.stringify([step.kind, vmOf(step), placesOf(step)])).sort());

/** Lets plans into the table, and decides by the mode and the operators' word which are carried out. */
export class Approval {
  /** What observe mode would have done. It is in no table, and holds no room. */
  readonly advice = new Map<PlanRecord['origin'], PlanRecord>();
  private readonly context: Context;
  private readonly options: ApprovalOptions;
  private readonly expiries = new Map<LivePlan, () => void>();

  constructor(context: Context, options: ApprovalOptions) {
    this.context = context;
    this.options = options;
    context.events.on('planEnded', (plan) => this.stopWaiting(plan));
    context.events.on('operationEnded', ({ action, plan }) => {
      if (action.status !== 'done') this.withdrawFollowers(plan, 'did not go as planned');
    });
  }

  /** Oldest first. */
  get pending(): LivePlan[] {
    return [...this.expiries.keys()];
  }

  /** True if a plan that was entered after plan `sinceId` touches the draft's hosts or VMs, so that it must be made again. */
  isOvertaken(draft: PlanDraft, sinceId: number): boolean {
    const newer = [...this.options.table.plans.values()].filter(({ record }) => record.id > sinceId);
    const footprint = newer.length > 0 ? footprintOf(draft.actions) : undefined;
    return newer.some((plan) => overlap(footprint!, plan));
  }

  /** Carries the plan out on the word of `decidedBy` or, without that, has it await approval. */
  submit({ draft, proposal, beside = [] }: Submission, decidedBy?: string): LivePlan {
    const { table, dispatcher, jobOf } = this.options;
    const { clock } = this.context;
    const plan = table.add(draft, jobOf, beside, proposal);
    const heeded = new Set(beside.map(({ row }) => row?.plan));
    // A checkpoint leaves each VM where it was. A plan that only shares hosts with this one is left to its rechecks.
    for (const other of draft.origin === 'checkpoint' ? [] : this.pending)
      if (!heeded.has(other) && [...plan.vms].some((vm) => other.vms.has(vm)))
        this.withdraw(other, `plan ${plan.record.id} has taken its place`);
    const needsPerson = decidedBy === 'auto' && markedVmsMovedBy(draft, this.options.observer.latest).length > 0;
    if (decidedBy !== undefined && !needsPerson) dispatcher.begin(plan, decidedBy);
    else {
      const { planLifetimeMs } = this.context.setup();
      this.expiries.set(
        plan,
        clock.after(planLifetimeMs, () => this.withdraw(plan, 'nobody approved it in time')),
      );
      table.history.store(Object.assign(plan.record, { expiresAt: timeOf(clock.nowMs() + planLifetimeMs) }));
    }
    return plan;
  }

  /** Shows what would be done. `why` says what became of the earlier advice, if it differs. */
  advise(
    origin: PlanRecord['origin'],
    draft?: PlanDraft,
    why = draft ? 'other advice took its place' : 'there is nothing to do any more',
  ): void {
    const { history } = this.options.table;
    const shown = this.advice.get(origin);
    if (draft && shown && signatureOf(draft) === signatureOf(shown)) return;
    if (shown) history.close(shown, { state: 'stale', message: why });
    if (!draft) return void this.advice.delete(origin);
    this.advice.set(origin, history.create(draft, 'advisory', this.options.jobOf));
    history.store(this.advice.get(origin)!);
  }

  /** Drops every plan that awaits approval, and all advice. */
  withdrawAll(why: string): void {
    for (const origin of this.advice.keys()) this.advise(origin, undefined, why);
    this.withdrawWhere(() => true, why);
  }

  async approve(id: number, who: Identity): Promise<void> {
    const { state, clock, history } = this.context;
    const { observer, dispatcher } = this.options;
    this.pendingPlan(id);
    await observer.fresh();
    const plan = this.pendingPlan(id);
    const { hosts = [], choices } = plan.record.maintenance ?? {};
    // The store is tried first, so that an approval that could not be kept changes nothing.
    await state.commit(['singles', 'version', state.single('version')]);
    this.stopWaiting(this.pendingPlan(id));
    for (const host of hosts) {
      const before = state.table('drains').get(host);
      state.record([
        'drains',
        host,
        { ...before, by: who.name, atMs: before?.atMs ?? Math.floor(clock.nowMs()), choices },
      ]);
      if (!before)
        history.note('info', { kind: 'maintenance', host, message: `${who.name} put ${host} in maintenance` });
    }
    if (hosts.length > 0) this.forgetRejectedMoves();
    dispatcher.begin(plan, who.name);
    await state.commit();
  }

  async reject(id: number, who: Identity): Promise<void> {
    const plan = this.pendingPlan(id);
    this.remember(plan, `plan ${id} was rejected`);
    this.close(plan, { state: 'rejected', decidedBy: who.name });
    await this.context.state.commit();
  }

  /** Without `cancel`, what is under way runs to its end. */
  async abort(id: number, who: Identity, cancel: boolean): Promise<void> {
    const { table, dispatcher } = this.options;
    const { state } = table.history.get(id);
    const plan = table.plans.get(id);
    if (state === 'pending') return this.reject(id, who);
    if (!plan) throw new Refusal(409, `plan ${id} is ${state}, not executing`);
    this.remember(plan, `plan ${id} was aborted`);
    dispatcher.abort(plan, `${who.name} aborted it`, cancel);
    await this.context.state.commit();
  }

  /** Drops a plan that awaits approval, and has the loop plan again. */
  withdraw(plan: LivePlan, message: string): void {
    if (this.expiries.has(plan)) this.close(plan, { state: 'stale', message });
  }

  /** Takes back these rows of an approved plan. One that awaits approval goes whole. */
  withdrawRows(plan: LivePlan, rows: readonly OperationRow[], why: string): void {
    if (plan.isApproved) this.options.dispatcher.withdraw(plan, rows, why);
    else this.withdraw(plan, why);
  }

  withdrawWhere(isOutdated: (plan: LivePlan) => boolean, message: string): void {
    for (const plan of this.pending) if (isOutdated(plan)) this.withdraw(plan, message);
  }

  /** An operator who changes rules or drains a host asks for moves anew. */
  forgetRejectedMoves(): void {
    const { state } = this.context;
    for (const table of ['rejectedMoves', 'rejectedPower'] as const)
      for (const name of state.table(table).keys()) state.record([table, name]);
  }

  /** So does one who changes a job. */
  forgetRejectedJob(job: string): void {
    const { state } = this.context;
    if (state.table('rejectedJobs').has(job)) state.record(['rejectedJobs', job]);
  }

  /** The cluster without the moves that were turned down, and when the first rejection lapses. */
  withoutRejected(cluster: Cluster): { cluster: Cluster; lapseAtMs: number } {
    const { state } = this.context;
    const [rejectedMoves, rejectedPower] = [state.table('rejectedMoves'), state.table('rejectedPower')];
    let lapseAtMs = Infinity;
    for (const table of ['rejectedJobs', 'rejectedMoves', 'rejectedPower'] as const) {
      for (const [name, { untilMs }] of state.table(table)) {
        if (untilMs <= this.context.clock.nowMs()) state.record([table, name]);
        else lapseAtMs = Math.min(lapseAtMs, untilMs);
      }
    }
    if (rejectedMoves.size + rejectedPower.size === 0) return { cluster, lapseAtMs };
    const hosts = cluster.hosts.map((host) => (rejectedPower.has(host.name) ? { ...host, powerControl: false } : host));
    const vms = cluster.vms.map((vm) =>
      rejectedMoves.has(vm.name) ? { ...vm, frozen: rejectedMoves.get(vm.name)!.reason } : vm,
    );
    return { cluster: { ...cluster, hosts, vms }, lapseAtMs };
  }

  /** What is turned down is what the plan is for, wherever it would have sent the VMs. */
  private remember(plan: LivePlan, verdict: string): void {
    const { origin } = plan.record;
    if (!['policy', 'drain', 'restart'].includes(origin) && !(plan.record.maintenance && plan.isApproved)) return;
    const untilMs = this.context.clock.nowMs() + this.context.setup().planLifetimeMs;
    const rejection = {
      reason: `${verdict}, and is not proposed again before ${timeOf(untilMs)}`,
      untilMs,
      wasAborted: plan.isApproved,
    };
    const { state } = this.context;
    const switches = switchesOf(plan);
    for (const [job, rows] of switches) if (rows.some(isOpen)) state.record(['rejectedJobs', job, rejection]);
    for (const { action } of plan.rows.filter(isOpen)) {
      if (!('vm' in action)) state.record(['rejectedPower', action.host, rejection]);
      else if (!switches.has(action.job!)) state.record(['rejectedMoves', action.vm, rejection]);
    }
  }

  private close(plan: LivePlan, ending: Pick<PlanRecord, 'state' | 'message' | 'decidedBy'>): void {
    this.options.table.close(plan, ending);
    this.withdrawFollowers(plan, `is ${ending.state}`);
    this.context.wake();
  }

  private withdrawFollowers(plan: LivePlan, fate: string): void {
    const follows = ({ rows }: LivePlan): boolean =>
      rows.some(({ prerequisites }) => prerequisites.some((each) => each.rows.some((row) => row.plan === plan)));
    this.withdrawWhere(follows, `it followed plan ${plan.record.id}, which ${fate}`);
  }

  private stopWaiting(plan: LivePlan): void {
    this.expiries.get(plan)?.();
    this.expiries.delete(plan);
  }

  private pendingPlan(id: number): LivePlan {
    const { state, message } = this.options.table.history.get(id);
    const plan = this.options.table.plans.get(id);
    if (plan && this.expiries.has(plan)) return plan;
    const why = state === 'advisory' ? 'the mode is observe' : message;
    throw new Refusal(409, `plan ${id} is ${state}, not pending${why === undefined ? '' : `: ${why}`}`);
  }
}
