/** Outside the operator's time windows, a VM migrates only if an overload, a rule or a job needs it to. */
import { secondsUntilClosed } from '../../core/lending.ts';
import { partsOf, type Rule } from '../../rules/catalogue.ts';
import type { Context } from '../context.ts';
import type { Approval } from '../dispatch/approval.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import { replaceableRows, vmOf } from '../dispatch/operations.ts';
import type { OperationTable } from '../dispatch/table.ts';
import { withPins } from '../vms/least-disturbance.ts';
import type { Planner } from './plan-with-fallbacks.ts';

const PINNED_BY = 'the windows for optional moves';
const LONGEST_LOOK_AHEAD_SECONDS = 60;

interface Parts {
  readonly table: OperationTable;
  readonly dispatcher: Dispatcher;
  readonly approval: Approval;
}

export class MoveWindows {
  private readonly context: Context;
  private readonly parts: Parts;
  private readonly epochMs: number;
  private wasClosed = false;

  /** `epochMs` is the date at which the clock reads zero. */
  constructor(context: Context, parts: Parts, epochMs = 0) {
    this.context = context;
    this.parts = parts;
    this.epochMs = epochMs;
  }

  /** A window counts as closed from the last round before its end, so that nothing starts after that end. */
  get isClosed(): boolean {
    const { moveWindows, intervalSeconds } = this.context.settings();
    if (!moveWindows) return false;
    const leaveWithinSeconds = Math.min(intervalSeconds, LONGEST_LOOK_AHEAD_SECONDS);
    const nowMs = this.epochMs + this.context.clock.nowMs();
    return secondsUntilClosed({ ...moveWindows, leaveWithinSeconds }, nowMs) < Infinity;
  }

  /**
   * As a window closes, the policy's migrations that have not started are taken back, but for those that a person
   * approved. The round then plans the needed ones again. True if a window has just opened.
   */
  review(): boolean {
    const { table, dispatcher, approval } = this.parts;
    const { isClosed, wasClosed } = this;
    this.wasClosed = isClosed;
    if (!isClosed || wasClosed) return wasClosed && !isClosed;
    const why = 'the window for optional moves has closed';
    for (const plan of table.plans.values()) {
      const rows = plan.record.origin === 'policy' ? replaceableRows(plan) : [];
      if (!rows.some(({ action }) => action.kind === 'migrate')) continue;
      if (!plan.isApproved) approval.withdraw(plan, why);
      else if (plan.record.decidedBy === 'auto') dispatcher.withdraw(plan, rows, why);
    }
    return false;
  }
}

const isOptional = (rule: Rule): boolean => 'traffic' in rule || Boolean(partsOf(rule).body.soft);

/** Preferences, traffic and soft rules still choose where a VM goes, but never that it goes. */
export function movingOnlyIfNeeded(planner: Planner): Planner {
  return async (cluster, goal, options) => {
    const freeing = (names: ReadonlySet<string | undefined>): typeof cluster =>
      withPins(cluster, ({ name }) => (names.has(name) ? undefined : PINNED_BY));
    const still = await planner(freeing(new Set()), goal, { ...options, bestEffort: false });
    if (still.outcome === 'planned') return still;
    const needed = { ...goal, preferences: [], rules: goal.rules?.filter((rule) => !isOptional(rule)) };
    const least = await planner(cluster, needed, options);
    if (!least.plan?.actions.length || (!goal.preferences?.length && !goal.rules?.some(isOptional))) return least;
    const movers = new Set(least.plan.actions.filter(({ kind }) => kind === 'migrate').map(vmOf));
    const steered = await planner(freeing(movers), goal, { ...options, bestEffort: false });
    return steered.outcome === 'planned' ? steered : least;
  };
}
