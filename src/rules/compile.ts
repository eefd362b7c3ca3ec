import type { Cluster } from '../core/cluster.ts';
import type { Objective } from '../core/plan.ts';
import { NOWHERE, type Problem } from '../core/problem.ts';
import { Draft } from './compiler/draft.ts';
import { addRules } from './compiler/expand.ts';
import { addBetterHosts } from './implied/better-hosts.ts';
import { addFacts } from './implied/facts.ts';
import { brief, under } from './input/fault.ts';
import { checkBalanced } from './input/balance.ts';
import type { Goal } from './goal.ts';
import { addJobs, checkJobStates } from './implied/jobs.ts';
import type { OnIgnored } from './compiler/names.ts';
import { imageCapacityOf } from './compiler/places.ts';
import { addTakenBack, evictableJobs } from './implied/taken-back.ts';
import { networkOf, secondsOf } from './compiler/times.ts';

export interface CompileOptions {
  /**
   * A live cluster changes under its rules, and a failed action may leave a job half changed. So names and labels in
   * rules that match nothing are ignored, and a job's VMs may be in different states.
   */
  readonly live?: boolean;
  readonly onIgnored?: OnIgnored;
}

/**
 * Turns a cluster and a goal into indexed data, in time linear in their size.
 * Throws an InputError where they make no sense together. A goal that merely cannot be reached is the planner's to explain.
 */
export function compile(
  cluster: Cluster,
  goal: Goal,
  objective: Objective = goal.balance ? 'balance' : 'cost',
  options: CompileOptions = {},
): Problem {
  const { live = false, onIgnored = () => {} } = options;
  const draft = new Draft(cluster, live ? onIgnored : undefined);
  const { names, origin, resources, wanted, primitives } = draft;

  for (const [job, state] of Object.entries(goal.jobs ?? {})) {
    under(['jobs', job], () => draft.want(names.vmsOfJob(job), state, `job ${job} is wanted ${state}`));
  }
  for (const [vm, state] of Object.entries(goal.vms ?? {})) {
    under(['vms', vm], () => draft.want([names.vms.indexOf(vm)], state, `${vm} is wanted ${state}`));
  }
  addRules(draft, goal.rules ?? []);
  if (!live) checkJobStates(draft);
  addJobs(draft);
  addMovesBeforeJoining(draft);
  addFacts(draft);
  addTakenBack(draft);
  addPreferences(draft, goal);
  if (objective === 'cost') addBetterHosts(draft);
  if (goal.balance) checkBalanced(goal.balance, resources);
  return {
    cluster,
    objective,
    ...(goal.balance && { balance: goal.balance }),
    origin,
    wanted,
    wantedBy: new Map([...draft.askedBy].filter(([vm]) => wanted[vm] !== cluster.vms[vm].state)),
    jobs: [...names.jobs].filter(([, vms]) => vms.length > 0).map(([name, vms]) => ({ name, vms })),
    resources,
    imageCapacity: imageCapacityOf(cluster),
    seconds: secondsOf(draft),
    network: networkOf(draft),
    primitives,
    ladders: draft.ladders,
    // The loop chooses for itself, and a job that is asking to start must not find room that way.
    evictable: live ? undefined : evictableJobs(draft),
    ...(goal.example && { example: exampleOf(draft, goal.example) }),
  };
}

/** Where only one of the VMs that must stay together runs, it may change group, so the others wait until it has. */
function addMovesBeforeJoining(draft: Draft): void {
  const runs = (vm: number): boolean => draft.cluster.vms[vm].state === 'running';
  for (const { rule, vms, continuous } of draft.primitives.filter((each) => each.kind === 'sameGroup')) {
    if (!continuous || vms.every(runs)) continue;
    const running = vms.filter(runs);
    if (running.length !== 1 || draft.wanted[running[0]] !== 'running') continue;
    const joining = vms.filter((vm) => !runs(vm) && draft.wanted[vm] === 'running');
    if (joining.length > 0) draft.add({ kind: 'order', rule, stages: [running, joining], actions: 'all' });
  }
}

function addPreferences(draft: Draft, { preferences = [] }: Goal): void {
  preferences.forEach(({ vms, hosts, avoid = false, weight }, index) => {
    draft.add({
      kind: 'preference',
      rule: `${avoid ? 'avoid' : 'prefer'}(${brief(vms)}; ${brief(hosts)})`,
      vms: under(['preferences', index, 'vms'], () => draft.names.vms.select(vms)),
      hosts: under(['preferences', index, 'hosts'], () => draft.names.hosts.select(hosts)),
      exclude: avoid,
      penalty: Math.ceil(weight),
    });
  });
}

function exampleOf({ cluster, names }: Draft, example: NonNullable<Goal['example']>): Int32Array {
  const hosts = new Int32Array(cluster.vms.length).fill(NOWHERE);
  for (const [vm, host] of Object.entries(example)) {
    hosts[names.vms.indexOf(vm, 'example', vm)] = names.hosts.indexOf(host, 'example', vm);
  }
  return hosts;
}
