import type { CommandModule } from 'yargs';
import { RESULT_OPTIONS, type ResultArguments } from '../result-options.ts';
import { withWorkloadOptions, type WorkloadArguments } from './workload-options.ts';

export interface SimulateArguments extends WorkloadArguments, ResultArguments {
  readonly policy?: string;
  readonly verbose?: boolean;
}

export const simulateCommand: CommandModule<object, SimulateArguments> = {
  command: 'simulate [scenario]',
  describe: 'Run the control loop on a simulated cluster',
  builder: (yargs) =>
    withWorkloadOptions(yargs)
      .option('policy', {
        type: 'string',
        requiresArg: true,
        describe: 'A built-in name, a file or a package. Options follow a colon, and + combines policies',
        defaultDescription: "the scenario's, or else entropy",
      })
      .option('seed', { type: 'number', requiresArg: true, default: 1, describe: 'The same seed gives the same run' })
      .options(RESULT_OPTIONS)
      .option('verbose', { type: 'boolean', describe: 'Show each context switch on standard error' })
      .example('$0 simulate queue.yaml --policy ./mine.ts', 'Try your own policy')
      .example('$0 simulate queue.yaml --policy gang:sliceSeconds=600+consolidate', 'Combine two')
      .example('$0 simulate --swf trace.swf.gz --hosts 128 --instant --policy backfill', 'Replay a trace'),
  handler: async (args) => (await import('./simulate-run.ts')).runSimulate(args),
};
