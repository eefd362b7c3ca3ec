import { checkPlan } from '../../check/check-plan.ts';
import { costOf } from '../../core/plan.ts';
import type { Problem } from '../../core/problem.ts';
import type { Random } from '../../core/random.ts';
import { scoreOf } from '../../core/score.ts';
import type { Budget } from '../budget.ts';
import { buildGraph } from '../graph.ts';
import type { CheckedPlan } from '../incumbent.ts';
import type { Judge } from '../search/local-search.ts';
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
  const tolerated = checkPlan(problem, partial.graph).length;
  let best = partial;
  const judge: Judge = {
    settled: false,
    get best() {
      return best;
    },
    offer(steps, foundBy) {
      const [score, cost] = [scoreOf(problem, steps), costOf(steps)];
      if ((score - best.score || cost - best.cost) >= 0) return 'no better';
      const graph = buildGraph(problem, steps);
      const faults = checkPlan(problem, graph);
      if (faults.length > tolerated || faults.some(({ when }) => when === 'during')) return 'invalid';
      best = { steps, graph, score, cost, foundBy };
      return 'kept';
    },
  };
  const settled = withPowerSettled(problem, hostsSwitchedBy(partial.steps));
  yield* balanceInRounds(new Balancer(settled, partial.steps, random, { bestEffort: true }), judge, budget);
  return best;
}
