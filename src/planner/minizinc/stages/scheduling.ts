// The uses of the schedule model.
import type { Step } from '../../../core/problem.ts';
import { scoreOf } from '../../../core/score.ts';
import { Subproblem } from '../subproblem/subproblem.ts';
import { neighbourhood, towards } from '../subproblem/neighbourhoods.ts';
import { arePenaltiesCountable } from '../subproblem/penalties.ts';
import type { Placement } from '../data/placement.ts';
import { scheduleInstance, type Aim, type ScheduleInstance } from '../data/schedule.ts';
import { patched, sizeOf, wholeScope, type Scope } from '../subproblem/scope.ts';
import { type Session } from './session.ts';
import type { Outcome } from '../solver/solver.ts';

/** The most choices of host, and VMs held to the base plan, that are worth flattening. */
const MAX_SIZE = 20_000;
const NEIGHBOURHOOD_SIZE = { first: 120, least: 40, most: 3000 };
/** A neighbourhood gets this many times as long as it takes MiniZinc to start and to find the base plan again. */
const NEIGHBOURHOOD_TIME = { firstMs: 3000, leastMs: 1000, startUps: 2.5 };
const TIDYING_MS = 3000;

function instanceOf({ problem }: Session, scope: Scope, aim: Aim): ScheduleInstance | undefined {
  if (sizeOf(scope) > MAX_SIZE) return undefined;
  const subproblem = new Subproblem(problem, scope);
  const isFit = subproblem.vms.length <= MAX_SIZE && arePenaltiesCountable(subproblem);
  return isFit ? scheduleInstance(subproblem, aim) : undefined;
}

/** Finds the least score within a scope whose free VMs are the only ones to act. Its verdict holds for that scope. */
async function minimise(session: Session, scope: Scope, share: number): Promise<Outcome<Step[]> | undefined> {
  const aim: Aim = { kind: 'proof', floor: session.incumbent.lowerBound, below: session.bestScore };
  const instance = session.goesOn() ? instanceOf(session, scope, aim) : undefined;
  if (!instance) return undefined;
  const onSolution = (steps: Step[]): void => void session.offer(steps, 'schedule-model');
  const outcome = await session.solve(
    instance,
    session.budget.portion(share),
    session.offersAtOnce ? { onSolution } : {},
  );
  if (!outcome.best || session.offersAtOnce) return outcome;
  const tidying = instanceOf(session, { ...scope, base: outcome.best }, { kind: 'improvement' });
  const tidied = tidying && (await session.solve(tidying, session.slice(TIDYING_MS), {}));
  for (const steps of [tidied?.best, outcome.best]) if (steps) onSolution(steps);
  return outcome;
}

/** The schedule model with nothing left out, or only what a `reduced` scope has shown to be in no better plan. If it finishes, it has proved the optimum or that there is no plan. */
export async function scheduleWhole(
  session: Session,
  share: number,
  { hint, reduced }: { hint?: Placement; reduced?: Scope } = {},
): Promise<void> {
  const { incumbent, problem, bestScore } = session;
  const outcome = await minimise(session, reduced ?? wholeScope(problem, incumbent.best?.steps ?? hint?.steps), share);
  if (!outcome?.complete) return;
  incumbent.raiseBound(outcome.best ? scoreOf(problem, outcome.best) : bestScore, 'schedule-model');
}

/** Schedules the way to an end state, or to one near it. False when that was not tried. */
export async function follow(
  session: Session,
  placement: Placement,
  bystanders: number,
  share: number,
): Promise<boolean> {
  if (!session.goesOn()) return false;
  const scope = towards(session.problem, placement.steps, bystanders, session.random);
  return (await minimise(session, scope, share)) !== undefined;
}

/** Gives a way to solve a neighbourhood of a plan. They are sized so that about half of them are finished in time. */
export function rescheduler(session: Session): (base: readonly Step[]) => Promise<void> {
  const { incumbent, problem, random } = session;
  let size = NEIGHBOURHOOD_SIZE.first;
  let timeLimitMs = NEIGHBOURHOOD_TIME.firstMs;
  return async (base) => {
    const scope = neighbourhood(problem, base, size, random);
    const instance = instanceOf(session, scope, { kind: 'improvement' });
    if (!instance) return;
    const offer = (steps: Step[]): void => {
      // The best plan may have changed elsewhere in the meantime, and then both gains can often be kept.
      const latest = incumbent.best!.steps;
      if (session.offer(patched(latest, scope, steps), 'schedule-model') || latest === scope.base) return;
      session.offer(patched(scope.base, scope, steps), 'schedule-model');
    };
    const startedMs = performance.now();
    let startUpMs: number | undefined;
    const { complete, best } = await session.solve(instance, session.slice(timeLimitMs), {
      onSolution: () => (startUpMs ??= performance.now() - startedMs),
    });
    if (best) offer(best);
    timeLimitMs = Math.max(
      NEIGHBOURHOOD_TIME.leastMs,
      startUpMs ? startUpMs * NEIGHBOURHOOD_TIME.startUps : timeLimitMs * 1.5,
    );
    size = Math.min(NEIGHBOURHOOD_SIZE.most, Math.max(NEIGHBOURHOOD_SIZE.least, size * (complete ? 1.2 : 0.8)));
  };
}
