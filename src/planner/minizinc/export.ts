/** The schedule and placement models with a whole problem's data, as files that a plain `minizinc` solves. */
import { InputError } from '../../core/input-error.ts';
import type { Plan } from '../../core/plan.ts';
import { placeName, type Problem } from '../../core/problem.ts';
import { withPowerSettled } from '../balance/end-states.ts';
import { withEvictionsOf } from '../fallbacks/evictions.ts';
import { relaxCpu } from '../problem/variants.ts';
import { toDzn, type Data } from './data/dzn.ts';
import { placementInstance } from './data/placement.ts';
import { scheduleInstance } from './data/schedule.ts';
import { modelFiles } from './solver/model-files.ts';
import { sortIntoKinds } from './subproblem/kinds.ts';
import { arePenaltiesCountable } from './subproblem/penalties.ts';
import { hasStuckChange, pairsIn, wholeScope } from './subproblem/scope.ts';
import { Subproblem } from './subproblem/subproblem.ts';

const MAX_PAIRS = 1_000_000;
const DEPARTURE_TIMES_PER_HOST = 3;

/** Throws an InputError for a problem whose data would be far more than any solver takes, or more than it can add up. */
export function requireExportable(problem: Problem): void {
  const pairs = pairsIn(problem);
  if (pairs > MAX_PAIRS)
    throw new InputError(
      `--export-model: the problem has ${pairs.toLocaleString('en')} pairs of a VM and a host, and the most that can be exported is ${MAX_PAIRS.toLocaleString('en')}`,
    );
  wholeSubproblem(problem);
}

/** The planner settles some things before it searches: the jobs to evict, the levels of `within`, and CPU in passing. */
function problemSolvedBy(asked: Problem, plan: Plan): Problem {
  const levels = (asked.ladders ?? []).flatMap(({ name, rungs }) => {
    const widened = plan.widened?.find((each) => each.name === name);
    return rungs.find(({ level }) => !widened || level === widened.to)?.primitive ?? [];
  });
  const problem = withEvictionsOf({ ...asked, primitives: [...asked.primitives, ...levels] }, plan.actions);
  return (plan.cpuExceededInPassing && relaxCpu(problem)) || problem;
}

function switchedBy({ cluster }: Problem, plan?: Plan): number[] {
  const names = new Set(plan?.actions.map((action) => 'host' in action && action.host));
  return [...cluster.hosts.keys()].filter((host) => names.has(cluster.hosts[host].name));
}

/** The models know only numbers. Names are quoted, so that none can end its comment. */
function legendOf({ problem, vms, places }: Subproblem): string {
  return [
    ...places.map((place, index) => `% Place ${index + 1}: ${JSON.stringify(placeName(problem.cluster, place))}\n`),
    ...vms.map((vm, index) => `% Vm ${index + 1}: ${JSON.stringify(problem.cluster.vms[vm].name)}\n`),
  ].join('');
}

function wholeSubproblem(asked: Problem, plan?: Plan): Subproblem {
  const solved = plan ? problemSolvedBy(asked, plan) : asked;
  const problem = solved.objective === 'balance' ? withPowerSettled(solved, switchedBy(solved, plan)) : solved;
  const whole = new Subproblem(problem, wholeScope(problem), Infinity);
  if (arePenaltiesCountable(whole)) return whole;
  throw new InputError(
    '--export-model: the penalties of soft rules, preferences and traffic are too large for solvers that count in 32 bits; lower their weights',
  );
}

/** Each file's text, by its path. With a full plan, they state the problem that the plan solves. */
export function exportedModels(asked: Problem, plan?: Plan): Record<string, string> {
  const whole = wholeSubproblem(asked, plan);
  const { kinds } = sortIntoKinds(whole, Infinity)!;
  const scheduleBelow = (below: number): Data | undefined =>
    scheduleInstance(whole, { kind: 'proof', floor: 0, below })?.data;
  // A known score shortens the horizon, and cuts off no better plan.
  const schedule = scheduleBelow(Infinity) ?? (plan && scheduleBelow(plan.score + 1));
  const aim = { below: Infinity, departureTimesPerHost: DEPARTURE_TIMES_PER_HOST, scoreAlone: true };
  const placement = placementInstance(whole, kinds, aim)?.data;
  if (!schedule || !placement)
    throw new InputError(
      "--export-model: the problem's times or amounts are too large for solvers that count in 32 bits",
    );
  const dataFile = (data: Data): string =>
    legendOf(whole) + toDzn(hasStuckChange(whole.problem) ? { ...data, score_limit: -1 } : data);
  const files = Object.entries(modelFiles()).filter(([path]) => !path.startsWith('flow'));
  return { ...Object.fromEntries(files), 'schedule.dzn': dataFile(schedule), 'placement.dzn': dataFile(placement) };
}
