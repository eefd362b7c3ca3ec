import type { Host } from './cluster.ts';

const DEFAULT_WATTS = [100, 200];

/** Interpolates a power curve whose points are evenly spaced from idle to full load. */
export function wattsAt(curve: readonly number[], load: number): number {
  const position = Math.min(1, load) * (curve.length - 1);
  const below = Math.floor(position);
  return curve[below] + (position - below) * ((curve[below + 1] ?? curve[below]) - curve[below]);
}

/** What a powered host draws with so many cores in demand. Without a curve of its own, from 100 W to 200 W. */
export function hostWatts({ cpu, watts = DEFAULT_WATTS }: Pick<Host, 'cpu' | 'watts'>, demand: number): number {
  return wattsAt(watts, cpu > 0 ? demand / cpu : 0);
}

/** Watts for each core's worth of work, at full load. */
export function wattsPerWork(host: Host): number {
  return hostWatts(host, host.cpu) / (host.cpu * (host.speed ?? 1) || 1);
}
