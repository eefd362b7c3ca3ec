import { append } from '../../core/collections.ts';
import { type Metric, METRICS, type RunSummary } from './metrics.ts';
import { type Estimate, estimateMean } from './statistics.ts';

export interface Difference extends Estimate {
  /** The first policy's mean over the same seeds. */
  readonly baseline: number;
  /** The confidence interval excludes zero. */
  readonly significant: boolean;
}

export interface PolicyFigure {
  readonly policy: string;
  /** Null if no run defines the metric. */
  readonly estimate: Estimate | null;
  /** This policy less the first, seed by seed. Null for the first. */
  readonly difference: Difference | null;
}

export interface MetricComparison extends Omit<Metric, 'of'> {
  readonly policies: readonly PolicyFigure[];
}

/**
 * Every metric for every policy, against the first. Runs of one seed meet the same task lengths and outages, so
 * taking differences seed by seed removes that noise.
 */
export function compareRuns(runs: readonly RunSummary[]): MetricComparison[] {
  const byPolicy = new Map<string, RunSummary[]>();
  for (const run of runs) append(byPolicy, run.policy, run);
  return METRICS.map(({ of, ...metric }) => {
    const bySeed = [...byPolicy.values()].map(
      (own) => new Map(own.filter((run) => of(run) !== undefined).map((run) => [run.seed, of(run)!])),
    );
    const policies = [...byPolicy.keys()].map((policy, index) => ({
      policy,
      estimate: estimateMean([...bySeed[index].values()]),
      difference: index === 0 ? null : pairedDifference(bySeed[0], bySeed[index]),
    }));
    return { ...metric, policies };
  });
}

function pairedDifference(first: Map<number, number>, other: Map<number, number>): Difference | null {
  const seeds = [...first.keys()].filter((seed) => other.has(seed));
  const estimate = estimateMean(seeds.map((seed) => other.get(seed)! - first.get(seed)!));
  if (!estimate) return null;
  const baseline = estimateMean(seeds.map((seed) => first.get(seed)!))!.mean;
  // The same total, summed in another order, differs in its last digits.
  const rounding = 1e-9 * Math.abs(baseline);
  const significant = estimate.margin !== null && Math.abs(estimate.mean) > estimate.margin + rounding;
  return { ...estimate, baseline, significant };
}
