import type { Step } from '../../../core/problem.ts';
import type { Incumbent } from '../../incumbent.ts';
import type { BoundProgress } from '../by-host/tolls.ts';
import { obligationsOf } from '../obligations.ts';
import { DraftPlan } from './draft-plan.ts';
import { UNDECIDED } from './moves.ts';
import { cheapestSchedule } from './schedule.ts';

/** Larger problems are not tried. */
const MOST_HOSTS = 8;
const MOST_VMS = 300;
const MOST_ACTIONS = 16;
/** The proof is given up if one set of moves is this hard to schedule. */
const MOST_SCHEDULE_NODES = 30_000;
/** Weighing a set of moves takes about as long as this many tries of the local search. */
const WORK_PER_SET = 5;
const WORK_PER_YIELD = 500;

export function isSmallEnough({ problem, best }: Incumbent): boolean {
  const { hosts, vms } = problem.cluster;
  const isSmall =
    hosts.length <= MOST_HOSTS && vms.length <= MOST_VMS && best !== undefined && best.steps.length <= MOST_ACTIONS;
  return isSmall && obligationsOf(problem).stateChanges.length === 0;
}

/**
 * Tries every set of migrations that could beat the best plan, for a small problem in which no VM changes state. It adds a move
 * only to mend the end state or to spare another its wait, and chooses destinations last.
 *
 * It knows capacities, slots, allowed hosts, `spread` and `gather`. Other rules could only make a plan dearer, so what it ends
 * with is a lower bound, and is the optimum if the checker accepts the plan.
 */
export function* branchAndBound(incumbent: Incumbent): Generator<BoundProgress, void> {
  const draft = new DraftPlan(incumbent.problem);
  const { moves, allowance, measures, slots } = draft;
  let [cheapest, work, yieldedAt, gaveUp] = [Infinity, 0, 0, false];
  const cutoff = (): number => Math.min(cheapest, incumbent.best?.score ?? Infinity);

  const schedule = (): void => {
    const sorted = moves.toSorted((a, b) => a.seconds - b.seconds);
    const { starts, cost, nodes } = cheapestSchedule(sorted, measures, {
      slots,
      below: cutoff(),
      mostNodes: MOST_SCHEDULE_NODES,
    });
    work += nodes;
    gaveUp ||= nodes >= MOST_SCHEDULE_NODES;
    if (!starts) return;
    cheapest = cost;
    const steps = sorted.map(({ vm, from, to, seconds }, at): Step => ({
      kind: 'migrate',
      vm,
      from,
      to,
      start: starts[at],
      end: starts[at] + seconds,
    }));
    incumbent.offer(steps, 'branch-and-bound');
  };

  /** Each VM in turn moves on, while those before it move no more. */
  function* moveOneOf(vms: readonly number[]): Generator<BoundProgress, void> {
    const allowed = vms.map((vm) => allowance[vm]);
    for (const vm of vms) {
      if (allowance[vm] === 0) continue;
      draft.addMove(vm);
      yield* explore();
      draft.removeLastMove();
      allowance[vm] = 0;
    }
    vms.forEach((vm, at) => (allowance[vm] = allowed[at]));
  }

  function* explore(): Generator<BoundProgress, void> {
    work += WORK_PER_SET;
    if (work - yieldedAt > WORK_PER_YIELD) yield { work: (yieldedAt = work) };
    // Nothing below a bound that is proved already can be found, so a plan at that bound ends the search.
    if (gaveUp || Math.max(incumbent.lowerBound, draft.leastCost()) >= cutoff()) return;
    const culprits = draft.culprits();
    if (culprits) return yield* moveOneOf(culprits);
    const undecided = moves.filter(({ to }) => to === UNDECIDED);
    if (undecided.length === 0) {
      schedule();
      return yield* moveOneOf(draft.obstacles());
    }
    const longest = undecided.reduce((a, b) => (b.seconds > a.seconds ? b : a));
    for (const host of draft.destinationsOf(longest)) {
      draft.direct(longest, host);
      yield* explore();
    }
    draft.direct(longest, UNDECIDED);
  }

  yield* explore();
  if (!gaveUp) yield { work, bound: cutoff() };
}
