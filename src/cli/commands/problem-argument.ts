export const PROBLEM_ARGUMENT = {
  describe: 'A cluster file or a BtrPlace instance, plain or gzipped, or - for standard input',
  type: 'string',
  demandOption: true,
} as const;
