import { checkPlan } from '../check/check-plan.ts';
import { costOf, type ActionGraph, type Stage } from '../core/plan.ts';
import type { Problem, Step } from '../core/problem.ts';
import { scoreOf } from '../core/score.ts';
import { buildGraph } from './graph.ts';
import type { Progress } from './options.ts';

export interface CheckedPlan {
  readonly steps: readonly Step[];
  readonly graph: ActionGraph;
  readonly score: number;
  readonly cost: number;
  readonly foundBy: Stage;
}

/** The best plan and the best bound so far, which the planner's stages share. It holds only checked plans. */
export class Incumbent {
  best: CheckedPlan | undefined;
  /** Infinity once the goal is proved impossible. */
  lowerBound = 0;
  boundBy: Stage = 'bound';
  readonly problem: Problem;
  private readonly onProgress: ((progress: Progress) => void) | undefined;

  constructor(problem: Problem, onProgress?: (progress: Progress) => void) {
    this.problem = problem;
    this.onProgress = onProgress;
  }

  /** True when the best plan is proved optimal, or the goal impossible. */
  get settled(): boolean {
    return (this.best?.score ?? Infinity) <= this.lowerBound;
  }

  /** Keeps the steps if they beat the best plan and the checker accepts them. */
  offer(steps: readonly Step[], foundBy: Stage): 'kept' | 'no better' | 'invalid' {
    const score = scoreOf(this.problem, steps);
    const cost = costOf(steps);
    if (this.best && (score - this.best.score || cost - this.best.cost) >= 0) return 'no better';
    const graph = buildGraph(this.problem, steps);
    if (checkPlan(this.problem, graph, { anyWillDo: true }).length > 0) return 'invalid';
    this.best = { steps, graph, score, cost, foundBy };
    this.report(foundBy);
    return 'kept';
  }

  /** `bound` must hold for the whole problem: never one from pruned candidates, a short horizon or a neighbourhood. */
  raiseBound(bound: number, provedBy: Stage): void {
    if (bound <= this.lowerBound) return;
    this.lowerBound = bound;
    this.boundBy = provedBy;
    this.report(provedBy);
  }

  private report(stage: Stage): void {
    this.onProgress?.({ stage, score: this.best?.score, lowerBound: this.lowerBound });
  }
}
