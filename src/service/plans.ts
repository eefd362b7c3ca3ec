import type { Proposal } from '../controller/deliberation.ts';
import type { Execution, ExecutionEvent } from '../controller/execution.ts';
import type { Vm, VmState } from '../core/cluster.ts';
import type { Action } from '../core/plan.ts';
import { type Context, Refusal } from './context.ts';
import type { Change } from './store/records.ts';
import { type ActionView, type PlanDetailView, type PlanView, timeOf } from './views.ts';

/** Old plans are dropped once the history holds this many actions, however few plans that is. */
const MOST_ACTIONS_KEPT = 20_000;
const MOST_UNMET_KEPT = 100;

export interface LivePlan {
  /** A working copy, changed in place. It is stored when the plan changes state; the journal covers the rest. */
  readonly record: PlanDetailView;
  readonly proposal: Proposal;
  readonly wanted: ReadonlyMap<string, VmState>;
  readonly vms: ReadonlyMap<string, Vm>;
  readonly actions: ReadonlyMap<string, ActionView>;
}

export function summaryOf({ actions: _actions, unmet: _unmet, ...summary }: PlanDetailView): PlanView {
  return summary;
}

function actionViewOf(action: Action, vms: ReadonlyMap<string, Vm>): ActionView {
  const { id, kind, start, end, after, reason } = action;
  const { vm, host, from, to } = action as Partial<Record<'vm' | 'host' | 'from' | 'to', string>>;
  const job = vm === undefined ? undefined : vms.get(vm)?.job;
  return { id, kind, vm, job, host, from, to, start, end, after: [...after], reason, status: 'planned' };
}

/** The present plan and the history. */
export class Plans {
  current?: LivePlan;
  /** Newest first. */
  private readonly stored: () => readonly PlanDetailView[];
  private readonly context: Context;
  private lastId: number;

  constructor(context: Context) {
    this.context = context;
    this.stored = context.state.derive('plans', (plans) => [...plans.values()].sort((a, b) => b.id - a.id));
    this.lastId = this.stored()[0]?.id ?? 0;
  }

  all(): PlanDetailView[] {
    const live = this.current?.record;
    return this.stored().map((plan) => (plan.id === live?.id ? live : plan));
  }

  get(id: number): PlanDetailView {
    const plan =
      this.current?.record.id === id ? this.current.record : this.context.state.table('plans').get(String(id));
    if (!plan) throw new Refusal(404, `there is no plan ${id}`);
    return plan;
  }

  unfinished(): PlanDetailView[] {
    return this.stored().filter(({ id, endedAt }) => endedAt === undefined && id !== this.current?.record.id);
  }

  /** The plan is current from the call on, and durable once it resolves. */
  async open(proposal: Proposal, fields: Pick<PlanView, 'state'> & Partial<PlanView>): Promise<LivePlan> {
    const { plan, cluster, goal } = proposal;
    const { status, cost, lowerBound, makespan, cpuExceededInPassing } = plan;
    const vms = new Map(cluster.vms.map((vm) => [vm.name, vm]));
    const actions = plan.actions.map((action) => actionViewOf(action, vms));
    const counts = new Map<string, number>();
    for (const { kind } of actions) counts.set(kind, (counts.get(kind) ?? 0) + 1);
    const record: PlanDetailView = {
      id: ++this.lastId,
      summary: [...counts].map(([kind, count]) => `${count} ${kind}`).join(', '),
      status,
      cost,
      lowerBound,
      makespan,
      cpuExceededInPassing,
      actionCount: actions.length,
      actionsEnded: 0,
      proposedAt: timeOf(this.context.clock.nowMs()),
      ...fields,
      actions,
      unmet: plan.unmet.slice(0, MOST_UNMET_KEPT).map(({ rule, message }) => ({ rule, message })),
    };
    const wanted = new Map(Object.entries(goal.jobs ?? {}));
    const live = { record, proposal, wanted, vms, actions: new Map(actions.map((action) => [action.id, action])) };
    this.current = live;
    await this.store(record).catch((error: unknown) => {
      this.current = undefined;
      throw error;
    });
    return live;
  }

  /** Changes the present plan. If that cannot be stored, nothing changes. */
  async update(fields: Partial<PlanView>): Promise<void> {
    const { record } = this.current!;
    const before = Object.fromEntries(Object.keys(fields).map((key) => [key, record[key as keyof PlanView]]));
    await this.store(Object.assign(record, fields)).catch((error: unknown) => {
      Object.assign(record, before);
      throw error;
    });
  }

  /** Ends the present plan. If that cannot be stored, it stays unfinished in the store until recovery closes it. */
  close(fields: Pick<PlanView, 'state'> & Partial<PlanView>): Promise<void> {
    const { record } = this.current!;
    this.current = undefined;
    return this.store({ ...record, ...fields, expiresAt: undefined, endedAt: timeOf(this.context.clock.nowMs()) });
  }

  conclude({ status, refusal, results }: Execution): Promise<void> {
    const trouble =
      results.find((result) => result.status === 'failed') ?? results.find(({ message }) => message !== undefined);
    return this.close({ state: status === 'refused' ? 'stopped' : status, message: refusal ?? trouble?.message });
  }

  note(event: ExecutionEvent): void {
    const { record, actions } = this.current!;
    const action = actions.get((event.type === 'ended' ? event.result : event).action.id)!;
    const now = timeOf(this.context.clock.nowMs());
    if (event.type === 'started') Object.assign(action, { status: 'running', startedAt: now });
    else if (event.type === 'progress') action.progress = +event.fraction.toFixed(3);
    else {
      const { status, message } = event.result;
      Object.assign(action, { status, message, endedAt: now, progress: undefined });
      record.actionsEnded++;
      const { id, kind, vm, host, from, to } = action;
      const fields = { plan: record.id, action: id, kind, vm, host, from, to, status, reason: message };
      this.context.log[status === 'failed' ? 'warn' : 'info'](fields, 'action ended');
    }
    this.context.emit({ type: 'action', data: { plan: record.id, ...action } });
  }

  async store(plan: PlanDetailView): Promise<void> {
    const { state, log } = this.context;
    const summary = summaryOf(plan);
    await state.commit(['plans', String(plan.id), { ...plan }]);
    log.info(
      { plan: plan.id, state: summary.state, actions: plan.summary, by: plan.decidedBy, reason: plan.message },
      'plan',
    );
    this.context.emit({ type: 'plan', data: summary });

    const { history } = this.context.setup().limits;
    let actions = 0;
    const old = this.stored().filter(
      ({ actionCount }, at) => ((actions += actionCount) > MOST_ACTIONS_KEPT || at >= history) && at > 0,
    );
    // What stays for now goes with the next plan.
    state.commitEach(old.map(({ id }): Change => ['plans', String(id)])).catch(() => {});
  }
}
