import type { Cluster, Job, Vm, VmState } from '../../core/cluster.ts';
import { memoize } from '../../core/collections.ts';
import type { Violation } from '../../core/plan.ts';
import { hostLoads } from '../../plugin/policy/host-loads.ts';
import type { Decision, PolicyJob } from '../../plugin/policy/policy.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { compile } from '../../rules/compile.ts';
import { brief } from '../../rules/input/fault.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import type { Goal } from '../../rules/goal.ts';
import type { QueuedJob } from '../jobs/queue.ts';
import { stateAtRest } from '../jobs/tracked-job.ts';
import { exceeds, wholeMillicores } from '../observe/smoothing.ts';

export type JobTerms = Pick<QueuedJob, 'within' | 'hostLabels' | 'groups' | 'after' | 'rules' | 'preferences'> & {
  /** The jobs of the VMs that its groups run beside. Starting without them, it could fill the host that they need. */
  readonly neighbours?: readonly string[];
};

/** All that one round decides on. It is plain data, so a policy can be asked in another thread. */
export interface SchedulingSnapshot {
  readonly nowSeconds: number;
  /**
   * As it will be once the operations in the table have ended. It lacks the waiting VMs of managed jobs, so that a long
   * queue costs the planner nothing.
   */
  readonly cluster: Cluster;
  readonly jobs: readonly PolicyJob[];
  /** Of the jobs that have any. */
  readonly terms: ReadonlyMap<string, JobTerms>;
  readonly held: ReadonlySet<string>;
  /** What is due whatever the policy says: jobs that end, that are held, or that were left half switched. */
  readonly forcedTransitions: ReadonlyMap<string, VmState>;
  /** For each running application, the VMs that are to start beside the others. */
  readonly joining: ReadonlyMap<string, readonly Vm[]>;
  /** VMs whose start awaits a group's signal, and the jobs that have such a signal to give. */
  readonly gated: ReadonlySet<string>;
  readonly unready: ReadonlySet<string>;
  /** The operator's rules and wishes, and the bans on pairs that have failed. */
  readonly operator: Omit<Goal, 'jobs'>;
  /** Hosts that are being drained, which is planned apart. Nothing may arrive on them. */
  readonly closed: readonly string[];
  readonly resting: readonly string[];
  /** What the last round could not mend. */
  readonly unresolvedViolations: readonly Violation[];
}

const indexOf = memoize((jobs: readonly PolicyJob[]) => {
  const byName = new Map<string, PolicyJob>();
  for (const job of jobs) byName.set(job.name, job);
  return byName;
});

export const jobsByName = ({ jobs }: SchedulingSnapshot): ReadonlyMap<string, PolicyJob> => indexOf(jobs);

export interface Switches {
  /** The jobs that have a VM to change, and their wanted states. */
  readonly wanted: Map<string, VmState>;
  /** Wishes that cannot be granted now, and why. */
  readonly blocked: Map<string, string>;
}

export function switchesOf(snapshot: SchedulingSnapshot, decision: Decision): Switches {
  const byName = jobsByName(snapshot);
  const wanted = new Map(snapshot.forcedTransitions);
  const blocked = new Map<string, string>();
  for (const name of Object.keys(decision.jobs ?? {})) {
    const job = byName.get(name);
    if (!job) throw new Error(`there is no job ${JSON.stringify(name)} to choose`);
    const state = stateAtRest(job.vms, decision.jobs![name]);
    if (job.vms.every((vm) => vm.state === state || (vm.state === 'waiting' && state !== 'running'))) {
      wanted.delete(name);
    } else if (job.frozen === undefined) wanted.set(name, state);
    else if (state !== job.state) blocked.set(name, job.frozen);
  }
  // A job that is no longer in the queue has had its run.
  const isDue = (name: string): boolean => {
    const state = decision.jobs?.[name] === 'terminated' ? 'terminated' : (wanted.get(name) ?? byName.get(name)?.state);
    return snapshot.held.has(name) || state === 'waiting' || state === 'sleeping';
  };
  for (let settled = snapshot.terms.size === 0; !settled;) {
    settled = true;
    for (const [name, state] of wanted) {
      const { after, neighbours } = (state === 'running' && snapshot.terms.get(name)) || {};
      const earlier = after?.find((job) => isDue(job) || snapshot.unready.has(job)) ?? neighbours?.find(isDue);
      if (earlier === undefined || byName.get(name)?.state === 'running') continue;
      wanted.delete(name);
      blocked.set(
        name,
        `it waits for ${earlier}, which is not ${byName.get(earlier)?.state === 'running' ? 'ready' : 'running'}`,
      );
      settled = false;
    }
  }
  return { wanted, blocked };
}

export function reservedCpu(vm: Vm, reserve: Decision['reserve']): number {
  if (reserve === 'vcpus') return vm.job === undefined ? vm.cpu : Math.max(vm.cpu, vm.vcpus);
  return reserve && Object.hasOwn(reserve, vm.name) ? Math.max(vm.cpu, wholeMillicores(reserve[vm.name])) : vm.cpu;
}

/** Raises the running VMs' demand to their reservations, as far as each host has room. */
export function withReservations(cluster: Cluster, reserve: Decision['reserve']): Cluster {
  if (!cluster.vms.some((vm) => vm.state === 'running' && reservedCpu(vm, reserve) > vm.cpu)) return cluster;
  const granted = new Map<string | undefined, number>();
  for (const { host, vms, cpu } of hostLoads(cluster)) {
    const extra = vms.reduce((sum, vm) => sum + reservedCpu(vm, reserve) - vm.cpu, 0);
    granted.set(host.name, extra > 0 && exceeds(cpu + extra, host.cpu) ? Math.max(0, host.cpu - cpu) / extra : 1);
  }
  const vms = cluster.vms.map((vm) => {
    const extra = vm.state === 'running' ? (reservedCpu(vm, reserve) - vm.cpu) * granted.get(vm.host)! : 0;
    return extra > 0 ? { ...vm, cpu: wholeMillicores(vm.cpu + extra) } : vm;
  });
  return { ...cluster, vms };
}

/** The operator's rules, with the one that keeps newcomers off the closed hosts. */
export const operatorRules = memoize(
  ({ operator: { rules = [] }, closed, cluster }: SchedulingSnapshot): readonly Rule[] => {
    if (closed.length === 0) return rules;
    const hosts = new Set<string | undefined>(closed);
    const there = cluster.vms.filter(({ state, host }) => state === 'running' && hosts.has(host));
    return [
      ...rules,
      drainExcept(
        closed,
        there.map(({ name }) => name),
      ),
    ];
  },
);

export const drainExcept = (hosts: readonly string[], except: readonly string[]): Rule => ({
  drain: { hosts, except, name: brief(hosts).slice(0, LIMITS.nameLength) },
});

/** A drain yields to an `offline` rule, which must not let a policy power off a host that is being worked on. */
const drainedStayOn = memoize((snapshot: SchedulingSnapshot): Rule[] => {
  const { hosts } = snapshot.cluster;
  const rules = operatorRules(snapshot).filter((rule) => 'drain' in rule || 'offline' in rule);
  if (!rules.some((rule) => 'drain' in rule)) return [];
  return compile({ hosts, vms: [] }, { rules }, 'cost', { live: true }).primitives.flatMap((each) =>
    each.kind === 'hostPower' && each.online
      ? { online: { hosts: Array.from(each.hosts, (host) => hosts[host].name) } }
      : [],
  );
});

export interface PlanningTask {
  readonly cluster: Cluster;
  readonly goal: Goal;
}

/** What the planner is given: the decision's rules are added to the operator's and the jobs', and replace none. */
export function taskOf(snapshot: SchedulingSnapshot, decision: Decision, wanted: Switches['wanted']): PlanningTask {
  const { operator, terms } = snapshot;
  const { reserve } = decision;
  const byName = jobsByName(snapshot);
  const starts = (name: string | undefined): boolean => name !== undefined && wanted.get(name) === 'running';
  const stops = (name: string): boolean => wanted.get(name) === 'waiting' || wanted.get(name) === 'terminated';
  const reserved = (vm: Vm): Vm => (reservedCpu(vm, reserve) > vm.cpu ? { ...vm, cpu: reservedCpu(vm, reserve) } : vm);

  const present = withReservations(snapshot.cluster, reserve);
  const vms = present.vms.map((vm) => (vm.state === 'sleeping' && starts(vm.job) ? reserved(vm) : vm));
  const jobs = new Map<string, Job>(present.jobs?.map((job) => [job.name, job]));
  for (const [name, state] of wanted) {
    jobs.set(name, { name });
    if (state !== 'running') continue;
    for (const vm of byName.get(name)!.vms) if (vm.state === 'waiting') vms.push(reserved(vm));
  }

  const rules = [...operatorRules(snapshot), ...(decision.rules ?? [])];
  if (decision.rules?.length) rules.push(...drainedStayOn(snapshot));
  const preferences = [...(operator.preferences ?? []), ...(decision.preferences ?? [])];
  const joiners: [string, VmState][] = [];
  for (const [name, { within, hostLabels, groups, after, ...own }] of terms) {
    if (stops(name)) jobs.set(name, { name, groups, after: after?.filter(stops) });
    if ((wanted.get(name) ?? byName.get(name)?.state) !== 'running') continue;
    jobs.set(name, { name, within, hostLabels, groups, after: starts(name) ? after?.filter(starts) : undefined });
    rules.push(...(own.rules ?? []));
    preferences.push(...(own.preferences ?? []));
    for (const vm of snapshot.joining.get(name) ?? []) {
      vms.push(reserved(vm));
      joiners.push([vm.name, 'running']);
    }
  }
  const wishes = joiners.length > 0 ? { ...operator.vms, ...Object.fromEntries(joiners) } : operator.vms;

  const known = decision.example && new Set(vms.map((vm) => vm.name));
  const example = known && Object.fromEntries(Object.entries(decision.example).filter(([vm]) => known.has(vm)));
  return {
    cluster: { ...present, vms, jobs: [...jobs.values()] },
    goal: { jobs: Object.fromEntries(wanted), vms: wishes, rules, preferences, example },
  };
}
