import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../../core/input-error.ts';
import { csvLine, type CsvValue } from '../../formats/csv.ts';
import { compareRuns } from '../../simulator/metrics/comparison.ts';
import { GAUGES } from '../../simulator/metrics/meter.ts';
import { type Metric, METRICS, type RunSummary } from '../../simulator/metrics/metrics.ts';
import { CONFIDENCE } from '../../simulator/metrics/statistics.ts';
import { causeOf, checkOutput, writeOutput } from './output-files.ts';
import type { Provenance } from './provenance.ts';
import type { KeptRun } from './runs.ts';

export interface Results {
  readonly provenance: Provenance;
  readonly runs: readonly RunSummary[];
  /** Those that were chosen, if any were. */
  readonly metrics?: readonly Metric[];
  /** In the order of `runs`. */
  readonly kept: readonly KeptRun[];
}

const JOB_COLUMNS = [
  'name',
  'owner',
  'vms',
  'outcome',
  'reason',
  'submitSeconds',
  'startSeconds',
  'endSeconds',
  'waitSeconds',
  'completionSeconds',
  'idealSeconds',
  'boundedSlowdown',
  'lostWorkSeconds',
  'suspendedSeconds',
  'warmUp',
] as const;

/** The provenance is in columns, since comment lines trip most readers, and rows keep it when files are joined. */
function csvTable({ version, options, inputSha256, files }: Provenance): {
  heading: (columns: readonly string[]) => string;
  row: (values: readonly CsvValue[]) => string;
} {
  const origin = [version, JSON.stringify(options), inputSha256, JSON.stringify(files)];
  const suffix = `,${csvLine(origin)}`;
  return {
    heading: (columns) => csvLine([...columns, 'version', 'options', 'inputSha256', 'files']),
    row: (values) => csvLine(values).slice(0, -2) + suffix,
  };
}

export function resultsJson({ provenance, runs, metrics }: Results): string {
  return `${JSON.stringify({ provenance, confidence: CONFIDENCE, metrics: compareRuns(runs, metrics), runs }, undefined, 2)}\n`;
}

export function runsCsv({ provenance, runs, metrics = METRICS }: Results): string {
  const { heading, row } = csvTable(provenance);
  const rows = runs.map((run) => row([run.policy, run.seed, run.ending, ...metrics.map(({ of }) => of(run))]));
  return heading(['policy', 'seed', 'ending', ...metrics.map(({ key }) => key)]) + rows.join('');
}

function summaryCsv({ provenance, runs, metrics }: Results): string {
  const { heading, row } = csvTable(provenance);
  const rows = compareRuns(runs, metrics).flatMap(({ key, unit, policies }) =>
    policies.map(({ policy, estimate, difference }) => {
      const own = [estimate?.samples ?? 0, estimate?.mean, estimate?.margin];
      return row([key, unit, policy, ...own, difference?.mean, difference?.margin, difference?.significant]);
    }),
  );
  const columns = ['metric', 'unit', 'policy', 'seeds', 'mean', 'margin', 'difference', 'differenceMargin'];
  return heading([...columns, 'significant']) + rows.join('');
}

// These give a run at a time: all the runs of a long trace can outgrow the longest string.
function* jobsCsv({ provenance, runs, kept }: Results): Iterable<string> {
  const { heading, row } = csvTable(provenance);
  yield heading(['policy', 'seed', ...JOB_COLUMNS]);
  for (const [index, { policy, seed }] of runs.entries())
    yield kept[index].jobs!.map((job) => row([policy, seed, ...JOB_COLUMNS.map((column) => job[column])])).join('');
}

function* seriesCsv({ provenance, runs, kept }: Results): Iterable<string> {
  const { heading, row } = csvTable(provenance);
  const columns = ['fromSeconds', 'toSeconds', ...GAUGES] as const;
  yield heading(['policy', 'seed', ...columns]);
  for (const [index, { policy, seed }] of runs.entries())
    yield kept[index].series!.map((sample) => row([policy, seed, ...columns.map((column) => sample[column])])).join('');
}

function* jobsJson({ provenance, runs, kept }: Results): Iterable<string> {
  yield `{"provenance":${JSON.stringify(provenance)},"runs":[`;
  for (const [index, { policy, seed }] of runs.entries())
    yield `${index > 0 ? ',' : ''}\n${JSON.stringify({ policy, seed, jobs: kept[index].jobs })}`;
  yield '\n]}\n';
}

const FILES = {
  'results.json': resultsJson,
  'summary.csv': summaryCsv,
  'runs.csv': runsCsv,
  'jobs.csv': jobsCsv,
  'jobs.json': jobsJson,
  'series.csv': seriesCsv,
};

export async function prepareExport(directory: string, inputs: readonly string[]): Promise<void> {
  await mkdir(directory, { recursive: true }).catch((error: unknown) => {
    throw new InputError(`--export ${directory}: cannot make the folder: ${causeOf(error)}`);
  });
  for (const name of Object.keys(FILES)) await checkOutput('--export', join(directory, name), inputs);
}

export async function writeExport(directory: string, results: Results): Promise<void> {
  for (const [name, content] of Object.entries(FILES)) await writeOutput(join(directory, name), content(results));
}
