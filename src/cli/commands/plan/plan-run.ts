import { InputError } from '../../../core/input-error.ts';
import type { Plan } from '../../../core/plan.ts';
import { toBtrPlacePlan } from '../../../formats/btrplace/write-plan.ts';
import { parseProblemBytes, type ProblemFile } from '../../../formats/problem-file.ts';
import { type RawSource, readBytes } from '../../../formats/source.ts';
import { DEFAULT_MAX_TIME_MS } from '../../../planner/budget.ts';
import type { Explanation } from '../../../planner/options.ts';
import { CommandFailure, EXIT } from '../../exit.ts';
import { checkBalanced } from '../../../rules/input/balance.ts';
import { asFlag, balanceOf } from './balance-options.ts';
import type { PlanArguments } from './plan.ts';
import { failureText, planText } from './plan-text.ts';
import { planWithProgress } from './planning.ts';

/** Kept back from the search for stopping solvers, printing and exiting: a fixed part, and a share of the reading time. */
const CLOSING_MS = 150;
const CLOSING_SHARE = 0.4;

export async function runPlan(options: PlanArguments): Promise<void> {
  const { 'time-limit': statedMs, 'best-effort': bestEffort, format, objective, engine, solver, seed } = options;
  const limitMs = statedMs ?? DEFAULT_MAX_TIME_MS;
  // The planner is loaded while another thread unzips the file.
  const [source] = await Promise.all([readWithin(options.file, limitMs), import('../../../planner/plan.ts')]);
  const parsingFromMs = performance.now();
  const file = withBalanceOptions(await parseProblemBytes(source), options);
  if (format === 'btrplace' && !file.instance)
    throw new InputError(`${source.name}: --format btrplace needs a BtrPlace instance, and this is a cluster file`);

  const writeReport =
    options.report === undefined
      ? undefined
      : await (await import('../../results/plan-report.ts')).preparePlanReport(options.report, options, file);

  const modelFolder = options['export-model'];
  const writeModels =
    modelFolder === undefined
      ? undefined
      : await (
          await import('../../results/model-export.ts')
        ).prepareModelExport(modelFolder, { ...file.problem, objective: objective ?? file.problem.objective });

  // This clock starts with the process.
  const readMs = performance.now();
  const leftMs = limitMs - readMs;
  if (leftMs <= 0) throw spentReading(source.name);
  const closingMs = Math.min(CLOSING_MS + CLOSING_SHARE * (readMs - parsingFromMs), leftMs / 4);
  const { result, interrupted } = await planWithProgress(
    file.problem,
    {
      [statedMs === undefined ? 'maxTimeMs' : 'timeLimitMs']: leftMs - closingMs,
      objective,
      engine,
      solver,
      seed,
      bestEffort,
    },
    options.progress,
  );
  const explanation = result.outcome === 'planned' ? undefined : result.explanation;
  if (result.plan) process.stdout.write(formatPlan(format, file, result.plan, explanation));
  await writeModels?.(result.outcome === 'planned' ? result.plan : undefined);
  if (result.outcome === 'planned') return writeReport?.(result.plan);
  const failure = failureText(result.outcome, result.explanation, interrupted);
  await writeReport?.(result.plan, failure);
  throw new CommandFailure(failure, EXIT[result.outcome]);
}

/** The flags replace the same keys of the file's `balance` section. */
function withBalanceOptions(file: ProblemFile, options: PlanArguments): ProblemFile {
  const flags = balanceOf(options);
  if (Object.keys(flags).length === 0) return file;
  if ((options.objective ?? file.problem.objective) !== 'balance')
    throw new InputError('--max-moves and --weights go with --objective balance');
  const balance = { ...file.problem.balance, ...flags };
  asFlag('--weights', () => checkBalanced(balance, file.problem.resources));
  return { ...file, problem: { ...file.problem, balance } };
}

function spentReading(name: string): CommandFailure {
  return new CommandFailure(`no plan found in time: reading ${name} took all of --time-limit`, EXIT.unsolved);
}

/** A pipe may stay open for ever. */
async function readWithin(path: string, limitMs: number): Promise<RawSource> {
  if (path !== '-') return readBytes(path);
  const timer = setTimeout(
    () => process.stdin.destroy(spentReading('standard input')),
    Math.max(0, limitMs - performance.now()),
  );
  return readBytes(path).finally(() => clearTimeout(timer));
}

function formatPlan(
  format: PlanArguments['format'],
  { problem, instance }: ProblemFile,
  plan: Plan,
  explanation?: Explanation,
): string {
  if (format === 'text') return planText(problem, plan);
  if (format === 'json') return `${JSON.stringify({ ...plan, explanation }, undefined, 2)}\n`;
  return `${JSON.stringify(toBtrPlacePlan(instance!, problem, plan))}\n`;
}
