import { append, getOrCreate, sumOf } from '../core/collections.ts';
import type { AllowedHosts, Failover, Weights } from '../core/primitives.ts';
import { restartNeeds, whatBindsToHost } from '../core/protection.ts';
import { finalLoads } from './capacities.ts';
import { describeNames } from './describe.ts';
import { pack } from './packing.ts';
import { allows } from './placement.ts';
import type { Replay } from './replay.ts';
import { guestsOf, restartRules } from './restart-rules.ts';

export interface Restart {
  readonly vms: readonly number[];
  /** Where each of them restarts. Absent when they cannot all, and then `fault` says why. */
  readonly hosts?: readonly number[];
  readonly fault?: string;
}

/**
 * How the VMs of hosts that fail together could restart once a plan is done, with no other VM moved.
 * N+1 and the answers about capacity both come from here.
 */
export function restartsAfter(replay: Replay): (...failed: number[]) => Restart {
  const { problem } = replay;
  const resources = problem.resources.map((resource) => ({
    need: restartNeeds(problem.cluster, resource.name, resource.next),
    free: finalLoads(replay, resource).map((load, host) => resource.capacity[host] - load),
  }));
  const limits = problem.primitives.filter((each) => each.kind === 'limit');
  const byWeights = new Map<Weights, (typeof resources)[number]>(
    problem.resources.map((each, index) => [each, resources[index]]),
  );
  for (const {
    hosts: [host],
    weights,
    max,
  } of limits.filter((limit) => limit.hosts.length === 1)) {
    const { free } = getOrCreate(byWeights, weights, () => ({
      need: weights.next,
      free: new Float64Array(problem.cluster.hosts.length).fill(Infinity),
    }));
    free[host] = Math.min(free[host], max - sumOf(guestsOf(replay, host), (vm) => weights.next[vm]));
  }
  const bounded = [...byWeights.values()];
  const rulesAfterLoss = restartRules(replay);
  const ownRules = new Map<number, AllowedHosts[]>();
  const goingOff = new Set<number>();
  let refuges = [...problem.cluster.hosts.keys()].filter((host) => replay.lastPower(host) === 'online');
  for (const primitive of problem.primitives) {
    if (primitive.kind === 'hostPower' && !primitive.online) for (const host of primitive.hosts) goingOff.add(host);
    if (primitive.kind !== 'allowedHosts') continue;
    if (primitive.vms === 'all') refuges = refuges.filter((host) => allows(primitive, host));
    else for (const vm of primitive.vms) append(ownRules, vm, primitive);
  }
  // With the roomiest first, a large cluster's packings seldom look past a few hosts.
  const room = problem.cluster.hosts.map((_, host) =>
    Math.min(
      1,
      ...resources.map(({ free }, index) => (free[host] + 1) / (problem.resources[index].capacity[host] + 1)),
    ),
  );
  refuges = refuges.filter((host) => !goingOff.has(host)).sort((a, b) => room[b] - room[a] || a - b);

  return (...failed) => {
    const vms = failed.flatMap((host) => guestsOf(replay, host));
    for (const vm of vms) {
      const bond = whatBindsToHost(problem.cluster, problem.cluster.vms[vm]);
      if (bond !== undefined)
        return { vms, fault: `no other host has what ${replay.vmName(vm)} needs to boot: ${bond}` };
    }
    // Leaving the failed hosts no room is cheaper than copying the list of refuges without them.
    const saved = bounded.map(({ free }) => failed.map((host) => free[host]));
    for (const { free } of bounded) for (const host of failed) free[host] = 0;
    const allowed = (vm: number, host: number): boolean =>
      !failed.includes(host) && (ownRules.get(vm)?.every((primitive) => allows(primitive, host)) ?? true);
    const task = { vms, hosts: refuges, resources: bounded, allowed };
    const packing = pack({ ...task, together: rulesAfterLoss?.(failed) });
    const lacksOnlyRules = packing.outcome !== 'packed' && rulesAfterLoss && pack(task).outcome === 'packed';
    bounded.forEach(({ free }, index) => failed.forEach((host, at) => (free[host] = saved[index][at])));
    if (packing.outcome === 'packed') return { vms, hosts: packing.hosts };
    const names = describeNames(vms.map((vm) => replay.vmName(vm)));
    const verdict =
      packing.outcome === 'impossible' ? 'the other hosts have no room' : 'no room was found on the other hosts';
    return { vms, fault: `${verdict} for ${names}${lacksOnlyRules ? ' within the rules' : ''}` };
  };
}

export function checkFailover(replay: Replay, { rule, hosts }: Failover, anyWillDo = false): void {
  const restartOf = restartsAfter(replay);
  for (const failed of hosts) {
    if (anyWillDo && replay.violations.length > 0) return;
    if (replay.lastPower(failed) !== 'online') continue;
    const { vms, fault } = restartOf(failed);
    if (fault) replay.report('end', rule, `if ${replay.placeName(failed)} fails, ${fault}`, vms, [failed]);
  }
}
