import { InputError } from '../../../core/input-error.ts';
import type { SimulationResult } from '../../../simulator/metrics/result.ts';
import { parsePolicy } from '../../open-policy.ts';
import { readWorkload } from './read-workload.ts';
import { runsCsv } from '../../results/exports.ts';
import { type KeptRun, runOnce } from '../../results/runs.ts';
import { Study } from '../../results/study.ts';
import type { SimulateArguments } from './simulate.ts';
import { showSimulationProgress } from './simulation-progress.ts';
import { simulationText, switchLine } from './simulation-text.ts';

export async function runSimulate(args: SimulateArguments): Promise<void> {
  const { format, verbose } = args;
  if (Array.isArray(args.policy))
    throw new InputError('give --policy once; to combine two, write --policy first+second');
  const workload = await readWorkload(args);
  const contender =
    args.policy === undefined
      ? { choices: workload.scenario.policies ?? [{ use: 'entropy' }], directory: workload.directory }
      : { choices: parsePolicy(args.policy), directory: '.' };
  const study = await Study.open('simulate', args, workload, [contender], 1);

  const progress = verbose ? undefined : showSimulationProgress();
  let result!: SimulationResult;
  const run = async (): Promise<KeptRun[]> => {
    const made = await runOnce(workload.scenario, study.requests[0], {
      onProgress: progress?.update,
      onSwitch: verbose ? (contextSwitch) => console.error(switchLine(contextSwitch)) : undefined,
    });
    result = made.result;
    return [made.kept];
  };
  const results = await study.attempt(run).finally(() => progress?.end());
  const { runs, metrics, provenance } = results;
  if (format === 'text') process.stdout.write(simulationText([result], metrics));
  else if (format === 'csv') process.stdout.write(runsCsv(results));
  else
    process.stdout.write(`${JSON.stringify({ ...runs[0], placement: result.placement, provenance }, undefined, 2)}\n`);
  await study.writeFiles(results);
}
