/**
 *   observer --> observation --+--> policy --> goal --> planner --> checker --> dispatcher --> drivers
 *      ^                       |                                                    |             |
 *      |                       +---------------- operations in flight <-------------+             |
 *      +------------------------------------------------------------------------------------------+
 *
 * The observer reads on its own schedule, and each reading moves the operations on. Rounds decide beside both.
 */
import type { Backend } from '../plugin/backend/backend.ts';
import { messageOf, sleep, Wakeup } from './clock.ts';
import type { Decided } from './decide/scheduler.ts';
import type { Engine } from './engine.ts';
import type { Observation } from './observe/observation.ts';
import type { VmChange } from './observe/vm-history.ts';
import type { Round } from './round.ts';
import { raiseJobAlarms, raiseVmAlarms } from './watch.ts';
import { vmOf } from './dispatch/operations.ts';

const RETRY_MS = 2000;
/** After a failure the loop plans again at once. If trouble goes on, the pause doubles from a second up to this. */
const LONGEST_RETRY_MS = 60_000;
/** A round reads the whole queue, so with a long one a controller waits for more changes before the next. */
const REST_MS_PER_JOB = 0.1;
const LONGEST_REST_MS = 1000;
const LONG_QUEUE = 1000;

export class Loop {
  last?: Round;
  isDeciding = false;
  /** What made the last round fail, if anything did. */
  problem?: string;
  private readonly engine: Engine;
  private readonly wakeup: Wakeup;
  private troubles = 0;

  constructor(engine: Engine) {
    this.engine = engine;
    this.wakeup = new Wakeup(engine.context.clock);
  }

  wake(): void {
    this.wakeup.by();
    this.engine.scheduler.hurry();
  }

  /** A plan has ended well, or an action has not. */
  noteOutcome(isGood: boolean): void {
    if (isGood) return void (this.troubles = 0);
    const delayMs = this.troubles++ === 0 ? 0 : Math.min(LONGEST_RETRY_MS, 250 * 2 ** this.troubles);
    this.wakeup.by(this.engine.context.clock.nowMs() + delayMs);
  }

  /** Runs rounds until the signal is aborted. */
  async run(stop: AbortSignal): Promise<void> {
    const { context } = this.engine;
    stop.addEventListener('abort', () => this.wake());
    for (let isRepeat = false; !stop.aborted;) {
      try {
        isRepeat = (await this.round(stop, isRepeat)) === 'again';
        context.alarms.set('loop', (this.problem = undefined));
      } catch (error) {
        this.fail(error, 'a round failed');
        this.wakeup.reset(context.clock.nowMs() + RETRY_MS);
        isRepeat = false;
      }
      this.isDeciding = false;
      if (!isRepeat) await this.rest(stop);
    }
  }

  /** What follows from each reading, whatever is being decided meanwhile. */
  readonly onReading = (observation: Observation | undefined, backend: Backend): void => {
    const { context, dispatcher, restored, fencer } = this.engine;
    try {
      dispatcher.confirm(observation);
      if (observation && restored.isAwaited) restored.raiseAlarm();
      else if (observation) {
        this.takeIn(observation, backend);
        fencer.review(observation);
      }
      dispatcher.dispatch();
      context.state.retry();
      if (observation) context.events.emit('observation', observation);
    } catch (error) {
      this.fail(error, 'an observation could not be handled');
    }
  };

  private takeIn(observation: Observation, backend: Backend): void {
    const { observer, table, tracker, lostVms, approval, backoff, repairs, protection, restarts } = this.engine;
    const busy = table.vmsUnderWay();
    const changes: VmChange[] = [];
    const hosts = observer.hosts.update(observation, backend);
    observer.vms.update(
      observation,
      (vm) => busy.has(vm),
      (change) => {
        changes.push(change);
        protection.noteChange(change, observation);
        if (change.kind === 'finished') tracker.noteFinished(change.vm);
      },
    );
    table.noteForeignMigrations(observation, (vm) => busy.has(vm));
    lostVms.review(observation, changes, (vm) => tracker.jobOf(vm) !== undefined);
    restarts.takeIn(observation, changes);
    for (const { name, state } of hosts) if (state === 'online') backoff.forgetHost(name);
    if (hosts.some(({ state }) => state === 'online') || changes.some(({ kind }) => kind === 'lost')) repairs.ask();
    repairs.noteBusy(() => [...busy, ...table.foreignSteps(true).map(({ step }) => vmOf(step))]);
    const seesHalfDone = raiseVmAlarms(this.engine, observation, busy);
    if (this.engine.repairsUnasked) repairs.review(seesHalfDone);
    if (hosts.length + changes.length === 0) return;

    const touched = new Set([...hosts.map(({ name }) => name), ...changes.map(({ to }) => to)]);
    const isTouched = (name: string): boolean => touched.has(name) || changes.some(({ vm }) => vm === name);
    approval.withdrawWhere((plan) => [...plan.hosts, ...plan.vms].some(isTouched), 'the cluster has changed');
    this.engine.noteRoomFreed();
    this.wake();
  }

  private async round(stop: AbortSignal, isRepeat: boolean): Promise<Decided['outcome'] | 'blind'> {
    const { context, observer, authority, restored, submitted, scheduler, drains, checkpoints, queue, builder } =
      this.engine;
    const startedAtMs = context.clock.nowMs();
    this.isDeciding = true;
    this.engine.rules.forgetLapsedMode();
    await authority.update();
    const observation = (await observer.refresh()) && observer.latest;
    const nowMs = context.clock.nowMs();
    const isActive = observation && context.setup().policy && !restored.isAwaited;
    const wallTimeAtMs = isActive ? submitted.enforceWallTimes() : Infinity;
    if (isActive) scheduler.enrol(observation);
    // All that has asked for a round so far is seen by this one.
    this.wakeup.reset();
    const intervalAtMs = nowMs + context.settings().intervalSeconds * 1000;
    const isHindered = !observation || authority.problem !== undefined || context.state.problem !== undefined;
    if (!isActive || isHindered) {
      this.wakeup.by(isHindered ? Math.min(intervalAtMs, nowMs + RETRY_MS) : intervalAtMs);
      if (!observation) this.conclude({ startedAtMs, outcome: 'blind', unmet: [], jobs: [] });
      return 'blind';
    }

    // Taking a long queue in holds the thread for a while, and so does what follows. Requests are served in between.
    if (context.state.table('jobs').size > LONG_QUEUE) await sleep(context.clock, 1);
    // Protected VMs have the first claim to room.
    await this.engine.restarts.review();
    void drains.review();
    const { outcome, dueAtMs, ...decided } = await scheduler.decide(stop, !isRepeat);
    const checkpointAtMs =
      this.engine.mayBegin() && context.mode() !== 'observe' ? checkpoints.review(observer.latest!) : Infinity;
    queue.settle(decided.jobs, decided.whyWaiting);
    this.engine.provisioning.clearAway();
    const exists = (vm: string): boolean => observation.vms.has(vm) || this.engine.tracker.jobOf(vm) !== undefined;
    this.engine.backoff.prune(nowMs, drains.sinceMs, exists);
    raiseJobAlarms(this.engine, decided);
    this.wakeup.by(Math.min(intervalAtMs, dueAtMs, wallTimeAtMs, checkpointAtMs, this.engine.restarts.dueAtMs));
    if (outcome !== 'again')
      this.conclude({
        startedAtMs,
        outcome,
        observed: observation.cluster,
        unmet: builder.unresolvedViolations,
        ...decided,
      });
    return outcome;
  }

  private conclude(decided: Omit<Round, 'alarms' | 'notLent'>): void {
    const { log, events, alarms } = this.engine.context;
    const round = { ...decided, alarms: alarms.list(), notLent: new Map(this.engine.builder.lender.reasons) };
    const summary = round.shortfall?.explanation.summary;
    if (summary !== undefined && summary !== this.last?.shortfall?.explanation.summary)
      log.warn({ reason: summary }, 'the goal cannot be met in full');
    const { policyFault } = round;
    if (policyFault && policyFault.message !== this.last?.policyFault?.message)
      log.error({ kind: policyFault.kind }, policyFault.message);
    events.emit('round', (this.last = round));
  }

  private async rest(stop: AbortSignal): Promise<void> {
    const { clock, state } = this.engine.context;
    const restMs = Math.min(LONGEST_REST_MS, state.table('jobs').size * REST_MS_PER_JOB);
    if (restMs > 0) await sleep(clock, restMs, stop);
    if (!stop.aborted) await this.wakeup.pause();
  }

  private fail(error: unknown, what: string): void {
    const { context, options } = this.engine;
    if (this.problem !== messageOf(error)) context.log.error({ err: error }, what);
    context.alarms.set('loop', `${what}: ${(this.problem = messageOf(error))}`);
    options.onError?.(error);
  }
}
