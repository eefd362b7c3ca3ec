/** The commands that work on a live cluster, with or without a controller. */
import type { Argv, CommandModule } from 'yargs';
import {
  ACTING_OPTIONS,
  DRAIN_OPTIONS,
  ENGINE_OPTIONS,
  LIVE_BALANCE_OPTIONS,
  milliseconds,
  repeatable,
  single,
  SOURCE_OPTIONS,
} from './options.ts';

export function command<Flags>(
  usage: string,
  describe: string,
  builder: (parser: Argv) => Argv<Flags>,
  load: () => Promise<(flags: NoInfer<Flags>) => Promise<void>>,
): CommandModule {
  return { command: usage, describe, builder, handler: async (flags) => (await load())(flags as Flags) };
}

export const format = <Choice extends string>(
  ...choices: Choice[]
): { choices: Choice[]; default: Choice; requiresArg: true } => ({
  choices,
  default: choices[0],
  requiresArg: true,
});
const duration = (option: string, usual: string, describe: string) =>
  ({ type: 'string', default: usual, requiresArg: true, coerce: milliseconds(option), describe }) as const;

export const liveCommands = [
  command(
    'snapshot',
    'Print a live cluster as a cluster file',
    (parser: Argv) => parser.options({ ...ENGINE_OPTIONS, format: format('yaml', 'json') }),
    async () => (await import('./snapshot.ts')).snapshot,
  ),
  command(
    'apply [file]',
    'Bring a live cluster to its rules, and to those and the wanted states of a file',
    (parser: Argv) =>
      parser
        .positional('file', { type: 'string', describe: 'A cluster file, whole or in part, or -' })
        .nargs('file', 1)
        .options({ ...ACTING_OPTIONS, start: repeatable('Start or resume a VM, as VM or VM@HOST') }),
    async () => (await import('./apply.ts')).apply,
  ),
  command(
    'balance',
    'Even out the hosts of a live cluster, within its rules',
    (parser: Argv) => parser.options(LIVE_BALANCE_OPTIONS),
    async () => (await import('./balance.ts')).balance,
  ),
  command(
    'drain <hosts..>',
    'Empty hosts, and say whether they are safe to reboot',
    (parser: Argv) =>
      parser.positional('hosts', { type: 'string', array: true, demandOption: true }).options(DRAIN_OPTIONS),
    async () => (await import('./drain.ts')).drain,
  ),
  command(
    'roll [hosts..]',
    'Drain each host in turn, run a command, and return the host to service',
    (parser: Argv) =>
      parser.positional('hosts', { type: 'string', array: true, defaultDescription: 'every host' }).options({
        exec: {
          type: 'string',
          demandOption: true,
          requiresArg: true,
          coerce: single('exec'),
          describe: 'Runs on this machine. {host} stands for the host',
        },
        settle: duration('settle', '30s', 'How long a host must answer without a break to count as back'),
        wait: duration('wait', '20m', 'How long to wait for a host to be back'),
        'bring-back': {
          ...format('if-empty', 'always', 'never'),
          describe: 'When a host gets back the VMs that it had before the roll',
        },
        ...DRAIN_OPTIONS,
      }),
    async () => (await import('./roll.ts')).roll,
  ),
  command(
    'doctor',
    'Check connections, storage and migration paths, and say what to fix',
    (parser: Argv) =>
      parser.options({
        ...SOURCE_OPTIONS,
        format: format('text', 'json'),
        'probe-migration': {
          type: 'boolean',
          describe: 'On libvirt, migrate a paused, diskless domain to test each path',
        },
      }),
    async () => (await import('./doctor.ts')).doctor,
  ),
];
