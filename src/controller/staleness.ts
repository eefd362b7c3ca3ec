import type { Cluster } from '../core/cluster.ts';
import type { Goal } from '../rules/goal.ts';
import type { Proposal } from './deliberation.ts';
import type { QueuedJob } from './queue.ts';

/**
 * What a plan takes for granted, as text to compare: where the VMs are, the hosts' states, the operator's goal, and
 * the wishes for the jobs that it switches. CPU demand drifts all the time, and a newly queued job harms no plan.
 */
export function premisesOf(
  { hosts, vms }: Cluster,
  queue: readonly QueuedJob[],
  operatorGoal: Goal | undefined,
): (proposal: Proposal) => string {
  const wishes = new Map(queue.map((job) => [job.name, [job.want, job.vms.length]]));
  const operator = JSON.stringify(operatorGoal);
  return ({ goal }) =>
    [
      ...hosts.map((host) => JSON.stringify([host.name, host.state, host.cpu, host.memoryMiB])).sort(),
      ...vms
        .filter((vm) => vm.state === 'running' || vm.state === 'sleeping')
        .map((vm) => JSON.stringify([vm.name, vm.state, vm.host, vm.store, vm.migratingTo, vm.memoryMiB]))
        .sort(),
      JSON.stringify(Object.keys(goal.jobs ?? {}).map((job) => wishes.get(job))),
      operator,
    ].join('\n');
}
