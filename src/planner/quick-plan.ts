import type { Cluster } from '../core/cluster.ts';
import { isSoftRule } from '../core/primitives.ts';
import type { Problem } from '../core/problem.ts';
import { Random } from '../core/random.ts';
import { compile, type CompileOptions } from '../rules/compile.ts';
import type { Goal } from '../rules/goal.ts';
import { refute } from './bounds/refute.ts';
import { Budget } from './budget.ts';
import { drain, tryFirstPlan } from './first-plan.ts';
import { Incumbent, type CheckedPlan } from './incumbent.ts';
import { relaxCpu } from './problem/variants.ts';

const TRIES_PER_VM = 200;
const WORK = { iterations: 200_000, solves: 0, failsPerSolve: 0 };

/** Reading a VM in and checking its actions takes about as long as this many tries. */
const TRIES_TO_READ_VM = 10;

/** Adds up the work of several quick plans, in tries of the search. */
export interface Effort {
  tries: number;
  /** Past this many, each further search is a short one. */
  readonly enough: number;
}

const HURRIED_WORK = { ...WORK, iterations: 10_000 };

/** A first plan, a quick proof that there is none, or neither. It takes little time, and always the same steps. */
export function quickVerdict(asked: Problem, within?: Budget, effort?: Effort): CheckedPlan | 'impossible' | undefined {
  // Soft rules have no bearing on whether there is a plan, and mending them is no part of what a decision costs.
  const hard = asked.primitives.filter((each) => !isSoftRule(each));
  const problem = hard.length < asked.primitives.length ? { ...asked, primitives: hard } : asked;
  if (effort) effort.tries += TRIES_TO_READ_VM * problem.cluster.vms.length;
  if (refute(problem)) return 'impossible';
  const incumbent = new Incumbent(problem);
  const work = effort && effort.tries > effort.enough ? HURRIED_WORK : WORK;
  const budget = new Budget({ work, timeLimitMs: within?.remainingMs, signal: within?.signal });
  drain(tryFirstPlan(problem, incumbent, budget, new Random(0), { triesPerVm: TRIES_PER_VM }));
  if (effort) effort.tries += work.iterations - budget.iterationsLeft;
  return incumbent.best;
}

/** A checked plan, not a cheap one, if one is found at once. */
export function quickPlan(
  cluster: Cluster,
  goal: Goal,
  options: CompileOptions = {},
  effort?: Effort,
): CheckedPlan | undefined {
  const problem = compile(cluster, goal, 'cost', options);
  const strict = quickVerdict(problem, undefined, effort);
  if (strict !== undefined) return strict === 'impossible' ? undefined : strict;
  const relaxed = relaxCpu(problem);
  const verdict = relaxed && quickVerdict(relaxed, undefined, effort);
  return verdict === 'impossible' ? undefined : verdict;
}
