import { isAbsolute, join } from 'node:path';
import { InputError } from '../../core/input-error.ts';
import type { Report, RunPicture } from '../../formats/report/data.ts';
import { reportHtml } from '../../formats/report/html.ts';
import { toCommonEnd } from '../../simulator/metrics/comparison.ts';
import type { Metric, RunSummary } from '../../simulator/metrics/metrics.ts';
import type { ResultArguments } from '../commands/result-options.ts';
import type { ReadWorkload } from '../commands/simulate/read-workload.ts';
import { CommandFailure, EXIT } from '../exit.ts';
import { prepareExport, type Results, writeExport } from './exports.ts';
import { chosenMetrics, clockTime } from './figures.ts';
import { checkOutput, writeOutput } from './output-files.ts';
import { type Provenance, provenanceOf } from './provenance.ts';
import { runPicture } from './run-picture.ts';
import { failureReport, runsReport } from './runs-report.ts';
import type { Contender, KeptRun, RunRequest } from './runs.ts';

/** The runs that one command is to make on one workload, and what it writes of them. */
export class Study {
  /** Seed by seed. */
  readonly requests: RunRequest[] = [];
  private readonly args: ResultArguments;
  private readonly workload: ReadWorkload;
  private readonly provenance: Provenance;
  private readonly metrics?: readonly Metric[];

  private constructor(args: ResultArguments, workload: ReadWorkload, provenance: Provenance) {
    this.args = args;
    this.workload = workload;
    this.provenance = provenance;
    this.metrics = chosenMetrics(args.figures);
  }

  /** Refuses bad options before anything runs. */
  static async open(
    command: string,
    args: ResultArguments,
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
    const study = new Study(args, workload, await provenanceOf(command, options, workload.scenario, inputs));
    for (let each = seed; each < seed + seeds; each++) {
      const outputs = { isExported: args.export !== undefined, isPictured: report !== undefined && each === seed };
      for (const contender of contenders) study.requests.push({ contender, seed: each, ...outputs });
    }
    return study;
  }

  private resultsOf(kept: readonly KeptRun[]): Results {
    return {
      provenance: this.provenance,
      metrics: this.metrics,
      // The signals are a part of the input, and may be long.
      runs: toCommonEnd(kept.map(({ summary }) => summary)).map(({ signals: _signals, ...run }) => run),
      kept,
    };
  }

  async writeFiles(results: Results): Promise<void> {
    if (this.args.export !== undefined) await writeExport(this.args.export, results);
    await this.writeReport(results.kept, (pictures) => runsReport(this.workload, results, pictures));
  }

  /** Ends the command if `make` fails, or the policy of its last run went wrong. The report then says why. */
  async attempt(make: () => Promise<readonly KeptRun[]>): Promise<Results> {
    let kept: readonly KeptRun[] = [];
    try {
      kept = await make();
      const { summary } = kept.at(-1)!;
      failOnPolicyFault(summary, this.requests.length > 1 ? this.nameOf(kept.length - 1) : undefined);
    } catch (error) {
      const failure = error instanceof Error ? error.message : String(error);
      await this.writeReport(kept, (pictures) => failureReport(this.workload, this.resultsOf(kept), pictures, failure));
      throw error;
    }
    return this.resultsOf(kept);
  }

  nameOf(index: number): string {
    return `${this.requests[index].contender.label} with seed ${this.requests[index].seed}`;
  }

  private async writeReport(kept: readonly KeptRun[], reportOf: (pictures: RunPicture[]) => Report): Promise<void> {
    if (this.args.report === undefined) return;
    const pictures = kept.flatMap(({ pictured }) => (pictured ? runPicture(pictured.result, pictured.largest) : []));
    await writeOutput(this.args.report, await reportHtml(reportOf(pictures)));
  }
}

const FAULT_STATUS = { failed: EXIT.failed, malformed: EXIT.badInput, impossible: EXIT.impossible };

/** Ends the command if the policy went wrong. `run` tells it from the command's other runs. */
export function failOnPolicyFault({ policyFault, simulatedSeconds }: RunSummary, run?: string): void {
  if (!policyFault) return;
  const message = `${run ? `${run}: ` : ''}at ${clockTime(simulatedSeconds)}, ${policyFault.message}`;
  throw new CommandFailure(message, FAULT_STATUS[policyFault.kind]);
}
