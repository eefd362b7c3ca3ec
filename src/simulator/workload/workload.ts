import type { Clock } from '../../controller/clock.ts';
import type { JobQueue, JobReport, QueuedJob } from '../../controller/jobs/queue.ts';
import { sumOf } from '../../core/collections.ts';
import { leavesOf } from '../../core/groups.ts';
import type { Task } from '../../core/task-graphs.ts';
import { type Scenario, type ScenarioJob, vmsOf } from '../../rules/scenario.ts';
import { Application } from './application.ts';
import { jittered, randomFor } from '../chance.ts';
import { JobRun } from './job-run.ts';
import type { JobRecord } from '../metrics/result.ts';
import type { SimulatedCluster } from '../cluster/simulated-cluster.ts';

/** The customary floor on run time in bounded slowdown, which keeps the shortest jobs from dominating its mean. */
const SLOWDOWN_FLOOR_SECONDS = 10;

interface Submission {
  readonly index: number;
  readonly run: JobRun;
  readonly application?: Application;
  queued: QueuedJob;
  reason?: string;
  /** Set once its retries are spent. Nobody is there to release it, so it is ended. */
  isSpent?: boolean;
}

export interface WorkloadOptions {
  readonly cluster: SimulatedCluster;
  readonly clock: Clock;
  readonly seed: number;
  /** Called when a job is submitted or has finished its work. */
  readonly onChange: () => void;
  readonly onEnded?: (report: JobReport) => void;
}

/** Submits a scenario's jobs on time, and asks for each to be terminated once its work is done. */
export class Workload implements JobQueue {
  /** How many jobs have left the queue. */
  ended = 0;
  private readonly jobs: readonly ScenarioJob[];
  private readonly taskJitter: number;
  private readonly options: WorkloadOptions;
  private readonly active = new Map<string, Submission>();
  private readonly records: (JobRecord | undefined)[] = [];
  private whyWaiting?: (job: string) => string | undefined;
  private submitted = 0;
  private endedWorkMs = 0;

  constructor({ jobs = [], physics }: Scenario, options: WorkloadOptions) {
    this.jobs = jobs.toSorted((a, b) => a.submitSeconds - b.submitSeconds);
    this.taskJitter = physics?.taskJitter ?? 0;
    this.options = options;
    this.submitUpTo(0);
  }

  get allSubmitted(): boolean {
    return this.submitted === this.jobs.length;
  }

  /** It falls when work is lost. */
  get workDoneMs(): number {
    return this.endedWorkMs + sumOf(this.active.values(), ({ run }) => run.workDoneMs);
  }

  list(): QueuedJob[] {
    return Array.from(this.active.values(), ({ queued }) => queued);
  }

  settle(reports: readonly JobReport[], whyWaiting = this.whyWaiting): void {
    this.whyWaiting = whyWaiting;
    for (const report of reports) {
      const { name, state, reason, spent } = report;
      const submission = this.active.get(name);
      if (!submission) continue;
      if (!submission.isSpent) submission.reason = reason;
      submission.application?.review();
      if (spent && !submission.isSpent) {
        submission.isSpent = true;
        this.amend(submission, { want: 'terminated' });
      }
      if (state !== 'terminated' && state !== 'refused') continue;
      const { index, run } = submission;
      if (state === 'terminated' && !submission.isSpent)
        submission.reason = 'it was terminated before its work was done';
      this.records[index] = this.recordOf(index, submission, state === 'refused' ? 'skipped' : 'unfinished');
      this.endedWorkMs += run.workDoneMs;
      for (const guest of run.guests) this.options.cluster.forget(guest);
      this.options.cluster.fabric.endJob(name);
      submission.application?.close();
      this.active.delete(name);
      this.ended++;
      this.options.onEnded?.(report);
    }
  }

  /** A record for every job, by time of submission. It ends the jobs' spans. */
  close(): JobRecord[] {
    return this.jobs.map(
      ({ name }, index) => this.records[index] ?? this.recordOf(index, this.active.get(name), 'unfinished'),
    );
  }

  private submitUpTo(nowSeconds: number): void {
    const { clock, onChange } = this.options;
    while (!this.allSubmitted && this.jobs[this.submitted].submitSeconds <= nowSeconds) this.submit(this.submitted++);
    if (this.allSubmitted) return;
    const { submitSeconds } = this.jobs[this.submitted];
    clock.after(submitSeconds * 1000 - clock.nowMs(), () => {
      this.submitUpTo(submitSeconds);
      onChange();
    });
  }

  private amend(submission: Submission, change: Partial<QueuedJob>): void {
    submission.queued = { ...submission.queued, ...change };
    this.options.onChange();
  }

  private submit(index: number): void {
    const { cluster, clock, seed } = this.options;
    const job = this.jobs[index];
    const { submitSeconds, work, idleCpu = 0.05, groups, wallTimeSeconds, ...declared } = job;
    const application: Application | undefined =
      groups && new Application(job, cluster, clock, () => this.amend(submission, application!.parts()));
    const guests = application?.firstGuests ?? vmsOf(job).map((vm) => cluster.declare(vm));
    const vms = guests.map(({ spec }) => spec);
    const random = randomFor(seed, 'tasks', index);
    const stated: readonly Task[] =
      typeof work === 'number' ? vms.map(({ cpu }, vm) => ({ vm, seconds: work, cpu })) : work;
    const tasks = stated.map((task) => ({ ...task, seconds: jittered(task.seconds, this.taskJitter, random) }));
    const onStarted = (): void => cluster.fabric.beginJob(job.name, job.rules);
    const onFinished = (): void => this.amend(submission, { want: 'terminated' });
    const submission: Submission = {
      index,
      application,
      run: new JobRun({ guests, tasks, idleCpu, clock, meter: cluster.meter, wallTimeSeconds, onStarted, onFinished }),
      queued: {
        ...declared,
        estimateSeconds: job.estimateSeconds ?? wallTimeSeconds,
        vms,
        ...application?.parts(),
        submittedAtMs: submitSeconds * 1000,
      },
    };
    this.active.set(declared.name, submission);
  }

  private recordOf(index: number, submission: Submission | undefined, otherwise: JobRecord['outcome']): JobRecord {
    const { name, owner, vms, groups, submitSeconds, wallTimeSeconds } = this.jobs[index];
    const kinds = [...vms, ...leavesOf(groups).map((leaf) => leaf.vms!)];
    submission?.run.close();
    const suspendedSeconds = Math.round(submission?.run.suspendedMs ?? 0) / 1000;
    const lostWorkSeconds = Math.round(submission?.run.workLostMs ?? 0) / 1000;
    const common = {
      name,
      owner,
      vms: sumOf(kinds, ({ count }) => count),
      submitSeconds,
      lostWorkSeconds,
      suspendedSeconds,
    };
    if (!submission) return { ...common, outcome: otherwise, reason: 'it had not been submitted yet', spans: [] };
    const { run } = submission;
    const [outcome, reason] = run.timedOut
      ? ['timedOut' as const, `it reached its wall time of ${wallTimeSeconds}s`]
      : [otherwise, submission.reason ?? this.whyWaiting?.(name)];
    const { idealSeconds, spans, startedAtMs, finishedAtMs } = run;
    const since = (timeMs: number): number => (timeMs - submitSeconds * 1000) / 1000;
    const started = startedAtMs !== undefined && { startSeconds: startedAtMs / 1000, waitSeconds: since(startedAtMs) };
    if (finishedAtMs === undefined) return { ...common, outcome, reason, idealSeconds, ...started, spans };
    return {
      ...common,
      outcome: 'completed',
      idealSeconds,
      ...started,
      endSeconds: finishedAtMs / 1000,
      completionSeconds: since(finishedAtMs),
      boundedSlowdown: Math.max(1, since(finishedAtMs) / Math.max(idealSeconds, SLOWDOWN_FLOOR_SECONDS)),
      spans,
    };
  }
}
