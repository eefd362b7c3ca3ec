import { estimateSeconds, MEGABITS_PER_GIB } from './durations.ts';
import type { ActionKind } from './plan.ts';
import type { Network, Problem } from './problem.ts';

export function pathBetween({ linksOf }: Network, from: number, to: number): number[] {
  return [
    ...linksOf[from].filter((link) => !linksOf[to].includes(link)),
    ...linksOf[to].filter((link) => !linksOf[from].includes(link)),
  ];
}

/** The bandwidth that a migration takes on every link of its path. */
export function migrationMbps(network: Network, from: number, to: number): number {
  return Math.min(network.migrationMbps, ...pathBetween(network, from, to).map((link) => network.linkMbps[link]));
}

/** Never less than `problem.seconds.migrate[vm]`, which is the time on a path with no bottleneck. */
export function migrationSeconds(problem: Problem, vm: number, from: number, to: number): number {
  const { network } = problem;
  const fastest = problem.seconds.migrate[vm];
  if (network.linkMbps.length === 0) return fastest;
  const { memoryMiB, durations } = problem.cluster.vms[vm];
  const mbps = migrationMbps(network, from, to);
  if (durations?.migrate !== undefined || mbps === network.migrationMbps) return fastest;
  const formula = { seconds: network.migrationSetupSeconds, secondsPerGiB: MEGABITS_PER_GIB / mbps };
  return Math.max(fastest, estimateSeconds(formula, memoryMiB));
}

/** The arguments are those of a `Step`. */
export function stepSeconds(problem: Problem, kind: ActionKind, vm: number, from: number, to: number): number {
  const { seconds } = problem;
  switch (kind) {
    case 'start':
    case 'stop':
      return seconds[kind][vm];
    case 'migrate':
      return migrationSeconds(problem, vm, from, to);
    case 'suspend':
      return (from === to ? seconds.suspendLocal : seconds.suspendRemote)[vm];
    case 'resume':
      return (from === to ? seconds.resumeLocal : seconds.resumeRemote)[vm];
    case 'powerOn':
    case 'powerOff':
      return seconds[kind][to];
  }
}
