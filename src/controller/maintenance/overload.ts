import type { Cluster, Host } from '../../core/cluster.ts';
import type { PlanOptions, PlanResult } from '../../planner/options.ts';
import type { Goal } from '../../rules/goal.ts';
import type { Planner } from '../decide/plan-with-fallbacks.ts';
import { coresOf } from '../../rules/compiler/resources.ts';

const BISECTIONS = 8;

/** Maintenance is not for curing hosts that were overloaded already. They may stay as they are, and get no worse. */
export function withLeeway(cluster: Cluster, cpuRatio: number): Cluster {
  const loads = new Map<string | undefined, { cpu: number; memoryMiB: number }>(
    cluster.hosts.map(({ name }) => [name, { cpu: 0, memoryMiB: 0 }]),
  );
  for (const vm of cluster.vms) {
    for (const load of vm.state === 'running' ? [loads.get(vm.host), loads.get(vm.migratingTo)] : []) {
      if (!load) continue;
      load.cpu += Math.round(vm.cpu * 1000) / 1000;
      load.memoryMiB += Math.ceil(vm.memoryMiB);
    }
  }
  const hosts = cluster.hosts.map((host): Host => {
    const load = loads.get(host.name)!;
    const cpu = Math.max(host.cpu * cpuRatio, load.cpu);
    return { ...host, cores: coresOf(host), cpu, memoryMiB: Math.max(host.memoryMiB, load.memoryMiB) };
  });
  return { ...cluster, hosts };
}

/** At this ratio any one host has the CPU for every VM. */
function boundlessRatio({ hosts, vms }: Cluster): number {
  const smallest = hosts.reduce((least, { cpu }) => (cpu > 0 ? Math.min(least, cpu) : least), Infinity);
  return Math.max(1, vms.reduce((sum, { cpu }) => sum + cpu, 0) / smallest);
}

export function planWithinCpu(plan: Planner, cluster: Cluster, goal: Goal, options: PlanOptions): Promise<PlanResult> {
  return plan(withLeeway(cluster, 1), goal, options);
}

/** Plans within the hosts' CPU. Where only CPU stands in the way, says so, or if allowed, finds the least overload that does. */
export async function planMaintenance(
  plan: Planner,
  cluster: Cluster,
  goal: Goal,
  options: PlanOptions,
  allowOverload = false,
): Promise<PlanResult> {
  const { timeLimitMs, maxTimeMs } = options;
  const attempt = (ratio: number, share: number, bestEffort = options.bestEffort): Promise<PlanResult> =>
    plan(withLeeway(cluster, ratio), goal, {
      ...options,
      bestEffort,
      timeLimitMs: timeLimitMs && timeLimitMs * share,
      maxTimeMs: maxTimeMs && maxTimeMs * share,
    });

  const strict = await attempt(1, allowOverload ? 0.3 : 0.8);
  if (strict.outcome === 'planned' || options.signal?.aborted) return strict;
  let high = boundlessRatio(cluster);
  let best = await attempt(high, 0.2, allowOverload && options.bestEffort);
  if (best.outcome !== 'planned') return allowOverload ? best : strict;
  if (!allowOverload) {
    const remedies = [...strict.explanation.remedies, 'add --allow-cpu-overload, as only CPU is short'];
    return { ...strict, explanation: { ...strict.explanation, remedies } };
  }
  for (let low = 1, step = 0; step < BISECTIONS && !options.signal?.aborted; step++) {
    const middle = Math.sqrt(low * high);
    const result = await attempt(middle, 0.5 / BISECTIONS, false);
    if (result.outcome === 'planned') [best, high] = [result, middle];
    else low = middle;
  }
  // Its proof is about larger hosts than the real ones.
  return { ...best, plan: { ...best.plan, status: 'feasible', provedBy: null } };
}
