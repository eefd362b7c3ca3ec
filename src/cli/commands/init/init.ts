import type { Argv } from 'yargs';
import { command } from '../live/commands.ts';
import { single } from '../live/options.ts';

export const initCommand = command(
  'init <hosts..>',
  'Write a configuration for a list of hosts',
  (parser: Argv) =>
    parser
      .positional('hosts', {
        type: 'string',
        array: true,
        demandOption: true,
        describe: 'Each as [NAME=][USER@]HOST, or [NAME=]URI for libvirt',
      })
      .options({
        driver: { choices: ['libvirt', 'xen'] as const, default: 'libvirt' as const, requiresArg: true },
        output: {
          type: 'string',
          alias: 'o',
          default: 'vmshift.yaml',
          nargs: 1,
          coerce: single('output'),
          describe: 'The file to write, or - to print it',
        },
      }),
  async () => (await import('./init-run.ts')).init,
);
