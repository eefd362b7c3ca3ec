import { availableParallelism } from 'node:os';
import { InputError } from '../../../core/input-error.ts';
import type { SimulationProgress } from '../../../simulator/simulate.ts';
import { openPolicy } from '../../open-policy.ts';
import { resultsJson, runsCsv } from '../../results/exports.ts';
import { comparisonText } from '../../results/metric-table.ts';
import { runAll } from '../../results/run-pool.ts';
import { Study } from '../../results/study.ts';
import type { CompareArguments } from './compare.ts';
import { contendersOf } from './contenders.ts';
import { readWorkload } from './read-workload.ts';
import { showSimulationProgress } from './simulation-progress.ts';

const MOST_SEEDS = 10_000;
const MOST_WORKERS = 256;

export async function runCompare(args: CompareArguments): Promise<void> {
  const { seeds, format, workers = Math.min(MOST_WORKERS, availableParallelism()) } = args;
  if (!(Number.isInteger(seeds) && seeds >= 1 && seeds <= MOST_SEEDS))
    throw new InputError(`--seeds: expected how many seeds to run, from 1 to ${MOST_SEEDS}; --seed gives the first`);
  if (!(Number.isInteger(workers) && workers >= 1 && workers <= MOST_WORKERS))
    throw new InputError(`--workers: expected how many runs to make at once, from 1 to ${MOST_WORKERS}`);
  const contenders = contendersOf(args.policy, args.vary);
  const workload = await readWorkload(args);
  // A slip in the last policy should not wait for the runs of the others.
  for (const { choices } of contenders) await (await openPolicy(choices)).close?.();
  const study = await Study.open('compare', args, workload, contenders, seeds);
  const { requests } = study;

  const progress = showSimulationProgress();
  const showProgress = (state: SimulationProgress, index: number): void =>
    progress.update(state, `${study.nameOf(index)} (run ${index + 1} of ${requests.length})`);
  const results = await study
    .attempt(() => runAll(workload.scenario, requests, workers, showProgress))
    .finally(() => progress.end());
  process.stdout.write(
    format === 'text'
      ? comparisonText(results.runs, results.metrics)
      : { json: resultsJson, csv: runsCsv }[format](results),
  );
  await study.writeFiles(results);
}
