/** An array's progress is one character for each task, so that it outlives the history of jobs at little cost. */
import type { Change, JobRecord } from './store/records.ts';
import type { State } from './store/state.ts';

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
