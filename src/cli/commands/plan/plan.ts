import type { Argv, CommandModule, InferredOptionTypes } from 'yargs';
import { DEFAULT_MAX_TIME_MS } from '../../../planner/budget.ts';
import { BALANCE_OPTIONS } from './balance-options.ts';
import { PLANNING_OPTIONS } from './planning.ts';
import { readWithin } from './read-within.ts';
import { REPORT_OPTION } from '../result-options.ts';
import { PROBLEM_ARGUMENT } from '../problem-argument.ts';

const OPTIONS = {
  format: {
    describe: 'How to print the plan. btrplace needs a BtrPlace instance',
    choices: ['text', 'json', 'btrplace'],
    default: 'text',
    requiresArg: true,
  },
  report: REPORT_OPTION,
  'export-model': {
    describe: 'Also write the MiniZinc models, with this problem as their data, to a folder',
    type: 'string',
    requiresArg: true,
  },
  ...PLANNING_OPTIONS,
  ...BALANCE_OPTIONS,
} as const;

export type PlanArguments = InferredOptionTypes<typeof OPTIONS> & { file: string };

export const planCommand: CommandModule<object, PlanArguments> = {
  command: 'plan <file>',
  describe: 'Find the cheapest plan that takes a cluster to its goal',
  builder: (parser: Argv) =>
    parser
      .parserConfiguration({ 'duplicate-arguments-array': false })
      .positional('file', PROBLEM_ARGUMENT)
      // Without this, yargs takes a lone dash for an option.
      .nargs('file', 1)
      .options(OPTIONS)
      .example('$0 plan cluster.yaml', 'Show the plan')
      .example('$0 plan cluster.yaml --format json > plan.json', 'Save it for vmshift check')
      .epilogue(
        'The time limit covers the whole command. Ctrl-C gives the best plan so far.\n' +
          'Exit status: 0 planned, 2 bad input, 3 proved impossible, 4 no plan in time.',
      ),
  async handler(options) {
    const limitMs = options['time-limit'] ?? DEFAULT_MAX_TIME_MS;
    // The planner is loaded while another thread unzips the file.
    const [source, { runPlan }] = await Promise.all([
      readWithin(options.file, limitMs),
      import('./plan-run.ts'),
      import('../../../planner/plan.ts'),
      import('./progress.ts'),
    ]);
    return runPlan(options, source, limitMs);
  },
};
