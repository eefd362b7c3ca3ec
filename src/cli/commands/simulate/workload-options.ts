import type { Argv } from 'yargs';

export interface WorkloadArguments {
  readonly scenario?: string;
  readonly swf?: string;
  readonly planetlab?: string;
  readonly hosts?: number;
  readonly instant?: boolean;
  readonly from?: string;
  readonly to?: string;
  readonly load?: number;
  readonly 'warm-up'?: string;
  readonly 'wall-times'?: boolean;
}

/** The arguments that say what to simulate. `readWorkload` reads them. */
export function withWorkloadOptions<T>(yargs: Argv<T>): Argv<T & WorkloadArguments> {
  return yargs
    .positional('scenario', { type: 'string', describe: 'A scenario file in YAML or JSON, or - for standard input' })
    .nargs('scenario', 1)
    .option('swf', { type: 'string', requiresArg: true, describe: 'A trace in the Standard Workload Format' })
    .option('planetlab', { type: 'string', requiresArg: true, describe: 'A day of PlanetLab CPU traces' })
    .option('hosts', { type: 'number', requiresArg: true, describe: 'The number of hosts for a trace' })
    .option('from', {
      type: 'string',
      requiresArg: true,
      describe: 'Leave out the workload before this time, such as 30d',
    })
    .option('to', { type: 'string', requiresArg: true, describe: 'Leave out the workload from this time on' })
    .option('load', {
      type: 'number',
      requiresArg: true,
      describe: 'Jobs arrive this many times as fast, and demand is multiplied',
    })
    .option('warm-up', {
      type: 'string',
      requiresArg: true,
      describe: 'Leave this much of the start out of the figures',
    })
    .option('wall-times', { type: 'boolean', describe: 'End each job that overruns its requested time or estimate' })
    .option('instant', { type: 'boolean', describe: 'Actions and reactions take no time' });
}
