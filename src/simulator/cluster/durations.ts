import type { Cluster, Host, Vm } from '../../core/cluster.ts';
import { DEFAULT_DURATIONS, type DurationKind, estimateSeconds, MEGABITS_PER_GIB } from '../../core/durations.ts';
import type { Change } from '../../core/plan.ts';

/** How long a change takes by the cluster's duration model. `subject` is its VM, or its host in a change of power. */
export function secondsFor(cluster: Cluster, change: Change, subject: Vm | Host): number {
  const own: Readonly<Partial<Record<string, number>>> = subject.durations ?? {};
  const given = (change.kind === 'stop' && change.leaves === 'terminated' ? own.kill : undefined) ?? own[change.kind];
  if (given !== undefined) return given;

  const kind: DurationKind =
    change.kind === 'suspend' || change.kind === 'resume'
      ? `${change.kind}${change.from === change.to ? 'Local' : 'Remote'}`
      : change.kind;
  const formula = { ...(cluster.durations?.[kind] ?? DEFAULT_DURATIONS[kind]) };
  if (change.kind === 'migrate') {
    for (const { hosts, bandwidthMbps } of cluster.links ?? []) {
      const onPath = hosts.includes(change.from) !== hosts.includes(change.to);
      if (onPath) formula.secondsPerGiB = Math.max(formula.secondsPerGiB, MEGABITS_PER_GIB / bandwidthMbps);
    }
  }
  return estimateSeconds(formula, 'vm' in change ? subject.memoryMiB : 0);
}
