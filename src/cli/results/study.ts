import { isAbsolute, join } from 'node:path';
import { InputError } from '../../core/input-error.ts';
import type { Report, RunPicture } from '../../formats/report/data.ts';
import { reportHtml } from '../../formats/report/html.ts';
import type { PolicyChoice } from '../../rules/scenario.ts';
import { type RunSummary, summaryOf } from '../../simulator/metrics/metrics.ts';
import type { ContextSwitch, JobRecord, SimulationResult } from '../../simulator/metrics/result.ts';
import { simulate, type SimulateOptions } from '../../simulator/simulate.ts';
import { openPolicy } from '../open-policy.ts';
import type { ReadWorkload } from '../commands/simulate/read-workload.ts';
import type { ResultArguments } from '../commands/result-options.ts';
import type { WorkloadArguments } from '../commands/simulate/workload-options.ts';
import { prepareExport, type Results, writeExport } from './exports.ts';
import { checkOutput, writeOutput } from './output-files.ts';
import { type Provenance, provenanceOf } from './provenance.ts';
import { keepLargest, runPicture } from './run-picture.ts';
import { failureReport, runsReport } from './runs-report.ts';

export interface Contender {
  /** What results call it. Default: the policy's own name. */
  readonly label?: string;
  readonly choices: readonly PolicyChoice[];
  /** Where its files are looked for. */
  readonly directory: string;
}

type Arguments = WorkloadArguments & ResultArguments;

/** The runs of one command on one workload. Of each it keeps only what the outputs that were asked for need. */
export class Study implements Results {
  readonly provenance: Provenance;
  readonly runs: RunSummary[] = [];
  readonly jobs: (readonly JobRecord[])[] = [];
  /** Drawn only once the results are out, so that no fault of the report can lose them. */
  private readonly pictures: (() => RunPicture)[] = [];
  private readonly args: Arguments;
  private readonly workload: ReadWorkload;

  private constructor(args: Arguments, workload: ReadWorkload, provenance: Provenance) {
    this.args = args;
    this.workload = workload;
    this.provenance = provenance;
  }

  /** Refuses bad options before anything runs. */
  static async open(
    command: string,
    args: Arguments,
    workload: ReadWorkload,
    contenders: readonly Contender[],
    seeds: number,
  ): Promise<Study> {
    const { seed, report } = args;
    for (const option of ['seed', 'format', 'report', 'export'] as const)
      if (Array.isArray(args[option])) throw new InputError(`give --${option} once`);
    if (!(Number.isInteger(seed) && seed >= 0 && seed + seeds <= 2 ** 32))
      throw new InputError(`--seed: expected a whole number from 0 to ${2 ** 32 - seeds}`);
    const policyFiles = contenders.flatMap(({ choices, directory }) =>
      choices
        .filter(({ use }) => /\.[cm]?[jt]s$/.test(use))
        .map(({ use }) => (isAbsolute(use) ? use : join(directory, use))),
    );
    const inputs = [...workload.inputs, ...policyFiles];
    // The folder comes first, since the report may be meant to go in it.
    if (args.export !== undefined) await prepareExport(args.export, inputs);
    if (report !== undefined) await checkOutput('--report', report, inputs);
    const options = { policies: contenders.map(({ choices }) => choices), seed, seeds, ...workload.options };
    return new Study(args, workload, await provenanceOf(command, options, workload.scenario, inputs));
  }

  /** The policy is loaded afresh, so that nothing in its module carries over from another run. */
  async run(
    { label, choices, directory }: Contender,
    seed: number,
    { onProgress, onSwitch }: Pick<SimulateOptions, 'onProgress' | 'onSwitch'>,
  ): Promise<SimulationResult> {
    const isPictured = this.args.report !== undefined && seed === this.args.seed;
    const largest: ContextSwitch[] = [];
    const policy = await openPolicy(choices, directory);
    const outcome = await simulate(this.workload.scenario, {
      policy,
      seed,
      record: { series: isPictured },
      onProgress,
      onSwitch(contextSwitch, cluster) {
        onSwitch?.(contextSwitch, cluster);
        if (isPictured) keepLargest(largest, contextSwitch);
      },
    }).finally(() => policy.close?.());
    const result = { ...outcome, policy: label ?? outcome.policy };
    this.runs.push(summaryOf(result));
    if (this.args.export !== undefined) this.jobs.push(result.jobRecords);
    if (isPictured) this.pictures.push(() => runPicture(result, largest));
    return result;
  }

  async writeFiles(): Promise<void> {
    const { args, workload } = this;
    if (args.export !== undefined) await writeExport(args.export, this);
    await this.writeReport((pictures) => runsReport(workload, this, pictures));
  }

  /** If `runs` fails, the report says why. */
  async attempt<T>(runs: () => Promise<T>): Promise<T> {
    try {
      return await runs();
    } catch (error) {
      const failure = error instanceof Error ? error.message : String(error);
      await this.writeReport((pictures) => failureReport(this.workload, this, pictures, failure));
      throw error;
    }
  }

  private async writeReport(reportOf: (pictures: RunPicture[]) => Report): Promise<void> {
    if (this.args.report === undefined) return;
    await writeOutput(this.args.report, await reportHtml(reportOf(this.pictures.map((draw) => draw()))));
  }
}
