import { describeNames } from '../../../check/describe.ts';
import { getOrCreate } from '../../../core/collections.ts';
import { toCommonEnd } from '../../../simulator/metrics/comparison.ts';
import type { Metric } from '../../../simulator/metrics/metrics.ts';
import type { ContextSwitch, SimulationResult } from '../../../simulator/metrics/result.ts';
import { AMOUNTS, clockTime, commonEndNotes, fittingMetrics, indented } from '../../results/figures.ts';
import { counted, printable, table } from '../../terminal.ts';

const MOST_LISTED = 5;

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

/** Percentiles are for comparisons and exports. */
const isDetail = ({ key }: Metric): boolean => /^(?:p\d|max)/.test(key);

/** A column for each result. Unless the figures are chosen, a count that is zero in all of them is left out. */
export function simulationText(results: readonly SimulationResult[], chosen?: readonly Metric[]): string {
  const runs = toCommonEnd(results);
  const isIdle = ({ key, unit, of }: Metric): boolean =>
    (unit === 'count' ? key !== 'completedJobs' : key === 'suspendedSeconds' || key === 'lostWorkSeconds') &&
    runs.every((run) => of(run) === 0);
  const metrics = chosen ?? fittingMetrics(runs).filter((metric) => !isDetail(metric) && !isIdle(metric));
  const rows = metrics.map(({ label, unit, of }) => [
    chosen ? label : indented(label).replace(/^( {2}\w+) actions$/, '$1'),
    ...runs.map(of).map((value) => (value === undefined ? 'n/a' : AMOUNTS[unit](value))),
  ]);
  const names = runs.map(({ policy }) => policy);
  const notes = [...commonEndNotes(runs).flatMap((note) => ['', note]), ...runs.flatMap(notesOn)];
  return `${[...table(['Policy', ...names], rows, names), ...notes].join('\n')}\n`;
}

function notesOn({ policy, ending, jobRecords }: SimulationResult): string[] {
  const left = jobRecords.filter(({ outcome, warmUp }) => outcome !== 'completed' && !warmUp);
  if (left.length === 0) return [];
  const stalled = ending === 'stalled' ? ', when no work had been done for a simulated day' : '';
  return [
    '',
    `Not completed under ${policy}${stalled}:`,
    ...left
      .slice(0, MOST_LISTED)
      .map(
        ({ name, outcome, reason = 'it was still running' }) =>
          `  ${name} (${outcome === 'timedOut' ? 'timed out' : outcome}): ${reason}`,
      ),
    ...(left.length > MOST_LISTED ? [`  and ${left.length - MOST_LISTED} more`] : []),
  ].map(printable);
}
