import type { Stage } from '../../core/plan.ts';
import type { Budget } from '../budget.ts';
import type { Incumbent } from '../incumbent.ts';
import { boundsByHost, type BoundProgress } from './by-host/tolls.ts';
import { branchAndBound, isSmallEnough } from './exact/branch-and-bound.ts';

/** The share of a stated budget that each of the dearer bounds may take from the search. */
const SHARE = 0.25;
/** What each may take when no limit is stated. A proof ends the search, but a narrower gap gives no better plan. */
const UNASKED_MS = 200;
/** What each may take then on a small cluster, where a proof is likely. */
const UNASKED_SMALL_MS = 700;

function* follow(
  progress: Iterable<BoundProgress>,
  stage: Stage,
  incumbent: Incumbent,
  budget: Budget,
): Generator<void, void> {
  const mostWork = SHARE * budget.iterationsLeft;
  const unaskedMs = isSmallEnough(incumbent) ? UNASKED_SMALL_MS : UNASKED_MS;
  const mostMs = budget.stopsEarly ? unaskedMs : SHARE * budget.remainingMs;
  let [spentMs, resumedMs] = [0, performance.now()];
  for (const { work, bound } of progress) {
    if (bound !== undefined) incumbent.raiseBound(bound, stage);
    spentMs += performance.now() - resumedMs;
    if (incumbent.settled || budget.expired || work > mostWork || spentMs > mostMs) return;
    yield;
    resumedMs = performance.now();
  }
}

/**
 * Raises the bound with the arguments that take more than linear time. It yields often, so that the thread can be shared.
 * With `maySearch`, it may also find plans.
 */
export function* tightenBound(incumbent: Incumbent, budget: Budget, maySearch = true): Generator<void, void> {
  if (incumbent.problem.objective !== 'cost' || incumbent.settled) return;
  yield* follow(boundsByHost(incumbent.problem), 'bound', incumbent, budget);
  if (!maySearch || incumbent.settled || !isSmallEnough(incumbent)) return;
  yield* follow(branchAndBound(incumbent), 'branch-and-bound', incumbent, budget);
}
