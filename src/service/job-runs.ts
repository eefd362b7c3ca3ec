import type { JobMemory } from '../controller/job-entry.ts';
import type { JobQueue, QueuedJob } from '../controller/queue.ts';
import type { Round } from '../controller/round.ts';
import { flatten, leavesOf } from '../core/groups.ts';
import type { Context } from './context.ts';
import type { JobBook } from './job-book.ts';
import { placeOf, type Sight, type Sighting } from './sight.ts';
import type { Change, JobRecord, VmRecord } from './store/records.ts';
import { queuedJobOf } from './submission.ts';

const isSamePlace = (a: VmRecord['place'], b: VmRecord['place']): boolean =>
  a?.state === b?.state && a?.host === b?.host && a?.store === b?.store;

const isSameMemory = (a: JobMemory | undefined, b: JobMemory): boolean =>
  a?.state === b.state &&
  a.stopped.length === b.stopped.length &&
  a.checkpoint?.slot === b.checkpoint?.slot &&
  (['sinceMs', 'heading', 'restarts', 'restarting', 'securedAtRanMs'] as const).every((key) => a[key] === b[key]);

/** A group whose VMs have all gone has to signal again, unless a checkpoint will bring them back as they were. */
function stillReady(
  { spec, members, ready = [] }: JobRecord,
  seen: Sighting,
  hasCheckpoint: boolean,
): readonly string[] {
  if (hasCheckpoint) return ready;
  const live = new Set(members.filter(({ name }) => placeOf(seen.vms.get(name))).map(({ group }) => group));
  return flatten(spec.groups)
    .filter((group) => ready.includes(group.name) && leavesOf([group]).some(({ name }) => live.has(name)))
    .map(({ name }) => name);
}

/** The loop's side of the jobs: it lists them for each round, and stores what became of them. */
export class JobRuns implements JobQueue {
  /** Why each job did not run in the last round. */
  reasons = new Map<string, string>();
  /** What the present round was given. */
  listed: readonly QueuedJob[] = [];
  basis?: Sighting;
  private readonly context: Context;
  private readonly sight: Sight;
  private readonly book: JobBook;
  private readonly queued = new WeakMap<JobRecord, QueuedJob>();

  constructor(context: Context, sight: Sight, book: JobBook) {
    this.context = context;
    this.sight = sight;
    this.book = book;
  }

  /** The loop calls this just after it has observed, when no operation is under way. */
  async list(): Promise<readonly QueuedJob[]> {
    const seen = (this.basis = this.sight.latest!);
    await this.reconcile(seen);
    return (this.listed = this.current());
  }

  current(): QueuedJob[] {
    const jobs: QueuedJob[] = [];
    for (const job of this.book.active()) {
      if (job.ended) continue;
      const want = this.wantOf(job);
      let queued = this.queued.get(job);
      if (!queued || queued.want !== want) this.queued.set(job, (queued = queuedJobOf(job, want)));
      jobs.push(queued);
    }
    return jobs;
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
    if (!run) return 0;
    return run.ranMs + (run.state === 'running' ? Math.max(0, this.context.clock.nowMs() - run.sinceMs) : 0);
  }

  /** Stores where the jobs' VMs are, and fails the jobs whose VMs are not what they were at submission. */
  async reconcile(seen: Sighting): Promise<void> {
    const { state } = this.context;
    const records = state.table('vms');
    const writes: Promise<void>[] = [];
    const fail = (job: JobRecord, reason: string): void =>
      void writes.push(this.book.end(job, { outcome: 'failed', reason }));
    for (const job of this.book.active()) {
      if (job.ended) continue;
      // The loop would take such a VM for the job's own, and stop it when the job ends.
      const stranger = job.members.find(
        ({ name, template }) => template !== undefined && seen.vms.has(name) && !records.has(name),
      );
      if (stranger) {
        const members = job.members.filter((member) => member.template === undefined || records.has(member.name));
        fail({ ...job, members }, `a VM named ${stranger.name} has appeared, which vmshift did not create`);
        continue;
      }
      let deleted: string | undefined;
      for (const { name, template } of job.members) {
        const [vm, record] = [seen.vms.get(name), records.get(name)];
        const place = placeOf(vm);
        if (!vm && template === undefined && seen.unreachable.size === 0) deleted = name;
        if (isSamePlace(place, record?.place)) continue;
        const stopped =
          !place && record?.place?.state === 'running' && ['guest', 'operator'].includes(vm?.stoppedBy ?? '');
        writes.push(state.commit(['vms', name, { job: job.spec.name, place, stopped, madeOn: record?.madeOn }]));
      }
      const isUnstarted = (state.table('runs').get(job.spec.name)?.state ?? 'waiting') === 'waiting';
      if (deleted !== undefined && isUnstarted && !job.ending) fail(job, `${deleted} no longer exists`);
      if (!job.ready?.length) continue;
      const ready = stillReady(job, seen, state.table('runs').get(job.spec.name)?.checkpoint !== undefined);
      if (ready.length < job.ready.length) writes.push(this.book.save({ ...job, ready }));
    }
    await Promise.all(writes);
  }

  /** What a new loop must know of the jobs. Call `reconcile` first, for the guests that finished while none ran. */
  recall({ vms, unreachable }: Sighting): [string, JobMemory][] {
    const { state } = this.context;
    const memories: [string, JobMemory][] = [];
    for (const { spec, members, submittedAtMs } of this.book.active()) {
      const run = state.table('runs').get(spec.name);
      const isOver = ({ name, template }: JobRecord['members'][number]): boolean =>
        state.table('vms').get(name)?.stopped === true ||
        (run !== undefined && template === undefined && !vms.has(name) && unreachable.size === 0);
      const stopped = [...new Set([...(run?.stopped ?? []), ...members.filter(isOver).map(({ name }) => name)])];
      if (run || stopped.length > 0)
        memories.push([spec.name, { state: 'waiting', sinceMs: submittedAtMs, ranMs: 0, ...run, stopped }]);
    }
    return memories;
  }

  /** Stores what the loop knows. A restart is stored before its stops are sent, or a successor would not know of it. */
  remember(memories: readonly (readonly [string, JobMemory])[]): Promise<void> {
    const { state } = this.context;
    const [runs, jobOf] = [state.table('runs'), this.listedJobs()];
    const changes = memories.filter(([name, memory]) => jobOf(name) && !isSameMemory(runs.get(name), memory));
    // A restart runs again the VMs that had finished.
    const revived = changes
      .filter(([name, { restarts }]) => restarts !== runs.get(name)?.restarts || runs.get(name)?.restarting)
      .flatMap(([name]) => jobOf(name)!.members)
      .flatMap(({ name }): Change[] => {
        const record = state.table('vms').get(name);
        return record?.stopped ? [['vms', name, { ...record, stopped: false }]] : [];
      });
    return state.commitEach([...revived, ...changes.map(([name, memory]): Change => ['runs', name, memory])]);
  }

  /** `notExecuted` says why the round's plan was not carried out, if it was not. */
  async settle(round: Round, memories: readonly (readonly [string, JobMemory])[], notExecuted?: string): Promise<void> {
    const failures = new Map<string | undefined, string>();
    for (const { action, status, message } of round.execution?.results ?? []) {
      if (status !== 'failed' || !('vm' in action)) continue;
      failures.set(this.book.owning(action.vm)?.spec.name, `the ${action.kind} of ${action.vm} failed: ${message}`);
    }
    const wanted = new Map(Object.entries(round.proposal?.goal.jobs ?? {}));
    const jobOf = this.listedJobs();
    const writes = [this.remember(memories)];
    this.reasons = new Map();
    for (const { name, state: reached, reason, spent } of round.jobs) {
      const job = jobOf(name);
      if (!job) continue;
      if (reached === 'refused' || reached === 'terminated') {
        const ending = job.ending ?? endingOf(reason, wanted.get(name) === 'terminated');
        writes.push(this.book.close(job, ending, this.ranMs(name)));
      } else if (spent) this.reasons.set(name, `${reason}; release it to try again`);
      else if (reason !== undefined) {
        this.reasons.set(name, failures.get(name) ?? (wanted.has(name) ? notExecuted : undefined) ?? reason);
      }
    }
    await Promise.all(writes);
  }

  /** A job that was closed during the round may already have a successor of the same name. */
  private listedJobs(): (name: string) => JobRecord | undefined {
    const submitted = new Map(this.listed.map(({ name, submittedAtMs }) => [name, submittedAtMs]));
    return (name) => {
      const job = this.context.state.table('jobs').get(name);
      return job && !job.ended && job.submittedAtMs === submitted.get(name) ? job : undefined;
    };
  }

  async enforceWallTimes(): Promise<void> {
    const { state } = this.context;
    const writes: Promise<void>[] = [];
    for (const name of state.table('runs').keys()) {
      const job = state.table('jobs').get(name);
      if (!job?.spec.wallTime || job.ending || this.ranMs(name) < job.spec.wallTime * 1000) continue;
      writes.push(
        this.book.end(job, { outcome: 'timedOut', reason: `it reached its wall time of ${job.spec.wallTime}s` }),
      );
    }
    await Promise.all(writes);
  }
}

function endingOf(refusal: string | undefined, byPolicy: boolean): NonNullable<JobRecord['ending']> {
  if (refusal !== undefined) return { outcome: 'failed', reason: refusal };
  return byPolicy
    ? { outcome: 'cancelled', reason: 'the policy ended it' }
    : { outcome: 'completed', reason: 'its VMs powered off' };
}
