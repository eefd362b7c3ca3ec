import { setTimeout as delay } from 'node:timers/promises';
import type { Cluster } from '../../../core/cluster.ts';
import type { Repair } from '../../../plugin/backend/backend.ts';
import { placesOf } from '../../../plugin/backend/preconditions.ts';
import { isKnownRule } from '../../../rules/catalogue.ts';
import { compile } from '../../../rules/compile.ts';
import type { ClusterAnswer, Command, CommandAnswer } from '../../../service/http/command-routes.ts';
import type { NoticeView, PlanDetailView, StatusView } from '../../../service/views/schemas.ts';
import { CommandFailure, EXIT } from '../../exit.ts';
import { failureText, planText } from '../plan/plan-text.ts';
import { at, type Caller, Refused } from '../service/client.ts';
import { type Connection, withEngine } from './connection.ts';
import type { ActingFlags } from './options.ts';
import { Prompt } from './prompt.ts';
import { locationLines, note, print, progressPrinter, unreachableLines } from './report.ts';
import { realClock, sleep } from '../../../controller/clock.ts';

const MOST_PLANS = 10;
const POLL_MS = 150;
const WAIT_MS = 1000;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** The last that the engine said of a command. */
export interface Reached extends Pick<CommandAnswer, 'staying' | 'leavesFrozen'> {
  /** Why the goal is met only in part, if it is. */
  readonly shortfall?: CommandFailure;
  readonly hasActions: boolean;
}

export interface ReachHooks {
  /** Called with each plan that is about to be carried out. */
  readonly onApproved?: (answer: CommandAnswer) => unknown;
  readonly onEnded?: (plan: PlanDetailView) => void;
  /** Called when there is nothing left to do. If it resolves to true, the engine is asked once more. */
  readonly onSettled?: () => Promise<boolean>;
}

const isConflict = (error: unknown): boolean => error instanceof Refused && error.httpStatus === 409;

/** One command that may change a cluster. It shows the engine's plans, asks, and reports; the engine does the rest. */
export class Session {
  readonly connection: Connection;
  readonly engine: Caller;
  readonly #flags: ActingFlags;
  readonly #stop = new AbortController();
  readonly #cancel = new AbortController();
  readonly #prompt = new Prompt();
  readonly #noted = new Set<string>();
  #hasActed = false;
  #hasOfferedRepair = false;
  #isDeclined = false;

  private constructor(connection: Connection, flags: ActingFlags) {
    this.connection = connection;
    this.engine = connection.engine;
    this.#flags = flags;
  }

  /** If `work` fails after acting, says where every VM is. */
  static run(command: string, flags: ActingFlags, work: (session: Session) => Promise<void>): Promise<void> {
    return withEngine(command, flags, !flags['dry-run'], async (connection) => {
      const session = new Session(connection, flags);
      const onSignal = (): void => session.#interrupt();
      for (const signal of SIGNALS) process.on(signal, onSignal);
      try {
        await session.#checkClaim();
        await work(session);
      } catch (error) {
        const seen = session.#hasActed && (await session.engine.call<ClusterAnswer>('GET', '/cluster').catch(() => {}));
        if (seen) print('', ...locationLines(seen.cluster));
        throw error;
      } finally {
        for (const signal of SIGNALS) process.off(signal, onSignal);
        session.#prompt.close();
      }
    });
  }

  /** Aborted by Ctrl-C. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Aborted by a second Ctrl-C. */
  get cancelled(): AbortSignal {
    return this.#cancel.signal;
  }

  /** True once the operator has interrupted the command, or has not said yes. */
  get isCalledOff(): boolean {
    return this.signal.aborted || this.#isDeclined;
  }

  throwIfStopped(): void {
    if (this.signal.aborted) throw new CommandFailure('stopped: interrupted');
  }

  noteOnce(line: string): void {
    if (!this.#noted.has(line)) note(line);
    this.#noted.add(line);
  }

  async observe(): Promise<Cluster> {
    const { cluster } = await this.engine.call<ClusterAnswer>('GET', '/cluster', { isSlow: true });
    this.throwIfStopped();
    for (const line of unreachableLines(cluster)) this.noteOnce(line);
    return cluster;
  }

  /** Returns only on a yes. */
  async confirm(question: string): Promise<void> {
    const answer = this.#flags.yes || (await this.#prompt.ask(question, this.signal));
    this.throwIfStopped();
    if (answer) return;
    this.#isDeclined = true;
    const outcome = this.#hasActed ? 'nothing more was changed' : 'nothing was changed';
    throw new CommandFailure(
      answer === false ? `${outcome}.` : `${outcome}: there was no answer. To go ahead without one, add --yes.`,
    );
  }

  /** Has the engine plan the command, carry that out once the operator agrees, and plan again after any failure. */
  async reach(command: Command, { onApproved, onEnded, onSettled }: ReachHooks = {}): Promise<Reached> {
    await this.#offerRepair();
    let sinceMs: number | undefined;
    const atStake = new Set<string>();
    for (let plans = 0; plans < MOST_PLANS;) {
      const answer = await this.#propose({ ...command, sinceMs });
      const { planId, underWay, staying, leavesFrozen } = answer;
      const reached = {
        staying,
        leavesFrozen,
        shortfall: shortfallOf(answer),
        hasActions: Boolean(answer.result.plan?.actions.length),
      };
      sinceMs = answer.sinceMs;
      // A VM may also die while a plan waits for its yes, and the next plan then has no need to move it.
      if (atStake.size > 0) await this.#checkForLosses(atStake, sinceMs);
      if (!answer.result.plan) throw reached.shortfall!;
      if (this.#flags['dry-run']) return reached;
      for (const vm of vmsAtStake(command, answer)) atStake.add(vm);
      if (planId === undefined) {
        for (const operation of underWay) this.noteOnce(`Waiting for what is under way already: ${operation}.`);
        if (underWay.length > 0) await delay(WAIT_MS);
        else if (!(await onSettled?.())) return reached;
        continue;
      }
      plans++;
      if (!(await this.#approve(planId))) {
        note('The cluster has changed since that plan was made. Planning again.');
        continue;
      }
      await onApproved?.(answer);
      const ended = await this.#follow(planId);
      const { state, actions } = ended;
      onEnded?.(ended);
      await this.#checkForLosses(
        atStake,
        sinceMs,
        actions.map(({ vm }) => vm),
      );
      if (state === 'done' && !command.drain) return reached;
      if (state === 'done') continue;
      this.throwIfStopped();
      if (state !== 'failed' && state !== 'interrupted') throw await this.#stoppedElsewhere(planId);
      await this.#repair();
      note('Planning again, from where the VMs are now.');
    }
    throw new CommandFailure(`gave up after ${MOST_PLANS} plans.`);
  }

  #interrupt(): void {
    if (this.signal.aborted) {
      note('Cancelling the migrations under way. Their VMs go on running where they were.');
      return this.#cancel.abort();
    }
    note('Interrupted: nothing new is started, and what is under way goes on. Interrupt again to cancel migrations.');
    this.#stop.abort();
  }

  async #checkClaim(): Promise<void> {
    if (this.#flags['dry-run']) return;
    // Reading the cluster waits for the engine's first round, which claims the hosts.
    await this.engine.call('GET', '/cluster', { isSlow: true });
    const claim = (await this.engine.call<StatusView>('GET', '/status')).alarms.find(({ kind }) => kind === 'claim');
    if (claim) throw new CommandFailure(`nothing was changed: ${claim.message}`);
  }

  async #propose(command: Command): Promise<CommandAnswer> {
    const flags = this.#flags;
    const body = {
      ...command,
      bestEffort: flags['best-effort'],
      dryRun: flags['dry-run'],
      timeLimitMs: flags['time-limit'],
      deadlineMs: flags.deadline,
    };
    const answer = await this.engine
      .call<CommandAnswer>('POST', '/commands', { body, signal: this.signal, isSlow: true })
      .finally(() => this.throwIfStopped());
    const { cluster, goal, result, staying } = answer;
    const onIgnored = (what: string): void => this.noteOnce(`A rule names the ${what}, which the cluster lacks.`);
    const problem = compile(cluster, { ...goal, rules: goal.rules?.filter(isKnownRule) }, 'cost', {
      live: true,
      onIgnored,
    });
    const hasActions = Boolean(result.plan?.actions.length);
    if (result.plan && (hasActions || command.wishes)) console.log(planText(problem, result.plan));
    if (result.plan && (hasActions || flags['dry-run']))
      for (const [vm, reason] of staying) print(`${vm} is left running: ${reason}`);
    return answer;
  }

  /** False if the plan went stale while the operator read it. */
  async #approve(planId: number): Promise<boolean> {
    try {
      await this.confirm('Carry out this plan?');
    } catch (error) {
      await this.engine.call('POST', at`/plans/${planId}/reject`).catch(() => {});
      throw error;
    }
    try {
      await this.engine.call('POST', at`/plans/${planId}/approve`, { isSlow: true });
    } catch (error) {
      if (!isConflict(error)) throw error;
      // Another operator may have been quicker.
      const { state, startedAt } = await this.engine.call<PlanDetailView>('GET', at`/plans/${planId}`);
      if (state === 'rejected') throw await this.#stoppedElsewhere(planId);
      if (startedAt === undefined) return false;
    }
    return (this.#hasActed = true);
  }

  async #follow(planId: number): Promise<PlanDetailView> {
    const show = progressPrinter();
    let interruptions = 0;
    // An interruption ends the pause, so that no action starts after the operator was told that none would.
    const pause = (): Promise<void> => sleep(realClock(), POLL_MS, [this.signal, this.cancelled].at(interruptions));
    for (; ; await pause()) {
      const asked = Number(this.signal.aborted) + Number(this.cancelled.aborted);
      if (asked > interruptions) {
        const body = { cancel: this.cancelled.aborted };
        await this.engine.call('POST', at`/plans/${planId}/abort`, { body }).catch((error: unknown) => {
          if (!isConflict(error)) throw error;
        });
        interruptions = asked;
      }
      const plan = await this.engine.call<PlanDetailView>('GET', at`/plans/${planId}`);
      show(plan);
      if (plan.endedAt !== undefined) return plan;
    }
  }

  async #stoppedElsewhere(planId: number): Promise<CommandFailure> {
    const { state, message, decidedBy } = await this.engine.call<PlanDetailView>('GET', at`/plans/${planId}`);
    return new CommandFailure(
      `plan ${planId} was ${state}${message === undefined ? ` by ${decidedBy}` : `: ${message}`}`,
    );
  }

  async #noticesSince(timeMs: number): Promise<NoticeView[]> {
    const notices = await this.engine.call<NoticeView[]>('GET', '/history?limit=1000');
    return notices.filter((notice) => Date.parse(notice.at) >= Math.floor(timeMs)).reverse();
  }

  /** A VM that died as it was moved has left its host, but nobody would call that done. */
  async #checkForLosses(
    atStake: ReadonlySet<string>,
    sinceMs: number,
    vms: readonly (string | undefined)[] = [],
  ): Promise<void> {
    const { cluster } = await this.engine.call<ClusterAnswer>('GET', '/cluster', { isSlow: true });
    const notices = await this.#noticesSince(sinceMs);
    for (const { kind, message } of notices)
      if (kind === 'repair') this.noteOnce(`${message[0].toUpperCase()}${message.slice(1)}`);
    const running = new Set(cluster.vms.filter(({ state }) => state === 'running').map(({ name }) => name));
    const lost = notices.filter(({ kind, vm }) => kind === 'lost' && atStake.has(vm!));
    const fateOf = ({ vm, message }: NoticeView): string =>
      `${message}, and ${running.has(vm!) ? 'has been started again' : 'is not running'}.`;
    if (lost.length > 0) throw new CommandFailure(lost.map(fateOf).join('\n'));
    const { alarms } = await this.engine.call<StatusView>('GET', '/status');
    const paused = cluster.vms.filter((vm) => vm.paused && vms.includes(vm.name)).map(({ name }) => name);
    if (paused.length > 0 && alarms.some(({ kind }) => kind === 'paused'))
      throw new CommandFailure(`could not unpause ${paused.join(', ')}. Do that by hand.`);
  }

  /** A VM that a killed command left frozen would otherwise stand in the way of every plan. A controller sees to that itself. */
  async #offerRepair(): Promise<void> {
    if (this.#flags['dry-run'] || this.#hasOfferedRepair || this.connection.controller?.client === this.engine) return;
    this.#hasOfferedRepair = true;
    if (!this.#flags.yes) {
      const { hosts, vms } = await this.observe();
      const silent = new Set(hosts.filter(({ state }) => state !== 'online').map(({ name }) => name));
      const frozen = vms.filter(({ frozen: why, host }) => why !== undefined && !silent.has(host!));
      for (const vm of frozen) note(`${vm.name} is left alone: ${vm.frozen}`);
      const question = 'Finish or undo what an earlier command left half done, if anything?';
      if (frozen.length === 0 || !(await this.#prompt.ask(question, this.signal))) return;
    }
    await this.#repair();
  }

  async #repair(): Promise<void> {
    for (const { vm, result, message } of await this.engine.call<Repair[]>('POST', '/repairs', { isSlow: true }))
      this.noteOnce(`What was left to do for ${vm} is ${result}: ${message}`);
  }
}

/** The VMs that a plan starts, and those that run on the hosts that it works on, which an arrival's memory can kill too. */
function vmsAtStake({ drain }: Command, { cluster, result }: CommandAnswer): string[] {
  const actions = result.plan!.actions.filter((action) => 'vm' in action);
  const hosts = new Set([...(drain?.hosts ?? []), ...actions.flatMap(placesOf)]);
  const running = cluster.vms.filter((vm) => vm.state === 'running' && vm.frozen === undefined && hosts.has(vm.host!));
  const resumed = actions.filter(({ kind }) => kind === 'resume' || kind === 'start');
  return [...running.map(({ name }) => name), ...resumed.map(({ vm }) => vm)];
}

function shortfallOf({ result, isAfterFailures }: CommandAnswer): CommandFailure | undefined {
  if (result.outcome === 'planned') return undefined;
  const text = failureText(result.outcome, result.explanation);
  return isAfterFailures
    ? new CommandFailure(`after the failures above, ${text}`)
    : new CommandFailure(text, EXIT[result.outcome]);
}
