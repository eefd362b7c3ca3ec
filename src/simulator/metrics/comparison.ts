import { append } from '../../core/collections.ts';
import { type Signal, signalIntegral } from '../../core/signals.ts';
import { type Metric, METRICS, type RunSummary } from './metrics.ts';
import { type Estimate, estimateMean } from './statistics.ts';

export interface Difference extends Estimate {
  /** The first policy's mean over the same seeds. */
  readonly baseline: number;
  /** The confidence interval excludes zero, and the seed made some difference to the runs. */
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
 * A run that ends sooner would seem to save all that its hosts draw afterwards. So each run's energy, cost and carbon
 * are carried on, at the power that it ended with, to the end of the longest run of its seed.
 */
export function toCommonEnd<Run extends RunSummary>(runs: readonly Run[]): Run[] {
  const endOf = (run: Run): number => run.simulatedSeconds + (run.extendedSeconds ?? 0);
  const ends = new Map<number, number>();
  for (const run of runs) ends.set(run.seed, Math.max(ends.get(run.seed) ?? 0, endOf(run)));
  return runs.map((run) => {
    const [from, to] = [endOf(run), ends.get(run.seed)!];
    if (to - from < 1e-6) return run;
    const kWhPerSecond = run.finalWatts / 3.6e6;
    const more = (signal: Signal): number => kWhPerSecond * signalIntegral(signal, from, to);
    const { price, carbon } = run.signals ?? {};
    return {
      ...run,
      extendedSeconds: to - run.simulatedSeconds,
      energyKWh: run.energyKWh + kWhPerSecond * (to - from),
      ...(price && { energyCost: run.energyCost! + more(price) }),
      ...(carbon && { carbonKg: run.carbonKg! + more(carbon) / 1000 }),
    };
  });
}

/** False when the seeds only repeated each policy's one run. */
export function variesBySeed(runs: readonly RunSummary[]): boolean {
  const outcomes = new Set(runs.map((run) => JSON.stringify([run.policy, METRICS.map(({ of }) => of(run))])));
  return outcomes.size > new Set(runs.map(({ policy }) => policy)).size;
}

/**
 * Every metric for every policy, against the first. Runs of one seed meet the same task lengths and outages, so
 * taking differences seed by seed removes that noise.
 */
export function compareRuns(runs: readonly RunSummary[], metrics: readonly Metric[] = METRICS): MetricComparison[] {
  const byPolicy = new Map<string, RunSummary[]>();
  for (const run of toCommonEnd(runs)) append(byPolicy, run.policy, run);
  const varies = [...byPolicy.keys()].map((name) => variesBySeed(runs.filter(({ policy }) => policy === name)));
  return metrics.map(({ of, ...metric }) => {
    const bySeed = [...byPolicy.values()].map(
      (own) => new Map(own.filter((run) => of(run) !== undefined).map((run) => [run.seed, of(run)!])),
    );
    const policies = [...byPolicy.keys()].map((policy, index) => ({
      policy,
      estimate: estimateMean([...bySeed[index].values()]),
      difference: index === 0 ? null : pairedDifference(bySeed[0], bySeed[index], varies[0] || varies[index]),
    }));
    return { ...metric, policies };
  });
}

function pairedDifference(first: Map<number, number>, other: Map<number, number>, varies: boolean): Difference | null {
  const seeds = [...first.keys()].filter((seed) => other.has(seed));
  const estimate = estimateMean(seeds.map((seed) => other.get(seed)! - first.get(seed)!));
  if (!estimate) return null;
  const baseline = estimateMean(seeds.map((seed) => first.get(seed)!))!.mean;
  // The same total, summed in another order, differs in its last digits.
  const rounding = 1e-9 * Math.abs(baseline);
  const significant = varies && estimate.margin !== null && Math.abs(estimate.mean) > estimate.margin + rounding;
  return { ...estimate, baseline, significant };
}
