import { describeNames } from '../../../check/describe.ts';
import { getOrCreate } from '../../../core/collections.ts';
import type { ContextSwitch, SimulationResult } from '../../../simulator/metrics/result.ts';
import { counted, printable, table } from '../../terminal.ts';

const MOST_LISTED = 5;

/** Such as `0:04:09` or `3d 17:00:00`. */
export function clockTime(seconds: number): string {
  const days = Math.floor(Math.round(seconds) / 86_400);
  const time = new Date((Math.round(seconds) % 86_400) * 1000).toISOString().slice(11, 19);
  return days > 0 ? `${days}d ${time}` : time.replace(/^0/, '');
}

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

/** Such as `0:04:09  suspend job-3; migrate 2 VMs; start job-5  (81s, cost 912, optimal)`. */
export function switchLine({ atSeconds, endSeconds, cluster, plan, results }: ContextSwitch): string {
  const jobOf = new Map(cluster.vms.map(({ name, job }) => [name, job]));
  const subjects = new Map<string, Set<string>>();
  for (const action of plan.actions) {
    const subject = !('vm' in action)
      ? action.host
      : action.kind === 'migrate'
        ? action.vm
        : (jobOf.get(action.vm) ?? action.vm);
    getOrCreate(subjects, action.kind, () => new Set<string>()).add(subject);
  }
  const parts = [...subjects].map(
    ([kind, names]) => `${kind} ${kind === 'migrate' ? counted(names.size, 'VM') : describeNames([...names])}`,
  );
  const undone = results.filter(({ status }) => status !== 'done').length;
  const notes = [`${Math.round(endSeconds - atSeconds)}s`, `cost ${plan.cost}`, plan.status];
  if (undone > 0) notes.push(`${counted(undone, 'action')} not done`);
  return printable(`  ${clockTime(atSeconds)}  ${parts.join('; ')}  (${notes.join(', ')})`);
}

type Row = readonly [label: string, cell: (result: SimulationResult) => string | number];

const JOB_ROWS: readonly Row[] = [
  ['Jobs completed', ({ jobs }) => jobs.completed],
  ['Jobs skipped', ({ jobs }) => jobs.skipped],
  ['Jobs unfinished', ({ jobs }) => jobs.unfinished],
  ['Mean wait', ({ jobs }) => clockTime(jobs.meanWaitSeconds)],
  ['Mean completion time', ({ jobs }) => clockTime(jobs.meanCompletionSeconds)],
  ['Summed completion time', ({ jobs }) => clockTime(jobs.totalCompletionSeconds)],
  ['Mean bounded slowdown', ({ jobs }) => jobs.meanBoundedSlowdown.toFixed(2)],
];

const CLUSTER_ROWS: readonly Row[] = [
  ['Makespan', ({ makespanSeconds }) => clockTime(makespanSeconds)],
  ['CPU utilisation', ({ utilisation }) => percent(utilisation.cpu)],
  ['Memory utilisation', ({ utilisation }) => percent(utilisation.memory)],
  ['Host time overloaded', (result) => percent(result.overloadedHostSeconds / (result.poweredHostSeconds || 1))],
  ['Energy', ({ energyKWh }) => `${energyKWh.toFixed(2)} kWh`],
  ['Context switches', ({ contextSwitches }) => contextSwitches],
  ['Mean switch time', ({ meanSwitchSeconds }) => clockTime(meanSwitchSeconds)],
  ['Actions', ({ actions }) => actions],
  ...(['start', 'stop', 'migrate', 'suspend', 'resume', 'powerOn', 'powerOff'] as const).map((kind): Row => [
    `  ${kind}`,
    ({ actionsByKind }) => actionsByKind[kind],
  ]),
  ['Failed actions', ({ failedActions }) => failedActions],
];

/** A column for each result. A count that is zero in all of them is left out. */
export function simulationText(results: readonly SimulationResult[]): string {
  const hasJobs = results.some(({ jobRecords }) => jobRecords.length > 0);
  const rows = [...(hasJobs ? JOB_ROWS : []), ...CLUSTER_ROWS]
    .filter(([label, cell]) => label === 'Jobs completed' || results.some((result) => cell(result) !== 0))
    .map(([label, cell]) => [label, ...results.map((result) => String(cell(result)))]);
  const names = results.map(({ policy }) => policy);
  return `${[...table(['Policy', ...names], rows, names), ...results.flatMap(notesOn)].join('\n')}\n`;
}

function notesOn({ policy, ending, jobRecords }: SimulationResult): string[] {
  const left = jobRecords.filter(({ outcome }) => outcome !== 'completed');
  if (left.length === 0) return [];
  const stalled = ending === 'stalled' ? ', when no work had been done for a simulated day' : '';
  return [
    '',
    `Not completed under ${policy}${stalled}:`,
    ...left
      .slice(0, MOST_LISTED)
      .map(({ name, outcome, reason = 'it was still running' }) => `  ${name} (${outcome}): ${reason}`),
    ...(left.length > MOST_LISTED ? [`  and ${left.length - MOST_LISTED} more`] : []),
  ].map(printable);
}
