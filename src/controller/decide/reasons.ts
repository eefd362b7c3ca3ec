/** Puts the planner's reasons and explanations in an operator's words. */
import type { VmState } from '../../core/cluster.ts';
import { type Action, type Plan, prerequisitesOf } from '../../core/plan.ts';
import type { PlanResult } from '../../planner/options.ts';
import type { Decision } from '../../plugin/policy/policy.ts';
import { partsOf, type Rule } from '../../rules/catalogue.ts';
import { brief } from '../../rules/input/fault.ts';
import type { TrackedJob } from '../jobs/tracked-job.ts';
import type { Planner, Proposal } from './plan-with-fallbacks.ts';

const MARK = /\w[\w-]*\(⟦(\d+)⟧\)/g;

/**
 * A planner that names no rule which the engine or a policy made up. `labelOf` says what stands behind such a rule,
 * and that takes its place. Changing it is no remedy.
 */
export function withLabels(planner: Planner, labelOf: (rule: Rule) => string | undefined): Planner {
  return async (cluster, goal, options): Promise<PlanResult> => {
    const labels: string[] = [];
    const rules = goal.rules?.map((rule) => {
      const label = labelOf(rule);
      if (label === undefined) return rule;
      const { key, body } = partsOf(rule);
      return { [key]: { ...body, name: `⟦${labels.push(label) - 1}⟧` } } as Rule;
    });
    if (labels.length === 0) return planner(cluster, goal, options);
    const result = await planner(cluster, { ...goal, rules }, options);
    const reword = (text: string): string => text.replace(MARK, (mark, index: number) => labels[index] ?? mark);
    const plan: Plan | undefined = result.plan && {
      ...result.plan,
      actions: result.plan.actions.map((action) => ({ ...action, reason: reword(action.reason) })),
      unmet: result.plan.unmet.map((each) => ({ ...each, rule: reword(each.rule), message: reword(each.message) })),
      ...(result.plan.bent && { bent: result.plan.bent.map((each) => ({ ...each, rule: reword(each.rule) })) }),
    };
    if (result.outcome === 'planned') return { ...result, plan: plan! };
    const { summary, rules: blamed, causes, remedies } = result.explanation;
    const explanation = {
      ...result.explanation,
      summary: reword(summary),
      rules: blamed.map(reword),
      causes: causes.map((each) => ({ ...each, cause: reword(each.cause) })),
      remedies: remedies.filter((remedy) => reword(remedy) === remedy),
    };
    return { ...result, plan, explanation };
  };
}

/** What stands behind each rule that a decision brings. */
export function labelsOf({ rules = [], improvements = [] }: Decision, policy: string): Map<Rule, string> {
  const labels = new Map<Rule, string>();
  for (const rule of rules) labels.set(rule, `a ${Object.keys(rule)[0]} rule of policy ${policy}`);
  for (const { rules: own, by = policy, reason = 'it is worth its cost' } of improvements)
    for (const rule of own) if (!labels.has(rule)) labels.set(rule, `${by}: ${reason}`);
  return labels;
}

export const policyReasonFor = ({ reasons, otherReason }: Decision, job: string): string | undefined =>
  reasons && Object.hasOwn(reasons, job) ? reasons[job] : otherReason;

export interface SwitchCauses {
  readonly policy: string;
  readonly decision: Decision;
  readonly jobs: ReadonlyMap<string, TrackedJob>;
  /** What is due whatever the policy says. */
  readonly forced: ReadonlyMap<string, VmState>;
}

/** For each job that the plan suspends or stops, the jobs whose VMs wait for that. */
function beneficiariesOf(plan: Plan, jobOf: (action: Action) => string | undefined): Map<string, Set<string>> {
  const prerequisites = prerequisitesOf(plan);
  const donors = new Map<string, Set<string>>();
  const beneficiaries = new Map<string, Set<string>>();
  for (const action of plan.actions) {
    const job = jobOf(action);
    const own = new Set(prerequisites(action).flatMap((id) => [...(donors.get(id) ?? [])]));
    if (job !== undefined && (action.kind === 'start' || action.kind === 'resume'))
      for (const donor of own) beneficiaries.set(donor, (beneficiaries.get(donor) ?? new Set<string>()).add(job));
    if (job !== undefined && action.kind === 'suspend') own.add(job);
    if (own.size > 0) donors.set(action.id, own);
  }
  return beneficiaries;
}

/** Says who is suspended for whom, and on whose account each job starts or stops. */
export function withJobReasons(proposal: Proposal, { policy, decision, jobs, forced }: SwitchCauses): Proposal {
  const { plan, cluster, goal } = proposal;
  const jobsOfVms = new Map(cluster.vms.map(({ name, job }) => [name, job]));
  const jobOf = (action: Action): string | undefined => ('vm' in action ? jobsOfVms.get(action.vm) : undefined);
  const suspends = plan.actions.some(({ kind }) => kind === 'suspend');
  const beneficiaries = suspends ? beneficiariesOf(plan, jobOf) : undefined;
  const starting = suspends ? Object.keys(goal.jobs ?? {}).filter((job) => goal.jobs![job] === 'running') : [];
  const ranked = (job: string): string => `${job} (priority ${jobs.get(job)?.queued.priority ?? 0})`;

  const whySwitched = ({ kind }: Action, { queued, restarting, restarts, ranMs, targetState }: TrackedJob): string => {
    const { name, want, endsBecause = 'its work is done' } = queued;
    const verb = { start: 'started', resume: 'resumed', suspend: 'suspended', stop: 'stopped' }[kind as string];
    const fact = `job ${name} is ${verb}`;
    if (!Object.hasOwn(goal.jobs ?? {}, name)) return `a VM joins job ${name}`;
    if (want === 'terminated') return `job ${name} ends: ${endsBecause}`;
    if (restarting) return `${fact} to restart, because it lost a VM`;
    if (want === 'held') return `${fact} because it is held`;
    if (forced.get(name) === goal.jobs![name])
      return targetState || kind !== 'suspend'
        ? `${fact} to finish a switch that was left half done`
        : `${fact} because it cannot stay where it is`;
    if (kind === 'start' || kind === 'resume')
      return `policy ${policy} runs job ${ranked(name)}${kind === 'start' && restarts && ranMs ? ' again' : ''}`;
    const others = [...(beneficiaries?.get(name) ?? starting)];
    if (others.length > 0) return `${fact} to make room for ${brief(others.slice(0, 50).map(ranked))}`;
    const own = policyReasonFor(decision, name);
    return `${fact} by policy ${policy}${own === undefined ? '' : `: ${own}`}`;
  };
  const goingOff = new Map(
    plan.actions.flatMap((action) => (action.kind === 'powerOff' ? [[action.host, action.reason]] : [])),
  );
  const reasonOf = (action: Action): string => {
    if (action.kind === 'migrate')
      return goingOff.has(action.from)
        ? `${action.from} is to be powered off (${goingOff.get(action.from)})`
        : action.reason;
    const job = jobs.get(jobOf(action)!);
    return job ? whySwitched(action, job) : action.reason;
  };
  return {
    ...proposal,
    plan: { ...plan, actions: plan.actions.map((action) => Object.assign({}, action, { reason: reasonOf(action) })) },
  };
}
