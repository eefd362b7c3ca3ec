import type { JobMetrics, SimulationResult } from './result.ts';

/** A run's figures, without the records that make it large. */
export type RunSummary = Omit<SimulationResult, 'placement' | 'jobRecords' | 'series' | 'switches'>;

export type Unit = 'count' | 'seconds' | 'ratio' | 'share' | 'kWh' | 'coreSeconds' | 'money' | 'kg' | 'GB';

export interface Metric {
  /** Its name in exports. */
  readonly key: string;
  readonly label: string;
  readonly group: 'Jobs' | 'Cluster' | 'Actions';
  readonly unit: Unit;
  /** Absent where neither more nor less is better in itself. */
  readonly better?: 'lower' | 'higher';
  /** Undefined when the run gives it no meaning, as with the mean wait of no jobs. */
  readonly of: (run: RunSummary) => number | undefined;
}

type Entry = readonly [key: string, label: string, unit: Unit, of: Metric['of'], better?: Metric['better']];

const ofCompleted =
  (value: (jobs: JobMetrics) => number): Metric['of'] =>
  ({ jobs }) =>
    jobs.completed > 0 ? value(jobs) : undefined;

function distribution(key: 'waitSeconds' | 'completionSeconds' | 'boundedSlowdown', noun: string, unit: Unit): Entry[] {
  const suffix = `${key[0].toUpperCase()}${key.slice(1)}` as Capitalize<typeof key>;
  return [
    [`mean${suffix}`, `Mean ${noun}`, unit, ofCompleted((jobs) => jobs[`mean${suffix}`]), 'lower'],
    ...(['p50', 'p90', 'p95', 'p99', 'max'] as const).map((rank): Entry => [
      `${rank}${suffix}`,
      `${rank} ${noun}`,
      unit,
      ofCompleted((jobs) => jobs[key][rank]),
      'lower',
    ]),
  ];
}

const GROUPS: Record<Metric['group'], readonly Entry[]> = {
  Jobs: [
    ['completedJobs', 'Jobs completed', 'count', ({ jobs }) => jobs.completed, 'higher'],
    ['unfinishedJobs', 'Jobs unfinished', 'count', ({ jobs }) => jobs.unfinished, 'lower'],
    ['timedOutJobs', 'Jobs timed out', 'count', ({ jobs }) => jobs.timedOut, 'lower'],
    ['skippedJobs', 'Jobs skipped', 'count', ({ jobs }) => jobs.skipped],
    ...distribution('waitSeconds', 'wait', 'seconds'),
    ...distribution('completionSeconds', 'completion time', 'seconds'),
    [
      'totalCompletionSeconds',
      'Summed completion time',
      'seconds',
      ofCompleted((jobs) => jobs.totalCompletionSeconds),
      'lower',
    ],
    ...distribution('boundedSlowdown', 'bounded slowdown', 'ratio'),
    ['suspendedSeconds', 'Summed time suspended', 'seconds', ({ jobs }) => jobs.suspendedSeconds, 'lower'],
    ['maxSuspendedSeconds', 'max time suspended', 'seconds', ({ jobs }) => jobs.maxSuspendedSeconds, 'lower'],
    ['lostWorkSeconds', 'Work lost', 'seconds', ({ jobs }) => jobs.lostWorkSeconds, 'lower'],
  ],
  Cluster: [
    [
      'makespanSeconds',
      'Makespan',
      'seconds',
      (run) =>
        run.jobs.completed === 0 && run.jobs.unfinished + run.jobs.timedOut > 0 ? undefined : run.makespanSeconds,
      'lower',
    ],
    ['cpuUtilisation', 'CPU utilisation', 'share', ({ utilisation }) => utilisation.cpu],
    ['memoryUtilisation', 'Memory utilisation', 'share', ({ utilisation }) => utilisation.memory],
    [
      'overloadedShare',
      'Host time overloaded',
      'share',
      (run) => run.overloadedHostSeconds / (run.poweredHostSeconds || 1),
      'lower',
    ],
    ['unservedCoreSeconds', 'Unserved demand', 'coreSeconds', (run) => run.unservedCoreSeconds, 'lower'],
    ['trafficGB', 'Traffic between hosts', 'GB', (run) => run.trafficGB, 'lower'],
    ['unservedTrafficShare', 'Traffic held back', 'share', (run) => run.unservedTrafficShare, 'lower'],
    ['energyKWh', 'Energy', 'kWh', (run) => run.energyKWh, 'lower'],
    ['energyCost', 'Cost of energy', 'money', (run) => run.energyCost, 'lower'],
    ['carbonKg', 'Carbon emitted', 'kg', (run) => run.carbonKg, 'lower'],
  ],
  Actions: [
    ['contextSwitches', 'Context switches', 'count', (run) => run.contextSwitches],
    [
      'meanSwitchSeconds',
      'Mean switch time',
      'seconds',
      (run) => (run.contextSwitches > 0 ? run.meanSwitchSeconds : undefined),
    ],
    ['actions', 'Actions', 'count', (run) => run.actions, 'lower'],
    ...(['start', 'stop', 'migrate', 'suspend', 'resume', 'powerOn', 'powerOff'] as const).map((kind): Entry => [
      `${kind}Actions`,
      `${kind} actions`,
      'count',
      (run) => run.actionsByKind[kind],
    ]),
    ['failedActions', 'Failed actions', 'count', (run) => run.failedActions, 'lower'],
  ],
};

/** Everything that comparisons, exports and reports list, in their order. */
export const METRICS: readonly Metric[] = Object.entries(GROUPS).flatMap(([group, entries]) =>
  entries.map(([key, label, unit, of, better]) => ({ key, label, group: group as Metric['group'], unit, better, of })),
);

export function summaryOf(result: SimulationResult): RunSummary {
  const { placement: _placement, jobRecords: _jobRecords, series: _series, switches: _switches, ...summary } = result;
  return summary;
}
