import { finalLoads } from '../../../check/capacities.ts';
import { describeChange, describeNames } from '../../../check/describe.ts';
import { Replay } from '../../../check/replay.ts';
import type { ActionGraph, BentRule, Plan, Stage, Violation } from '../../../core/plan.ts';
import { NOWHERE, type Problem, type Resource } from '../../../core/problem.ts';
import { withEvictionsOf } from '../../../planner/fallbacks/evictions.ts';
import type { Explanation, PlanResult } from '../../../planner/options.ts';
import { counted, printable, table } from '../../terminal.ts';

/** Up to this many hosts are all listed. In a larger cluster, only those that the plan changes are. */
const FEW_HOSTS = 20;
const FEW_VMS = 5;

export const STAGE_NAMES: Readonly<Record<Stage, string>> = {
  bound: 'the lower bound',
  'first-plan': 'the first-plan heuristic',
  'local-search': 'local search',
  'branch-and-bound': 'branch and bound',
  'flow-model': 'the flow model',
  'placement-model': 'the placement model',
  'schedule-model': 'the schedule model',
};

/** How much of the score a better plan could save at most, rounded up so that only a proof shows as 0. */
export function formatGap(score: number, lowerBound: number): string {
  return `${score > 0 ? Math.ceil((1000 * (score - lowerBound)) / score) / 10 : 0}%`;
}

export function actionLines({ actions, barriers, joins = [] }: ActionGraph): string[] {
  const rows = actions.map((action) => [
    action.id,
    `${action.start}s`,
    `${action.end}s`,
    describeChange(action) +
      (action.kind === 'migrate' && action.method && action.method !== 'live' ? ` (${action.method})` : ''),
    describeNames(action.after),
    action.reason,
  ]);
  const notes = barriers.map(({ kind, job, actions: ids }) =>
    printable(`  Job ${job} is ${kind === 'pause' ? 'paused before' : 'unpaused after'} ${describeNames(ids)}.`),
  );
  const keys = joins.map(({ id, actions: ids }) => printable(`  ${id} stands for ${describeNames(ids)}.`));
  return [...table(['Id', 'Start', 'End', 'Action', 'After', 'Reason'], rows, ['Start', 'End']), ...notes, ...keys];
}

const change = <T>(before: T, after: T): string =>
  before === after ? `${String(before)}` : `${String(before)} -> ${String(after)}`;

/** Both sides show demand, so a host whose VMs are about to grow is overloaded before the plan. */
function loadCell(
  { name, scale, capacity }: Resource,
  host: number,
  before: number,
  after: number,
  isMiB: boolean,
): string {
  const inGiB = isMiB && name === 'memory' && capacity[host] >= 1024;
  const show = (amount: number): number => Number((amount / scale / (inGiB ? 1024 : 1)).toFixed(inGiB ? 2 : 3));
  const mark = (load: number): string => `${show(load)}${load > capacity[host] ? '!' : ''}`;
  const unit = isMiB && name === 'memory' ? (inGiB ? ' GiB' : ' MiB') : '';
  return `${change(mark(before), mark(after))} of ${show(capacity[host])}${unit}`;
}

export function loadLines(problem: Problem, { actions }: ActionGraph): string[] {
  const { hosts } = problem.cluster;
  const replays = [new Replay(problem, []), new Replay(problem, actions)];
  const touched = new Set(replays[1].steps.flatMap((step) => (step.vm < 0 ? [step.to] : [step.leaves, step.enters])));
  const shown = [...hosts.keys()].filter((host) => hosts.length <= FEW_HOSTS || touched.has(host));
  if (shown.length === 0) return [];
  const loads = problem.resources.map((resource) => replays.map((replay) => finalLoads(replay, resource)));
  const [countsBefore, countsAfter] = replays.map(({ lastHost }) => {
    const counts = new Int32Array(hosts.length);
    for (const host of lastHost) if (host !== NOWHERE) counts[host]++;
    return counts;
  });
  const rows = shown.map((host) => [
    hosts[host].name,
    change(hosts[host].state, replays[1].lastPower(host)).replace(/^online$/, ''),
    change(countsBefore[host], countsAfter[host]),
    ...problem.resources.map((resource, index) =>
      loadCell(resource, host, loads[index][0][host], loads[index][1][host], hosts[host].memoryMiB > 0),
    ),
  ]);
  const isOverloaded = rows.some((row) => row.slice(3).some((cell) => cell.includes('!')));
  return [
    `Host load${actions.length > 0 ? ', before -> after' : ''}${isOverloaded ? ' (! is over capacity)' : ''}:`,
    ...table(['Host', 'State', 'VMs', ...problem.resources.map(({ name }) => name)], rows),
    ...(shown.length < hosts.length ? [`  Unchanged: ${counted(hosts.length - shown.length, 'other host')}.`] : []),
  ];
}

export function violationLines(violations: readonly Pick<Violation, 'rule' | 'message'>[]): string[] {
  return violations.map(({ rule, message }) => printable(`  ${rule}: ${message}`));
}

export function bentLines(bent: readonly BentRule[] = []): string[] {
  return bent.length > 0 ? ['Soft rules that are bent:', ...violationLines(bent)] : [];
}

export const CPU_IN_PASSING = 'CPU is exceeded in passing: no plan was found that avoids it. Memory is never exceeded.';

export function widenedLines({ widened = [] }: Plan): string[] {
  return widened.map(({ name, to }) =>
    printable(`${name} falls back to "${to}": no room was found at a narrower level.`),
  );
}

export function unevennessLine({ before, after }: NonNullable<Plan['unevenness']>): string {
  return `Unevenness: ${change(before.toFixed(2), after.toFixed(2))} points.`;
}

function statusLines(plan: Plan): string[] {
  const { status, actions, cost, makespan, objective, score, lowerBound, foundBy, provedBy } = plan;
  if (status === 'optimal' && actions.length === 0 && score === 0)
    return ['Nothing to do: the cluster already meets its goal.'];
  const title = { optimal: 'Optimal', feasible: 'Feasible', partial: 'Partial' }[status];
  const lines = [`${title} plan: ${counted(actions.length, 'action')}, cost ${cost}, done in about ${makespan}s.`];
  if (plan.unevenness) lines.push(unevennessLine(plan.unevenness));
  const proof = provedBy ? `proved by ${STAGE_NAMES[provedBy]}` : 'not proved optimal';
  if (status !== 'partial' && objective !== 'balance') {
    const value = { cost, makespan, migrations: actions.filter(({ kind }) => kind === 'migrate').length }[objective];
    const scored =
      score === value ? `${objective} ${value}` : `score ${score} (${objective} ${value} + penalties ${score - value})`;
    lines.push(`Minimised ${scored}; lower bound ${lowerBound}, gap ${formatGap(score, lowerBound)}.`);
  }
  if (status !== 'partial') lines.push(`Found by ${STAGE_NAMES[foundBy]}, ${proof}.`);
  return plan.cpuExceededInPassing ? [...lines, CPU_IN_PASSING] : lines;
}

/** The status comes last, where it stays in sight below a long plan. */
export function planText(problem: Problem, plan: Plan): string {
  const sections = [
    plan.actions.length > 0 ? ['Actions:', ...actionLines(plan)] : [],
    loadLines(withEvictionsOf(problem, plan.actions), plan),
    plan.unmet.length > 0 ? ['Left unmet:', ...violationLines(plan.unmet)] : [],
    bentLines(plan.bent),
    widenedLines(plan),
    statusLines(plan),
  ];
  return `${sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n')}\n`;
}

/** Why there is no full plan, as the message of a CommandFailure. */
export function failureText(
  outcome: Exclude<PlanResult['outcome'], 'planned'>,
  explanation: Explanation,
  interrupted = false,
): string {
  const { summary, rules, vms, minimal, causes, remedies } = explanation;
  const unsolved = interrupted ? 'interrupted before a plan was found' : 'no plan found in time';
  const lines = [`${outcome === 'impossible' ? 'the goal is impossible' : unsolved}: ${summary}`];
  if (rules.length > 0) lines.push(`  ${minimal ? 'Smallest conflict' : 'Rules involved'}: ${describeNames(rules)}`);
  if (vms.length > 0) lines.push(`  VMs: ${describeNames(vms)}`);
  for (const vm of [...new Set(causes.map((cause) => cause.vm))].slice(0, FEW_VMS)) {
    const counts = causes
      .filter((cause) => cause.vm === vm)
      .map(({ cause, hosts }) => `${cause} (${counted(hosts, 'host')})`);
    lines.push(`  Hosts closed to ${vm}: ${counts.join(', ')}`);
  }
  lines.push(...remedies.map((remedy) => `  Would help: ${remedy}`));
  return lines.map(printable).join('\n');
}
