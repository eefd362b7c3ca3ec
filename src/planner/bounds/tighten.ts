import type { Budget } from '../budget.ts';
import type { Incumbent } from '../incumbent.ts';
import { boundsByHost } from './by-host/tolls.ts';

/** The share of a stated budget that the dearer bounds may take from the search. */
const SHARE = 0.3;
/** What they may take when no limit is stated. A proof ends the search, but a narrower gap gives no better plan. */
const UNASKED_MS = 250;

/** Raises the bound with the arguments that take more than linear time. It yields often, so that the thread can be shared. */
export function* tightenBound(incumbent: Incumbent, budget: Budget): Generator<void, void> {
  const { problem } = incumbent;
  if (problem.objective !== 'cost' || incumbent.settled) return;
  const mostWork = SHARE * budget.iterationsLeft;
  const mostMs = budget.stopsEarly ? UNASKED_MS : SHARE * budget.remainingMs;
  let [spentMs, resumedMs] = [0, performance.now()];
  for (const { work, bound } of boundsByHost(problem)) {
    if (bound !== undefined) incumbent.raiseBound(bound, 'bound');
    spentMs += performance.now() - resumedMs;
    if (incumbent.settled || budget.expired || work > mostWork || spentMs > mostMs) return;
    yield;
    resumedMs = performance.now();
  }
}
