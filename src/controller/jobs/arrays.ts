/** Arrays of independent jobs. Each task becomes a job when its turn comes, and the array keeps its outcome. */
import { range } from '../../core/collections.ts';
import { shown } from '../../rules/input/fault.ts';
import { type Context, type Identity, Refusal } from '../context.ts';
import type { ArrayRecord, Change, JobRecord } from '../state/records.ts';
import type { ArraySpec } from './job-spec.ts';
import { isSameSpec, type JobStore } from './job-store.ts';
import { markTask, TASK_MARKS, taskName } from './task-marks.ts';
import { newJobToken } from './job-tokens.ts';
import { TaskResults } from './task-results.ts';

const MOST_LIVE_ARRAYS = 100;
const MOST_ENDED_ARRAYS = 100;
/** Tasks take each place in the queue as it falls free, so they are kept out of its last part. */
const QUEUE_SHARE = 0.8;

const countOf = ({ tasks }: ArraySpec): number => (typeof tasks === 'number' ? tasks : tasks.length);
export const parametersOf = ({ tasks }: ArraySpec, index: number): Record<string, string> =>
  typeof tasks === 'number' ? {} : tasks[index];

export const isTrustedWith = ({ model }: ArrayRecord, { role, name }: Identity): boolean =>
  role === 'operator' || (role === 'submitter' && name === model.owner);

export class Arrays {
  readonly results: TaskResults;
  private readonly context: Context;
  private readonly jobs: JobStore;

  constructor(context: Context, jobs: JobStore) {
    this.context = context;
    this.jobs = jobs;
    this.results = new TaskResults(context, jobs);
  }

  /** As with a job, a repeat gives the earlier array. */
  async submit(spec: ArraySpec, who: Identity, key?: string): Promise<{ created: boolean }> {
    const { state, clock } = this.context;
    if (!this.isRepeat(spec, who, key)) {
      const { tasks: _tasks, atOnce: _atOnce, ...common } = spec;
      const model = await this.jobs.draft({ ...common, name: taskName(spec.name, 0) }, who);
      if (!this.isRepeat(spec, who, key)) {
        const taken = range(countOf(spec)).find((index) => state.table('jobs').has(taskName(spec.name, index)));
        if (taken !== undefined)
          throw new Refusal(409, `a job named ${shown(taskName(spec.name, taken))} exists already`);
        const ended = [...state.table('arrays').keys()].filter((name) => name !== spec.name && this.hasEnded(name));
        if (state.table('arrays').size - ended.length >= MOST_LIVE_ARRAYS)
          throw new Refusal(429, `${MOST_LIVE_ARRAYS} arrays are under way already`);
        this.jobs.checkRoomFor(model);
        const record: ArrayRecord = { spec, model, key, submittedAtMs: Math.round(clock.nowMs()) };
        // Nobody's submissions push out another's results. The table's own order is by name once it is read from etcd.
        const surplus = ended
          .filter((name) => this.get(name).model.owner === who.name)
          .sort((a, b) => this.get(a).submittedAtMs - this.get(b).submittedAtMs)
          .slice(0, -MOST_ENDED_ARRAYS)
          .slice(0, 10);
        await state.commit(
          ['arrays', spec.name, record],
          ['tasks', spec.name, TASK_MARKS.pending.repeat(countOf(spec))],
          ...surplus.flatMap((name): Change[] => [
            ['arrays', name],
            ['tasks', name],
          ]),
        );
        this.results.prune();
        this.context.wake();
        return { created: true };
      }
    }
    await state.commit();
    return { created: false };
  }

  /** Queues the tasks whose turn has come. A task's job and its mark are stored together, so none is made twice. */
  queueTasks(): void {
    const { state } = this.context;
    for (const [name, { spec, model }] of state.table('arrays')) {
      const marks = state.table('tasks').get(name)!;
      let room = spec.atOnce - (marks.split(TASK_MARKS.queued).length - 1);
      for (
        let index = marks.indexOf(TASK_MARKS.pending);
        index >= 0 && room > 0;
        index = marks.indexOf(TASK_MARKS.pending, index + 1)
      ) {
        if (state.table('jobs').size >= QUEUE_SHARE * this.context.setup().limits.jobs) break;
        const job = taskName(spec.name, index);
        const members = model.members.map((member, at) => ({ ...member, name: `${job}-${at + 1}` }));
        // Another job has taken the name for now.
        if (state.table('jobs').has(job) || members.some((member) => this.jobs.owning(member.name))) continue;
        const task = { array: name, index, parameters: parametersOf(spec, index) };
        const draft: JobRecord = { ...model, spec: { ...model.spec, name: job }, members, task, token: newJobToken() };
        // A task that cannot be stored is pending again, and the store has an alarm.
        this.jobs.add(draft, markTask(state, task, 'queued')).catch(() => {});
        room--;
      }
    }
  }

  /** Tasks that have ended keep their outcome. */
  async cancel(name: string, who: Identity): Promise<void> {
    const { state } = this.context;
    const array = this.owned(name, who);
    await state.commit(
      ['arrays', name, { ...array, isCancelled: true }],
      ['tasks', name, state.table('tasks').get(name)!.replaceAll(TASK_MARKS.pending, TASK_MARKS.cancelled)],
    );
    const live = this.jobs.active().filter(({ task, ending }) => task?.array === name && !ending);
    await Promise.all(live.map(({ spec }) => this.jobs.cancel(spec.name, who)));
  }

  /** Forgets an array that has ended, with its results. */
  async remove(name: string, who: Identity): Promise<void> {
    this.owned(name, who);
    if (!this.hasEnded(name)) throw new Refusal(409, `${shown(name)} has tasks that have not ended. Cancel it first`);
    await this.context.state.commit(['arrays', name], ['tasks', name]);
    this.results.prune();
  }

  /** The array, if `who` may change it and see its parameters and results, which may hold secrets. */
  owned(name: string, who: Identity): ArrayRecord {
    const array = this.get(name);
    if (!isTrustedWith(array, who)) throw new Refusal(403, `${shown(name)} belongs to ${array.model.owner}`);
    return array;
  }

  get(name: string): ArrayRecord {
    const record = this.context.state.table('arrays').get(name);
    if (!record) throw new Refusal(404, `there is no array named ${shown(name)}`);
    return record;
  }

  private hasEnded(name: string): boolean {
    const marks = this.context.state.table('tasks').get(name)!;
    return !marks.includes(TASK_MARKS.pending) && !marks.includes(TASK_MARKS.queued);
  }

  private isRepeat(spec: ArraySpec, who: Identity, key?: string): boolean {
    const earlier = this.context.state.table('arrays').get(spec.name);
    if (!earlier) return false;
    const isOwn = earlier.model.owner === who.name;
    const isSame = isOwn && isSameSpec(earlier.spec, spec);
    if (this.hasEnded(spec.name) && isOwn) return isSame && key !== undefined && key === earlier.key;
    if (isSame) return true;
    throw new Refusal(409, `an array named ${shown(spec.name)} exists already`);
  }
}
