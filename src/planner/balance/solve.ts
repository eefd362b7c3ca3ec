/** Planning for the `balance` objective: any plan that meets the goal, made as even as it can be. */
import { bentRules } from '../../check/bent-rules.ts';
import { maxMovesOf } from '../../core/balance.ts';
import { isSoftRule } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { Random } from '../../core/random.ts';
import { lowerBoundOf } from '../bounds/lower-bound.ts';
import type { Budget } from '../budget.ts';
import { domainsOf } from '../problem/domains.ts';
import { withDemands } from '../explain/demands.ts';
import { Incumbent } from '../incumbent.ts';
import type { Explanation, PlanOptions, Progress } from '../options.ts';
import { quickVerdict } from '../quick-plan.ts';
import { share, solve } from '../solve.ts';
import { Balancer } from './balancer.ts';
import { hostsSwitchedBy, withPowerSettled } from './end-states.ts';
import { enumerateEndStates } from './enumerate.ts';
import { balanceInRounds } from './rounds.ts';

/** Enumerating is quicker when few end states beat the known plan, so a descent of so many tries comes first. */
const DESCENT = 2000;
const SOFT_RULES_SHARE = 0.3;
const ENUMERATION_SHARE = 0.5;

/** The problem of meeting the goal alone: in the fewest migrations, if they are limited. */
function goalOf(problem: Problem): Problem {
  const objective = maxMovesOf(problem) < Infinity ? 'migrations' : 'cost';
  return withDemands({ ...problem, objective }, () => true);
}

/** Searches only until it has a plan within the limit on moves, or a proof that there is none. */
async function meetGoal(problem: Problem, budget: Budget, options: PlanOptions, patience: number): Promise<Incumbent> {
  const maxMoves = maxMovesOf(problem);
  const enough = new AbortController();
  const onProgress = ({ score = Infinity, lowerBound }: Progress): void => {
    if ((score < Infinity && score <= maxMoves) || (lowerBound > maxMoves && lowerBound < Infinity)) enough.abort();
  };
  return solve(goalOf(problem), budget.portion(patience, enough.signal), { ...options, onProgress });
}

export async function solveBalance(
  problem: Problem,
  budget: Budget,
  options: PlanOptions,
  patience: number,
): Promise<Incumbent> {
  const result = new Incumbent(problem);
  const goal = await meetGoal(problem, budget, options, patience);
  if (goal.lowerBound === Infinity || goal.lowerBound > maxMovesOf(problem)) result.raiseBound(Infinity, goal.boundBy);
  if (!goal.best || result.offer(goal.best.steps, goal.best.foundBy) !== 'kept') return result;

  if (problem.primitives.some(isSoftRule) && bentRules(problem, goal.best.graph).length > 0) {
    // Keeping a soft rule may take a chain of evictions or another host, which only the ordinary search finds.
    const kept = await solve({ ...problem, objective: 'cost' }, budget.portion(SOFT_RULES_SHARE), {
      ...options,
      onProgress: undefined,
    });
    if (kept.best) result.offer(kept.best.steps, kept.best.foundBy);
  }
  const { steps, graph, foundBy } = result.best!;
  const switched = hostsSwitchedBy(steps);
  const domains = domainsOf(problem);
  const { wantedOn, wantedOff } = domains;
  const hasSpare = problem.cluster.hosts.some(
    ({ state }, host) => state === 'offline' && !wantedOn.has(host) && domains.mayHoldVms(host),
  );
  // Where the goal left a choice of hosts to switch, another choice might have been more even. And a spare host might
  // mend a soft rule that is still bent.
  const isWhole =
    switched.every((host) => wantedOn.has(host) || wantedOff.has(host)) &&
    !(hasSpare && bentRules(problem, graph).length > 0);
  const report = (progress: Progress): void =>
    options.onProgress?.(isWhole ? progress : { ...progress, lowerBound: 0 });
  const incumbent = new Incumbent(withPowerSettled(problem, switched), report);
  incumbent.offer(steps, foundBy);
  await improve(incumbent, budget, options);
  result.offer(incumbent.best!.steps, incumbent.best!.foundBy);
  if (isWhole) result.raiseBound(incumbent.lowerBound, incumbent.boundBy);
  return result;
}

async function improve(incumbent: Incumbent, budget: Budget, options: PlanOptions): Promise<void> {
  const { problem } = incumbent;
  const { engine = 'auto', seed = 0 } = options;
  const newBalancer = (): Balancer => new Balancer(problem, incumbent.best!.steps, new Random(seed));
  const useModels = async (): Promise<void> => {
    if (engine === 'search' || incumbent.settled || budget.expired || budget.solvesLeft === 0) return;
    await (await import('./models.ts')).balanceWithModels(incumbent, newBalancer, budget, options);
  };
  if (engine === 'minizinc') return useModels();
  if (budget.overdue) return;
  const balancer = newBalancer();
  if (balancer.hasChoices && budget.iterationsLeft > 0) {
    balancer.adopt(incumbent.best!.steps);
    balancer.anneal(DESCENT, 0);
    const steps = balancer.changes > 0 && balancer.candidate.steps();
    if (steps) incumbent.offer(steps, 'local-search');
  }
  if (
    !budget.expired &&
    (await share(enumerateEndStates(balancer, incumbent, budget.portion(ENUMERATION_SHARE)))) &&
    incumbent.settled
  )
    return;
  const rounds = share(balanceInRounds(balancer, incumbent, budget));
  if (budget.work || budget.stopsEarly) await rounds;
  await Promise.all([rounds, useModels()]);
}

/** Says so if it is the limit on moves that rules out every plan. Otherwise it gives the problem to explain. */
export function explainLimit(problem: Problem, budget: Budget): Explanation | Problem {
  const goal = goalOf(problem);
  const maxMoves = maxMovesOf(problem);
  const verdict = maxMoves < Infinity ? quickVerdict(goal, budget) : undefined;
  const least = maxMoves < Infinity && verdict !== 'impossible' ? lowerBoundOf(goal) : 0;
  if (typeof verdict !== 'object' && (least <= maxMoves || least === Infinity)) return goal;
  const needs = least > maxMoves ? `the rules and capacities take at least ${least} migrations` : 'more are needed';
  return {
    summary: `maxMoves(${maxMoves}) allows too few moves: ${needs}`,
    rules: [`maxMoves(${maxMoves})`],
    vms: [],
    minimal: false,
    causes: [],
    remedies: typeof verdict === 'object' ? [`allow ${verdict.score} moves`] : [],
  };
}
