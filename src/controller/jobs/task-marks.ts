/** An array's progress is one character for each task, so that it outlives the history of jobs at little cost. */
import type { Change, JobRecord } from '../state/records.ts';
import type { State } from '../state/state.ts';

export const TASK_MARKS = { pending: '.', queued: 'q', completed: 'c', cancelled: 'x', timedOut: 't', failed: 'f' };

type TaskState = keyof typeof TASK_MARKS;

export function taskStateOf(mark: string): TaskState {
  return (Object.keys(TASK_MARKS) as TaskState[]).find((state) => TASK_MARKS[state] === mark)!;
}

/** Commit it at once, with the change to the task's job. */
export function markTask(state: State, { array, index }: NonNullable<JobRecord['task']>, reached: TaskState): Change {
  const marks = state.table('tasks').get(array)!;
  return ['tasks', array, marks.slice(0, index) + TASK_MARKS[reached] + marks.slice(index + 1)];
}

export const taskName = (array: string, index: number): string => `${array}-${index + 1}`;

/** The array that has yet to queue a task with this name for itself or for one of its VMs. */
export function arrayAwaiting(state: State, name: string, isVm: boolean): string | undefined {
  const [, array, task, vm] = (isVm ? /^(.*)-([1-9]\d*)-([1-9]\d*)$/s : /^(.*)-([1-9]\d*)$/s).exec(name) ?? [];
  if (state.table('tasks').get(array)?.[Number(task) - 1] !== TASK_MARKS.pending) return undefined;
  return !isVm || Number(vm) <= state.table('arrays').get(array)!.model.members.length ? array : undefined;
}
