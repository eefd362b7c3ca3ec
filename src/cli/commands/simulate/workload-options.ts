import type { Argv } from 'yargs';

export interface WorkloadArguments {
  readonly scenario?: string;
  readonly swf?: string;
  readonly planetlab?: string;
  readonly hosts?: number;
  readonly instant?: boolean;
}

/** The arguments that say what to simulate. `readWorkload` reads them. */
export function withWorkloadOptions<T>(yargs: Argv<T>): Argv<T & WorkloadArguments> {
  return yargs
    .positional('scenario', { type: 'string', describe: 'A scenario file in YAML or JSON, or - for standard input' })
    .nargs('scenario', 1)
    .option('swf', { type: 'string', requiresArg: true, describe: 'A trace in the Standard Workload Format, instead' })
    .option('planetlab', { type: 'string', requiresArg: true, describe: 'A day of PlanetLab CPU traces, instead' })
    .option('hosts', { type: 'number', requiresArg: true, describe: 'The number of hosts for a trace' })
    .option('instant', { type: 'boolean', describe: 'Actions and reactions take no time' });
}
