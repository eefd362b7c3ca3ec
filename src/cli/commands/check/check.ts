import type { Argv, CommandModule } from 'yargs';
import { PROBLEM_ARGUMENT } from '../problem-argument.ts';

export interface CheckArguments {
  file: string;
  plan: string;
  format: 'text' | 'json';
}

export const checkCommand: CommandModule<object, CheckArguments> = {
  command: 'check <file> <plan>',
  describe: 'Replay a plan and list its violations',
  builder: (parser: Argv) =>
    parser
      .parserConfiguration({ 'duplicate-arguments-array': false })
      .positional('file', PROBLEM_ARGUMENT)
      .positional('plan', {
        describe: "A plan in vmshift's JSON or in BtrPlace's, plain or gzipped, or -",
        type: 'string',
        demandOption: true,
      })
      // Without this, yargs takes a lone dash for an option.
      .nargs({ file: 1, plan: 1 })
      .option('format', {
        describe: 'How to print the verdict',
        choices: ['text', 'json'] as const,
        default: 'text' as const,
        requiresArg: true,
      })
      .example('$0 check cluster.yaml plan.json', 'Check a saved plan')
      .epilogue('Exit status: 0 valid, 1 violations, 2 bad input.'),
  handler: async (options) => (await import('./check-run.ts')).runCheck(options),
};
