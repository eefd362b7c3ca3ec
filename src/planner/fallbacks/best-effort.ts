import { checkPlan } from '../../check/check-plan.ts';
import { append } from '../../core/collections.ts';
import type { Stage, Violation } from '../../core/plan.ts';
import type { Problem, Step } from '../../core/problem.ts';
import { Random } from '../../core/random.ts';
import { scoreOf } from '../../core/score.ts';
import { balanceBesideFaults } from '../balance/beside-faults.ts';
import { withHeadroom } from '../balance/headroom.ts';
import { BestPlan, type CheckedPlan, type OfferOutcome } from '../best-plan.ts';
import { obligationsOf } from '../bounds/obligations.ts';
import type { Budget } from '../budget.ts';
import { jobOfVm } from '../graph/dependencies.ts';
import { domainsOf } from '../problem/domains.ts';
import { tryFirstPlan } from '../first-plan.ts';
import { relievesWorst, withCrowdsThinned, withOverloadShared } from './lessening.ts';
import type { PlanOptions } from '../options.ts';
import type { LocalSearch } from '../search/local-search.ts';
import { share } from '../solve.ts';
import { withStatesKept } from '../problem/variants.ts';

const TRIES_PER_VM = 200;
/** Nothing tells when a partial plan is as good as it gets, so mending stops after this many tries for each VM. */
const MENDING_TRIES_PER_VM = 500;
/** The share of what is left of the budget that one spell of mending may take, since another may follow. */
const MENDING_SHARE = 0.7;

/** Keeps the safe plan that leaves the least undone, as the search weighs it. */
class SafePlans extends BestPlan {
  worth = Infinity;

  constructor(problem: Problem) {
    super(problem, Infinity);
  }

  override offer(steps: readonly Step[], foundBy: Stage, worth: number): OfferOutcome {
    const outcome = worth < this.worth ? this.keepIf(() => true, steps, foundBy) : 'no better';
    if (outcome === 'kept') this.worth = worth;
    return outcome;
  }
}

/** The state changes that are made whole or not at all. Those that make room come first. */
function unitsOfChange(problem: Problem): number[][] {
  const units = new Map<object | number, number[]>();
  for (const vm of obligationsOf(problem).stateChanges) append(units, jobOfVm(problem).get(vm) ?? vm, vm);
  const takesRoom = ([vm]: number[]): number => Number(problem.wanted[vm] === 'running');
  return [...units.values()]
    .filter((vms) => !vms.some((vm) => domainsOf(problem).pin(vm)?.frozen))
    .sort((a, b) => takesRoom(a) - takesRoom(b));
}

/** The problem with only these changes of state, less those that wait for one that is left out. */
function withOnly(problem: Problem, units: readonly number[][]): Problem {
  const dropped = new Set(obligationsOf(problem).stateChanges);
  for (const vm of units.flat()) dropped.delete(vm);
  const orders = problem.primitives
    .filter((each) => each.kind === 'order')
    .filter((each) => each.actions === 'stateChanges');
  for (let before = -1; before !== dropped.size;) {
    before = dropped.size;
    for (const { stages } of orders) {
      const blocked = stages.findIndex((vms) => vms.some((vm) => dropped.has(vm)));
      const later = new Set(blocked < 0 ? [] : stages.slice(blocked + 1).flat());
      for (const unit of units) if (unit.some((vm) => later.has(vm))) for (const vm of unit) dropped.add(vm);
    }
  }
  return withStatesKept(problem, dropped);
}

interface Mending {
  readonly plans: SafePlans;
  readonly search: LocalSearch;
}

/** A first safe plan for `searched`, which may be a looser problem than the one that judges it. */
async function beginMending(judged: Problem, searched: Problem, budget: Budget, random: Random): Promise<Mending> {
  const plans = new SafePlans(judged);
  const effort = { triesPerVm: TRIES_PER_VM, bestEffort: true };
  return { plans, search: await share(tryFirstPlan(searched, plans, budget.portion(0.25), random, effort)) };
}

/** Admits as many whole changes of state as it finds a safe plan for. */
async function admitChanges(problem: Problem, budget: Budget, random: Random): Promise<Mending | undefined> {
  let found: Mending | undefined;
  const admitted: number[][] = [];
  const attempt = async (units: readonly number[][]): Promise<boolean> => {
    const narrowed = withOnly(problem, [...admitted, ...units]);
    const mending = await beginMending(narrowed, narrowed, budget, random);
    if (!mending.plans.best) return false;
    found = mending;
    for (const unit of units) admitted.push(unit);
    return true;
  };
  const admit = async (units: readonly number[][]): Promise<void> => {
    if ((await attempt(units)) || units.length <= 1 || budget.expired) return;
    const half = Math.ceil(units.length / 2);
    await admit(units.slice(0, half));
    await admit(units.slice(half));
  };
  await admit(unitsOfChange(problem));
  if (!found) await attempt([]);
  return found;
}

/**
 * A safe plan that changes the state of as many whole jobs as it can, mends as many faults, and lessens the rest. It may
 * be empty. To relieve the worst overload, it may add to the CPU demand on another host that is overloaded already.
 */
export async function bestEffortPlan(
  problem: Problem,
  budget: Budget,
  { seed = 0 }: PlanOptions,
): Promise<CheckedPlan> {
  const random = new Random(seed);
  const first = await admitChanges(problem, budget, random);
  if (!first) {
    const graph = { actions: [], barriers: [] };
    return { steps: [], graph, score: scoreOf(problem, []), cost: 0, foundBy: 'first-plan' };
  }
  const finish = async ({ plans, search }: Mending): Promise<SafePlans> => {
    if (plans.best)
      await share(search.improve(budget.portion(MENDING_SHARE), MENDING_TRIES_PER_VM * problem.origin.length));
    return plans;
  };
  let kept = await finish(first);
  const unmet = ({ problem: judged, best }: SafePlans): Violation[] => checkPlan(judged, best!.graph);
  const others = (plans: SafePlans): number => unmet(plans).filter(({ rule }) => rule !== 'capacity(cpu)').length;

  const thinned = withCrowdsThinned(kept.problem, unmet(kept));
  if (thinned) {
    const plans = await finish(await beginMending(kept.problem, thinned, budget, random));
    if (plans.worth < kept.worth) kept = plans;
  }
  const admitted = kept.problem;
  for (const shared of withOverloadShared(admitted, kept.best!.steps)) {
    const searched = withCrowdsThinned(shared, unmet(kept)) ?? shared;
    const plans = await finish(await beginMending(shared, searched, budget, random));
    if (plans.best && relievesWorst(admitted, kept.best!.steps, plans.best.steps) && others(plans) <= others(kept))
      return plans.best;
  }
  if (problem.objective !== 'balance') return share(withHeadroom(admitted, kept.best!, budget, true));
  return share(balanceBesideFaults(admitted, kept.best!, budget, random));
}
