import { type Cluster, hostLoads } from '../../src/index.ts';
import { mean } from './figures.ts';

function deviation(values: readonly number[]): number {
  const centre = mean(values);
  return Math.sqrt(mean(values.map((value) => (value - centre) ** 2)));
}

/** The standard deviations over online hosts of memory use and of CPU use, in points, worked out apart from the planner. */
export function unevennessOf(cluster: Cluster): { memory: number; cpu: number } {
  const loads = hostLoads(cluster).filter(({ host }) => host.state === 'online');
  return {
    memory: deviation(loads.map(({ host, memoryMiB }) => (100 * memoryMiB) / host.memoryMiB)),
    cpu: deviation(loads.map(({ host, cpu }) => (100 * cpu) / host.cpu)),
  };
}
