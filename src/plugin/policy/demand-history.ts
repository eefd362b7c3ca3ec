import type { Vm } from '../../core/cluster.ts';

/** A VM's CPU demand over the recent past, in cores. */
export interface DemandStatistics {
  readonly mean: number;
  readonly variance: number;
  readonly watchedSeconds: number;
  readonly atSeconds: number;
}

export type DemandHistory = ReadonlyMap<string, DemandStatistics>;

/** A VM that has not been watched is taken to swing by this share of its vCPUs. The guess counts for half an hour. */
const FIRST_GUESS = { deviation: 0.1, seconds: 1800 };

/** Adds a reading of each VM, and drops the VMs that are gone. Readings fade over about `windowSeconds`. */
export function watchDemand(
  history: DemandHistory,
  vms: readonly Vm[],
  nowSeconds: number,
  windowSeconds: number,
): DemandHistory {
  const next = ({ name, cpu, vcpus, state }: Vm): DemandStatistics => {
    const last = history.get(name);
    if (!last)
      return { mean: cpu, variance: (FIRST_GUESS.deviation * vcpus) ** 2, watchedSeconds: 0, atSeconds: nowSeconds };
    const seconds = state === 'running' ? Math.max(0, nowSeconds - last.atSeconds) : 0;
    const weightAfter = (earlierSeconds: number): number =>
      seconds && seconds / (seconds + Math.min(windowSeconds, earlierSeconds));
    const [ofMean, ofVariance] = [
      weightAfter(last.watchedSeconds + seconds),
      weightAfter(last.watchedSeconds + FIRST_GUESS.seconds),
    ];
    return {
      mean: last.mean + ofMean * (cpu - last.mean),
      variance: last.variance + ofVariance * ((cpu - last.mean) ** 2 - last.variance),
      watchedSeconds: last.watchedSeconds + seconds,
      atSeconds: nowSeconds,
    };
  };
  return new Map(vms.map((vm) => [vm.name, next(vm)]));
}
