/** Arrays of independent jobs. Each task becomes a job when its turn comes, and the array keeps its outcome. */
import { range } from '../core/collections.ts';
import { shown } from '../rules/fault.ts';
import { type Context, Refusal } from './context.ts';
import { isSameSpec, type JobBook } from './job-book.ts';
import type { ArraySpec } from './job-spec.ts';
import { jobViewOf } from './job-views.ts';
import type { Leader } from './leader.ts';
import type { ArrayRecord, Change, JobRecord } from './store/records.ts';
import { markTask, TASK_MARKS, taskStateOf } from './task-marks.ts';
import { type ArrayDetailView, type ArrayView, type Identity, timeOf } from './views.ts';

const MOST_LIVE_ARRAYS = 100;
const MOST_ENDED_ARRAYS = 100;
/** Tasks take each place in the queue as it falls free, so they are kept out of its last part. */
const QUEUE_SHARE = 0.8;

const countOf = ({ tasks }: ArraySpec): number => (typeof tasks === 'number' ? tasks : tasks.length);
const parametersOf = ({ tasks }: ArraySpec, index: number): Record<string, string> =>
  typeof tasks === 'number' ? {} : tasks[index];
const taskName = ({ name }: ArraySpec, index: number): string => `${name}-${index + 1}`;

export class Arrays {
  private readonly leader: Leader;
  private readonly context: Context;
  private readonly book: JobBook;

  constructor(leader: Leader) {
    this.leader = leader;
    this.context = leader.context;
    this.book = leader.book;
  }

  /** As with a job, a repeat gives the earlier array. */
  async submit(spec: ArraySpec, who: Identity, key?: string): Promise<{ created: boolean }> {
    const { state, clock } = this.context;
    if (!this.isRepeat(spec, who, key)) {
      const { tasks: _tasks, atOnce: _atOnce, ...common } = spec;
      const model = await this.book.draft({ ...common, name: taskName(spec, 0) }, who);
      if (!this.isRepeat(spec, who, key)) {
        const taken = range(countOf(spec)).find((index) => state.table('jobs').has(taskName(spec, index)));
        if (taken !== undefined) throw new Refusal(409, `a job named ${shown(taskName(spec, taken))} exists already`);
        const ended = [...state.table('arrays').keys()].filter((name) => name !== spec.name && this.hasEnded(name));
        if (state.table('arrays').size - ended.length >= MOST_LIVE_ARRAYS)
          throw new Refusal(429, `${MOST_LIVE_ARRAYS} arrays are under way already`);
        this.book.checkRoomFor(model);
        const record: ArrayRecord = { spec, model, key, submittedAtMs: Math.round(clock.nowMs()) };
        const surplus = ended.slice(0, -MOST_ENDED_ARRAYS).slice(0, 10);
        await state.commit(
          ['arrays', spec.name, record],
          ['tasks', spec.name, TASK_MARKS.pending.repeat(countOf(spec))],
          ...surplus.flatMap((name): Change[] => [
            ['arrays', name],
            ['tasks', name],
          ]),
        );
        this.context.wake();
        return { created: true };
      }
    }
    await state.commit();
    return { created: false };
  }

  /** Queues the tasks whose turn has come. A task's job and its mark are stored together, so none is made twice. */
  async queueTasks(): Promise<void> {
    const { state } = this.context;
    const writes: Promise<unknown>[] = [];
    for (const [name, { spec, model }] of state.table('arrays')) {
      const marks = state.table('tasks').get(name)!;
      let room = spec.atOnce - (marks.split(TASK_MARKS.queued).length - 1);
      for (
        let index = marks.indexOf(TASK_MARKS.pending);
        index >= 0 && room > 0;
        index = marks.indexOf(TASK_MARKS.pending, index + 1)
      ) {
        if (state.table('jobs').size >= QUEUE_SHARE * this.context.setup().limits.jobs) break;
        const job = taskName(spec, index);
        const members = model.members.map((member, at) => ({ ...member, name: `${job}-${at + 1}` }));
        // Another job has taken the name for now.
        if (state.table('jobs').has(job) || members.some((member) => this.book.owning(member.name))) continue;
        const task = { array: name, index, parameters: parametersOf(spec, index) };
        const draft: JobRecord = { ...model, spec: { ...model.spec, name: job }, members, task };
        writes.push(this.book.add(draft, markTask(state, task, 'queued')));
        room--;
      }
    }
    await Promise.all(writes);
  }

  /** Tasks that have ended keep their outcome. */
  async cancel(name: string, who: Identity): Promise<void> {
    const { state } = this.context;
    const { owner } = this.get(name).model;
    if (who.role !== 'operator' && owner !== who.name) throw new Refusal(403, `${shown(name)} belongs to ${owner}`);
    await state.commit([
      'tasks',
      name,
      state.table('tasks').get(name)!.replaceAll(TASK_MARKS.pending, TASK_MARKS.cancelled),
    ]);
    const live = this.book.active().filter(({ task, ending }) => task?.array === name && !ending);
    await Promise.all(live.map(({ spec }) => this.leader.cancel(spec.name, who)));
  }

  list(): ArrayView[] {
    return [...this.context.state.table('arrays').keys()].map((name) => {
      const { tasks: _tasks, ...summary } = this.detail(name);
      return summary;
    });
  }

  detail(name: string): ArrayDetailView {
    const { state } = this.context;
    const { spec, model, submittedAtMs } = this.get(name);
    const marks = state.table('tasks').get(name)!;
    const tasks = range(marks.length).map((index) => {
      const [job, marked] = [taskName(spec, index), taskStateOf(marks[index])];
      const view = marked === 'queued' ? jobViewOf(this.leader, this.book.get(job)) : undefined;
      const present = view && (view.state === 'terminated' ? view.outcome! : view.state);
      const shownState = present ?? (marked === 'pending' || marked === 'queued' ? 'waiting' : marked);
      return { task: index + 1, job, state: shownState, parameters: parametersOf(spec, index), reason: view?.reason };
    });
    const counts = { waiting: 0, running: 0, sleeping: 0, completed: 0, cancelled: 0, timedOut: 0, failed: 0 };
    for (const task of tasks) counts[task.state]++;
    return { name, owner: model.owner, submittedAt: timeOf(submittedAtMs), counts, tasks };
  }

  private get(name: string): ArrayRecord {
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
