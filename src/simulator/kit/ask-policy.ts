import { DEFAULT_LOOP_SETTINGS } from '../../core/loop-settings.ts';
import { type PolicyRunner, policyRunnerOf, type Question } from '../../controller/decide/policy-runner.ts';
import { planDecision } from '../../controller/decide/balancing.ts';
import type { SchedulingSnapshot } from '../../controller/decide/snapshot.ts';
import { stateAtRest } from '../../controller/jobs/tracked-job.ts';
import { validateDecision } from '../../controller/decide/validate-decision.ts';
import type { Cluster } from '../../core/cluster.ts';
import type { Action } from '../../core/plan.ts';
import { plan } from '../../planner/plan.ts';
import type { Decision, JobState, Policy, PolicyJob } from '../../plugin/policy/policy.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { withDefaultRules } from '../../rules/defaults.ts';

export interface PolicyQuestion extends Pick<Question, 'seed' | 'signals'> {
  /** The jobs are those that its VMs name, oldest first in the VMs' order. Demand counts as smoothed and sustained. */
  readonly cluster: Cluster;
  /** By name, what differs from a job that was submitted at time 0, has not run, and has priority 0. */
  readonly jobs?: Readonly<Record<string, Partial<Omit<PolicyJob, 'name' | 'state' | 'vms'>>>>;
  readonly rules?: readonly Rule[];
  readonly resting?: readonly string[];
  readonly nowSeconds?: number;
  /** The `state` of an earlier answer. */
  readonly state?: unknown;
}

export interface PolicyAnswer {
  readonly decision: Decision;
  readonly state: unknown;
  /** What the loop would do about the decision. */
  readonly actions: readonly Action[];
}

const WORK = { iterations: 20_000, solves: 0, failsPerSolve: 0 };

/** Puts one situation to a policy, for a unit test. It throws if the policy does, or if its decision is at fault. */
export async function askPolicy(policy: Policy | PolicyRunner, question: PolicyQuestion): Promise<PolicyAnswer> {
  const { cluster, rules = [], resting = [], nowSeconds = 0, seed, signals } = question;
  const jobs = [...new Set(cluster.vms.flatMap(({ job }) => job ?? []))].map((name): PolicyJob => {
    const vms = cluster.vms.filter(({ job }) => job === name);
    const state = vms.every((vm) => vm.state === 'running') ? 'running' : (stateAtRest(vms, 'sleeping') as JobState);
    return {
      name,
      state,
      vms,
      submittedAtSeconds: 0,
      sinceSeconds: 0,
      ranSeconds: 0,
      priority: 0,
      ...question.jobs?.[name],
    };
  });
  const snapshot: SchedulingSnapshot = {
    nowSeconds,
    cluster: { ...cluster, vms: cluster.vms.filter((vm) => vm.job === undefined || vm.state !== 'waiting'), jobs: [] },
    jobs,
    joining: new Map(),
    gated: new Set(),
    unready: new Set(),
    terms: new Map(cluster.jobs?.map(({ name, ...terms }) => [name, terms])),
    held: new Set(),
    forcedTransitions: new Map(),
    operator: { rules: withDefaultRules(rules) },
    closed: [],
    resting,
    unresolvedViolations: [],
  };
  const { policyTimeoutSeconds: timeoutSeconds, minGainRatio } = DEFAULT_LOOP_SETTINGS;
  const answer = await policyRunnerOf(policy)
    .ask({ snapshot, state: question.state, timeoutSeconds, seed, signals })
    .catch((error: Error) =>
      Promise.reject(new Error(`policy ${policy.name} ${error.message}`, { cause: error.cause })),
    );
  const flaw = validateDecision(answer.decision, snapshot);
  if (flaw !== undefined) throw new Error(`policy ${policy.name} returned a bad decision: ${flaw}`);

  const decision = answer.decision as Decision;
  const { proposal, shortfall } = await planDecision(snapshot, decision, {
    planner: (snapshot, goal, options) => plan(snapshot, goal, { work: WORK, ...options }),
    minGainRatio,
    overloaded: true,
    thorough: true,
  });
  if (shortfall?.policyAskedTooMuch)
    throw new Error(`policy ${policy.name} asks for too much: ${shortfall.explanation.summary}`);
  return { decision, state: answer.state, actions: proposal?.plan.actions ?? [] };
}
