/** Other workloads from one: a part of it, or a heavier or lighter one. */
import { InputError } from '../../core/input-error.ts';
import type { DemandTrace, Scenario } from '../../rules/scenario.ts';

/** On the workload's own clock. The end is not a part of it. */
export interface TraceWindow {
  readonly fromSeconds?: number;
  readonly toSeconds?: number;
}

/** Keeps the jobs that are submitted in the window, and the demand in it. The window's start becomes time zero. */
export function windowOf(scenario: Scenario, { fromSeconds = 0, toSeconds = Infinity }: TraceWindow): Scenario {
  if (toSeconds <= fromSeconds) throw new InputError('the window must end after it begins');
  const { jobs: all = [], demand: traces = [] } = scenario;
  const jobs = all
    .filter(({ submitSeconds }) => submitSeconds >= fromSeconds && submitSeconds < toSeconds)
    .map((job) => ({ ...job, submitSeconds: job.submitSeconds - fromSeconds }));
  const hasDemand = traces.some(({ cpu, stepSeconds }) => cpu.length * stepSeconds > fromSeconds);
  if (jobs.length === 0 && !hasDemand) {
    const last = all.reduce((latest, { submitSeconds }) => Math.max(latest, submitSeconds), 0);
    const hint = all.length > 0 ? `; jobs are submitted from ${firstSubmitSeconds(scenario)}s to ${last}s` : '';
    throw new InputError(`the window holds no job and no demand${hint}`);
  }
  const demand = traces.map(({ vm, stepSeconds, cpu }) => {
    const [from, to] = [fromSeconds / stepSeconds, Math.min(toSeconds / stepSeconds, cpu.length)];
    if (!Number.isInteger(from) || !Number.isInteger(to))
      throw new InputError(`the window must begin and end on a step of the demand, which is ${stepSeconds}s`);
    return { vm, stepSeconds, cpu: cpu.slice(Math.min(from, cpu.length - 1), to) };
  });
  return { ...withDemand(scenario, demand), jobs, unusableRecords: undefined };
}

/** Jobs arrive `factor` times as fast, and keep their sizes and lengths. Traced demand is multiplied, up to the vCPUs. */
export function withLoad(scenario: Scenario, factor: number): Scenario {
  if (!(factor > 0 && Number.isFinite(factor))) throw new InputError('the load must be a number above 0, such as 1.5');
  const first = firstSubmitSeconds(scenario) ?? 0;
  const jobs = scenario.jobs?.map((job) => ({
    ...job,
    submitSeconds: first + Math.round((1000 * (job.submitSeconds - first)) / factor) / 1000,
  }));
  const vcpus = new Map(scenario.cluster.vms.map((vm) => [vm.name, vm.vcpus]));
  const demand = (scenario.demand ?? []).map((trace) => ({
    ...trace,
    cpu: trace.cpu.map((cores) => Math.min(Math.max(cores, vcpus.get(trace.vm)!), cores * factor)),
  }));
  return { ...withDemand(scenario, demand), jobs };
}

function withDemand(scenario: Scenario, demand: readonly DemandTrace[]): Scenario {
  const initial = new Map(demand.map(({ vm, cpu }) => [vm, cpu[0]]));
  const vms = scenario.cluster.vms.map((vm) => ({ ...vm, cpu: initial.get(vm.name) ?? vm.cpu }));
  return { ...scenario, cluster: { ...scenario.cluster, vms }, demand };
}

function firstSubmitSeconds({ jobs }: Scenario): number | undefined {
  return jobs?.length ? jobs.reduce((first, job) => Math.min(first, job.submitSeconds), Infinity) : undefined;
}

/** The first submission, unless the cluster has VMs of its own to look after before that. */
export function workloadStartSeconds(scenario: Scenario): number {
  return scenario.cluster.vms.length > 0 ? 0 : (firstSubmitSeconds(scenario) ?? 0);
}

/** When the warm-up is over. */
export function measuredFromSeconds(scenario: Scenario): number {
  const { jobs = [], demand = [], warmUpSeconds = 0, durationSeconds } = scenario;
  const from = workloadStartSeconds(scenario) + warmUpSeconds;
  const hasMore =
    jobs.length > 0
      ? jobs.some(({ submitSeconds }) => submitSeconds >= from)
      : durationSeconds !== undefined || demand.some(({ cpu, stepSeconds }) => cpu.length * stepSeconds > from);
  if (warmUpSeconds > 0 && (!hasMore || from >= (durationSeconds ?? Infinity)))
    throw new InputError(`the warm-up of ${warmUpSeconds}s leaves nothing to measure`);
  return from;
}
