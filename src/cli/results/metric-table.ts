import type { MetricCell, Report } from '../../formats/report/data.ts';
import {
  compareRuns,
  type Difference,
  type MetricComparison,
  type PolicyFigure,
  variesBySeed,
} from '../../simulator/metrics/comparison.ts';
import type { Metric, RunSummary, Unit } from '../../simulator/metrics/metrics.ts';
import { CONFIDENCE } from '../../simulator/metrics/statistics.ts';
import { counted, printable, table } from '../terminal.ts';
import { AMOUNTS, commonEndNotes, fittingMetrics, indented } from './figures.ts';

export type MetricTable = NonNullable<Report['metrics']>;

/** With more policies than this, and few figures, each policy gets a row and not a column. */
const MOST_COLUMNS = 3;

/** A share changes by points. Anything else changes by a share of the first policy's mean. */
function changeText({ mean, margin, baseline, significant }: Difference, unit: Unit): string {
  if (Math.abs(mean) + (margin ?? 0) <= 1e-9 * Math.abs(baseline)) return 'same';
  const star = significant ? ' *' : '';
  if (unit !== 'share' && baseline === 0) return `from 0${star}`;
  const show = (value: number): string =>
    unit === 'share' ? AMOUNTS.share(value).slice(0, -1) : `${((100 * value) / Math.abs(baseline)).toFixed(1)}%`;
  const spread = margin ? ` ± ${show(margin)}` : '';
  return `${mean < 0 ? '-' : '+'}${show(Math.abs(mean))}${spread}${unit === 'share' ? ' pt' : ''}${star}`;
}

function cellOf({ unit, better }: MetricComparison, { estimate, difference }: PolicyFigure): MetricCell {
  if (!estimate) return { mean: null, margin: null, text: 'n/a', change: '' };
  const { mean, margin } = estimate;
  const isBetter = (difference?.mean ?? 0) < 0 === (better === 'lower');
  return {
    mean,
    margin,
    text: AMOUNTS[unit](mean) + (margin ? ` ± ${AMOUNTS[unit](margin).replace(/ [a-z-]+$/i, '')}` : ''),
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
  if (!variesBySeed(runs))
    notes.push('Every seed gave the same figures. To vary the runs, add jitter or faults to a scenario.');
  return notes;
}

/** Worded once, for the terminal and the report. */
export function metricTable(
  runs: readonly RunSummary[],
  metrics: readonly Metric[] = fittingMetrics(runs),
): MetricTable {
  const policies = [...new Set(runs.map(({ policy }) => policy))];
  const rows = compareRuns(runs, metrics).map((metric) => {
    const { key, label, group } = metric;
    return { key, label, group, cells: metric.policies.map((figure) => cellOf(metric, figure)) };
  });
  const hasEnergy = metrics.some(({ unit }) => unit === 'kWh' || unit === 'money' || unit === 'kg');
  return { policies, rows, notes: [...methodNotes(runs, policies), ...(hasEnergy ? commonEndNotes(runs) : [])] };
}

/** A policy that leaves its long jobs undone would otherwise look fast. */
export function unfinishedWarnings(runs: readonly RunSummary[]): string[] {
  return [...new Set(runs.map(({ policy }) => policy))].flatMap((policy) =>
    (['unfinished', 'timedOut'] as const).flatMap((outcome) => {
      const short = runs.filter((run) => run.policy === policy && run.jobs[outcome] > 0).length;
      if (short === 0) return [];
      const what = outcome === 'unfinished' ? 'left jobs unfinished' : 'had jobs time out';
      return `${policy} ${what} in ${counted(short, 'run')}. Waits, completion times and slowdowns count only completed jobs.`;
    }),
  );
}

/** The space keeps figures in line with those that end in a star. */
const padded = (change: string): string => (change === '' || change.endsWith('*') ? change : `${change}  `);

export function comparisonText(runs: readonly RunSummary[], metrics: readonly Metric[] = fittingMetrics(runs)): string {
  const { policies, rows, notes } = metricTable(runs, metrics);
  const changeColumn = (row: number): string => (metrics[row].unit === 'share' ? 'points' : 'change');
  let heading: string[];
  let lines: string[][];
  if (policies.length > Math.max(MOST_COLUMNS, rows.length)) {
    heading = ['Policy', ...rows.flatMap(({ label }, row) => [label, changeColumn(row)])];
    lines = policies.map((policy, at) => [
      policy,
      ...rows.flatMap(({ cells }) => [cells[at].text, padded(cells[at].change)]),
    ]);
  } else {
    const columns = ['change', 'points'];
    heading = ['Metric', ...policies.flatMap((policy) => [policy, ...columns])];
    lines = rows.map(({ label, cells }, row) => [
      indented(label),
      ...cells.flatMap(({ text, change }) => [
        text,
        ...columns.map((column) => (column === changeColumn(row) ? padded(change) : '')),
      ]),
    ]);
  }
  const remarks = [...notes, ...unfinishedWarnings(runs)].map(printable);
  return `${[...table(heading, lines, heading.slice(1)), ...(remarks.length > 0 ? ['', ...remarks] : [])].join('\n')}\n`;
}
