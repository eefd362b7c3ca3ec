import type { CommandModule } from 'yargs';

export const FILE_KINDS = ['cluster', 'scenario', 'config', 'job', 'array'] as const;
export type FileKind = (typeof FILE_KINDS)[number];

export const schemaCommand: CommandModule<object, { readonly kind: FileKind }> = {
  command: 'schema <kind>',
  describe: 'Print the JSON Schema of a kind of file, for an editor',
  builder: (yargs) => yargs.positional('kind', { choices: FILE_KINDS, demandOption: true }),
  handler: async ({ kind }) => void process.stdout.write((await import('./file-schemas.ts')).schemaText(kind)),
};
