import { costOf, makespanOf } from '../../core/plan.ts';
import { timeOf } from '../clock.ts';
import { type Context, Refusal } from '../context.ts';
import type { ActionRecord, PlanDraft, PlanRecord } from '../state/plan-record.ts';

/** Old plans are dropped once the history holds this many actions, however few plans that is. */
const MOST_ACTIONS_KEPT = 20_000;
const MOST_UNMET_KEPT = 100;

/** Every plan that is kept, ended or not. */
export class PlanHistory {
  private readonly context: Context;
  /** Oldest first. */
  private readonly records = new Map<number, PlanRecord>();
  private actionsKept = 0;
  private lastId = 0;

  constructor(context: Context) {
    this.context = context;
    for (const record of [...context.state.table('plans').values()].sort((a, b) => a.id - b.id)) this.keep(record);
  }

  /** Plans that are made from now on have higher numbers. */
  get newestId(): number {
    return this.lastId;
  }

  /** Newest first. */
  all(): PlanRecord[] {
    return [...this.records.values()].reverse();
  }

  get(id: number): PlanRecord {
    const record = this.records.get(id);
    if (!record) throw new Refusal(404, `there is no plan ${id}`);
    return record;
  }

  /** Numbers the plan. `jobOf` gives the job of each VM. It is durable once it has been stored. */
  create(draft: PlanDraft, state: PlanRecord['state'], jobOf: (vm: string) => string | undefined): PlanRecord {
    const { actions: steps, unmet = [], ...terms } = draft;
    const actions = steps.map(
      (step) =>
        Object.assign({}, step, { job: 'vm' in step ? jobOf(step.vm) : undefined, status: 'planned' }) as ActionRecord,
    );
    const counts = new Map<string, number>();
    for (const { kind } of actions) counts.set(kind, (counts.get(kind) ?? 0) + 1);
    const record: PlanRecord = {
      id: this.lastId + 1,
      state,
      summary: [...counts].map(([kind, count]) => `${count} ${kind}`).join(', '),
      status: 'feasible',
      cost: costOf(actions),
      lowerBound: 0,
      makespan: makespanOf(actions),
      cpuExceededInPassing: false,
      ...terms,
      actionCount: actions.length,
      actionsEnded: 0,
      proposedAt: timeOf(this.context.clock.nowMs()),
      actions,
      unmet: unmet.slice(0, MOST_UNMET_KEPT).map(({ rule, message }) => ({ rule, message })),
    };
    this.keep(record);
    return record;
  }

  store(record: PlanRecord): void {
    this.context.state.record(['plans', String(record.id), record]);
    this.announce(record);
  }

  close(record: PlanRecord, ending: Pick<PlanRecord, 'state' | 'message' | 'decidedBy'>): void {
    this.store(Object.assign(record, ending, { expiresAt: undefined, endedAt: timeOf(this.context.clock.nowMs()) }));
    this.prune();
  }

  announce(record: PlanRecord): void {
    const { id, state, origin, summary, decidedBy, message } = record;
    const fields = { plan: id, state, origin, actions: summary, by: decidedBy, reason: message };
    this.context.log[state === 'failed' ? 'warn' : 'info'](fields, 'plan');
    this.context.events.emit('plan', record);
  }

  private keep(record: PlanRecord): void {
    this.records.set(record.id, record);
    this.actionsKept += record.actionCount;
    this.lastId = record.id;
  }

  /** The newest stays, so that its number is never used again. */
  private prune(): void {
    const { history } = this.context.setup().limits;
    for (const { id, actionCount, endedAt } of this.records.values()) {
      if (id === this.lastId || (this.records.size <= history && this.actionsKept <= MOST_ACTIONS_KEPT)) return;
      if (endedAt === undefined) continue;
      this.records.delete(id);
      this.actionsKept -= actionCount;
      this.context.state.record(['plans', String(id)]);
    }
  }
}
