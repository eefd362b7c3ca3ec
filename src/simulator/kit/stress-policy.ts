import type { PolicyRunner } from '../../controller/decide/policy-runner.ts';
import type { Round } from '../../controller/round.ts';
import type { Cluster, Vm } from '../../core/cluster.ts';
import { hostLoads } from '../../plugin/policy/host-loads.ts';
import type { Policy } from '../../plugin/policy/policy.ts';
import type { Scenario } from '../../rules/scenario.ts';
import type { ContextSwitch } from '../metrics/result.ts';
import { simulate } from '../simulate.ts';
import { STRESS_SECONDS, stressScenario } from './stress-scenario.ts';

const QUIET_SECONDS = 3600;

/**
 * Runs a policy on `stressScenario(seed)` for each seed, and lists what went wrong, each line with its seed. Memory is
 * never exceeded, no VM is lost or doubled, a job's VMs agree after each switch, every job completes, and the cluster
 * then comes to rest with nothing left broken. Combine a policy that starts no jobs with one that does.
 */
export async function stressPolicy(
  policy: Policy | PolicyRunner,
  seeds: Iterable<number> = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10],
): Promise<string[]> {
  const problems = new Set<string>();
  for (const seed of seeds) {
    const report = (problem: string): unknown => problems.add(`seed ${seed}: ${problem}`);
    const scenario = stressScenario(seed);
    let last: Round | undefined;
    const onRound = (round: Round): void => {
      last = round;
      if (round.observed) faultsIn(round.observed, scenario).forEach(report);
      if (round.proposal && round.startedAtMs / 1000 > STRESS_SECONDS - QUIET_SECONDS) report('it never comes to rest');
    };
    const onSwitch = (contextSwitch: ContextSwitch, cluster: Cluster): void =>
      [...faultsIn(cluster, scenario), ...disagreements(contextSwitch)].forEach(report);
    const { policyFault, memoryOvercommits, doubleStarts, jobRecords } = await simulate(scenario, {
      policy,
      seed,
      onRound,
      onSwitch,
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
 * A switch in which an action failed is finished by a later one. A partial plan may leave such a job as it found it,
 * but must switch the whole of any job that it touches.
 */
function disagreements({ cluster, goal, results }: ContextSwitch): string[] {
  if (results.some(({ status }) => status !== 'done')) return [];
  const switched = new Set(results.map(({ action }) => 'vm' in action && action.kind !== 'migrate' && action.vm));
  return Object.entries(goal.jobs ?? {}).flatMap(([job, wanted]) => {
    const vms = cluster.vms.filter((vm) => vm.job === job);
    const left = vms.filter((vm) => !switched.has(vm.name) && vm.state !== wanted);
    if (left.length === 0 || !vms.some((vm) => switched.has(vm.name))) return [];
    return `after a switch, the VMs of ${job} are ${wanted} and ${left[0].state}`;
  });
}
