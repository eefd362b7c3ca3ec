import type { Decider } from '../../controller/decider.ts';
import type { Round } from '../../controller/round.ts';
import type { Cluster, Vm } from '../../core/cluster.ts';
import { hostLoads } from '../../plugin/policy/host-loads.ts';
import type { Policy } from '../../plugin/policy/policy.ts';
import type { Scenario } from '../../rules/scenario.ts';
import { simulate } from '../simulate.ts';
import { STRESS_SECONDS, stressScenario } from './stress-scenario.ts';

const QUIET_SECONDS = 3600;

/**
 * Runs a policy on `stressScenario(seed)` for each seed, and lists what went wrong, each line with its seed. Memory is
 * never exceeded, no VM is lost or doubled, a job's VMs agree after each switch, every job completes, and the cluster
 * then comes to rest with nothing left broken. Combine a policy that starts no jobs with one that does.
 */
export async function stressPolicy(
  policy: Policy | Decider,
  seeds: Iterable<number> = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10],
): Promise<string[]> {
  const problems = new Set<string>();
  for (const seed of seeds) {
    const report = (problem: string): unknown => problems.add(`seed ${seed}: ${problem}`);
    const scenario = stressScenario(seed);
    let last: Round | undefined;
    const onRound = (round: Round): void => {
      last = round;
      for (const cluster of [round.observed, round.execution?.cluster])
        if (cluster) faultsIn(cluster, scenario).forEach(report);
      disagreements(round).forEach(report);
      if (round.proposal && round.startedAtMs / 1000 > STRESS_SECONDS - QUIET_SECONDS) report('it never comes to rest');
    };
    const { policyFault, memoryOvercommits, doubleStarts, jobRecords } = await simulate(scenario, {
      policy,
      seed,
      onRound,
    });
    if (memoryOvercommits > 0) report('a VM was sent to a host that lacked the memory');
    if (doubleStarts > 0) report('a live VM was started again');
    if (policyFault) {
      report(policyFault.message);
      continue;
    }
    for (const { name, outcome, reason } of jobRecords)
      if (outcome !== 'completed') report(`${name} is ${outcome}: ${reason}`);
    for (const { rule, message } of last!.unmet) report(`${rule} is still broken: ${message}`);
    for (const { name, job, paused } of last!.observed!.vms)
      if (paused || job !== undefined) report(`${name} is left behind`);
  }
  return [...problems];
}

function faultsIn(cluster: Cluster, scenario: Scenario): string[] {
  const isLost = (vm: Vm | undefined): boolean => vm?.state !== 'running' && vm?.stoppedBy !== 'crash';
  return [
    ...hostLoads(cluster).flatMap(({ host, memoryMiB }) =>
      memoryMiB > host.memoryMiB ? `${host.name} exceeds its memory` : [],
    ),
    ...scenario.cluster.vms.flatMap(({ name }) =>
      isLost(cluster.vms.find((vm) => vm.name === name)) ? `${name} is lost` : [],
    ),
  ];
}

/**
 * A switch in which an action failed is finished by a later one, and a crash is nobody's decision. A partial plan may
 * leave such a job as it found it, but must switch the whole of any job that it touches.
 */
function disagreements({ proposal, execution }: Round): string[] {
  if (!proposal || !execution?.cluster || execution.status !== 'done') return [];
  const seen = new Map(execution.cluster.vms.map((vm) => [vm.name, vm]));
  const unreachable = new Set(
    proposal.cluster.hosts.flatMap(({ name, state }) => (state === 'unreachable' ? name : [])),
  );
  return Object.keys(proposal.goal.jobs ?? {}).flatMap((job) => {
    const planned = proposal.cluster.vms.filter((vm) => vm.job === job);
    const { actions } = proposal.plan;
    const switches = (vm: Vm): boolean =>
      actions.some((action) => 'vm' in action && action.vm === vm.name && action.kind !== 'migrate');
    if (proposal.plan.status === 'partial' && !planned.some(switches)) return [];
    const vms = planned.map(({ name }) => seen.get(name));
    if (vms.some((vm) => vm?.stoppedBy === 'crash') || planned.some(({ host }) => unreachable.has(host!))) return [];
    const states = new Set(vms.map((vm) => vm?.state ?? 'waiting'));
    return states.size > 1 ? `after a switch, the VMs of ${job} are ${[...states].join(' and ')}` : [];
  });
}
