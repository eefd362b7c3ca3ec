import type { Host } from '../../core/cluster.ts';

/** What a host keeps for itself. */
export interface Reserve {
  /** Default: none. */
  readonly cpu?: number;
  /** Default: a twentieth of the host's memory, and at most 1 GiB. */
  readonly memoryMiB?: number;
}

/** What the operator says about a host. `cpu` and `memoryMiB` are what guests may use, so no reserve is taken off. */
export interface HostSettings extends Pick<Host, 'name'>, Partial<Omit<Host, 'name' | 'state' | 'unreachableBecause'>> {
  readonly reserve?: Reserve;
}

export interface Hardware {
  readonly cores?: number;
  readonly memoryMiB?: number;
}

/** A host as the planner sees it. With a `problem`, it is unreachable. */
export function describeHost(settings: HostSettings, hardware: Hardware, problem?: string): Host {
  const { name, reserve, resources, labels, cpuFeatures, storage, networks, imageCapacityMiB, durations } = settings;
  const totalMiB = hardware.memoryMiB ?? 0;
  const cores = settings.cores ?? hardware.cores;
  return withoutAbsent({
    name,
    state: problem === undefined ? 'online' : 'unreachable',
    unreachableBecause: problem,
    cpu: settings.cpu ?? Math.max(0, (cores ?? 0) - (reserve?.cpu ?? 0)),
    memoryMiB:
      settings.memoryMiB ?? Math.max(0, Math.floor(totalMiB - (reserve?.memoryMiB ?? Math.min(1024, totalMiB / 20)))),
    cores,
    resources,
    labels,
    cpuFeatures,
    storage,
    networks,
    imageCapacityMiB,
    durations,
    speed: settings.speed,
    watts: settings.watts,
  });
}

export function withoutAbsent<T extends object>(value: T): T {
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined)) as T;
}

/** Demand in cores, to a hundredth. A VM that has not been measured is taken to be fully busy, unless it is paused. */
export function cpuDemand(measured: number | undefined, vcpus: number, paused = false): number {
  return Math.min(vcpus, Math.max(0, Math.round((measured ?? (paused ? 0 : vcpus)) * 100) / 100));
}
