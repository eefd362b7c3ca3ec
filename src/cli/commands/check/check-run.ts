import { bentRules } from '../../../check/bent-rules.ts';
import { checkPlan } from '../../../check/check-plan.ts';
import { InputError } from '../../../core/input-error.ts';
import { costOf, makespanOf, type Violation } from '../../../core/plan.ts';
import type { Problem } from '../../../core/problem.ts';
import { type PlanFile, readPlanFile } from '../../../formats/plan-file.ts';
import { readProblemFile } from '../../../formats/problem-file.ts';
import { withEvictionsOf } from '../../../planner/fallbacks/evictions.ts';
import { relaxCpu } from '../../../planner/problem/variants.ts';
import type { CheckArguments } from './check.ts';
import { EXIT } from '../../exit.ts';
import { bentLines, violationLines } from '../plan/plan-text.ts';
import { counted } from '../../terminal.ts';

export async function runCheck(options: CheckArguments): Promise<void> {
  if (options.file === '-' && options.plan === '-')
    throw new InputError('only one of the cluster and the plan can come from standard input');
  const file = await readProblemFile(options.file);
  const plan = await readPlanFile(options.plan, file);
  const { violations, cpuExceededInPassing } = judge(file.problem, plan);
  const { actions } = plan.graph;
  const [valid, cost, makespan] = [violations.length === 0, costOf(actions), makespanOf(actions)];
  const bent = bentRules(withEvictionsOf(file.problem, actions), plan.graph);
  if (!valid) process.exitCode = EXIT.failed;
  if (options.format === 'json') {
    const verdict = { valid, actions: actions.length, cost, makespan, cpuExceededInPassing, violations, bent };
    process.stdout.write(`${JSON.stringify(verdict, undefined, 2)}\n`);
    return;
  }
  const section = (title: string, when: Violation['when']): string[] => {
    const found = violations.filter((violation) => violation.when === when);
    return found.length > 0 ? [title, ...violationLines(found), ''] : [];
  };
  const safety = plan.timesOnly
    ? 'It is safe at its stated times; a BtrPlace plan has no dependencies to check.'
    : 'Its dependencies keep it safe whatever the real durations are.';
  const lines = [
    ...section('On the way:', 'during'),
    ...section('At the end:', 'end'),
    ...(bent.length > 0 ? [...bentLines(bent), ''] : []),
    ...(valid
      ? [`Valid plan: ${counted(actions.length, 'action')}, cost ${cost}, done in about ${makespan}s.`, safety]
      : [`Invalid plan: ${counted(violations.length, 'violation')}.`]),
    ...(cpuExceededInPassing ? ['CPU is exceeded in passing, as the plan says.'] : []),
  ];
  process.stdout.write(`${lines.join('\n')}\n`);
}

/** CPU may be exceeded on the way only by a plan that says so. */
function judge(asked: Problem, plan: PlanFile): { violations: Violation[]; cpuExceededInPassing: boolean } {
  const problem = withEvictionsOf(asked, plan.graph.actions);
  const strict = checkPlan(problem, plan.graph, plan);
  const relaxed = plan.cpuExceededInPassing && strict.length > 0 ? relaxCpu(problem) : undefined;
  const found = relaxed ? checkPlan(relaxed, plan.graph, plan) : strict;
  return { violations: [...found, ...plan.violations], cpuExceededInPassing: found.length < strict.length };
}
