import { InputError } from '../../core/input-error.ts';
import { type Metric, METRICS, type RunSummary, type Unit } from '../../simulator/metrics/metrics.ts';

/** Such as `0:04:09` or `3d 17:00:00`. */
export function clockTime(seconds: number): string {
  const days = Math.floor(Math.round(seconds) / 86_400);
  const time = new Date((Math.round(seconds) % 86_400) * 1000).toISOString().slice(11, 19);
  return days > 0 ? `${days}d ${time}` : time.replace(/^0/, '');
}

export const AMOUNTS: Record<Unit, (value: number) => string> = {
  count: (value) => String(Number(value.toFixed(1))),
  seconds: clockTime,
  ratio: (value) => value.toFixed(2),
  share: (value) => `${(100 * value).toFixed(value > 0 && value < 0.01 ? 2 : 1)}%`,
  kWh: (value) => `${value.toFixed(2)} kWh`,
  coreSeconds: (value) => `${value.toFixed(0)} core-s`,
  money: (value) => value.toFixed(2),
  kg: (value) => `${value.toFixed(2)} kg`,
  GB: (value) => `${value.toFixed(1)} GB`,
};

/** A label that begins in lower case is a detail of the row above. */
export const indented = (label: string): string => (/^[a-z]/.test(label) ? `  ${label}` : label);

/** Reads the value of `--figures`. */
export function chosenMetrics(written: string | readonly string[] | undefined): Metric[] | undefined {
  if (written === undefined) return undefined;
  const keys = new Set([written].flat().flatMap((text) => text.split(',').map((key) => key.trim())));
  return Array.from(keys, (key) => {
    const metric = METRICS.find((each) => each.key === key);
    if (metric) return metric;
    const known = METRICS.map((each) => each.key).join(', ');
    throw new InputError(`--figures: there is no figure "${key}". The figures are ${known}.`);
  });
}

/** Without those about jobs, traffic or signals, where the workload has none. */
export function fittingMetrics(runs: readonly RunSummary[]): Metric[] {
  const hasJobs = runs.some(({ jobs }) => jobs.completed + jobs.timedOut + jobs.unfinished + jobs.skipped > 0);
  const isOptional = ['timedOutJobs', 'trafficGB', 'unservedTrafficShare', 'energyCost', 'carbonKg'];
  return METRICS.filter(({ key, group, of }) =>
    isOptional.includes(key) ? runs.some((run) => of(run)) : hasJobs || group !== 'Jobs',
  );
}

export function commonEndNotes(runs: readonly RunSummary[]): string[] {
  if (!runs.some(({ extendedSeconds }) => extendedSeconds)) return [];
  return ['Energy runs to the end of the longest run of a seed: one that ended sooner goes on at its last power.'];
}
