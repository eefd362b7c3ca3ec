/** What the loop settles before it asks the policy, each by whether it fits. */
import type { Vm } from '../core/cluster.ts';
import { fewestEvictions } from '../planner/evictions.ts';
import type { PolicyJob } from '../plugin/policy/policy.ts';
import { fits } from './policy-context.ts';
import type { Situation } from './situation.ts';

/** Jobs on hosts that are taken back migrate if there is room in time, and are suspended if not. */
export function withEvictions(situation: Situation): Situation {
  const { cluster } = situation;
  const taken = new Set(cluster.hosts.filter(({ takenBack }) => takenBack).map(({ name }) => name));
  if (taken.size === 0) return situation;
  const isThere = ({ state, host }: Vm): boolean => state === 'running' && taken.has(host!);
  const jobs = situation.jobs
    .filter((job) => job.state === 'running' && !job.frozen && job.vms.some(isThere))
    .sort((a, b) => b.priority - a.priority);
  const evicting = (base: Situation, evicted: readonly PolicyJob[]): Situation => ({
    ...base,
    jobs: base.jobs.map((job) =>
      evicted.includes(job) ? { ...job, state: 'sleeping', frozen: 'its host is taken back' } : job,
    ),
    duties: new Map([...base.duties, ...evicted.map(({ name }) => [name, 'sleeping'] as const)]),
  });
  // A deadline that nothing can meet is no reason to stay.
  const hosts = cluster.hosts.map((host) => (host.takenBack ? { ...host, takenBack: {} } : host));
  const late = { ...situation, cluster: { ...cluster, hosts } };
  for (const base of [situation, late]) {
    const evicted = fewestEvictions(jobs, (some) => fits(evicting(base, some), {}));
    if (evicted) return evicting(base, evicted);
  }
  // Something else is amiss as well, and the owner does not wait for that.
  return evicting(late, jobs);
}

/** A half-switched job is completed if it fits. */
export function withHalfRunning(situation: Situation, names: readonly string[]): Situation {
  for (const name of names) {
    if (!fits(situation, { jobs: { [name]: 'running' } })) continue;
    const jobs = situation.jobs.map((job) => (job.name === name ? { ...job, state: 'running' as const } : job));
    situation = { ...situation, jobs, duties: new Map(situation.duties).set(name, 'running') };
  }
  return situation;
}

/** Running applications get as many of their pending VMs as fit. `short` says how many each has to do without. */
export function withJoining(
  situation: Situation,
  pending: Iterable<readonly [job: string, vms: readonly Vm[]]>,
): { situation: Situation; short: Map<string, number> } {
  const short = new Map<string, number>();
  for (const [name, all] of pending) {
    if (situation.duties.has(name)) continue;
    // Those that can start now go first.
    const vms = all.toSorted((a, b) => Number(situation.gated.has(a.name)) - Number(situation.gated.has(b.name)));
    const granted = situation.joining.get(name) ?? [];
    let count = vms.length;
    for (; count > 0; count >>= 1) {
      const trial = {
        ...situation,
        joining: new Map(situation.joining).set(name, [...granted, ...vms.slice(0, count)]),
      };
      if (!fits(trial, {})) continue;
      situation = trial;
      break;
    }
    if (count < vms.length) short.set(name, (short.get(name) ?? 0) + vms.length - count);
  }
  return { situation, short };
}
