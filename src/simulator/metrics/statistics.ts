import { sumOf } from '../../core/collections.ts';

export const CONFIDENCE = 0.95;

export interface Estimate {
  readonly mean: number;
  /** Half the width of the mean's confidence interval. One sample gives none. */
  readonly margin: number | null;
  readonly samples: number;
}

/** P(|T| <= sqrt(degrees) tan(angle)) for Student's T, by the finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4. */
function centralProbability(angle: number, degrees: number): number {
  const [sine, cosine] = [Math.sin(angle), Math.cos(angle)];
  const isOdd = degrees % 2 === 1;
  let sum = 0;
  for (let power = isOdd ? 1 : 0, term = isOdd ? cosine : 1; power <= degrees - 2; power += 2) {
    sum += term;
    term *= (cosine ** 2 * (power + 1)) / (power + 2);
  }
  return isOdd ? (2 / Math.PI) * (angle + sine * sum) : sine * sum;
}

function criticalValue(degrees: number): number {
  let [low, high] = [0, Math.PI / 2];
  while (high - low > 1e-12) {
    const middle = (low + high) / 2;
    if (centralProbability(middle, degrees) < CONFIDENCE) low = middle;
    else high = middle;
  }
  return Math.sqrt(degrees) * Math.tan(low);
}

/** The mean of independent samples, with Student's t interval. */
export function estimateMean(values: readonly number[]): Estimate | null {
  const samples = values.length;
  if (samples === 0) return null;
  // Summing offsets keeps the mean of equal values exact, and so their margin zero.
  const mean = values[0] + sumOf(values, (value) => value - values[0]) / samples;
  if (samples === 1) return { mean, margin: null, samples };
  const variance = sumOf(values, (value) => (value - mean) ** 2) / (samples - 1);
  return { mean, margin: criticalValue(samples - 1) * Math.sqrt(variance / samples), samples };
}
