import { Random } from '../core/random.ts';

const PURPOSES = ['tasks', 'outages', 'durations', 'failures', 'owners', 'policy'] as const;

/**
 * A generator for one purpose and one job or host. What a policy does then changes neither the workload nor the
 * outages, so two policies on one seed face the same ones.
 */
export function randomFor(seed: number, purpose: (typeof PURPOSES)[number], index = 0): Random {
  const mix = (value: number): number => new Random(value).below(2 ** 32);
  return new Random(mix(mix(mix(seed) + PURPOSES.indexOf(purpose)) + index));
}

/** The value, give or take a share of it. */
export function jittered(value: number, share: number, random: Random): number {
  return share === 0 ? value : value * (1 + share * (2 * random.next() - 1));
}

export function exponential(mean: number, random: Random): number {
  return -mean * Math.log(1 - random.next());
}
