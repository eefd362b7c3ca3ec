import { append, getOrCreate, sumOf } from '../core/collections.ts';
import type { AllowedHosts, Failover, Weights } from '../core/primitives.ts';
import { finalLoads } from './capacities.ts';
import { describeNames } from './describe.ts';
import { pack } from './packing.ts';
import { allows } from './placement.ts';
import type { Replay } from './replay.ts';
import { guestsOf, restartRules } from './restart-rules.ts';

export function checkFailover(replay: Replay, { rule, hosts }: Failover): void {
  const { problem } = replay;
  const resources = problem.resources.map((resource) => ({
    need: resource.next,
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
    const vms = guestsOf(replay, failed);
    // Leaving the failed host no room is cheaper than copying the list of refuges without it.
    const saved = bounded.map(({ free }) => free[failed]);
    for (const { free } of bounded) free[failed] = 0;
    const allowed = (vm: number, host: number): boolean =>
      host !== failed && (ownRules.get(vm)?.every((primitive) => allows(primitive, host)) ?? true);
    const task = { vms, hosts: refuges, resources: bounded, allowed };
    const { outcome } = pack({ ...task, together: rulesAfterLoss?.(failed) });
    const lacksOnlyRules = outcome !== 'packed' && rulesAfterLoss && pack(task).outcome === 'packed';
    bounded.forEach(({ free }, index) => (free[failed] = saved[index]));
    if (outcome === 'packed') continue;
    const names = describeNames(vms.map((vm) => replay.vmName(vm)));
    const verdict = outcome === 'impossible' ? 'the other hosts have no room' : 'no room was found on the other hosts';
    replay.report(
      'end',
      rule,
      `if ${replay.placeName(failed)} fails, ${verdict} for ${names}${lacksOnlyRules ? ' within the rules' : ''}`,
      vms,
      [failed],
    );
  }
}
