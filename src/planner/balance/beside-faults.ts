import { checkPlan } from '../../check/check-plan.ts';
import type { Problem } from '../../core/problem.ts';
import type { Random } from '../../core/random.ts';
import { BestPlan, type CheckedPlan } from '../best-plan.ts';
import type { Budget } from '../budget.ts';
import { Balancer } from './balancer.ts';
import { hostsSwitchedBy, withPowerSettled } from './end-states.ts';
import { balanceInRounds } from './rounds.ts';

/** Balances on from a partial plan, so that one fault with no cure does not leave the whole cluster lopsided. */
export function* balanceBesideFaults(
  problem: Problem,
  partial: CheckedPlan,
  budget: Budget,
  random: Random,
): Generator<void, CheckedPlan> {
  const plans = new BestPlan(problem, checkPlan(problem, partial.graph).length, partial);
  const settled = withPowerSettled(problem, hostsSwitchedBy(partial.steps));
  yield* balanceInRounds(new Balancer(settled, partial.steps, random, { bestEffort: true }), plans, budget);
  return plans.best!;
}
