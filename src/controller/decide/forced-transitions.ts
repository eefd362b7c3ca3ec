/** What the loop settles before it asks the policy, each by whether it fits. */
import type { Vm } from '../../core/cluster.ts';
import { fewestEvictions } from '../../planner/fallbacks/evictions.ts';
import type { PolicyJob } from '../../plugin/policy/policy.ts';
import { fits } from './policy-context.ts';
import type { SchedulingSnapshot } from './snapshot.ts';

/** Jobs on hosts that are taken back migrate if there is room in time, and are suspended if not. */
export function withEvictions(snapshot: SchedulingSnapshot): SchedulingSnapshot {
  const { cluster } = snapshot;
  const taken = new Set(cluster.hosts.filter(({ takenBack }) => takenBack).map(({ name }) => name));
  if (taken.size === 0) return snapshot;
  const isThere = ({ state, host }: Vm): boolean => state === 'running' && taken.has(host!);
  const jobs = snapshot.jobs
    .filter((job) => job.state === 'running' && !job.frozen && job.vms.some(isThere))
    .sort((a, b) => b.priority - a.priority);
  const evicting = (base: SchedulingSnapshot, evicted: readonly PolicyJob[]): SchedulingSnapshot => ({
    ...base,
    jobs: base.jobs.map((job) =>
      evicted.includes(job) ? { ...job, state: 'sleeping', frozen: 'its host is taken back' } : job,
    ),
    forcedTransitions: new Map([...base.forcedTransitions, ...evicted.map(({ name }) => [name, 'sleeping'] as const)]),
  });
  // A deadline that nothing can meet is no reason to stay.
  const hosts = cluster.hosts.map((host) => (host.takenBack ? { ...host, takenBack: {} } : host));
  const late = { ...snapshot, cluster: { ...cluster, hosts } };
  for (const base of [snapshot, late]) {
    const evicted = fewestEvictions(jobs, (some) => fits(evicting(base, some), {}));
    if (evicted) return evicting(base, evicted);
  }
  // Something else is amiss as well, and the owner does not wait for that.
  return evicting(late, jobs);
}

/** A half-switched job is completed if it fits. */
export function withHalfRunning(snapshot: SchedulingSnapshot, names: readonly string[]): SchedulingSnapshot {
  for (const name of names) {
    if (!fits(snapshot, { jobs: { [name]: 'running' } })) continue;
    const jobs = snapshot.jobs.map((job) => (job.name === name ? { ...job, state: 'running' as const } : job));
    snapshot = { ...snapshot, jobs, forcedTransitions: new Map(snapshot.forcedTransitions).set(name, 'running') };
  }
  return snapshot;
}

/** Running applications get as many of their pending VMs as fit. `short` says how many each has to do without. */
export function withJoining(
  snapshot: SchedulingSnapshot,
  pending: Iterable<readonly [job: string, vms: readonly Vm[]]>,
): { snapshot: SchedulingSnapshot; short: Map<string, number> } {
  const short = new Map<string, number>();
  for (const [name, all] of pending) {
    if (snapshot.forcedTransitions.has(name)) continue;
    // Those that can start now go first.
    const vms = all.toSorted((a, b) => Number(snapshot.gated.has(a.name)) - Number(snapshot.gated.has(b.name)));
    const granted = snapshot.joining.get(name) ?? [];
    let count = vms.length;
    for (; count > 0; count >>= 1) {
      const trial = {
        ...snapshot,
        joining: new Map(snapshot.joining).set(name, [...granted, ...vms.slice(0, count)]),
      };
      if (!fits(trial, {})) continue;
      snapshot = trial;
      break;
    }
    if (count < vms.length) short.set(name, (short.get(name) ?? 0) + vms.length - count);
  }
  return { snapshot, short };
}
