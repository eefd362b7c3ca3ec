/** When to stop if no limit is stated. A second of search delays every action by a second, which has a price. */
import type { Stage } from '../core/plan.ts';
import type { Problem } from '../core/problem.ts';
import type { Budget } from './budget.ts';
import type { CheckedPlan, Incumbent } from './incumbent.ts';
import type { LocalSearch, Search } from './search/local-search.ts';
import { maySplit } from './search/parallel/team.ts';

/** The first spell of search lasts this long, and a millisecond more for each action, up to the longest. */
const FIRST_SPELL_MS = 1000;
const LONGEST_FIRST_SPELL_MS = 2200;
/** A spell that is twice as long as the last is expected to gain this share of what the last one's second half did. */
const NEXT_GAIN = 0.4;
/** Nobody would wait twice as long again for less than this share of the score. */
const LEAST_GAIN = 0.01;
/** A gap below this share of the score is not worth even the first spell, if the delay would cost more. */
const NEGLIGIBLE_GAP = 0.005;
/** The models may go this long without a better plan. With few VMs their proof is near, and they get longer. */
const MODELS_GRACE_MS = 1200;
const PROOF_GRACE_MS = 4000;
const FEW_VMS = 12;
/** On a plan that the search can split, the models keep their cores for this share of the time, and this long at most. */
const TRIAL_SHARE = 0.3;
const LONGEST_TRIAL_MS = 6000;
const POLL_MS = 25;

function isModel(stage: Stage): boolean {
  return stage.endsWith('-model');
}

/** What putting a plan off adds to its score, or to a count of migrations what is worth as much cost. */
function delayPrice({ objective }: Problem, { steps, score, cost }: CheckedPlan, ms: number): number {
  const perSecond = objective === 'makespan' ? 1 : steps.length * (objective === 'cost' ? 1 : score / (cost || 1));
  return (perSecond * ms) / 1000;
}

/** Searches in spells that double in length, for as long as the next is expected to save more than it delays. */
export function* improveWhileItPays(search: LocalSearch, incumbent: Incumbent, budget: Budget): Search {
  const { problem } = incumbent;
  const gap = (): number => incumbent.best!.score - incumbent.lowerBound;
  let spellMs = Math.min(LONGEST_FIRST_SPELL_MS, FIRST_SPELL_MS + incumbent.best!.steps.length);
  if (gap() < Math.min(NEGLIGIBLE_GAP * incumbent.best!.score, delayPrice(problem, incumbent.best!, spellMs))) return;
  while (!budget.expired) {
    const spell = budget.portion(Math.min(1, spellMs / budget.remainingMs));
    const atStart = incumbent.best!;
    let halfway = atStart.score;
    for (const _ of search.improve(spell)) {
      if (spell.remainingMs > spellMs / 2) halfway = incumbent.best!.score;
      yield;
    }
    spellMs *= 2;
    const { score } = incumbent.best!;
    // A first spell that kept nothing before its second half says little about the next.
    if (atStart.foundBy === 'first-plan' && halfway === atStart.score) return;
    const expected = Math.min(gap(), NEXT_GAIN * (halfway - score));
    if (expected <= Math.max(LEAST_GAIN * score, delayPrice(problem, incumbent.best!, spellMs))) return;
  }
}

/** Aborts `over` once there is a plan, the local search is idle, and the models have not paid for a while. */
export function whenModelsStopPaying(incumbent: Incumbent, over: AbortController, isSearching: () => boolean): void {
  const { problem } = incumbent;
  const begunMs = performance.now();
  const graceMs = problem.origin.length <= FEW_VMS ? PROOF_GRACE_MS : MODELS_GRACE_MS;
  let [paidMs, last] = [begunMs, incumbent.best];
  const timer = setInterval(() => {
    const { best } = incumbent;
    if (!best) return;
    const nowMs = performance.now();
    const gain = (last?.score ?? Infinity) - best.score;
    if (isModel(best.foundBy) && gain > delayPrice(problem, best, graceMs)) paidMs = nowMs;
    last = best;
    if (!isSearching() && nowMs - paidMs > Math.max(graceMs, paidMs - begunMs)) over.abort();
  }, POLL_MS);
  over.signal.addEventListener('abort', () => clearInterval(timer));
}

/** The part of a budget that the models get beside the local search, which can use their cores on a large plan. */
export function modelsTrial({ best }: Incumbent, budget: Budget): Budget {
  if (!best || !maySplit(best.steps.length)) return budget;
  return budget.portion(budget.stopsEarly ? 0 : Math.min(TRIAL_SHARE, LONGEST_TRIAL_MS / budget.remainingMs));
}
