/** Plans for a policy that asks for the `balance` objective. That is optional, so everything else comes first. */
import type { Decision } from '../../plugin/policy/policy.ts';
import type { Context } from '../context.ts';
import type { FixedStep } from '../dispatch/projection.ts';
import { withoutGatedStarts } from '../jobs/readiness.ts';
import type { MoveWindows } from './move-windows.ts';
import { type Conclusion, type FallbackOptions, planWithFallbacks, withResting } from './plan-with-fallbacks.ts';
import { type SchedulingSnapshot, taskOf } from './snapshot.ts';

/** Plans for the decision and, in a round that has nothing else to do, for the balance that it asks for. */
export async function planDecision(
  snapshot: SchedulingSnapshot,
  { balance, ...decision }: Decision,
  options: FallbackOptions,
): Promise<Conclusion> {
  const conclusion = await planWithFallbacks(snapshot, decision, options);
  if (!balance || conclusion.proposal || options.holdsOptionalMoves) return conclusion;
  const { planner, minGainRatio } = options;
  const { secondsPerPoint, ...terms } = balance;
  const isPriced = secondsPerPoint !== undefined && minGainRatio > 0;
  const priced = {
    ...terms,
    ...(isPriced && { secondsPerPoint: Math.min(1e9, Math.max(1e-3, secondsPerPoint / minGainRatio)) }),
  };
  // Cores that are set aside VM by VM are estimates, which drift. Balancing them would keep steady demand moving.
  const reserve = decision.reserve === 'vcpus' ? decision.reserve : undefined;
  const task = taskOf(snapshot, conclusion.shortfall?.policyAskedTooMuch ? {} : { ...decision, reserve }, new Map());
  const [cluster, goal] = [withResting(task.cluster, snapshot.resting), { ...task.goal, balance: priced }];
  const result = await planner(cluster, goal, { live: true, bestEffort: true });
  const plan = result.plan && withoutGatedStarts(result.plan, snapshot.gated);
  return plan?.actions.length ? { ...conclusion, proposal: { cluster, goal, plan } } : conclusion;
}

/** Balancing would only queue behind other migrations, on a cluster that they are about to change. */
export function waitingForMigrations(decision: Decision, fixed: readonly FixedStep[]): Decision {
  return fixed.some(({ step }) => step.kind === 'migrate') ? { ...decision, balance: undefined } : decision;
}

/** Keeps balancing from searching in vain at every round. */
export class BalancePacer {
  private readonly context: Context;
  private readonly moveWindows: MoveWindows;
  private notBeforeMs = -Infinity;

  constructor(context: Context, moveWindows: MoveWindows) {
    this.moveWindows = moveWindows;
    this.context = context;
  }

  /** Has `plan` plan for the decision, less its wish for balance while that has to wait. */
  async pace(
    decision: Decision,
    fixed: readonly FixedStep[],
    plan: (decision: Decision) => Promise<Conclusion>,
  ): Promise<Conclusion> {
    const { clock } = this.context;
    const waits = this.moveWindows.isClosed || clock.nowMs() < this.notBeforeMs;
    if (waits || !waitingForMigrations(decision, fixed).balance) return plan({ ...decision, balance: undefined });
    const conclusion = await plan(decision);
    // By then every VM that is resting now may move again.
    if (!conclusion.proposal) this.notBeforeMs = clock.nowMs() + this.context.settings().restSeconds * 1000;
    return conclusion;
  }
}
