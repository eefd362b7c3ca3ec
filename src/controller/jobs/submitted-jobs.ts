import { flatten, leavesOf } from '../../core/groups.ts';
import type { Context } from '../context.ts';
import { isLive, type Observation } from '../observe/observation.ts';
import type { Observer } from '../observe/observer.ts';
import type { JobRecord } from '../state/records.ts';
import type { Arrays } from './arrays.ts';
import type { JobStore } from './job-store.ts';
import type { JobQueue, JobReport, QueuedJob } from './queue.ts';
import { queuedJobOf } from './submission.ts';
import { ranMsOf } from './tracked-job.ts';

/** How often the time is stored while jobs run, and so how much of their run time a clock that is set back can lose. */
const HEARTBEAT_MS = 30_000;

/** A group whose VMs have all gone has to signal again, unless a checkpoint will bring them back as they were. */
function stillReady({ spec, members, ready = [] }: JobRecord, seen: Observation): readonly string[] {
  const live = new Set(members.filter(({ name }) => isLive(seen.vms.get(name))).map(({ group }) => group));
  return flatten(spec.groups)
    .filter((group) => ready.includes(group.name) && leavesOf([group]).some(({ name }) => live.has(name)))
    .map(({ name }) => name);
}

function endingOf({ reason, byPolicy }: JobReport): NonNullable<JobRecord['ending']> {
  if (reason !== undefined) return { outcome: 'failed', reason };
  return byPolicy
    ? { outcome: 'cancelled', reason: 'the policy ended it' }
    : { outcome: 'completed', reason: 'its VMs powered off' };
}

/** Users' jobs as the loop's queue: it lists them for each round, and stores what became of them. */
export class SubmittedJobs implements JobQueue {
  private readonly reasons = new Map<string, string | undefined>();
  private whyWaiting?: (job: string) => string | undefined;
  private readonly context: Context;
  private readonly observer: Observer;
  private readonly jobs: JobStore;
  private readonly arrays: Arrays;
  private readonly queued = new WeakMap<JobRecord, QueuedJob>();
  /** The jobs that the loop took in, and so the ones that it reports on. */
  private enrolled?: ReadonlyMap<string, QueuedJob>;

  constructor(context: Context, observer: Observer, jobs: JobStore, arrays: Arrays) {
    this.context = context;
    this.observer = observer;
    this.jobs = jobs;
    this.arrays = arrays;
    this.followClock();
  }

  list(observation?: Observation): readonly QueuedJob[] {
    if (observation) {
      this.arrays.queueTasks();
      for (const job of this.jobs.active()) if (!job.ended) this.reconcile(job, observation);
    }
    const listed = new Map<string, QueuedJob>();
    for (const job of this.jobs.active()) {
      if (job.ended) continue;
      const want = this.wantOf(job);
      let queued = this.queued.get(job);
      if (!queued || queued.want !== want) this.queued.set(job, (queued = queuedJobOf(job, want)));
      listed.set(queued.name, queued);
    }
    if (observation || !this.enrolled) this.enrolled = listed;
    return [...listed.values()];
  }

  /** Why the job, or a part of it, did not run when it was last reported. */
  reasonOf(job: string): string | undefined {
    return this.reasons.has(job) ? this.reasons.get(job) : this.whyWaiting?.(job);
  }

  settle(reports: readonly JobReport[], whyWaiting?: (job: string) => string | undefined): void {
    if (whyWaiting) this.reasons.clear();
    this.whyWaiting = whyWaiting ?? this.whyWaiting;
    const records = this.context.state.table('jobs');
    for (const report of reports) {
      const { name, state, reason, spent } = report;
      const job = records.get(name);
      // A job that was closed during the round may already have a successor of the same name.
      if (!job || job.ended || job.submittedAtMs !== this.enrolled?.get(name)?.submittedAtMs) continue;
      if (state === 'refused' || state === 'terminated')
        this.jobs.close(job, job.ending ?? endingOf(report), this.ranMs(name));
      else this.reasons.set(name, spent ? `${reason}; release it to try again` : reason);
    }
  }

  wantOf(job: JobRecord): QueuedJob['want'] {
    if (job.ending) return 'terminated';
    return job.held || this.lostTemplate(job) !== undefined ? 'held' : undefined;
  }

  /** The template that the job still needs and that the configuration no longer has. */
  lostTemplate({ members }: JobRecord): string | undefined {
    const { templates } = this.context.setup();
    const vms = this.context.state.table('vms');
    return members.find(({ name, template }) => template !== undefined && !templates.has(template) && !vms.has(name))
      ?.template;
  }

  ranMs(name: string): number {
    const run = this.context.state.table('runs').get(name);
    return run ? ranMsOf(run, this.context.clock.nowMs()) : 0;
  }

  /** Ends the jobs whose wall time has passed, and returns when the next one's will have. */
  enforceWallTimes(): number {
    const { state, clock } = this.context;
    const nowMs = clock.nowMs();
    let dueAtMs = Infinity;
    let anyRuns = false;
    for (const [name, run] of state.table('runs')) {
      const job = state.table('jobs').get(name);
      anyRuns ||= job !== undefined && run.state === 'running';
      if (!job?.spec.wallTime || job.ending) continue;
      const leftMs = job.spec.wallTime * 1000 - ranMsOf(run, nowMs);
      if (leftMs < 1)
        this.jobs.end(job, { outcome: 'timedOut', reason: `it reached its wall time of ${job.spec.wallTime}s` });
      else if (run.state === 'running') dueAtMs = Math.min(dueAtMs, nowMs + leftMs);
    }
    if (anyRuns && nowMs >= (state.single('aliveAtMs') ?? -Infinity) + HEARTBEAT_MS)
      state.record(['singles', 'aliveAtMs', Math.round(nowMs)]);
    return dueAtMs;
  }

  /** If this machine's clock is behind that of the last controller, the jobs' times are moved back with it. */
  private followClock(): void {
    const { state, clock, history } = this.context;
    let latestMs = state.single('aliveAtMs') ?? -Infinity;
    for (const { sinceMs } of state.table('runs').values()) latestMs = Math.max(latestMs, sinceMs);
    const behindMs = latestMs - clock.nowMs();
    if (behindMs < 1) return;
    for (const [name, run] of state.table('runs'))
      state.record(['runs', name, { ...run, sinceMs: run.sinceMs - behindMs }]);
    state.record(['singles', 'aliveAtMs', Math.round(clock.nowMs())]);
    const message = `the clock is at least ${Math.ceil(behindMs / 1000)} s behind the last controller's; run times go on from where they were`;
    history.note('warn', { kind: 'clock', message });
  }

  /** Fails a job whose VMs are not what they were at submission, and begins to remember its existing domains. */
  private reconcile(job: JobRecord, seen: Observation): void {
    const { state } = this.context;
    const records = state.table('vms');
    for (const { name, template } of job.members) {
      if (template !== undefined) {
        if (!seen.vms.has(name) || seen.unreported.has(name) || records.has(name)) continue;
        // The engine would take such a VM for the job's own, and stop it when the job ends.
        const members = job.members.filter((member) => member.template === undefined || records.has(member.name));
        const reason = `a VM named ${name} has appeared, which vmshift did not create`;
        return this.jobs.end({ ...job, members }, { outcome: 'failed', reason });
      }
      if (!records.has(name)) this.observer.vms.track(name, job.spec.name);
    }
    if (!job.ready?.length || state.table('runs').get(job.spec.name)?.checkpoint) return;
    const ready = stillReady(job, seen);
    if (ready.length < job.ready.length) this.jobs.note({ ...job, ready });
  }
}
