import { append } from '../core/collections.ts';
import type { AllowedHosts, Failover } from '../core/primitives.ts';
import { finalLoads } from './capacities.ts';
import { describeNames } from './describe.ts';
import { pack } from './packing.ts';
import { allows } from './placement.ts';
import type { Replay } from './replay.ts';

export function checkFailover(replay: Replay, { rule, hosts }: Failover): void {
  const { problem } = replay;
  const resources = problem.resources.map((resource) => ({
    need: resource.next,
    free: finalLoads(replay, resource).map((load, host) => resource.capacity[host] - load),
  }));
  const ownRules = new Map<number, AllowedHosts[]>();
  let refuges = [...problem.cluster.hosts.keys()].filter((host) => replay.lastPower(host) === 'online');
  for (const primitive of problem.primitives) {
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
  refuges.sort((a, b) => room[b] - room[a] || a - b);

  for (const failed of hosts) {
    if (replay.lastPower(failed) !== 'online') continue;
    const vms = replay.visitorsOf([failed]).filter((vm) => replay.lastHost[vm] === failed);
    // Leaving the failed host no room is cheaper than copying the list of refuges without it.
    const saved = resources.map(({ free }) => free[failed]);
    for (const { free } of resources) free[failed] = 0;
    const allowed = (vm: number, host: number): boolean =>
      host !== failed && (ownRules.get(vm)?.every((primitive) => allows(primitive, host)) ?? true);
    const { outcome } = pack({ vms, hosts: refuges, resources, allowed });
    resources.forEach(({ free }, index) => (free[failed] = saved[index]));
    if (outcome === 'packed') continue;
    const names = describeNames(vms.map((vm) => replay.vmName(vm)));
    const verdict = outcome === 'impossible' ? 'the other hosts have no room' : 'no room was found on the other hosts';
    replay.report('end', rule, `if ${replay.placeName(failed)} fails, ${verdict} for ${names}`, vms, [failed]);
  }
}
