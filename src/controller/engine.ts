import { EventEmitter } from 'node:events';
import { memoize } from '../core/collections.ts';
import { DEFAULT_LOOP_SETTINGS, type LoopSettings } from '../core/loop-settings.ts';
import { Alarms } from './alarms.ts';
import { Authority, type AuthorityOptions } from './authority.ts';
import type { Context, EngineEvents, Setup } from './context.ts';
import { MoveWindows } from './decide/move-windows.ts';
import { PolicySession } from './decide/policy-session.ts';
import { withdrawAgainstWishes } from './decide/replanning.ts';
import { Scheduler } from './decide/scheduler.ts';
import { SnapshotBuilder } from './decide/snapshot-builder.ts';
import { Approval } from './dispatch/approval.ts';
import { FailureBackoff } from './dispatch/backoff.ts';
import { Dispatcher } from './dispatch/dispatcher.ts';
import { refinedModel } from './dispatch/durations.ts';
import { isUnderWay } from './dispatch/operations.ts';
import { OperationTable } from './dispatch/table.ts';
import { History } from './history.ts';
import { Arrays } from './jobs/arrays.ts';
import { JobStore } from './jobs/job-store.ts';
import { JobTracker } from './jobs/job-tracker.ts';
import { Provisioning } from './jobs/provisioning.ts';
import type { JobQueue } from './jobs/queue.ts';
import { SubmittedJobs } from './jobs/submitted-jobs.ts';
import { Loop } from './loop.ts';
import { AutostartKeeper } from './maintenance/autostart.ts';
import { Checkpoints } from './maintenance/checkpoints.ts';
import { Drains } from './maintenance/drains.ts';
import { Fencer } from './maintenance/fencer.ts';
import { Protection } from './maintenance/protection.ts';
import { Repairs } from './maintenance/repairs.ts';
import { Requests } from './maintenance/requests.ts';
import { Restarts } from './maintenance/restarts.ts';
import { RestoredState } from './maintenance/restored-state.ts';
import { LostVms } from './observe/lost-vms.ts';
import { Observer } from './observe/observer.ts';
import { noteOperationEnded } from './outcomes.ts';
import { chosenMode, RuleStore } from './rule-store.ts';
import type { JobRecord } from './state/records.ts';
import { Evacuees } from './vms/evacuees.ts';
import { VmJournal } from './vms/journal.ts';

export interface EngineOptions extends Pick<Context, 'state' | 'clock' | 'planner' | 'log'>, AuthorityOptions {
  readonly setup: Setup;
  /** Where guests reach this controller. */
  readonly url?: string;
  /** Default: the jobs that are submitted to the engine. */
  readonly queue?: JobQueue;
  /** The date, in milliseconds from 1970, at which the clock reads zero. Default: 0. */
  readonly epochMs?: number;
  /** Hears of faults in the engine itself, which otherwise only raise an alarm. */
  readonly onError?: (error: unknown) => void;
}

const settingsOf = memoize(({ loop }: Setup): LoopSettings => ({ ...DEFAULT_LOOP_SETTINGS, ...loop }));

/**
 * The one engine, as its parts. The controller, the live commands and the simulator each run one, and differ in its
 * clock, its store, its back end and who approves. A controller makes a new one from the store each time that it leads.
 */
export class Engine {
  readonly options: EngineOptions;
  readonly context: Context;
  readonly authority: Authority;
  readonly observer: Observer;
  readonly lostVms: LostVms;
  readonly rules: RuleStore;
  readonly tracker: JobTracker;
  readonly jobs: JobStore;
  readonly arrays: Arrays;
  readonly submitted: SubmittedJobs;
  readonly queue: JobQueue;
  readonly provisioning: Provisioning;
  readonly table: OperationTable;
  readonly backoff = new FailureBackoff();
  readonly dispatcher: Dispatcher;
  readonly approval: Approval;
  readonly builder: SnapshotBuilder;
  readonly policy: PolicySession;
  readonly moveWindows: MoveWindows;
  readonly scheduler: Scheduler;
  readonly repairs: Repairs;
  readonly requests: Requests;
  readonly drains: Drains;
  readonly fencer: Fencer;
  readonly protection: Protection;
  readonly autostart: AutostartKeeper;
  readonly restarts: Restarts;
  readonly checkpoints: Checkpoints;
  readonly restored: RestoredState;
  readonly journal: VmJournal;
  readonly evacuees: Evacuees;
  readonly loop: Loop;
  private setup: Setup;
  private isStopping = false;
  private hasActed = false;

  constructor(options: EngineOptions) {
    const { state, clock, planner, log } = options;
    this.options = options;
    this.setup = options.setup;
    const events = new EventEmitter<EngineEvents>().setMaxListeners(0);
    const basics = { state, clock, planner, log, events, setup: (): Setup => this.setup };
    const history = new History(basics);
    const context: Context = (this.context = {
      ...basics,
      history,
      alarms: new Alarms(history, (change) => events.emit('alarm', change)),
      settings: () => settingsOf(this.setup),
      mode: () => (state.single('restored') ? 'observe' : (chosenMode(basics) ?? this.setup.mode)),
      wake: () => this.loop.wake(),
    });
    this.loop = new Loop(this);
    this.tracker = new JobTracker(state);
    this.table = new OperationTable(context);
    this.policy = new PolicySession(context);
    const { declared, jobOf } = this.tracker;

    this.authority = new Authority(context, options, {
      isUnderWay: () => this.dispatcher.isWorking,
      onClaimLost: () => this.withdrawAll('the claim on the hosts was lost'),
    });
    this.observer = new Observer(context, {
      declared,
      measuredDurations: state.derive('durations', refinedModel),
      chosenMethods: () => this.requests.chosenMethods(),
      onReading: this.loop.onReading,
    });
    const { observer, authority } = this;
    this.lostVms = new LostVms(context, {
      isBack: (vm) => observer.vms.factsOf(vm).place !== undefined,
      isProtected: (vm) => this.protection.priorityOf(observer.latest?.vms.get(vm)) !== undefined,
    });
    this.repairs = new Repairs(context, observer, authority);
    this.rules = new RuleStore(context, {
      observer,
      isDeclared: (vm) => this.jobs.owning(vm) !== undefined,
      onRulesChanged: (why) => this.noteRulesChanged(why),
      onModeChanged: (why) => this.withdrawAll(why),
    });

    this.jobs = new JobStore(context, {
      observer,
      onAmended: (job, why) => this.noteAmended(job, why),
      isStarting: (job) => this.table.openRows().some((row) => row.action.job === job && isUnderWay(row)),
    });
    this.arrays = new Arrays(context, this.jobs);
    this.submitted = new SubmittedJobs(context, observer, this.jobs, this.arrays);
    this.queue = options.queue ?? this.submitted;
    this.provisioning = new Provisioning(context, { observer, authority, jobs: this.jobs, url: options.url ?? '' });

    this.builder = new SnapshotBuilder(context, this, options.epochMs);
    const { table, provisioning: driver } = this;
    const { constrain } = this.builder;
    const isRepaired = (): boolean => this.repairs.hasRun;
    const isClearing = (): boolean => driver.isClearing;
    this.dispatcher = new Dispatcher(context, {
      table,
      observer,
      authority,
      driver,
      declared,
      constrain,
      isRepaired,
      isClearing,
    });
    this.approval = new Approval(context, {
      table,
      observer,
      dispatcher: this.dispatcher,
      jobOf: (vm) => jobOf(vm) ?? observer.latest?.vms.get(vm)?.job,
    });
    this.moveWindows = new MoveWindows(context, this, options.epochMs);
    this.scheduler = new Scheduler(context, this);

    this.requests = new Requests(context, this);
    this.drains = new Drains(context, this);
    this.fencer = new Fencer(context, this);
    this.protection = new Protection(context, this);
    this.autostart = new AutostartKeeper(context, this);
    this.restarts = new Restarts(context, this);
    this.checkpoints = new Checkpoints(context, this);
    this.restored = new RestoredState(context, this);
    this.journal = new VmJournal(context, this);
    this.evacuees = new Evacuees(context);

    state.onProblem = () => context.alarms.set('store', state.problem);
    events.once('operation', () => (this.hasActed = true));
    events.on('operationEnded', (row) => noteOperationEnded(this, row));
    events.on('planEnded', ({ record }) => record.state === 'done' && this.loop.noteOutcome(true));
    this.scheduler.enrol();
    if (context.mode() === 'observe') this.dispatcher.withdrawAll('the mode is observe');
  }

  /** False while no new plan may begin. */
  readonly mayBegin = (): boolean =>
    !this.isStopping && this.authority.mayAct && this.context.state.problem === undefined;

  /** A command asks before it repairs what it did not leave half done itself. */
  get repairsUnasked(): boolean {
    return this.setup.policy !== undefined || this.hasActed;
  }

  /** Resolves after the signal, once nothing is under way and all is stored that can be. */
  async run(stop: AbortSignal): Promise<void> {
    const over = new AbortController();
    const observing = this.observer.run(over.signal);
    const onStop = (): void => {
      this.isStopping = true;
      this.withdrawAll('the controller is stopping');
      this.observer.pollBy();
    };
    stop.addEventListener('abort', onStop);
    await this.loop.run(stop);
    await this.dispatcher.whenIdle();
    over.abort();
    await Promise.all([observing, this.provisioning.whenIdle(), this.repairs.whenIdle(), this.autostart.whenIdle()]);
    this.policy.store();
    await this.context.state.commit().catch(() => {});
    await this.authority.release();
  }

  /** The new set-up holds at once. It resolves once the old one's back end and policy are no longer in use. */
  async reload(setup: Setup): Promise<void> {
    const [old, mode] = [this.setup, this.context.mode()];
    this.setup = setup;
    const why = 'the configuration was reloaded';
    if (mode === this.context.mode()) this.noteRulesChanged(why);
    else this.withdrawAll(why);
    const isReplaced = Number(old.backend !== setup.backend);
    this.repairs.holds += isReplaced;
    await Promise.all([this.policy.whenIdle(), isReplaced && this.dispatcher.runner.whenReturned()]);
    this.repairs.holds -= isReplaced;
    if (isReplaced)
      await Promise.all([
        this.authority.update(),
        this.observer.refresh(),
        this.provisioning.whenIdle(),
        this.repairs.whenIdle(),
        this.autostart.whenIdle(),
      ]);
  }

  /** What could not be planned before, or only with a long wait, may be possible now. */
  noteRoomFreed(): void {
    this.scheduler.noteRoomFreed();
    this.drains.noteRoomFreed();
    this.restarts.noteRoomFreed();
  }

  private withdrawAll(why: string): void {
    this.approval.withdrawAll(why);
    this.dispatcher.withdrawAll(why);
    this.loop.wake();
  }

  /** Approved plans go on: each of their starts is rechecked, and a round withdraws what it would have to undo. */
  private noteRulesChanged(why: string): void {
    this.approval.forgetRejectedMoves();
    this.approval.withdrawAll(why);
    this.noteRoomFreed();
    this.loop.wake();
  }

  private noteAmended(job: JobRecord, why: string): void {
    const { name } = job.spec;
    this.approval.forgetRejectedJob(name);
    this.approval.withdrawWhere(({ record }) => record.actions.some((action) => action.job === name), why);
    withdrawAgainstWishes(this, name, { want: this.submitted.wantOf(job) }, why);
    this.loop.wake();
  }
}
