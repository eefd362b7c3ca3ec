import type { Budget } from '../budget.ts';
import type { Judge, Search } from '../search/local-search.ts';
import type { Balancer } from './balancer.ts';

const SLICE = 1024;
/** A try here takes a small part of the time that one of the local search does, and counts as such in a work budget. */
const TRIES_PER_ITERATION = 8;
/** The first round only descends, with this many tries for each host. Each round is this many times longer. */
const FIRST_ROUND = 300;
const ROUND_GROWTH = 3;
const HOT = 0.7;
const COLD = 0.07;
/** In this last share of a round the temperature falls to nothing. */
const QUENCH = 0.1;
/** With no stated limit the search makes so many tries for each host, and at least so many, within this time. */
const SPELL = { triesPerHost: 30_000, fewestTries: 500_000, mostMs: 6000 };
/** It has stalled once so many rounds in a row, of at least so many tries for each host, have gained nothing. */
const STALLED = { rounds: 2, triesPerHost: 2000 };

/** Anneals from the judge's best plan in rounds that grow, until the budget is spent or they have stopped gaining. */
export function* balanceInRounds(balancer: Balancer, judge: Judge, whole: Budget): Search {
  if (!balancer.hasChoices) return;
  let triesLeft = whole.stopsEarly ? Math.max(SPELL.fewestTries, SPELL.triesPerHost * balancer.hostCount) : Infinity;
  const budget = whole.stopsEarly ? whole.portion(Math.min(1, SPELL.mostMs / whole.remainingMs)) : whole;
  // A proof is of the score alone, so the search goes on while it still lowers the cost.
  const mayStall = (): boolean => whole.stopsEarly || whole.work !== undefined || judge.settled;
  let [triesPerMs, submitMs, failures] = [Infinity, 0, 0];
  let [length, isProved] = [FIRST_ROUND, judge.settled];
  const goesOn = (): boolean =>
    isProved === judge.settled && !budget.expired && budget.iterationsLeft > 0 && triesLeft > 0;

  for (; goesOn() && budget.remainingMs > 2 * submitMs; length *= ROUND_GROWTH) {
    balancer.adopt(judge.best!.steps);
    const allowedMs = budget.work ? Infinity : budget.remainingMs - submitMs;
    const allowedTries = Math.min(triesLeft, budget.iterationsLeft * TRIES_PER_ITERATION);
    const wanted = length * balancer.hostCount;
    // A round that is cut short while hot gains nothing, so the last one takes all that is left.
    const isLast = Math.min(allowedTries, allowedMs * triesPerMs) < wanted * (1 + ROUND_GROWTH);
    const tries = isLast ? allowedTries : wanted;
    const [begunMs, changes] = [performance.now(), balancer.changes];
    let done = 0;
    for (let cooled = 0; cooled < 1 && goesOn();) {
      const heat = length === FIRST_ROUND ? 0 : HOT * (COLD / HOT) ** cooled * Math.min(1, (1 - cooled) / QUENCH);
      const slice = Math.ceil(Math.min(SLICE, tries / 32));
      balancer.anneal(slice, heat);
      budget.spendIterations(slice / TRIES_PER_ITERATION);
      done += slice;
      triesLeft -= slice;
      cooled = Math.max(done / tries, (performance.now() - begunMs) / allowedMs);
      yield;
    }
    const endedMs = performance.now();
    triesPerMs = done / (endedMs - begunMs);
    const { candidate } = balancer;
    const steps = balancer.changes > changes ? candidate.steps() : judge.best!.steps;
    const verdict = steps ? judge.offer(steps, 'local-search', candidate.worth) : 'invalid';
    submitMs = Math.max(submitMs, budget.work ? 0 : performance.now() - endedMs);
    if (verdict === 'invalid') balancer.takeMoreCare();
    // What was refused is tried again at the same length, with more care.
    if (verdict === 'invalid' && failures < STALLED.rounds) length /= ROUND_GROWTH;
    if (verdict === 'kept') isProved = judge.settled;
    failures = verdict === 'kept' ? 0 : failures + 1;
    if (mayStall() && failures >= STALLED.rounds && length >= STALLED.triesPerHost) return;
  }
}
