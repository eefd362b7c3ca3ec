import { deserialize, serialize } from 'node:v8';
import { messageOf, sleep, withDeadline } from '../controller/clock.ts';
import { Controller } from '../controller/controller.ts';
import type { Proposal } from '../controller/deliberation.ts';
import type { LoopMemory, Round } from '../controller/round.ts';
import { DEFAULT_DURATIONS, estimateSeconds } from '../core/durations.ts';
import { DEFAULT_LOOP_SETTINGS } from '../core/loop-settings.ts';
import type { Operation } from '../plugin/backend/driver.ts';
import { Refusal, type Setup } from './context.ts';
import { durationKindOf, measure } from './durations.ts';
import type { Leader } from './leader.ts';
import { recover } from './recovery.ts';
import type { StatusView } from './views.ts';

const RETRY_MS = 2000;
const WATCH_MS = 1000;
const POLICY_STATE_MS = 60_000;
const REPAIR = { deadlineMs: 120_000, graceMs: 5000 };
/** A round reads the whole queue, so with a long one it waits for more changes before it runs again. */
const REST_MS_PER_JOB = 0.1;
const LONGEST_REST_MS = 1000;

export interface LoopHooks {
  /** Called between rounds, when the set-up in use may change. Resolves to the one to use. */
  readonly adopt: () => Promise<Setup>;
  readonly onRound: (round: Round) => void;
}

/** Runs the control loop for a leader: recovery first, then rounds, with what each one learnt stored after it. */
export class Loop {
  last?: Pick<Round, 'unmet' | 'shortfall' | 'policyFault' | 'alarms' | 'notLent'>;
  /** What made the last round fail, if anything did. */
  problem?: string;
  private phase: 'recovering' | 'idle' | 'deciding' = 'recovering';
  private readonly leader: Leader;
  private readonly hooks: LoopHooks;
  private running?: { readonly controller: Controller; readonly setup: Setup };
  private round = new AbortController();
  private alarm = new AbortController();
  private ownerUse: LoopMemory['ownerUse'];
  private policyStoredAtMs = -Infinity;

  constructor(leader: Leader, hooks: LoopHooks) {
    this.leader = leader;
    this.hooks = hooks;
  }

  get activity(): StatusView['activity'] {
    const state = this.leader.plans.current?.record.state;
    return state === 'executing' ? state : state === 'pending' ? 'awaitingApproval' : this.phase;
  }

  wake(): void {
    this.alarm.abort(null);
  }

  fence(host: string): void {
    const { context } = this.leader;
    if (context.mode() === 'observe') throw new Refusal(409, 'the mode is observe');
    if (!this.running) throw new Refusal(503, 'the loop is not running yet');
    this.running.controller.fence(host);
    context.wake(`${host} is to be fenced`);
  }

  /** Ends the present round early: no further action starts, and those under way end. */
  interrupt(why: string): void {
    this.round.abort(why);
    this.wake();
  }

  /** Resolves once the signal is aborted and no operation is under way. */
  async run(stop: AbortSignal): Promise<void> {
    const { clock, state, log } = this.leader.context;
    const onStop = (): void => this.interrupt('the controller is stopping');
    stop.addEventListener('abort', onStop);
    const watching = this.watch(stop);
    while (!stop.aborted) {
      this.round = new AbortController();
      this.alarm = new AbortController();
      let nextAtMs: number;
      try {
        nextAtMs = await this.step(this.round.signal);
        this.problem = undefined;
      } catch (error) {
        // Whatever went wrong, the way back is the one taken after a crash.
        this.running = this.leader.plans.current = undefined;
        if (this.round.signal.aborted && error === this.round.signal.reason) continue;
        if (this.problem !== messageOf(error) && !stop.aborted) log.error({ err: error }, 'a round failed');
        this.problem = messageOf(error);
        await sleep(clock, RETRY_MS, stop);
        continue;
      }
      await sleep(clock, Math.min(LONGEST_REST_MS, state.table('jobs').size * REST_MS_PER_JOB), stop);
      await sleep(clock, Math.min(nextAtMs - clock.nowMs(), 2 ** 30), this.alarm.signal);
    }
    stop.removeEventListener('abort', onStop);
    await watching;
    await this.storePolicyState().catch(() => {});
  }

  /** Returns when the next step is due. */
  private async step(signal: AbortSignal): Promise<number> {
    const { context, authority, approval, plans, sight, provisioning, arrays } = this.leader;
    if (this.running && this.running.setup !== context.setup()) {
      await this.storePolicyState();
      this.running = undefined;
    }
    const setup = await this.hooks.adopt();
    await this.leader.rules.forgetLapsedMode();
    await authority.update();
    if (authority.problem !== undefined) return context.clock.nowMs() + RETRY_MS;
    if (plans.current && context.mode() !== 'observe')
      await plans.close({ state: 'stale', message: 'the mode changed' });

    if (!this.running) {
      this.phase = 'recovering';
      this.running = { controller: await this.takeOver(setup, signal), setup };
    } else if (sight.latest?.cluster.vms.some((vm) => vm.frozen !== undefined || vm.migratingTo !== undefined))
      await this.repair();

    this.phase = 'deciding';
    approval.whyNot = undefined;
    await arrays.queueTasks();
    const round = await this.running.controller.round(signal);
    await this.settle(round, this.running.controller);
    if (authority.mayAct) await provisioning.clearAway();
    this.phase = 'idle';
    this.hooks.onRound(round);
    return round.nextAtMs;
  }

  private async takeOver(setup: Setup, signal: AbortSignal): Promise<Controller> {
    const { context, sight, journal, plans, approval, runs, rules, provisioning } = this.leader;
    const { clock, state, planner } = context;
    if (plans.current) await plans.close({ state: 'stale', message: 'the configuration was reloaded' });
    approval.interrupted = await recover({ context, sight, journal, plans, repair: () => this.repair() }, signal);
    await runs.reconcile(sight.latest!);
    const kept = state.single('policy');
    const policyState: unknown =
      kept?.name === setup.policy.name ? deserialize(Buffer.from(kept.state, 'base64')) : undefined;
    const controller: Controller = new Controller({
      clock,
      monitor: sight,
      driver: provisioning,
      checkpointer: provisioning.checkpointer(),
      mayDo: (upkeep) => context.mode() === 'auto' || (upkeep === 'checkpoint' && context.mode() === 'recommend'),
      queue: runs,
      hooks: journal,
      policy: setup.policy,
      settings: setup.loop,
      planner: (cluster, goal, options) =>
        planner(cluster, goal, options.work ? options : { timeLimitMs: setup.timeLimitMs, ...options }),
      operatorGoal: () => ({ rules: rules.list().map(({ rule }) => rule) }),
      approve: async (proposal: Proposal, round) => {
        await runs.remember(controller.memory().jobs ?? []);
        return (await approval.consider(proposal, round!)) && 'fresh';
      },
      onEvent: (event) => plans.current && plans.note(event),
      deadlineMs: (operation, estimate) => this.deadlineMs(operation, estimate),
      memory: {
        jobs: runs.recall(sight.latest!),
        leftPaused: state.single('leftPaused'),
        fenced: state.single('fenced'),
        ownerUse: this.ownerUse,
        policyState,
      },
    });
    return controller;
  }

  /** Estimates that were learnt from idle VMs must not cut short an action on a busy one. */
  private deadlineMs(operation: Operation, estimate: number): number {
    const vm = 'to' in operation ? this.leader.plans.current?.vms.get(operation.vm) : undefined;
    const usual =
      vm && 'to' in operation ? estimateSeconds(DEFAULT_DURATIONS[durationKindOf(operation)], vm.memoryMiB) : 0;
    return (120 + 5 * Math.max(estimate, usual, operation.kind === 'stop' ? DEFAULT_DURATIONS.stop.seconds : 0)) * 1000;
  }

  private async repair(): Promise<void> {
    const { context, authority } = this.leader;
    const backend = context.backend();
    if (!backend.recover || !authority.mayAct) return;
    authority.guard();
    const attempt = await withDeadline(context.clock, REPAIR, ({ signal }) => backend.recover!(signal));
    if (!attempt.ok) return context.log.warn({ reason: attempt.message }, 'half-done operations could not be repaired');
    for (const { vm, result, message } of attempt.value)
      if (result !== 'pending') context.log.warn({ vm, result }, message);
  }

  private async settle(round: Round, controller: Controller): Promise<void> {
    const { context, plans, runs, approval, journal } = this.leader;
    const { state, log } = context;
    const { unmet, shortfall, policyFault, execution, alarms, notLent } = round;
    if (policyFault && policyFault.message !== this.last?.policyFault?.message)
      log.error({ kind: policyFault.kind }, policyFault.message);
    if (shortfall && shortfall.explanation.summary !== this.last?.shortfall?.explanation.summary) {
      log.warn({ reason: shortfall.explanation.summary }, 'the goal cannot be met in full');
    }
    for (const { kind, message } of alarms)
      if (!this.last?.alarms.some((known) => known.message === message)) log.warn({ kind }, message);
    const decided = round.outcome === 'upkeep' ? this.last : { shortfall, policyFault };
    this.last = { ...decided, unmet, alarms, notLent };
    if (round.outcome === 'blind') this.leader.sight.problem = round.error;

    const memory = controller.memory();
    this.ownerUse = memory.ownerUse;
    const writes = [runs.settle(round, memory.jobs ?? [], approval.whyNot)];
    for (const key of ['leftPaused', 'fenced'] as const)
      if (String(memory[key]) !== String(state.single(key) ?? []))
        writes.push(state.commit(['singles', key, memory[key]]));
    if (execution) {
      writes.push(
        state.commitEach(measure(state.table('durations'), execution.results, plans.current!.vms)),
        plans.conclude(execution),
      );
    } else if (plans.current && round.outcome === 'idle')
      writes.push(plans.close({ state: 'stale', message: 'there is nothing to do any more' }));
    writes.push(journal.clear());
    if (context.clock.nowMs() >= this.policyStoredAtMs + POLICY_STATE_MS) writes.push(this.storePolicyState());
    await Promise.all(writes);
    approval.interrupted = new Map([...approval.interrupted].filter(([job]) => state.table('runs').get(job)?.heading));
    context.emit({ type: 'jobs', data: {} });
  }

  private async storePolicyState(): Promise<void> {
    const { state, clock } = this.leader.context;
    const policyState = this.running?.controller.memory().policyState;
    if (policyState === undefined) return;
    const kept = { name: this.running!.setup.policy.name, state: serialize(policyState).toString('base64') };
    this.policyStoredAtMs = clock.nowMs();
    if (kept.state !== state.single('policy')?.state) await state.commit(['singles', 'policy', kept]);
  }

  /** What cannot wait for a round that is held up by an approval or a long action. */
  private async watch(stop: AbortSignal): Promise<void> {
    const { context, sight, runs, approval } = this.leader;
    const { clock, state } = context;
    let lookedAtMs = -Infinity;
    while (!stop.aborted) {
      const intervalMs = (context.setup().loop.intervalSeconds ?? DEFAULT_LOOP_SETTINGS.intervalSeconds) * 1000;
      await sleep(clock, WATCH_MS, stop);
      const isHeldUp = this.activity !== 'idle' || this.leader.authority.problem !== undefined;
      if (!stop.aborted && isHeldUp && clock.nowMs() >= Math.max(lookedAtMs, sight.latest?.atMs ?? 0) + intervalMs) {
        lookedAtMs = clock.nowMs();
        const seen = await sight.look();
        if (seen) await approval.review(seen);
      }
      // A write that fails raises the store's alarm, and one that succeeds ends it.
      const probe =
        state.problem === undefined ? undefined : state.commit(['singles', 'version', state.single('version')]);
      await Promise.allSettled([probe, runs.enforceWallTimes()]);
    }
  }
}
