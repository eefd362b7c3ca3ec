import type { Cluster } from '../core/cluster.ts';
import type { Problem } from '../core/problem.ts';
import { Random } from '../core/random.ts';
import { compile, type CompileOptions } from '../rules/compile.ts';
import type { Goal } from '../rules/goal.ts';
import { refute } from './bounds/refute.ts';
import { Budget } from './budget.ts';
import { drain, tryFirstPlan } from './first-plan.ts';
import { Incumbent, type CheckedPlan } from './incumbent.ts';
import { relaxCpu } from './subproblems.ts';

const TRIES_PER_VM = 200;
const WORK = { iterations: 200_000, solves: 0, failsPerSolve: 0 };

/** A first plan, a quick proof that there is none, or neither. It takes little time, and always the same steps. */
export function quickVerdict(problem: Problem, within?: Budget): CheckedPlan | 'impossible' | undefined {
  if (refute(problem)) return 'impossible';
  const incumbent = new Incumbent(problem);
  const budget = new Budget({ work: WORK, timeLimitMs: within?.remainingMs, signal: within?.signal });
  drain(tryFirstPlan(problem, incumbent, budget, new Random(0), { triesPerVm: TRIES_PER_VM }));
  return incumbent.best;
}

/** A checked plan, not a cheap one, if one is found at once. */
export function quickPlan(cluster: Cluster, goal: Goal, options: CompileOptions = {}): CheckedPlan | undefined {
  const problem = compile(cluster, goal, 'cost', options);
  const strict = quickVerdict(problem);
  if (strict !== undefined) return strict === 'impossible' ? undefined : strict;
  const relaxed = relaxCpu(problem);
  const verdict = relaxed && quickVerdict(relaxed);
  return verdict === 'impossible' ? undefined : verdict;
}
