import type { Cluster, Host, Job, Vm } from '../core/cluster.ts';
import { leavesOf, type Tree } from '../core/groups.ts';
import type { LoopSettings } from '../core/loop-settings.ts';
import type { Signals } from '../core/signals.ts';
import type { Task } from '../core/task-graphs.ts';
import type { Rule } from './catalogue.ts';
import type { Goal } from './goal.ts';

/** Equal VMs. `cpu` is the demand that the submitter declares, by default the vCPUs. */
export type VmGroup = Omit<Vm, 'name' | 'state' | 'job' | 'host' | 'store' | 'cpu'> & {
  readonly count: number;
  readonly cpu?: number;
};

/** Its VMs are named `JOB-1`, `JOB-2` and so on, through all of `vms`, or else `JOB-GROUP-1` and so on. */
export interface ScenarioJob extends Omit<Job, 'groups'> {
  readonly submitSeconds: number;
  /** Empty for an application. */
  readonly vms: readonly VmGroup[];
  /** An application's work is done by the first VM of each group. The others keep to their declared demand. */
  readonly groups?: readonly Tree<{ readonly vms: VmGroup }>[];
  /** From when all the VMs of a group that signals run, to its signal. */
  readonly readySeconds?: number;
  /** Times count from the submission. */
  readonly resizes?: readonly { readonly afterSeconds: number; readonly group: string; readonly count: number }[];
  readonly retries?: number;
  readonly checkpointSeconds?: number;
  /** A task graph or, as a number, the seconds for which every VM computes. Policies never see it. */
  readonly work: readonly Task[] | number;
  /** Cores that a VM demands while it has no task. Default: 0.05. */
  readonly idleCpu?: number;
  readonly estimateSeconds?: number;
  /** It is ended once it has run for this long, over all its turns. It is also the default estimate. */
  readonly wallTimeSeconds?: number;
  readonly priority?: number;
  readonly owner?: string;
  readonly rules?: readonly Rule[];
}

/** The demand of a VM outside any job. The last value holds to the end. */
export interface DemandTrace {
  readonly vm: string;
  readonly stepSeconds: number;
  readonly cpu: readonly number[];
}

/** The host is unreachable for a while. A crash also loses the VMs that ran on it, but not the images. */
export interface Outage {
  readonly host: string;
  readonly atSeconds: number;
  readonly forSeconds: number;
  readonly crash?: boolean;
}

export interface Faults {
  /** The share of operations that go wrong: most fail, some hang, and some succeed but report failure. */
  readonly actionFailureRate?: number;
  /** The mean time for which each host works between random outages. */
  readonly hostUptimeSeconds?: number;
  /** The mean length of a random outage. Default: 10 minutes. */
  readonly repairSeconds?: number;
  /** The share of random outages that are crashes. Default: half. */
  readonly crashShare?: number;
  /** When random faults stop. Default: never. */
  readonly untilSeconds?: number;
  readonly outages?: readonly Outage[];
}

/** What a host is like, beyond what policies and the planner are told. */
export interface Hardware extends Pick<Host, 'speed' | 'watts'> {
  /** What its disk reads and writes in all, for the images that it holds. Default: no limit. */
  readonly diskMbps?: number;
  /** The mean lengths of its owner's absences, and of the spells in which the owner's load is all its cores. */
  readonly owner?: { readonly awaySeconds: number; readonly busySeconds: number };
}

export interface Physics {
  /** Actions, monitoring and planning take no time. */
  readonly instant?: boolean;
  /** The age of the CPU readings that the monitor reports. */
  readonly monitoringLagSeconds?: number;
  /** The time between an observation and the start of its plan. */
  readonly planningSeconds?: number;
  /** Each action's duration is its estimate, give or take this share. */
  readonly actionJitter?: number;
  /** Each task's length is the stated one, give or take this share. */
  readonly taskJitter?: number;
  /** The share of its speed that a VM loses while it migrates. Default: 0.1. */
  readonly migrationSlowdown?: number;
}

export interface PolicyChoice {
  /** A built-in name, a path or an npm package. */
  readonly use: string;
  readonly options?: Readonly<Record<string, unknown>>;
}

/** Everything that a simulation needs but a policy and a seed. It is plain data. */
export interface Scenario {
  readonly cluster: Cluster;
  /** By the name of a host or, for its disk, of a store. */
  readonly hardware?: Readonly<Record<string, Hardware>>;
  /** The operator's rules, preferences and wishes for VMs outside jobs. */
  readonly goal?: Omit<Goal, 'jobs' | 'example'>;
  readonly jobs?: readonly ScenarioJob[];
  /** Records of a trace that describe no job that ran. */
  readonly unusableRecords?: number;
  readonly demand?: readonly DemandTrace[];
  /** Default: until the jobs and the demand traces have ended. */
  readonly durationSeconds?: number;
  /** For this long from the start of the workload, nothing is measured, and the jobs that are submitted do not count. */
  readonly warmUpSeconds?: number;
  readonly signals?: Signals;
  readonly physics?: Physics;
  readonly faults?: Faults;
  readonly loop?: Partial<LoopSettings>;
  /** The planner's effort on each plan. It is work and not time, so that one seed gives one run. */
  readonly planner?: {
    readonly iterations?: number;
    readonly solves?: number;
    readonly failsPerSolve?: number;
    /** Only the first so many plans that need the MiniZinc models get their `solves`. Default: all. */
    readonly solvedPlans?: number;
  };
  /** The policies to combine when the user names none. */
  readonly policies?: readonly PolicyChoice[];
}

export function groupVm(job: string, suffix: string | number, { count: _count, cpu, ...needs }: VmGroup): Vm {
  return { name: `${job}-${suffix}`, job, state: 'waiting', host: undefined, cpu: cpu ?? needs.vcpus, ...needs };
}

/** The job's VMs as its submitter declares them. */
export function vmsOf({ name: job, vms: kinds, groups }: Pick<ScenarioJob, 'name' | 'vms' | 'groups'>): Vm[] {
  const vms: Vm[] = [];
  for (const kind of kinds) for (let made = 0; made < kind.count; made++) vms.push(groupVm(job, vms.length + 1, kind));
  for (const { name, vms: kind } of leavesOf(groups))
    for (let made = 1; made <= kind!.count; made++) vms.push(groupVm(job, `${name}-${made}`, kind!));
  return vms;
}
