import { Approval } from './approval.ts';
import { Arrays } from './arrays.ts';
import { Authority, type AuthorityOptions } from './authority.ts';
import type { Context } from './context.ts';
import { JobBook } from './job-book.ts';
import { JobRuns } from './job-runs.ts';
import { jobViewOf } from './job-views.ts';
import { Journal } from './journal.ts';
import { Loop, type LoopHooks } from './loop.ts';
import { Plans } from './plans.ts';
import { Provisioning } from './provisioning.ts';
import { RuleBook } from './rule-book.ts';
import { Sight } from './sight.ts';
import type { JobRecord } from './store/records.ts';
import type { Identity } from './views.ts';

export interface LeaderOptions extends Omit<Context, 'mode' | 'wake'>, Omit<AuthorityOptions, 'onLost'>, LoopHooks {}

/** The parts of a controller that exist while it leads. They are made anew from the store for each term. */
export class Leader {
  readonly context: Context;
  readonly authority: Authority;
  readonly sight: Sight;
  readonly book: JobBook;
  readonly arrays: Arrays;
  readonly runs: JobRuns;
  readonly rules: RuleBook;
  readonly plans: Plans;
  readonly approval: Approval;
  readonly journal: Journal;
  readonly provisioning: Provisioning;
  readonly loop: Loop;

  constructor(options: LeaderOptions) {
    const context: Context = {
      ...options,
      mode() {
        const { mode } = options.setup();
        const set = options.state.single('mode');
        return set?.configured === mode ? set.chosen : mode;
      },
      wake: (outdates) => {
        if (outdates !== undefined) void this.approval.withdraw(outdates);
        this.loop.wake();
      },
    };
    const interrupt = (why: string): void => this.loop.interrupt(why);
    this.context = context;
    this.authority = new Authority(context, { ...options, onLost: interrupt });
    this.sight = new Sight(context);
    this.book = new JobBook(context, this.sight, (job) => context.emit({ type: 'job', data: jobViewOf(this, job) }));
    this.arrays = new Arrays(this);
    this.runs = new JobRuns(context, this.sight, this.book);
    this.rules = new RuleBook(context, this.sight, interrupt);
    this.plans = new Plans(context);
    this.approval = new Approval(context, this.sight, this.runs, this.plans);
    this.journal = new Journal(context, this.sight, this.book, this.plans, this.authority.guard);
    this.provisioning = new Provisioning(context, this.sight, this.book, this.authority.guard);
    this.loop = new Loop(this, options);
  }

  /** Cancelling a job that has ended changes nothing. */
  async cancel(name: string, who: Identity): Promise<JobRecord> {
    const { state } = this.context;
    const job = this.book.changeable(name, who);
    const ending = { outcome: 'cancelled', reason: `${who.name} cancelled it` } as const;
    const live = this.plans.current;
    const isPlanned = live?.wanted.has(name) === true;
    const isUnborn = job.members.every(
      (member) => member.template !== undefined && !state.table('vms').has(member.name),
    );
    if (job.ending) await state.commit();
    else if (!isUnborn || (isPlanned && live.record.state === 'executing')) await this.book.end(job, ending);
    else {
      await this.book.close(job, ending, 0);
      this.context.wake(isPlanned ? `job ${name} was cancelled` : undefined);
    }
    return this.book.find(name) ?? job;
  }
}
