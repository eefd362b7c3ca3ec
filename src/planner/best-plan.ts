import { checkPlan } from '../check/check-plan.ts';
import { costOf, type ActionGraph, type Stage } from '../core/plan.ts';
import type { Problem, Step } from '../core/problem.ts';
import { scoreOf } from '../core/score.ts';
import { buildGraph } from './graph/graph.ts';

interface Price {
  readonly score: number;
  readonly cost: number;
}

export interface CheckedPlan extends Price {
  readonly steps: readonly Step[];
  readonly graph: ActionGraph;
  readonly foundBy: Stage;
}

export type OfferOutcome = 'kept' | 'no better' | 'invalid';

const isCheaper = (offered: Price, best: Price): boolean =>
  (offered.score - best.score || offered.cost - best.cost) < 0;

/** Holds the best plan that it has been offered. Every plan passes the checker on its way in. */
export class BestPlan {
  best: CheckedPlan | undefined;
  readonly problem: Problem;
  private readonly mostUnmet: number;

  /** A plan may leave up to `mostUnmet` violations at its end. It may never have an unsafe step. */
  constructor(problem: Problem, mostUnmet = 0, best?: CheckedPlan) {
    this.problem = problem;
    this.mostUnmet = mostUnmet;
    this.best = best;
  }

  /** With no bound, nothing tells that a plan is as good as it gets. */
  get settled(): boolean {
    return false;
  }

  /** Keeps the steps if they beat the best plan, by score and then by cost, and the checker accepts them. */
  offer(steps: readonly Step[], foundBy: Stage, _worth?: number): OfferOutcome {
    return this.keepIf(isCheaper, steps, foundBy);
  }

  /** The same, for another idea of what beats the best plan. */
  keepIf(beats: (offered: Price, best: Price) => boolean, steps: readonly Step[], foundBy: Stage): OfferOutcome {
    const { problem, mostUnmet } = this;
    const price = { score: scoreOf(problem, steps), cost: costOf(steps) };
    if (this.best && !beats(price, this.best)) return 'no better';
    const graph = buildGraph(problem, steps);
    const violations = checkPlan(problem, graph, { anyWillDo: mostUnmet === 0 });
    if (violations.length > mostUnmet || violations.some(({ when }) => when === 'during')) return 'invalid';
    this.best = { steps, graph, ...price, foundBy };
    return 'kept';
  }
}
