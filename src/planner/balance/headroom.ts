/** Among plans that score and cost the same, the planner takes the one that leaves the hosts most even. */
import { checkPlan } from '../../check/check-plan.ts';
import type { Problem } from '../../core/problem.ts';
import { Random } from '../../core/random.ts';
import { BestPlan, type CheckedPlan } from '../best-plan.ts';
import type { Budget } from '../budget.ts';
import { Balancer } from './balancer.ts';

/** A sweep has this many tries for each arrival. They end with one that changes nothing, or at the most tries. */
const TRIES_PER_ARRIVAL = 30;
const FEWEST_TRIES = 100;
const MOST_TRIES = 30_000;
const MOST_MS = 60;
const SLICE = 100;
/** Timing the whole plan at every change repeats its cost exactly, and is quick enough for so many actions. */
const MOST_EXACT_ACTIONS = 60;
/** Past this size, checking a second plan would take a large part of the planning. */
const MOST_VMS = 15_000;

/** Sends the VMs that arrive somewhere to roomier hosts, as far as that costs nothing. */
export function* withHeadroom(
  problem: Problem,
  plan: CheckedPlan,
  budget: Budget,
  bestEffort = false,
): Generator<void, CheckedPlan> {
  const arrivals = plan.steps.filter(({ kind }) => kind === 'migrate' || kind === 'start' || kind === 'resume').length;
  const isSpared = budget.work?.iterations === 0 || budget.signal?.aborted === true || budget.overdue;
  if (arrivals === 0 || isSpared || problem.objective === 'balance' || problem.origin.length > MOST_VMS) return plan;
  const balancer = new Balancer(problem, plan.steps, new Random(0), { atNoCost: true, bestEffort });
  if (!balancer.hasChoices) return plan;
  balancer.adopt(plan.steps, plan.steps.length <= MOST_EXACT_ACTIONS);
  const sweep = FEWEST_TRIES + TRIES_PER_ARRIVAL * arrivals;
  const endMs = budget.work ? Infinity : performance.now() + MOST_MS;
  for (let done = 0, last = sweep; done < Math.min(last, MOST_TRIES); done += SLICE) {
    const { changes } = balancer;
    balancer.anneal(SLICE, 0);
    if (balancer.changes > changes) last = done + sweep;
    // A small plan is always finished, so that it does not depend on the machine's load.
    if (plan.steps.length > MOST_EXACT_ACTIONS && performance.now() > endMs) break;
    yield;
  }
  const steps = balancer.changes > 0 && balancer.candidate.steps();
  if (!steps) return plan;
  const plans = new BestPlan(problem, bestEffort ? checkPlan(problem, plan.graph).length : 0, plan);
  plans.keepIf(({ score, cost }) => score <= plan.score && cost <= plan.cost, steps, plan.foundBy);
  return plans.best!;
}
