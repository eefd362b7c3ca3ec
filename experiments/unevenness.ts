import { sumOf } from '../src/core/collections.ts';
import { type Cluster, hostLoads } from '../src/index.ts';

function deviation(values: readonly number[]): number {
  const mean = sumOf(values, Number) / values.length;
  return Math.sqrt(sumOf(values, (value) => (value - mean) ** 2) / values.length);
}

/** The standard deviations over online hosts of memory use and of CPU use, in points, worked out apart from the planner. */
export function unevennessOf(cluster: Cluster): { memory: number; cpu: number } {
  const loads = hostLoads(cluster).filter(({ host }) => host.state === 'online');
  return {
    memory: deviation(loads.map(({ host, memoryMiB }) => (100 * memoryMiB) / host.memoryMiB)),
    cpu: deviation(loads.map(({ host, cpu }) => (100 * cpu) / host.cpu)),
  };
}
