import { isDeepStrictEqual } from 'node:util';
import { shown } from '../../rules/input/fault.ts';
import { type Context, type Identity, Refusal } from '../context.ts';
import type { Observer } from '../observe/observer.ts';
import type { Change, JobRecord } from '../state/records.ts';
import type { JobSpec } from './job-spec.ts';
import { digest, newJobToken } from './job-tokens.ts';
import { type StartedJobs, startedJobsOf } from './started-jobs.ts';
import {
  checkFit,
  checkNameIsFree,
  checkNeighbours,
  checkOrder,
  checkTraffic,
  isSurprising,
  membersOf,
} from './submission.ts';
import { arrayAwaiting, markTask } from './task-marks.ts';

type Ending = NonNullable<JobRecord['ending']>;

export interface JobStoreOptions {
  readonly observer: Observer;
  /** Called when a job is changed in a way that may outdate its plans. */
  readonly onAmended: (job: JobRecord, why: string) => void;
  /** True while an operation that starts the job may have been sent. */
  readonly isStarting: (job: string) => boolean;
}

/** What storing does to a value, so that a request can be compared with a record. */
const stored = (value: unknown): unknown => JSON.parse(JSON.stringify(value));
export const isSameSpec = (a: object, b: object): boolean => isDeepStrictEqual(stored(a), stored(b));
const keyOf = (owner: string, key: string): string => JSON.stringify([owner, key]);

/** The jobs, and every change to them. */
export class JobStore {
  /** Oldest first. */
  readonly active: () => readonly JobRecord[];
  /** The last to end comes first. */
  readonly history: () => readonly JobRecord[];
  readonly started: () => StartedJobs;
  private readonly context: Context;
  private readonly options: JobStoreOptions;
  /** Hints, which are checked against the records because a commit can be taken back. */
  private readonly jobOfVm = new Map<string, string>();
  private readonly jobOfKey = new Map<string, { readonly name: string; readonly id: number }>();
  private readonly jobOfToken = new Map<string, string>();
  private lastId = 0;

  constructor(context: Context, options: JobStoreOptions) {
    const { state } = context;
    this.context = context;
    this.options = options;
    this.active = state.derive('jobs', (jobs) => [...jobs.values()].sort((a, b) => a.id - b.id));
    this.started = startedJobsOf(state);
    this.history = state.derive('ended', (jobs) =>
      [...jobs.values()].reverse().sort((a, b) => b.ended!.atMs - a.ended!.atMs || b.id - a.id),
    );
    for (const job of [...this.history(), ...this.active()]) this.index(job);
  }

  /** The present job of that name, or else the last. */
  find(name: string): JobRecord | undefined {
    return this.context.state.table('jobs').get(name) ?? this.history().find(({ spec }) => spec.name === name);
  }

  get(name: string): JobRecord {
    const job = this.find(name);
    if (!job) throw new Refusal(404, `there is no job named ${shown(name)}`);
    return job;
  }

  /** The job that has not been cleared away and has this VM. */
  owning(vm: string): JobRecord | undefined {
    const job = this.context.state.table('jobs').get(this.jobOfVm.get(vm)!);
    return job?.members.some(({ name }) => name === vm) ? job : undefined;
  }

  /** The job whose guests have this token. A task's lasts while its VMs stop, so that its report can be repeated. */
  ofToken(token: string): JobRecord | undefined {
    const job = this.context.state.table('jobs').get(this.jobOfToken.get(digest(token))!);
    return job?.token === token && !(job.task ? job.ended : job.ending) ? job : undefined;
  }

  /** A repeat of an earlier submission, by its key or as the same file while the job lasts, gives the earlier job. */
  async submit(spec: JobSpec, who: Identity, key?: string): Promise<{ job: JobRecord; created: boolean }> {
    let earlier = this.repeated(spec, who, key);
    if (!earlier) {
      const draft = await this.draft(spec, who, key);
      // From here to the commit nothing is awaited, so two submissions cannot both pass.
      earlier = this.repeated(spec, who, key);
      if (!earlier) {
        this.checkRoomFor(draft);
        const job = await this.add(draft);
        this.context.wake();
        return { job, created: true };
      }
    }
    await this.context.state.commit();
    return { job: earlier, created: false };
  }

  /** The job that a file describes, checked against the cluster, and not yet stored. */
  async draft(spec: JobSpec, who: Identity, key?: string): Promise<JobRecord> {
    const { observer } = this.options;
    const { latest } = observer;
    const needsReading = latest ? isSurprising(spec, latest) : Array.isArray(spec.vms);
    const seen = needsReading ? await observer.refresh() : latest;
    const draft: JobRecord = {
      id: 0,
      spec,
      members: membersOf(this.context, spec, who, seen),
      owner: who.name,
      key,
      token: spec.groups && newJobToken(),
      submittedAtMs: 0,
      admitted: seen !== undefined && seen.unreachable.size === 0,
      priority: spec.priority ?? 0,
      held: spec.held ?? false,
      ending: undefined,
      ended: undefined,
    };
    checkTraffic(draft);
    checkNameIsFree(spec, who, seen, (vm) => this.owning(vm));
    checkNeighbours(spec, who, seen, (vm) => this.owning(vm));
    if (seen) await checkFit(this.context, draft, seen);
    return draft;
  }

  /** Queues a draft, in one commit with the other changes. */
  async add(draft: JobRecord, ...others: Change[]): Promise<JobRecord> {
    const job = { ...draft, id: this.lastId + 1, submittedAtMs: Math.round(this.context.clock.nowMs()) };
    await this.save(job, ...others).catch((error: unknown) => {
      this.unindex(job);
      throw error;
    });
    return job;
  }

  /** The job, if `who` may change it. */
  changeable(name: string, who: Identity): JobRecord {
    const job = this.get(name);
    if (who.job === undefined ? who.role !== 'operator' && job.owner !== who.name : who.job !== name)
      throw new Refusal(403, `${shown(name)} belongs to ${job.owner}`);
    return job;
  }

  /** What an operator has imposed on a job, only an operator can lift. */
  async amend(name: string, who: Identity, change: Partial<Pick<JobRecord, 'held' | 'priority'>>): Promise<JobRecord> {
    const job = this.changeable(name, who);
    if (job.ending) throw new Refusal(409, `${shown(name)} has ended: ${job.ending.reason}`);
    const { held, priority } = change;
    const isOperator = who.role === 'operator';
    if (!isOperator && held === false && job.heldByOperator)
      throw new Refusal(403, `an operator holds ${shown(name)}, so only an operator may release it`);
    if (!isOperator && priority !== undefined && priority > (job.highestPriority ?? Infinity))
      throw new Refusal(
        403,
        `an operator has set the priority of ${shown(name)}, so only an operator may raise it above ${job.highestPriority}`,
      );
    const restarts = held === false ? this.context.state.table('runs').get(name)?.restarts : undefined;
    const amended: JobRecord = {
      ...job,
      ...change,
      ...(isOperator && held !== undefined && { heldByOperator: held }),
      ...(isOperator && priority !== undefined && { highestPriority: priority }),
      ...(restarts && { forgiven: restarts, releasedAtMs: this.context.clock.nowMs() }),
    };
    await this.update(amended, isDeepStrictEqual(job, amended) ? undefined : `job ${name} was changed`);
    return amended;
  }

  /** Cancelling a job that has ended changes nothing. */
  async cancel(name: string, who: Identity): Promise<JobRecord> {
    const { state } = this.context;
    const job = this.changeable(name, who);
    const ending = { outcome: 'cancelled', reason: `${who.name} cancelled it` } as const;
    const why = `job ${name} was cancelled`;
    if (job.ending) {
      await state.commit();
      // It may be asked again after its stop was rejected.
      if (!job.ended) this.options.onAmended(job, why);
    } else if (this.hasVms(job) || job.members.some(({ template }) => !template) || this.options.isStarting(name))
      await this.update({ ...job, ending }, why);
    else {
      // It leaves the queue at once, so its start must be withdrawn at once too.
      const closed = this.closed(job, ending, 0);
      const stored = state.commit(...this.archiving(closed), ...this.marksOf(job, ending));
      this.options.onAmended(closed, why);
      await stored;
      this.noteArchived(closed);
    }
    return this.find(name) ?? job;
  }

  /** Stores a user's change. `why` says what it was, if it may outdate the job's plans. */
  async update(job: JobRecord, why?: string, ...others: Change[]): Promise<void> {
    await this.save(job, ...others);
    if (why === undefined) this.context.wake();
    else this.options.onAmended(job, why);
  }

  /** Stores a change that follows from what the engine has seen. */
  note(job: JobRecord, ...others: Change[]): void {
    const before = this.context.state.table('jobs').get(job.spec.name);
    this.context.state.record(['jobs', job.spec.name, job], ...others);
    this.noteSaved(job, before);
  }

  /** Has the engine stop the job's VMs. */
  end(job: JobRecord, ending: Ending): void {
    this.note({ ...job, ending });
    this.options.onAmended({ ...job, ending }, `job ${job.spec.name} is to end`);
  }

  /** Call it once none of the job's VMs runs or sleeps. */
  close(job: JobRecord, ending: Ending, ranMs: number): void {
    const closed = this.closed(job, ending, ranMs);
    // A task is over even if what was made for it cannot be deleted yet.
    if (this.hasVms(job)) this.note(closed, ...this.marksOf(job, ending));
    else this.archive(closed, ...this.marksOf(job, ending));
    if (job.task) this.context.wake();
  }

  /** Call it once nothing is left of a closed job's VMs. */
  archive(job: JobRecord, ...others: Change[]): void {
    this.context.state.record(...this.archiving(job), ...others);
    this.noteArchived(job);
  }

  private hasVms({ members }: JobRecord): boolean {
    return members.some(({ name }) => this.context.state.table('vms').has(name));
  }

  private closed(job: JobRecord, ending: Ending, ranMs: number): JobRecord {
    const restarts = this.context.state.table('runs').get(job.spec.name)?.restarts;
    return { ...job, ending, ended: { atMs: Math.round(this.context.clock.nowMs()), ranMs, restarts } };
  }

  private marksOf({ task, ended }: JobRecord, { outcome, isRetried }: Ending): Change[] {
    const { state } = this.context;
    if (!task || ended) return [];
    const again = state.table('arrays').get(task.array)?.isCancelled ? 'cancelled' : 'pending';
    return [markTask(state, task, isRetried ? again : outcome)];
  }

  private archiving(job: JobRecord): Change[] {
    const { name } = job.spec;
    return [
      ['ended', String(job.id), { ...job, token: undefined }],
      ['jobs', name],
      ['runs', name],
    ];
  }

  private noteArchived(job: JobRecord): void {
    const { state, log, events } = this.context;
    if (job.token) this.jobOfToken.delete(digest(job.token));
    for (const member of job.members) if (!this.owning(member.name)) this.jobOfVm.delete(member.name);
    log.info({ job: job.spec.name, ...job.ending }, 'job ended');
    events.emit('job', job);
    // Its name is free for its next try.
    if (job.ending?.isRetried) this.context.wake();
    const { history } = this.context.setup().limits;
    for (const old of state.table('ended').size > history ? this.history().slice(history) : []) {
      this.unindex(old);
      state.record(['ended', String(old.id)]);
    }
  }

  private async save(job: JobRecord, ...others: Change[]): Promise<void> {
    const before = this.context.state.table('jobs').get(job.spec.name);
    if (job.members !== before?.members) this.index(job);
    await this.context.state.commit(['jobs', job.spec.name, job], ...others);
    this.noteSaved(job, before);
  }

  private noteSaved(job: JobRecord, before: JobRecord | undefined): void {
    if (job.members !== before?.members)
      for (const { name } of before?.members ?? []) if (!this.owning(name)) this.jobOfVm.delete(name);
    this.context.events.emit('job', job);
  }

  private repeated(spec: JobSpec, who: Identity, key?: string): JobRecord | undefined {
    const { state } = this.context;
    const hint = key === undefined ? undefined : this.jobOfKey.get(keyOf(who.name, key));
    const candidates = hint && [state.table('jobs').get(hint.name), state.table('ended').get(String(hint.id))];
    const keyed = candidates?.find((job) => job?.id === hint!.id);
    const job = keyed ?? state.table('jobs').get(spec.name);
    if (!job) return undefined;
    const isSame = job.owner === who.name && isSameSpec(job.spec, spec);
    if (keyed && !isSame) throw new Refusal(409, `the key ${shown(key)} was used for another submission`);
    if (keyed || (isSame && !job.ending)) return job;
    throw new Refusal(409, `a job named ${shown(spec.name)} ${job.ending ? 'is still ending' : 'exists already'}`);
  }

  checkRoomFor({ spec, members }: JobRecord): void {
    const { jobs: most } = this.context.setup().limits;
    if (this.context.state.table('jobs').size >= most)
      throw new Refusal(429, `the queue is full: it holds ${most} jobs`);
    for (const { name } of members) {
      const other = this.owning(name);
      if (other) throw new Refusal(409, `${shown(name)} belongs to job ${shown(other.spec.name)}`);
      this.checkNotReserved(name, true);
    }
    this.checkNotReserved(spec.name, false);
    checkOrder(spec, (name) => this.find(name));
  }

  /** A job that took the name of an array's task would hold that task up for as long as it lasted. */
  checkNotReserved(name: string, isVm: boolean): void {
    const array = arrayAwaiting(this.context.state, name, isVm);
    if (array !== undefined)
      throw new Refusal(409, `the name ${shown(name)} is kept for a task of array ${shown(array)}`);
  }

  private index({ id, spec, members, owner, key, token }: JobRecord): void {
    this.lastId = Math.max(this.lastId, id);
    if (key !== undefined) this.jobOfKey.set(keyOf(owner, key), { name: spec.name, id });
    if (token) this.jobOfToken.set(digest(token), spec.name);
    if (!this.context.state.table('ended').has(String(id)))
      for (const { name } of members) this.jobOfVm.set(name, spec.name);
  }

  private unindex({ id, members, owner, key }: JobRecord): void {
    if (key !== undefined && this.jobOfKey.get(keyOf(owner, key))?.id === id) this.jobOfKey.delete(keyOf(owner, key));
    for (const { name } of members) if (!this.owning(name)) this.jobOfVm.delete(name);
  }
}
