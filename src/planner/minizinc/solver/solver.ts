import { InputError } from '../../../core/input-error.ts';
import type { Budget } from '../../budget.ts';
import type { WorkBudget } from '../../options.ts';
import { toDzn, type Data } from '../data/dzn.ts';
import { runEmbedded } from './embedded.ts';
import { runNative } from './native.ts';
import type { Message, ModelName } from './run.ts';

export interface SolverChoice {
  /** A solver of the MiniZinc on the PATH. Default: the embedded build. */
  readonly solver?: string;
  readonly seed: number;
}

/** A model's data, and the meaning of its solutions. */
export interface Instance<Solution> {
  readonly model: ModelName;
  readonly data: Data;
  readonly decode: (output: unknown) => Solution;
  /** A MIP solver may stop within this share of its bound. Such a solve is `complete`, but proves nothing. */
  readonly gap?: number;
  /** The data rules out objectives from this up. A MIP solver prunes better if it is told so too. */
  readonly below?: number;
  /** For a large model whose linear relaxation is tight, which is solved sooner than it is presolved. */
  readonly skipsPresolve?: boolean;
}

export interface Outcome<Solution> {
  /** True when the search was exhausted: `best` is optimal or, if absent, there is no solution. */
  readonly complete: boolean;
  readonly best?: Solution;
}

export interface Listeners<Solution> {
  /** Hears of each better solution, and may end the solve by aborting its budget. */
  readonly onSolution?: (solution: Solution) => void;
  /** Hears what a MIP solver has proved of the objective so far, as a whole number. */
  readonly onBound?: (objectiveBound: number) => void;
}

/** A MIP solver on the PATH gives its last bound only if it stops by itself, so it gets this share of the time, less a margin. */
const WIND_DOWN = { share: 0.9, marginMs: 150 };
/** What a MIP solver's arithmetic may be off by, as a share of its bound. */
const TOLERANCE = 1e-6;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Of the solvers, only Gecode can stop after an amount of work. The embedded one is built in, and takes its own flags. */
function workFlags({ failsPerSolve }: WorkBudget, solver: string | undefined): string[] {
  const fails = Math.max(1, failsPerSolve);
  if (solver === undefined) return ['--solver', 'gecode', '--fail', `${fails}`];
  if (!solver.endsWith('gecode')) throw new InputError(`a work budget needs the solver gecode, not ${solver}`);
  return ['--solver', solver, '--fzn-flags', `-fail ${fails}`];
}

function highsFlags({ gap = 0, below = Infinity, skipsPresolve }: Instance<unknown>): string[] {
  const flags = ['--solver', 'highs', '--absGap', '0.99', '--relGap', `${gap}`];
  // It overruns a time limit by seconds, so it gets none, and its bounds are read from its progress.
  flags.push('--verbose-solving', '--highs-mip_min_logging_interval', '0.1');
  if (below < Infinity) flags.push('--highs-objective_bound', `${below - 0.5}`);
  if (skipsPresolve) flags.push('--highs-presolve', 'off');
  return flags;
}

function timedFlags(instance: Instance<unknown>, remainingMs: number, solver: string | undefined): string[] {
  const isLinear = instance.model !== 'schedule';
  // With --sbps Chuffed searches near its best solution, which at first is the known plan.
  if (solver === undefined) return isLinear ? highsFlags(instance) : ['--solver', 'chuffed', '--free-search', '--sbps'];
  const limitMs = Math.floor(Math.min(LONGEST_TIMER_MS, remainingMs) * WIND_DOWN.share - WIND_DOWN.marginMs);
  const bounding = isLinear ? ['--statistics', '--time-limit', `${Math.max(1, limitMs)}`] : [];
  return ['--solver', solver, '--free-search', ...bounding];
}

/** Spends one solve of the budget, and returns by its deadline or as soon as it is aborted, whatever the solver does. */
export async function solve<Solution>(
  instance: Instance<Solution>,
  budget: Budget,
  choice: SolverChoice,
  { onSolution, onBound }: Listeners<Solution> = {},
): Promise<Outcome<Solution>> {
  const { model, data, decode } = instance;
  if (!budget.takeSolve()) return { complete: false };
  const limitedByWork = budget.work && workFlags(budget.work, choice.solver);
  const flags = (): string[] => [
    '--output-mode',
    'json',
    '--intermediate-solutions',
    '--random-seed',
    `${choice.seed}`,
    ...(limitedByWork ?? timedFlags(instance, budget.remainingMs, choice.solver)),
  ];
  const ending = new AbortController();
  const end = (): void => ending.abort();
  const timer = setTimeout(end, Math.min(LONGEST_TIMER_MS, Math.ceil(budget.remainingMs)));
  budget.signal?.addEventListener('abort', end);

  let outcome: Outcome<Solution> = { complete: false };
  let failure: unknown;
  let log = '';
  const fail = (cause: string): never => {
    const message = `MiniZinc failed on the ${model} model: ${cause.trim()}`;
    throw choice.solver ? new InputError(`--solver ${choice.solver}: ${message}`) : new Error(message);
  };
  const handle = (message: Message): void => {
    if (message.type === 'solution') {
      const best = decode(message.output.json);
      outcome = { ...outcome, best };
      onSolution?.(best);
    } else if (message.type === 'status') {
      outcome = { ...outcome, complete: ['OPTIMAL_SOLUTION', 'UNSATISFIABLE'].includes(message.status) };
    } else if (message.type === 'statistics') {
      const { objectiveBound: bound = NaN } = message.statistics;
      if (Number.isFinite(bound)) onBound?.(Math.ceil(bound - Math.abs(bound) * TOLERANCE - TOLERANCE));
    } else if (message.type === 'stderr') log += message.value;
    else if (message.type === 'error') fail(message.message);
    else if (message.type === 'exit' && message.code !== 0) fail(log);
  };
  const onMessage = (message: Message): void => {
    try {
      handle(message);
    } catch (error) {
      failure = error;
      end();
    }
  };

  try {
    const run = choice.solver === undefined ? runEmbedded : runNative;
    await run({
      model,
      data: toDzn(data),
      flags,
      signal: ending.signal,
      onMessage,
    });
  } finally {
    clearTimeout(timer);
    budget.signal?.removeEventListener('abort', end);
  }
  if (failure instanceof Error) throw failure;
  return outcome;
}
