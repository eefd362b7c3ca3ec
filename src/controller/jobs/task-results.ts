/** What the tasks of arrays send back. A result outlives its task's job, and goes with its array. */
import { sumOf } from '../../core/collections.ts';
import { shown } from '../../rules/input/fault.ts';
import { type Context, type Identity, Refusal } from '../context.ts';
import type { ArrayRecord, JobRecord, ResultRecord } from '../state/records.ts';
import type { JobStore } from './job-store.ts';
import { DEFAULT_RETRIES } from './queue.ts';

export const LARGEST_RESULT_BYTES = 32 * 1024;
/** Results are a part of the state, which is all in memory and in each backup. */
const MOST_CHARACTERS = 256 * 2 ** 20;

export type Report = Pick<ResultRecord, 'exitStatus' | 'result' | 'encoding'>;

/** With the time, so that an array never sees the results of an earlier one of its name. */
const prefixOf = ({ spec, submittedAtMs }: ArrayRecord): string => `${submittedAtMs} ${spec.name}`;

export class TaskResults {
  private readonly context: Context;
  private readonly jobs: JobStore;
  private readonly characters: () => number;

  constructor(context: Context, jobs: JobStore) {
    this.context = context;
    this.jobs = jobs;
    this.characters = context.state.derive('results', (all) => sumOf(all.values(), ({ result }) => result.length));
  }

  /** The last that the task sent. */
  of(array: ArrayRecord, index: number): ResultRecord | undefined {
    return this.context.state.table('results').get(`${index} ${prefixOf(array)}`);
  }

  /** Ends the task's job, in one commit with its result. A repeat changes nothing. */
  async report(name: string, who: Identity, report: Report): Promise<JobRecord> {
    const { state } = this.context;
    const job = this.jobs.changeable(name, who);
    const array = job.task && state.table('arrays').get(job.task.array);
    if (!array) throw new Refusal(422, `${shown(name)} is no task of an array, so it has no result`);
    const { index } = job.task!;
    const earlier = this.of(array, index);
    if (earlier?.jobId === job.id) return state.commit().then(() => job);
    if (job.ending) throw new Refusal(409, `${shown(name)} has ended: ${job.ending.reason}`);
    const bytes = Buffer.byteLength(report.result, report.encoding);
    if (bytes > LARGEST_RESULT_BYTES)
      throw new Refusal(422, `the result has ${bytes} bytes, and the limit is ${LARGEST_RESULT_BYTES}`);
    if (bytes > 0 && this.characters() + report.result.length > MOST_CHARACTERS)
      throw new Refusal(429, 'there is no room for more results. Collect and remove arrays that have ended');

    const tries = (earlier?.tries ?? 0) + 1;
    const isRetried = report.exitStatus !== 0 && tries <= (job.spec.retries ?? DEFAULT_RETRIES);
    const fate = isRetried ? ', and is tried again' : tries > 1 ? `, at try ${tries}` : '';
    const reason = `it exited with status ${report.exitStatus}${fate}`;
    const ending = { outcome: report.exitStatus === 0 ? 'completed' : 'failed', reason, isRetried } as const;
    const result = { ...report, tries, jobId: job.id };
    await this.jobs.update({ ...job, ending }, `job ${name} has sent its result`, [
      'results',
      `${index} ${prefixOf(array)}`,
      result,
    ]);
    return { ...job, ending };
  }

  /** Deletes the results of the arrays that are gone. */
  prune(): void {
    const { state } = this.context;
    const present = new Set(Array.from(state.table('arrays').values(), prefixOf));
    for (const key of state.table('results').keys())
      if (!present.has(key.slice(key.indexOf(' ') + 1))) state.record(['results', key]);
  }
}
