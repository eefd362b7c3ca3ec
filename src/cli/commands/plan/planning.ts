/** What every command that plans shares: its options, its progress display and Ctrl-C. */
import { InputError } from '../../../core/input-error.ts';
import { OBJECTIVES } from '../../../core/plan.ts';
import { parseSeconds } from '../../../core/units.ts';
import type { Problem } from '../../../core/problem.ts';
import { ENGINES, type PlanOptions, type PlanResult } from '../../../planner/options.ts';
import type { ProgressStyle } from './progress.ts';

/** Timers overflow a little above 24 days. */
const MAX_LIMIT_SECONDS = 7 * 86_400;

function asTimeLimitMs(written: string): number {
  const parsed = parseSeconds(written);
  if ('fault' in parsed) throw new InputError(`--time-limit: ${parsed.fault}`);
  if (parsed.value <= 0 || parsed.value > MAX_LIMIT_SECONDS)
    throw new InputError(`--time-limit: ${written} is not above 0s and at most 7d`);
  return parsed.value * 1000;
}

function asSeed(written: string): number {
  if (/^\d{1,10}$/.test(written) && Number(written) < 2 ** 32) return Number(written);
  throw new InputError(`--seed: "${written}" is not a whole number from 0 to ${2 ** 32 - 1}`);
}

export const PLANNING_OPTIONS = {
  'time-limit': {
    describe: 'Search for this long, short of a proof, such as 500ms, 30s or 2m',
    type: 'string',
    defaultDescription: 'until more search is unlikely to pay, and 10s at most',
    requiresArg: true,
    coerce: asTimeLimitMs,
  },
  objective: {
    describe: "What to minimise. Cost is the sum of the actions' end times",
    choices: OBJECTIVES,
    defaultDescription: "cost, or the file's own",
    requiresArg: true,
  },
  engine: {
    describe: 'minizinc uses the models alone, and search everything but them',
    choices: ENGINES,
    default: 'auto',
    requiresArg: true,
  },
  solver: {
    describe: 'A solver of the MiniZinc on the PATH, such as cp-sat or gecode',
    type: 'string',
    defaultDescription: 'embedded',
    requiresArg: true,
  },
  'best-effort': {
    describe: 'If the goal cannot be met, also give a plan that does what can be done',
    type: 'boolean',
  },
  seed: { describe: 'The seed of the search', type: 'string', requiresArg: true, coerce: asSeed },
  progress: {
    describe: 'Progress on standard error: a status line if it is a terminal, a JSON line for each gain, or none',
    choices: ['auto', 'json', 'none'],
    default: 'auto',
    requiresArg: true,
  },
} as const;

/** Plans with a progress display. A first Ctrl-C ends the search with the best result so far; a second kills. */
export async function planWithProgress(
  problem: Problem,
  options: PlanOptions,
  style: ProgressStyle = 'auto',
): Promise<{ result: PlanResult; interrupted: boolean }> {
  const [{ planProblem }, { showProgress }] = await Promise.all([
    import('../../../planner/plan.ts'),
    import('./progress.ts'),
  ]);
  const interruption = new AbortController();
  const interrupt = (): void => interruption.abort();
  process.once('SIGINT', interrupt);
  const display = showProgress(style, options.objective ?? problem.objective);
  try {
    const result = await planProblem(problem, { ...options, signal: interruption.signal, onProgress: display.update });
    return { result, interrupted: interruption.signal.aborted };
  } finally {
    display.end();
    process.off('SIGINT', interrupt);
  }
}
