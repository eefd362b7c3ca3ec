import type { PolicyChoice, Scenario } from '../../rules/scenario.ts';
import type { Sample } from '../../simulator/metrics/meter.ts';
import { type RunSummary, summaryOf } from '../../simulator/metrics/metrics.ts';
import type { ContextSwitch, JobRecord, SimulationResult } from '../../simulator/metrics/result.ts';
import { simulate, type SimulateOptions } from '../../simulator/simulate.ts';
import { openPolicy } from '../open-policy.ts';
import { keepLargest } from './run-picture.ts';

export interface Contender {
  /** What results call it. Default: the policy's own name. */
  readonly label?: string;
  readonly choices: readonly PolicyChoice[];
  /** Where its files are looked for. */
  readonly directory: string;
}

export interface RunRequest {
  readonly contender: Contender;
  readonly seed: number;
  readonly isExported: boolean;
  readonly isPictured: boolean;
}

/** Of a run, only what the outputs that were asked for need. */
export interface KeptRun {
  readonly summary: RunSummary;
  readonly jobs?: readonly JobRecord[];
  readonly series?: readonly Sample[];
  /** It is drawn only once the results are out, so that no fault of the report can lose them. */
  readonly pictured?: { readonly result: SimulationResult; readonly largest: readonly ContextSwitch[] };
}

/** The policy is loaded afresh, so that nothing in its module carries over from another run. */
export async function runOnce(
  scenario: Scenario,
  { contender: { label, choices, directory }, seed, isExported, isPictured }: RunRequest,
  { onProgress, onSwitch, signal }: Pick<SimulateOptions, 'onProgress' | 'onSwitch' | 'signal'>,
): Promise<{ result: SimulationResult; kept: KeptRun }> {
  const largest: ContextSwitch[] = [];
  const policy = await openPolicy(choices, directory);
  const outcome = await simulate(scenario, {
    policy,
    seed,
    signal,
    record: { series: isPictured || isExported },
    onProgress,
    onSwitch(contextSwitch, cluster) {
      onSwitch?.(contextSwitch, cluster);
      if (isPictured) keepLargest(largest, contextSwitch);
    },
  }).finally(() => policy.close?.());
  const result = { ...outcome, policy: label ?? outcome.policy };
  const kept = {
    summary: summaryOf(result),
    ...(isExported && { jobs: result.jobRecords, series: result.series }),
    ...(isPictured && { pictured: { result, largest } }),
  };
  return { result, kept };
}
