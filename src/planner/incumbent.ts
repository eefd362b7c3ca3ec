import type { Stage } from '../core/plan.ts';
import type { Problem, Step } from '../core/problem.ts';
import { BestPlan, type OfferOutcome } from './best-plan.ts';
import type { Progress } from './options.ts';

export type { CheckedPlan } from './best-plan.ts';

/** The best plan and the best bound so far, which the planner's stages share. It holds only checked plans. */
export class Incumbent extends BestPlan {
  /** Infinity once the goal is proved impossible. */
  lowerBound = 0;
  boundBy: Stage = 'bound';
  private readonly onProgress: ((progress: Progress) => void) | undefined;

  constructor(problem: Problem, onProgress?: (progress: Progress) => void) {
    super(problem);
    this.onProgress = onProgress;
  }

  /** True when the best plan is proved optimal, or the goal impossible. */
  override get settled(): boolean {
    return (this.best?.score ?? Infinity) <= this.lowerBound;
  }

  override offer(steps: readonly Step[], foundBy: Stage): OfferOutcome {
    const outcome = super.offer(steps, foundBy);
    if (outcome === 'kept') this.report(foundBy);
    return outcome;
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
