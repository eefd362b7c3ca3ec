import type { Cluster, VmState } from '../../core/cluster.ts';
import { sumOf } from '../../core/collections.ts';
import { isScoped } from '../../core/groups.ts';
import type { Plan, Violation } from '../../core/plan.ts';
import type { Explanation, PlanOptions, PlanResult } from '../../planner/options.ts';
import { type Decision, type Improvement, mergeDecisions } from '../../plugin/policy/policy.ts';
import type { Goal } from '../../rules/goal.ts';
import { isFreeOfRules, roomOf } from './policy-context.ts';
import { withoutGatedStarts } from '../jobs/readiness.ts';
import { jobsByName, type PlanningTask, type SchedulingSnapshot, switchesOf, taskOf } from './snapshot.ts';

export type Planner = (cluster: Cluster, goal: Goal, options: PlanOptions) => Promise<PlanResult>;

/** What the round wanted and could not plan in full. */
export interface Shortfall {
  readonly outcome: 'impossible' | 'unsolved';
  readonly explanation: Explanation;
  /** True when everything but the policy's decision could be planned. */
  readonly policyAskedTooMuch: boolean;
}

export interface Proposal extends PlanningTask {
  readonly plan: Plan;
}

export interface Conclusion {
  /** Absent when there is nothing to do. */
  readonly proposal?: Proposal;
  readonly shortfall?: Shortfall;
  /** What stays broken, whatever the policy chose. */
  readonly unresolvedViolations: readonly Violation[];
  /** Jobs that the policy chose in vain, and why. */
  readonly blocked: ReadonlyMap<string, string>;
}

export interface FallbackOptions {
  readonly planner: Planner;
  readonly minGainRatio: number;
  /** True when some host is known to be over capacity. */
  readonly overloaded: boolean;
  /** True to spend the planner's whole budget on preferences and traffic, even if nothing else needs a plan. */
  readonly thorough: boolean;
  /** True when no VM may migrate for an improvement. */
  readonly holdsOptionalMoves?: boolean;
}

interface Trial extends PlanningTask {
  /** Absent when the task needed no planner. */
  readonly result?: PlanResult;
}

/** Improvements are weighed by a first plan alone, and only so many times in a round. */
const WEIGHING: PlanOptions = { work: { iterations: 0, solves: 0, failsPerSolve: 0 }, bestEffort: false };
const MOST_WEIGHINGS = 16;

const succeeded = ({ result }: Trial): boolean => !result || result.outcome === 'planned';
const unmetBy = ({ result }: Trial): readonly Violation[] => result?.plan?.unmet ?? [];
const costOf = ({ result }: Trial): number => result?.plan?.cost ?? 0;
const bendingOf = ({ result }: Trial): number => sumOf(result?.plan?.bent ?? [], ({ penalty }) => penalty);

/** Plans for a decision. Where that fails it gives up the VMs' rest first, then the decision, and never a rule. */
export async function planWithFallbacks(
  snapshot: SchedulingSnapshot,
  decision: Decision,
  options: FallbackOptions,
): Promise<Conclusion> {
  const attempt = (what: Decision, resting: readonly string[], extra?: PlanOptions): Promise<Trial> =>
    tryPlanning(snapshot, what, resting, options, extra);
  const proposalOf = ({ cluster, goal, result }: Trial): Proposal | undefined => {
    const plan = result?.plan && withoutGatedStarts(result.plan, snapshot.gated);
    return plan?.actions.length ? { cluster, goal, plan } : undefined;
  };
  const preempts = (name: string): boolean =>
    jobsByName(snapshot).get(name)?.state === 'running' && ['sleeping', 'waiting'].includes(decision.jobs![name]);

  const { blocked } = switchesOf(snapshot, decision);
  if ([...blocked.keys()].some((name) => decision.jobs?.[name] === 'running')) {
    // Nobody makes way for a job that will not come.
    const jobs = Object.fromEntries(Object.entries(decision.jobs!).filter(([name]) => !preempts(name)));
    decision = { ...decision, jobs };
  }
  const { wanted } = switchesOf(snapshot, decision);
  const chosen = [...wanted.keys()].filter((name) => wanted.get(name) !== snapshot.forcedTransitions.get(name));

  const mayGlance = wanted.size === 0 && !options.overloaded && !options.thorough;
  const glance = mayGlance ? await attempt(decision, snapshot.resting, WEIGHING) : undefined;
  let full = glance && succeeded(glance) && !proposalOf(glance) ? glance : await attempt(decision, snapshot.resting);
  if (succeeded(full)) {
    const still = options.holdsOptionalMoves ? snapshot.cluster.vms.map(({ name }) => name) : snapshot.resting;
    const improved = await improve(full, decision, options, (what, extra) => attempt(what, still, extra));
    return { proposal: proposalOf(improved), unresolvedViolations: [], blocked };
  }
  if (decision.reserve !== undefined && chosen.length === 0) {
    // Room that is only set aside must not stand in the way of a repair.
    decision = { ...decision, reserve: undefined };
    full = await attempt(decision, snapshot.resting);
    if (succeeded(full)) return { proposal: proposalOf(full), unresolvedViolations: [], blocked };
  }
  // An overload alone can wait until its VMs have rested.
  const onlyOverload = full.result?.plan !== undefined && unmetBy(full).every(({ rule }) => rule === 'capacity(cpu)');
  if (snapshot.resting.length > 0 && (chosen.length > 0 || !onlyOverload)) full = await attempt(decision, []);
  if (!succeeded(full) && chosen.length > 0 && typeof decision.reserve !== 'object') {
    // `fits` may have said yes on the strength of this placement, which the planner's search can miss.
    const placement = roomOf(snapshot, decision.reserve).placeWithoutMoving(wanted);
    if (placement && isFreeOfRules(snapshot, decision, wanted)) {
      full = await attempt(
        { ...decision, rules: placement.map(([vm, host]) => ({ fence: { vms: vm, hosts: host } })) },
        [],
      );
    }
  }
  if (!full.result || full.result.outcome === 'planned')
    return { proposal: proposalOf(full), unresolvedViolations: [], blocked };

  const { outcome, explanation } = full.result;
  const asks = chosen.length > 0 || Boolean(decision.rules?.length);
  const bare = asks ? await attempt({}, []) : full;
  const shortfall = { outcome, explanation, policyAskedTooMuch: succeeded(bare) };
  const unresolvedViolations = unmetBy(bare);
  for (const name of chosen) blocked.set(name, explanation.summary);

  // A job is suspended only in a plan that does all that the policy asked, and leaves nothing else newly unmended.
  const known = new Set(snapshot.unresolvedViolations.map(({ rule }) => rule));
  const isFull = switchesAll(full, wanted) && unmetBy(full).every(({ rule }) => known.has(rule));
  const isHarmless = !chosen.some(preempts) && !decision.rules?.length;
  const settled = full.result.plan && (isFull || isHarmless) ? full : bare;
  return { proposal: proposalOf(settled), shortfall, unresolvedViolations, blocked };
}

async function tryPlanning(
  snapshot: SchedulingSnapshot,
  decision: Decision,
  resting: readonly string[],
  { planner, overloaded }: FallbackOptions,
  extra?: PlanOptions,
): Promise<Trial> {
  const { wanted } = switchesOf(snapshot, decision);
  const { cluster: free, goal } = taskOf(snapshot, decision, wanted);
  const wantsSomething = wanted.size > 0 || goal.vms !== undefined || goal.preferences!.length > 0;
  const mayBeBroken = overloaded || !isFreeOfRules(snapshot, decision, wanted) || free.vms.some((vm) => vm.resources);
  if (!wantsSomething && !mayBeBroken && !free.jobs!.some(isScoped)) {
    return { cluster: free, goal };
  }
  const cluster = withResting(free, resting);
  return { cluster, goal, result: await planner(cluster, goal, { live: true, bestEffort: true, ...extra }) };
}

export function withResting(cluster: Cluster, resting: readonly string[]): Cluster {
  const pinned = new Set(resting);
  const vms = cluster.vms.map((vm) =>
    pinned.has(vm.name) && vm.migratable !== false ? { ...vm, migratable: false, pinnedBy: 'it has just moved' } : vm,
  );
  return { ...cluster, vms };
}

function switchesAll({ cluster, result }: Trial, wanted: ReadonlyMap<string, VmState>): boolean {
  const switched = new Set(
    result?.plan?.actions.map((action) => 'vm' in action && action.kind !== 'migrate' && action.vm),
  );
  return cluster.vms.every(
    (vm) => vm.job === undefined || (wanted.get(vm.job) ?? vm.state) === vm.state || switched.has(vm.name),
  );
}

/** Adds the improvements that pay. All are tried together, and a batch that fails or costs too much is halved. */
async function improve(
  base: Trial,
  decision: Decision,
  { minGainRatio }: FallbackOptions,
  attempt: (decision: Decision, extra?: PlanOptions) => Promise<Trial>,
): Promise<Trial> {
  let [best, accepted, weighings] = [base, decision, 0];
  const weigh = async (batch: readonly Improvement[]): Promise<void> => {
    if (batch.length === 0 || weighings++ >= MOST_WEIGHINGS) return;
    const candidate = mergeDecisions(accepted, { rules: [...new Set(batch.flatMap(({ rules }) => rules))] });
    const trial = await attempt(candidate, WEIGHING);
    // What bends a soft rule would be undone in the next round, and asked for again in the one after.
    const isAllowed = succeeded(trial) && bendingOf(trial) <= bendingOf(best);
    if (isAllowed && sumOf(batch, ({ gain }) => gain) >= minGainRatio * (costOf(trial) - costOf(best))) {
      [best, accepted] = [trial, candidate];
    } else if (batch.length > 1) {
      await weigh(batch.slice(0, batch.length >> 1));
      await weigh(batch.slice(batch.length >> 1));
    }
  };
  await weigh(decision.improvements ?? []);
  if (best === base || best.result?.plan?.status === 'optimal') return best;
  const polished = await attempt(accepted, { bestEffort: false });
  return succeeded(polished) && costOf(polished) < costOf(best) && bendingOf(polished) <= bendingOf(best)
    ? polished
    : best;
}
