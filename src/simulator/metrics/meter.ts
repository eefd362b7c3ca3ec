import type { Clock } from '../../controller/clock.ts';

const GAUGES = [
  'cpuDemand',
  'cpuUsed',
  'cpuPowered',
  'memoryUsedMiB',
  'memoryPoweredMiB',
  'hostsPowered',
  'hostsOverloaded',
  'watts',
  'jobsWaiting',
  'jobsRunning',
  'jobsSleeping',
] as const;

export type Gauge = (typeof GAUGES)[number];

export const GAUGE = Object.fromEntries(GAUGES.map((name, index) => [name, index])) as Record<Gauge, number>;

/** The cluster's totals, each a mean over the time from `fromSeconds` to `toSeconds`. CPU is in cores. */
export type Sample = Readonly<Record<Gauge | 'fromSeconds' | 'toSeconds', number>>;

const MOST_SAMPLES = 1000;

export const newLevels = (): Float64Array => new Float64Array(GAUGES.length);

/** Integrates the cluster's totals over time. The series halves its detail as it grows, so any run fits in memory. */
export class Meter {
  private readonly clock: Clock;
  private readonly levels = newLevels();
  private readonly integrals = newLevels();
  private readonly startMs: number;
  private atMs = 0;
  private stepMs = 1000;
  /** The integrals at each multiple of the step. */
  private marks = [newLevels()];

  constructor(clock: Clock) {
    this.clock = clock;
    this.startMs = clock.nowMs();
  }

  add(gauge: number, change: number): void {
    if (change === 0) return;
    this.advance();
    this.levels[gauge] += change;
  }

  /** The gauge times seconds, so far. */
  total(gauge: Gauge): number {
    this.advance();
    return Math.max(0, this.integrals[GAUGE[gauge]] / 1000);
  }

  series(): Sample[] {
    this.advance();
    const marks = [...this.marks, this.integrals];
    return this.marks.flatMap((from, index) => {
      const [fromMs, toMs] = [index * this.stepMs, Math.min((index + 1) * this.stepMs, this.atMs)];
      if (toMs <= fromMs) return [];
      const mean = (gauge: number): number => (marks[index + 1][gauge] - from[gauge]) / (toMs - fromMs);
      const means = GAUGES.map((name, gauge) => [name, Math.max(0, Math.round(mean(gauge) * 1000) / 1000)]);
      return { fromSeconds: fromMs / 1000, toSeconds: toMs / 1000, ...Object.fromEntries(means) } as Sample;
    });
  }

  private advance(): void {
    const nowMs = this.clock.nowMs() - this.startMs;
    if (nowMs === this.atMs) return;
    while (this.marks.length * this.stepMs <= nowMs) {
      this.integrateTo(this.marks.length * this.stepMs);
      if (this.marks.push(this.integrals.slice()) <= MOST_SAMPLES) continue;
      this.marks = this.marks.filter((_, index) => index % 2 === 0);
      this.stepMs *= 2;
    }
    this.integrateTo(nowMs);
  }

  private integrateTo(timeMs: number): void {
    for (let gauge = 0; gauge < GAUGES.length; gauge++)
      this.integrals[gauge] += this.levels[gauge] * (timeMs - this.atMs);
    this.atMs = timeMs;
  }
}
