import { setFlagsFromString } from 'node:v8';
import { InputError } from '../../../core/input-error.ts';
import type { Plan } from '../../../core/plan.ts';
import { btrPlacePlanText } from '../../../formats/btrplace/write-plan.ts';
import { parseProblemBytes, type ProblemFile } from '../../../formats/problem-file.ts';
import type { RawSource } from '../../../formats/source.ts';
import type { Explanation } from '../../../planner/options.ts';
import { CommandFailure, EXIT } from '../../exit.ts';
import { checkBalanced } from '../../../rules/input/balance.ts';
import { asFlag, balanceOf } from './balance-options.ts';
import type { PlanArguments } from './plan.ts';
import { failureText, planText } from './plan-text.ts';
import { planWithProgress } from './planning.ts';
import { spentReading } from './read-within.ts';

/** Kept back from the search for stopping solvers, printing and exiting: a fixed part, and a share of the reading time. */
const CLOSING_MS = 150;
const CLOSING_SHARE = 0.4;

/**
 * Most of the code that reads and checks a large cluster runs for a few milliseconds, and V8 would spend longer on optimising it
 * than that saves: a tenth of the command's time. The flag is gone from the V8 of Node 22.
 */
function optimiseLater(): void {
  if (process.versions.node.startsWith('20.')) setFlagsFromString('--interrupt-budget=400000');
}

/** `limitMs` is for the whole command. */
export async function runPlan(options: PlanArguments, source: RawSource, limitMs: number): Promise<void> {
  const { 'time-limit': statedMs, 'best-effort': bestEffort, format, objective, engine, solver, seed } = options;
  optimiseLater();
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
  if (result.plan) for (const text of formatPlan(format, file, result.plan, explanation)) process.stdout.write(text);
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

function formatPlan(
  format: PlanArguments['format'],
  { problem, instance }: ProblemFile,
  plan: Plan,
  explanation?: Explanation,
): string[] {
  if (format === 'text') return [planText(problem, plan)];
  if (format === 'json') return [`${JSON.stringify({ ...plan, explanation }, undefined, 2)}\n`];
  return btrPlacePlanText(instance!, problem, plan);
}
