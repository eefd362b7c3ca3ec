import type { Argv, CommandModule, InferredOptionTypes } from 'yargs';
import { ENGINE_OPTIONS, repeatable, single } from '../live/options.ts';

const text = (option: string, describe: string) =>
  ({ type: 'string', requiresArg: true, coerce: single(option), describe }) as const;

const OPTIONS = {
  vcpus: { ...text('vcpus', 'The vCPUs of the VMs to fit'), defaultDescription: 'the commonest size' },
  memory: text('memory', 'Their memory, such as 8GiB'),
  cpu: { ...text('cpu', 'Their demand, in cores'), defaultDescription: 'their vCPUs' },
  label: repeatable('A label that they have, as NAME=VALUE'),
  'add-host': repeatable('Also answer for the cluster with one more host like this one'),
  'remove-host': repeatable('Also answer for the cluster without this host'),
  format: { describe: 'How to print the answer', choices: ['text', 'json'], default: 'text', requiresArg: true },
  ...ENGINE_OPTIONS,
} as const;

export type CapacityArguments = InferredOptionTypes<typeof OPTIONS> & { file?: string };

export const capacityCommand: CommandModule<object, CapacityArguments> = {
  command: 'capacity [file]',
  describe: 'Say which hosts can be lost, and how many more VMs fit',
  builder: (parser: Argv) =>
    parser
      .positional('file', { describe: 'A cluster file, or -. Without one, the live cluster', type: 'string' })
      // Without this, yargs takes a lone dash for an option.
      .nargs('file', 1)
      .options(OPTIONS)
      .example('$0 capacity cluster.yaml --vcpus 4 --memory 16GiB', 'How many more such VMs fit?')
      .example('$0 capacity --config vmshift.yaml --remove-host n3', 'Can the live cluster do without n3?'),
  handler: async (options) => (await import('./capacity-run.ts')).runCapacity(options),
};
