import type { MetricCell, Report } from '../../formats/report/data.ts';
import {
  compareRuns,
  type Difference,
  type MetricComparison,
  type PolicyFigure,
} from '../../simulator/metrics/comparison.ts';
import { METRICS, type RunSummary, type Unit } from '../../simulator/metrics/metrics.ts';
import { CONFIDENCE } from '../../simulator/metrics/statistics.ts';
import { clockTime } from '../commands/simulate/simulation-text.ts';
import { counted, printable, table } from '../terminal.ts';

export type MetricTable = NonNullable<Report['metrics']>;

const AMOUNTS: Record<Unit, (value: number) => string> = {
  count: (value) => String(Number(value.toFixed(1))),
  seconds: clockTime,
  ratio: (value) => value.toFixed(2),
  share: (value) => `${(100 * value).toFixed(value > 0 && value < 0.01 ? 2 : 1)}%`,
  kWh: (value) => `${value.toFixed(2)} kWh`,
};

/** As a share of the first policy's mean or, where that is zero, in the metric's own unit. */
function changeText({ mean, margin, baseline, significant }: Difference, unit: Unit): string {
  if (Math.abs(mean) + (margin ?? 0) <= 1e-9 * baseline) return 'same';
  const show = (value: number): string =>
    baseline > 0 ? `${((100 * value) / baseline).toFixed(1)}%` : AMOUNTS[unit](value);
  return `${mean < 0 ? '-' : '+'}${show(Math.abs(mean))}${margin ? ` ± ${show(margin)}` : ''}${significant ? ' *' : ''}`;
}

function cellOf({ unit, better }: MetricComparison, { estimate, difference }: PolicyFigure): MetricCell {
  if (!estimate) return { mean: null, margin: null, text: 'n/a', change: '' };
  const { mean, margin } = estimate;
  const isBetter = (difference?.mean ?? 0) < 0 === (better === 'lower');
  return {
    mean,
    margin,
    text: AMOUNTS[unit](mean) + (margin ? ` ± ${AMOUNTS[unit](margin).replace(' kWh', '')}` : ''),
    change: difference ? changeText(difference, unit) : '',
    verdict: better && difference?.significant ? (isBetter ? 'better' : 'worse') : undefined,
  };
}

function methodNotes(runs: readonly RunSummary[], policies: readonly string[]): string[] {
  const seeds = runs.length / policies.length;
  if (seeds === 1) return policies.length > 1 ? ['One seed gives no confidence interval.'] : [];
  const notes = [`Means over ${seeds} seeds, ± half the ${100 * CONFIDENCE}% confidence interval (Student's t).`];
  if (policies.length > 1)
    notes.push(`Changes are against ${policies[0]}, paired by seed. * marks an interval that excludes zero.`);
  const outcomes = new Set(runs.map((run) => JSON.stringify([run.policy, METRICS.map(({ of }) => of(run))])));
  if (outcomes.size === policies.length)
    notes.push('Every seed gave the same figures. To vary the runs, add jitter or faults to a scenario.');
  return notes;
}

/** Worded once, for the terminal and the report. A workload without jobs has no rows about them. */
export function metricTable(runs: readonly RunSummary[]): MetricTable {
  const policies = [...new Set(runs.map(({ policy }) => policy))];
  const hasJobs = runs.some(({ jobs }) => jobs.completed + jobs.unfinished + jobs.skipped > 0);
  const rows = compareRuns(runs)
    .filter(({ group }) => hasJobs || group !== 'Jobs')
    .map((metric) => {
      const { key, label, group } = metric;
      return { key, label, group, cells: metric.policies.map((figure) => cellOf(metric, figure)) };
    });
  return { policies, rows, notes: methodNotes(runs, policies) };
}

/** A policy that leaves its long jobs undone would otherwise look fast. */
export function unfinishedWarnings(runs: readonly RunSummary[]): string[] {
  return [...new Set(runs.map(({ policy }) => policy))].flatMap((policy) => {
    const short = runs.filter((run) => run.policy === policy && run.jobs.unfinished > 0).length;
    if (short === 0) return [];
    return `${policy} left jobs unfinished in ${counted(short, 'run')}. Waits, completion times and slowdowns count only completed jobs.`;
  });
}

export function comparisonText(runs: readonly RunSummary[]): string {
  const { policies, rows, notes } = metricTable(runs);
  const heading = policies.flatMap((policy) => [policy, 'change']);
  // The space keeps figures in line with those that end in a star.
  const padded = (change: string): string => (change === '' || change.endsWith('*') ? change : `${change}  `);
  const lines = rows.map(({ label, cells }) => [
    /^[a-z]/.test(label) ? `  ${label}` : label,
    ...cells.flatMap(({ text, change }) => [text, padded(change)]),
  ]);
  const remarks = [...notes, ...unfinishedWarnings(runs)].map(printable);
  return `${[...table(['Metric', ...heading], lines, heading), ...(remarks.length > 0 ? ['', ...remarks] : [])].join('\n')}\n`;
}
