/** The models under the `balance` objective. They take the whole problem, and their scores are bounds. */
import { InputError } from '../../core/input-error.ts';
import type { Step } from '../../core/problem.ts';
import { finalHosts } from '../../core/score.ts';
import type { Budget } from '../budget.ts';
import type { Incumbent } from '../incumbent.ts';
import { placementInstance } from '../minizinc/data/placement.ts';
import { scheduleInstance } from '../minizinc/data/schedule.ts';
import { TINY } from '../minizinc/run-models.ts';
import { Session } from '../minizinc/stages/session.ts';
import { sortIntoKinds } from '../minizinc/subproblem/kinds.ts';
import { arePenaltiesCountable } from '../minizinc/subproblem/penalties.ts';
import { pairsIn, wholeScope } from '../minizinc/subproblem/scope.ts';
import { Subproblem } from '../minizinc/subproblem/subproblem.ts';
import type { PlanOptions } from '../options.ts';
import type { Balancer } from './balancer.ts';
import { stepsTo } from './end-states.ts';

/** The most pairs of a VM and a host for which the placement model is started. */
const MOST_PAIRS = 20_000;
const PLACEMENT_SHARE = 0.5;
/** With no stated limit, they are started beside the search only on a tiny problem, and for this long. */
const PROOF_GRACE_MS = 4000;

export async function balanceWithModels(
  incumbent: Incumbent,
  newBalancer: () => Balancer,
  whole: Budget,
  { engine, solver, seed = 0 }: PlanOptions,
): Promise<void> {
  const { problem } = incumbent;
  const [pairs, isAlone] = [pairsIn(problem), engine === 'minizinc'];
  if (pairs > MOST_PAIRS && isAlone)
    throw new InputError(
      `the models alone balance at most ${MOST_PAIRS.toLocaleString('en')} pairs of a VM and a host, and this cluster has ${pairs.toLocaleString('en')}: use the default engine`,
    );
  const isBrief = whole.stopsEarly && !isAlone;
  if (pairs > (isBrief ? TINY : MOST_PAIRS)) return;
  const budget = isBrief ? whole.portion(Math.min(1, PROOF_GRACE_MS / whole.remainingMs)) : whole;
  const session = new Session(incumbent, budget, { solver, seed, workers: 1 }, () => incumbent.settled);
  const timer = newBalancer();
  const offer = (steps: readonly Step[], stage: 'placement-model' | 'schedule-model'): void => {
    const straight = stepsTo(timer, incumbent.best!.steps, finalHosts(problem, steps));
    for (const each of straight ? [straight, steps] : [steps]) incumbent.offer(each, stage);
  };

  const place = async (): Promise<void> => {
    const subproblem = new Subproblem(problem, wholeScope(problem));
    const below = session.bestScore;
    const { kinds } = sortIntoKinds(subproblem, Infinity)!;
    const instance = placementInstance(subproblem, kinds, { below, departureTimesPerHost: 0 });
    if (!instance) return;
    const raise = (bound: number): void => incumbent.raiseBound(Math.min(below, bound), 'placement-model');
    const { complete, best } = await session.solve(
      instance,
      session.budget.portion(pairs > TINY ? 1 : PLACEMENT_SHARE),
      {
        onSolution: ({ steps }) => offer(steps, 'placement-model'),
        onBound: (bound) => raise(instance.scoreBound(bound)),
      },
    );
    if (complete) raise(best?.score ?? below);
  };

  const schedule = async (): Promise<void> => {
    const below = session.bestScore;
    const subproblem = new Subproblem(problem, wholeScope(problem, incumbent.best!.steps));
    if (!arePenaltiesCountable(subproblem)) return;
    const instance = scheduleInstance(subproblem, { kind: 'proof', floor: incumbent.lowerBound, below });
    if (!instance) return;
    const decode = (output: unknown): { steps: Step[]; score: number } => ({
      steps: instance.decode(output),
      score: (output as { score: number }).score,
    });
    const { complete, best } = await session.solve({ ...instance, decode }, session.budget, {
      onSolution: ({ steps }) => offer(steps, 'schedule-model'),
    });
    if (complete) incumbent.raiseBound(best?.score ?? below, 'schedule-model');
  };

  await session.run(async () => {
    await place();
    if (pairs <= TINY && session.goesOn()) await schedule();
  });
}
