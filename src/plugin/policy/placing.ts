import type { Vm } from '../../core/cluster.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { because, want } from './choosing.ts';
import { type HostLoad, hostLoads, suits } from './host-loads.ts';
import type { Decision, PolicyContext, PolicyJob } from './policy.ts';

/** Picks one of the hosts that have room for a VM, given in the cluster's order. */
export type ChooseHost = (hosts: readonly HostLoad[], vm: Vm) => HostLoad;

/**
 * Places each VM of the jobs that start on the host that `choose` picks, instead of leaving that to the planner.
 * The jobs are those that an earlier policy starts or, without one, the waiting jobs, oldest first, until one has no room.
 * Where the picks break a rule, the planner places that job.
 */
export function placeWith(
  { cluster, jobs, earlier, fits, hasAskedEnough }: Omit<PolicyContext, 'options' | 'state'>,
  choose: ChooseHost,
): Decision {
  const queue = jobs.filter(
    (job) => job.state === 'waiting' && !job.frozen && (!earlier.jobs || earlier.jobs[job.name] === 'running'),
  );
  if (queue.length === 0) return {};
  const loads = hostLoads(cluster).filter(({ host }) => host.state === 'online');
  const pick = (vm: Vm): Rule | undefined => {
    const roomy = loads.filter(
      ({ host, cpu, memoryMiB }) =>
        cpu + vm.cpu <= host.cpu && memoryMiB + vm.memoryMiB <= host.memoryMiB && suits(host, vm),
    );
    if (roomy.length === 0) return undefined;
    const load = choose(roomy, vm);
    load.vms.push(vm);
    load.cpu += vm.cpu;
    load.memoryMiB += vm.memoryMiB;
    return { fence: { vms: vm.name, hosts: load.host.name } };
  };
  const starting: PolicyJob[] = [];
  let rules: Rule[] = [];
  for (const job of queue) {
    if (hasAskedEnough()) break;
    const picks = job.vms.map(pick);
    const fenced = [...rules, ...picks.filter((rule) => rule !== undefined)];
    const wanted = want('running', [...starting, job]);
    if (!picks.includes(undefined) && fits({ jobs: wanted, rules: fenced })) rules = fenced;
    else if (!fits({ jobs: wanted, rules })) break;
    starting.push(job);
  }
  return {
    jobs: want('running', starting),
    rules,
    reasons: because('it waits for room', queue.slice(starting.length)),
  };
}

/** The share of a host's CPU that is in demand. */
export function cpuShare({ host, cpu }: HostLoad): number {
  return cpu / host.cpu;
}
