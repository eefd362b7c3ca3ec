import { InputError } from '../core/input-error.ts';
import type { SimulationResult } from '../simulator/result.ts';
import { simulate } from '../simulator/simulate.ts';
import { CommandFailure, EXIT } from './exit.ts';
import { openPolicy, parsePolicy } from './open-policy.ts';
import { readWorkload } from './read-workload.ts';
import type { SimulateArguments } from './simulate.ts';
import { showSimulationProgress } from './simulation-progress.ts';
import { clockTime, simulationText, switchLine } from './simulation-text.ts';

const FAULT_STATUS = { failed: EXIT.failed, malformed: EXIT.badInput, impossible: EXIT.impossible };

/** Ends the command if the policy went wrong. */
export function failOnPolicyFault({ policyFault, simulatedSeconds }: SimulationResult): void {
  if (!policyFault) return;
  throw new CommandFailure(`at ${clockTime(simulatedSeconds)}, ${policyFault.message}`, FAULT_STATUS[policyFault.kind]);
}

export async function runSimulate(args: SimulateArguments): Promise<void> {
  const { seed, format, verbose } = args;
  if (!(Number.isInteger(seed) && seed >= 0 && seed < 2 ** 32)) {
    throw new InputError(`--seed: expected a whole number from 0 to ${2 ** 32 - 1}`);
  }
  if (Array.isArray(args.policy))
    throw new InputError('give --policy once; to combine two, write --policy first+second');
  const { scenario, directory } = await readWorkload(args);
  const policy = await (args.policy === undefined
    ? openPolicy(scenario.policies ?? [{ use: 'entropy' }], directory)
    : openPolicy(parsePolicy(args.policy)));

  const progress = verbose ? undefined : showSimulationProgress();
  const result = await simulate(scenario, {
    policy,
    seed,
    onProgress: progress?.update,
    onSwitch: verbose ? (contextSwitch) => console.error(switchLine(contextSwitch)) : undefined,
  }).finally(() => {
    progress?.end();
    return policy.close?.();
  });
  failOnPolicyFault(result);
  const { jobRecords: _jobRecords, ...summary } = result;
  process.stdout.write(format === 'json' ? `${JSON.stringify(summary, null, 2)}\n` : simulationText([result]));
}
