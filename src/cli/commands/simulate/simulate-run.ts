import { InputError } from '../../../core/input-error.ts';
import type { SimulationResult } from '../../../simulator/metrics/result.ts';
import { CommandFailure, EXIT } from '../../exit.ts';
import { parsePolicy } from '../../open-policy.ts';
import { readWorkload } from './read-workload.ts';
import { runsCsv } from '../../results/exports.ts';
import { Study } from '../../results/study.ts';
import type { SimulateArguments } from './simulate.ts';
import { showSimulationProgress } from './simulation-progress.ts';
import { clockTime } from '../../results/figures.ts';
import { simulationText, switchLine } from './simulation-text.ts';

const FAULT_STATUS = { failed: EXIT.failed, malformed: EXIT.badInput, impossible: EXIT.impossible };

/** Ends the command if the policy went wrong. `run` tells it from the command's other runs. */
export function failOnPolicyFault({ policyFault, simulatedSeconds }: SimulationResult, run?: string): void {
  if (!policyFault) return;
  const message = `${run ? `${run}: ` : ''}at ${clockTime(simulatedSeconds)}, ${policyFault.message}`;
  throw new CommandFailure(message, FAULT_STATUS[policyFault.kind]);
}

export async function runSimulate(args: SimulateArguments): Promise<void> {
  const { seed, format, verbose } = args;
  if (Array.isArray(args.policy))
    throw new InputError('give --policy once; to combine two, write --policy first+second');
  const workload = await readWorkload(args);
  const contender =
    args.policy === undefined
      ? { choices: workload.scenario.policies ?? [{ use: 'entropy' }], directory: workload.directory }
      : { choices: parsePolicy(args.policy), directory: '.' };
  const study = await Study.open('simulate', args, workload, [contender], 1);

  const progress = verbose ? undefined : showSimulationProgress();
  const run = async (): Promise<SimulationResult> => {
    const outcome = await study.run(contender, seed, {
      onProgress: progress?.update,
      onSwitch: verbose ? (contextSwitch) => console.error(switchLine(contextSwitch)) : undefined,
    });
    failOnPolicyFault(outcome);
    return outcome;
  };
  const result = await study.attempt(run).finally(() => progress?.end());
  if (format === 'text') process.stdout.write(simulationText([result]));
  else if (format === 'csv') process.stdout.write(runsCsv(study));
  else
    process.stdout.write(
      `${JSON.stringify({ ...study.runs[0], placement: result.placement, provenance: study.provenance }, undefined, 2)}\n`,
    );
  await study.writeFiles();
}
