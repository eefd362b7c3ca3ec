import type { Clock } from '../../controller/clock.ts';
import { signalIntegral, type Signals } from '../../core/signals.ts';

export const GAUGES = [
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
  'trafficMbps',
  'trafficDemandMbps',
  'costPerHour',
  'carbonGramsPerHour',
] as const;

export type Gauge = (typeof GAUGES)[number];

export const GAUGE = Object.fromEntries(GAUGES.map((name, index) => [name, index])) as Record<Gauge, number>;

/** The cluster's totals, each a mean over the time from `fromSeconds` to `toSeconds`. CPU is in cores. */
export type Sample = Readonly<Record<Gauge | 'fromSeconds' | 'toSeconds', number>>;

const MOST_SAMPLES = 1000;
const FIRST_STEP_MS = 1000;

/** Levels are sums of changes, so one that is back at zero may be a hair off it. */
const rounded = (value: number): number => Math.round(value * 1e6) / 1e6 || 0;

export const newLevels = (): Float64Array => new Float64Array(GAUGES.length);

/** Integrates the cluster's totals over time. The series halves its detail as it grows, so any run fits in memory. */
export class Meter {
  onChange?: () => void;
  private readonly clock: Clock;
  private readonly levels = newLevels();
  private readonly integrals = newLevels();
  private readonly signals: Signals;
  /** The integrals when the totals began. */
  private uncounted = newLevels();
  private startMs: number;
  private atMs = 0;
  private stepMs = FIRST_STEP_MS;
  /** The integrals at each multiple of the step. */
  private marks = [newLevels()];

  constructor(clock: Clock, signals: Signals = {}) {
    this.clock = clock;
    this.signals = signals;
    this.startMs = clock.nowMs();
  }

  /** Forgets all that came before. */
  restart(): void {
    this.startMs = this.clock.nowMs();
    this.atMs = 0;
    this.stepMs = FIRST_STEP_MS;
    this.integrals.fill(0);
    this.uncounted = newLevels();
    this.marks = [newLevels()];
  }

  /** The totals count from now. The series goes on. */
  restartTotals(): void {
    this.advance();
    this.uncounted = this.integrals.slice();
  }

  level(gauge: Gauge): number {
    return rounded(this.levels[GAUGE[gauge]]);
  }

  add(gauge: number, change: number): void {
    if (change === 0) return;
    this.advance();
    this.levels[gauge] += change;
    this.onChange?.();
  }

  /** The gauge times seconds, so far. */
  total(gauge: Gauge): number {
    this.advance();
    return rounded((this.integrals[GAUGE[gauge]] - this.uncounted[GAUGE[gauge]]) / 1000);
  }

  series(): Sample[] {
    this.advance();
    const marks = [...this.marks, this.integrals];
    return this.marks.flatMap((from, index) => {
      const [fromMs, toMs] = [index * this.stepMs, Math.min((index + 1) * this.stepMs, this.atMs)];
      if (toMs <= fromMs) return [];
      const mean = (gauge: number): number => (marks[index + 1][gauge] - from[gauge]) / (toMs - fromMs);
      const means = GAUGES.map((name, gauge) => [name, rounded(mean(gauge))]);
      const [fromSeconds, toSeconds] = [fromMs, toMs].map((ms) => (this.startMs + ms) / 1000);
      return { fromSeconds, toSeconds, ...Object.fromEntries(means) } as Sample;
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
    const { price, carbon } = this.signals;
    const [from, to] = [(this.startMs + this.atMs) / 1000, (this.startMs + timeMs) / 1000];
    // Watts times seconds are kilowatts times milliseconds.
    if (price) this.integrals[GAUGE.costPerHour] += this.levels[GAUGE.watts] * signalIntegral(price, from, to);
    if (carbon) this.integrals[GAUGE.carbonGramsPerHour] += this.levels[GAUGE.watts] * signalIntegral(carbon, from, to);
    this.atMs = timeMs;
  }
}
