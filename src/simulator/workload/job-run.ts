import type { Clock } from '../../controller/clock.ts';
import { criticalPathSeconds, type Task } from '../../core/task-graphs.ts';
import type { Guest, Program } from '../cluster/guest.ts';
import { GAUGE, type Meter } from '../metrics/meter.ts';
import type { JobSpan } from '../metrics/result.ts';

const GAUGES: Readonly<Record<JobSpan['state'], number>> = {
  waiting: GAUGE.jobsWaiting,
  running: GAUGE.jobsRunning,
  switching: GAUGE.jobsRunning,
  sleeping: GAUGE.jobsSleeping,
};

interface Progress {
  hasBegun: boolean;
  /** For each guest, the tasks that it has yet to begin, last first. */
  readonly agendas: number[][];
  readonly working: boolean[];
  readonly unmetNeeds: number[];
  tasksLeft: number;
  finishedWorkMs: number;
}

export interface JobRunOptions {
  readonly guests: readonly Guest[];
  readonly tasks: readonly Task[];
  readonly idleCpu: number;
  readonly clock: Clock;
  readonly meter: Meter;
  readonly wallTimeSeconds?: number;
  /** Called when all its guests first run. */
  readonly onStarted: () => void;
  /** Called once, when the last task ends or the wall time is reached. */
  readonly onFinished: () => void;
}

/** Plays one job's task graph on its guests. The first tasks begin when all the guests run, and anew after all were lost. */
export class JobRun implements Program {
  readonly guests: readonly Guest[];
  readonly idealSeconds: number;
  readonly spans: JobSpan[] = [];
  startedAtMs?: number;
  finishedAtMs?: number;
  timedOut = false;
  suspendedMs = 0;

  private readonly options: JobRunOptions;
  private readonly followers: (number[] | undefined)[] = [];
  private progress: Progress;

  private readonly phases = new Map<Guest, JobSpan['state']>();
  private readonly counts = { waiting: 0, running: 0, sleeping: 0, switching: 0 };
  private state?: JobSpan['state'];
  private sinceMs = 0;
  private suspendedSinceMs?: number;
  private ranMs = 0;
  private cancelWallTime?: () => void;

  constructor(options: JobRunOptions) {
    const { guests, tasks } = options;
    this.options = options;
    this.guests = guests;
    this.idealSeconds = criticalPathSeconds(tasks);
    this.progress = this.beginning();
    tasks.forEach(({ after = [] }, task) => {
      for (const earlier of after) (this.followers[earlier] ??= []).push(task);
    });
    for (const guest of guests) guest.program = this;
    this.counts.waiting = guests.length;
    this.enter('waiting');
  }

  get workDoneMs(): number {
    return this.guests.reduce((sum, guest) => sum + guest.progressMs, this.progress.finishedWorkMs);
  }

  get workLostMs(): number {
    return Math.max(0, this.guests.reduce((sum, guest) => sum + guest.computedMs, 0) - this.workDoneMs);
  }

  snapshot(): () => void {
    const kept = structuredClone(this.progress);
    return () => void (this.progress = structuredClone(kept));
  }

  onChange(guest: Guest): void {
    if (this.state === undefined) return;
    const before = this.phases.get(guest) ?? 'waiting';
    const atRest = guest.state === 'sleeping' ? 'sleeping' : 'waiting';
    const phase = guest.state !== 'running' ? atRest : guest.paused ? 'switching' : 'running';
    this.phases.set(guest, phase);
    this.counts[before]--;
    this.enter(++this.counts[phase] === this.guests.length ? phase : 'switching');
    this.noteSuspended(this.counts.sleeping + this.counts.switching > 0);
    if (this.state === 'waiting' && this.progress.hasBegun) {
      this.progress = this.beginning();
      for (const each of this.guests) each.abandonTask();
    }
    if (this.state !== 'running' || this.progress.hasBegun) return;
    this.progress.hasBegun = true;
    if (this.startedAtMs === undefined) this.options.onStarted();
    this.startedAtMs ??= this.options.clock.nowMs();
    this.guests.forEach((_, vm) => this.proceed(vm));
  }

  /** Ends the last span. */
  close(): void {
    this.enter(undefined);
    this.noteSuspended(false);
  }

  private noteSuspended(isSuspended: boolean): void {
    const nowMs = this.options.clock.nowMs();
    this.suspendedMs += nowMs - (this.suspendedSinceMs ?? nowMs);
    this.suspendedSinceMs = isSuspended ? nowMs : undefined;
  }

  private watchWallTime(): void {
    const { clock, wallTimeSeconds, onFinished } = this.options;
    this.cancelWallTime?.();
    if (this.state !== 'running' || wallTimeSeconds === undefined) return;
    const timeOut = (): void => {
      this.timedOut = true;
      this.close();
      // Its work must not end while it is being stopped.
      for (const guest of this.guests) {
        this.progress.finishedWorkMs += guest.progressMs;
        guest.abandonTask();
      }
      onFinished();
    };
    // Work that ends at this very instant comes first.
    this.cancelWallTime = clock.after(wallTimeSeconds * 1000 - this.ranMs, () => {
      this.cancelWallTime = clock.after(0, timeOut);
    });
  }

  private beginning(): Progress {
    const { guests, tasks } = this.options;
    const agendas = guests.map((): number[] => []);
    for (let task = tasks.length - 1; task >= 0; task--) agendas[tasks[task].vm].push(task);
    const [working, unmetNeeds] = [guests.map(() => false), tasks.map(({ after }) => after?.length ?? 0)];
    return { hasBegun: false, agendas, working, unmetNeeds, tasksLeft: tasks.length, finishedWorkMs: 0 };
  }

  private enter(state: JobSpan['state'] | undefined): void {
    if (state === this.state) return;
    const { clock, meter } = this.options;
    const nowMs = clock.nowMs();
    if (this.state) {
      meter.add(GAUGES[this.state], -1);
      if (nowMs > this.sinceMs)
        this.spans.push({ state: this.state, fromSeconds: this.sinceMs / 1000, toSeconds: nowMs / 1000 });
    }
    if (state) meter.add(GAUGES[state], 1);
    if (this.state === 'running') this.ranMs += nowMs - this.sinceMs;
    this.state = state;
    this.sinceMs = nowMs;
    this.watchWallTime();
  }

  private proceed(vm: number): void {
    if (this.progress.working[vm]) return;
    const guest = this.guests[vm];
    const next = this.progress.agendas[vm].at(-1);
    if (next === undefined || this.progress.unmetNeeds[next] > 0)
      return guest.setDemand(Math.min(this.options.idleCpu, guest.spec.vcpus));
    const { seconds, cpu = guest.spec.vcpus } = this.options.tasks[next];
    this.progress.agendas[vm].pop();
    this.progress.working[vm] = true;
    guest.setDemand(cpu);
    guest.compute(seconds * 1000, () => this.complete(next));
  }

  private complete(task: number): void {
    const { tasks, clock, onFinished } = this.options;
    const followers = this.followers[task] ?? [];
    this.progress.finishedWorkMs += tasks[task].seconds * 1000;
    this.progress.working[tasks[task].vm] = false;
    for (const follower of followers) this.progress.unmetNeeds[follower]--;
    this.proceed(tasks[task].vm);
    for (const follower of followers) this.proceed(tasks[follower].vm);
    if (--this.progress.tasksLeft > 0) return;
    this.finishedAtMs = clock.nowMs();
    this.close();
    onFinished();
  }
}
