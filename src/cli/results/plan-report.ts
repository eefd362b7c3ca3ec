import { basename } from 'node:path';
import type { Plan } from '../../core/plan.ts';
import type { ProblemFile } from '../../formats/problem-file.ts';
import type { Fact } from '../../formats/report/data.ts';
import { hostChanges } from '../../formats/report/host-changes.ts';
import { reportHtml } from '../../formats/report/html.ts';
import type { PlanArguments } from '../commands/plan/plan.ts';
import { CPU_IN_PASSING, formatGap, STAGE_NAMES, widenedLines } from '../commands/plan/plan-text.ts';
import { counted } from '../terminal.ts';
import { checkOutput, writeOutput } from './output-files.ts';
import { provenanceFacts, provenanceOf } from './provenance.ts';

function headlineOf({ status, actions, cost, makespan, score, lowerBound }: Plan): Fact[] {
  const bound: Fact[] = [
    ['Lower bound', String(lowerBound)],
    ['Gap', formatGap(score, lowerBound)],
  ];
  return [
    ['Status', status],
    ['Actions', String(actions.length)],
    ['Done in about', `${makespan}s`],
    ['Cost', String(cost)],
    ...(score === cost ? [] : [['Score', String(score)] as const]),
    ...(status === 'partial' ? [] : bound),
  ];
}

function originOf({ objective, foundBy, provedBy }: Plan): string {
  const proof = provedBy ? `proved by ${STAGE_NAMES[provedBy]}` : 'not proved optimal';
  return `Minimised ${objective}. Found by ${STAGE_NAMES[foundBy]}, ${proof}.`;
}

/**
 * Does what it can before the search, and returns what writes the page. Without a plan the page says why, and shows
 * the hosts as they are, so that an earlier run's page is never taken for this one's.
 */
export async function preparePlanReport(
  path: string,
  args: PlanArguments,
  { cluster, goal, problem }: ProblemFile,
): Promise<(plan: Plan | undefined, failure?: string) => Promise<void>> {
  const { file, objective, engine, solver, seed, 'time-limit': timeLimitMs, 'best-effort': bestEffort } = args;
  await checkOutput('--report', path, [file]);
  const options = { timeLimitMs, objective, engine, solver, seed, bestEffort };
  const provenance = provenanceFacts(await provenanceOf('plan', options, { cluster, goal }, [file]));
  const size = `${counted(cluster.hosts.length, 'host')} and ${counted(cluster.vms.length, 'VM')}.`;
  return async (plan, failure) => {
    const { actions = [], barriers, joins } = plan ?? {};
    const html = await reportHtml({
      title: `Plan for ${file === '-' ? 'standard input' : basename(file)}`,
      subtitle: plan ? `${size} ${originOf(plan)}` : size,
      headline: plan ? headlineOf(plan) : [['Status', 'no plan']],
      warnings: [
        ...(failure === undefined ? [] : [failure]),
        ...(plan?.cpuExceededInPassing ? [CPU_IN_PASSING] : []),
        ...(plan ? widenedLines(plan) : []),
        ...(plan?.unmet ?? []).map(({ rule, message }) => `Left unmet, ${rule}: ${message}`),
      ],
      plan: { actions, barriers, joins, effect: hostChanges(problem.cluster, problem.resources, actions) },
      provenance,
    });
    await writeOutput(path, html);
  };
}
