import type { CommandModule } from 'yargs';
import { RESULT_OPTIONS, type ResultArguments } from '../result-options.ts';
import { withWorkloadOptions, type WorkloadArguments } from './workload-options.ts';

export interface CompareArguments extends WorkloadArguments, ResultArguments {
  readonly policy: string | readonly string[];
  readonly vary?: string | readonly string[];
  readonly seeds: number;
  readonly workers?: number;
}

export const compareCommand: CommandModule<object, CompareArguments> = {
  command: 'compare [scenario]',
  describe: 'Simulate several policies on the same seeds, with confidence intervals',
  builder: (yargs) =>
    withWorkloadOptions(yargs)
      .option('policy', {
        alias: 'policies',
        type: 'string',
        requiresArg: true,
        default: 'fcfs,backfill,entropy',
        describe: 'As for simulate. Repeat it, or separate policies by commas. The first is the baseline',
      })
      .option('vary', {
        type: 'string',
        requiresArg: true,
        describe: 'Try each value of an option, as in gang:sliceSeconds=300,600. Repeat it for a grid',
      })
      .option('seeds', { type: 'number', requiresArg: true, default: 10, describe: 'How many runs for each policy' })
      .option('seed', { type: 'number', requiresArg: true, default: 1, describe: 'The first seed' })
      .option('workers', {
        type: 'number',
        requiresArg: true,
        describe: 'How many runs to make at once',
        defaultDescription: 'one for each core',
      })
      .options(RESULT_OPTIONS)
      .example('$0 compare queue.yaml --policy fcfs,./mine.ts', 'Measure your policy against FCFS')
      .example('$0 compare queue.yaml --report out.html --export out', 'Keep charts, JSON and CSV'),
  handler: async (args) => (await import('./compare-run.ts')).runCompare(args),
};
