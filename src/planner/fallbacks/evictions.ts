/** When a host is taken back and its VMs have nowhere to go, some of their jobs are suspended. */
import type { Action } from '../../core/plan.ts';
import type { Problem } from '../../core/problem.ts';
import type { Budget } from '../budget.ts';
import { quickVerdict } from '../quick-plan.ts';

/** The jobs to suspend, sparing the earliest that can be spared, or nothing if not even suspending all is enough. */
export function fewestEvictions<Job>(jobs: readonly Job[], isEnough: (suspended: Job[]) => boolean): Job[] | undefined {
  if (isEnough([])) return [];
  let suspended = [...jobs];
  if (jobs.length === 0 || !isEnough(suspended)) return undefined;
  for (const job of jobs) {
    const others = suspended.filter((other) => other !== job);
    if (others.length > 0 && isEnough(others)) suspended = others;
  }
  return suspended;
}

/** The problem with these of its evictable jobs wanted asleep. */
function withEvictions(problem: Problem, jobs: NonNullable<Problem['evictable']>): Problem {
  if (jobs.length === 0) return problem;
  const [wanted, wantedBy] = [[...problem.wanted], new Map(problem.wantedBy)];
  for (const { name, vms, host } of jobs) {
    for (const vm of vms) {
      wanted[vm] = 'sleeping';
      wantedBy.set(vm, `${host} is taken back, and no room was found for job ${name}`);
    }
  }
  return { ...problem, wanted, wantedBy };
}

export function withNeededEvictions(problem: Problem, budget: Budget): Problem {
  const isEnough = (jobs: NonNullable<Problem['evictable']>): boolean =>
    typeof quickVerdict(withEvictions(problem, jobs), budget) === 'object';
  return problem.evictable ? withEvictions(problem, fewestEvictions(problem.evictable, isEnough) ?? []) : problem;
}

/** The problem that a plan solves, given the jobs that it chose to suspend. */
export function withEvictionsOf(problem: Problem, actions: readonly Action[]): Problem {
  if (!problem.evictable) return problem;
  const suspended = new Set(actions.flatMap((action) => (action.kind === 'suspend' ? action.vm : [])));
  return withEvictions(
    problem,
    problem.evictable.filter(({ vms }) => suspended.has(problem.cluster.vms[vms[0]].name)),
  );
}
