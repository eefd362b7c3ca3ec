import type { Cluster, VmState } from '../core/cluster.ts';
import { DEFAULT_LOOP_SETTINGS, type LoopSettings } from '../core/loop-settings.ts';
import type { ActionGraph } from '../core/plan.ts';
import { plan } from '../planner/plan.ts';
import type { Decision } from '../plugin/policy/policy.ts';
import { whyNeverFits } from './admission.ts';
import { Assessor, unreachableHosts } from './assessor.ts';
import { Checkpoints } from './checkpoints.ts';
import { type Clock, messageOf, realClock } from './clock.ts';
import { type Decider, deciderOf } from './decider.ts';
import { type Conclusion, deliberate, type Planner, type Proposal } from './deliberation.ts';
import type { Execution } from './execution.ts';
import { execute } from './executor.ts';
import { Fencer } from './fencer.ts';
import { JobLedger } from './job-ledger.ts';
import { observeWithDeadline } from './observer.ts';
import { Operator } from './operator.ts';
import type { QueuedJob } from './queue.ts';
import type { ControllerOptions, LoopMemory, PolicyFault, Round } from './round.ts';
import type { Situation } from './situation.ts';
import { premisesOf } from './staleness.ts';
import { faultIn } from './vetting.ts';

/** After a failure the loop replans at once. If trouble goes on, the pause doubles from a second up to this. */
const LONGEST_RETRY_MS = 60_000;
/** A policy that asks to be woken at once, again and again, must still let time pass. */
const SHORTEST_WAKE_MS = 1000;

/** The control loop. Events only wake it: each round reads everything anew. */
export class Controller {
  private readonly options: ControllerOptions;
  private readonly settings: LoopSettings;
  private readonly clock: Clock;
  private readonly decider: Decider;
  private readonly planner: Planner;
  private readonly ledger: JobLedger;
  private readonly assessor: Assessor;
  private readonly fencer: Fencer;
  private readonly checkpoints?: Checkpoints;
  private readonly leftPaused: Set<string>;
  private policyState: unknown;
  private whyWaiting = (_job: string): string => 'it will be considered in the next round';
  /** Upkeep never takes two rounds in a row, so that it cannot keep the policy from deciding. */
  private didUpkeep = false;
  private troubledRounds = 0;
  /** A search for a better placement is dear, so it is made only after a switch and once in each rest period. */
  private thoroughAtMs = -Infinity;
  private woken = false;
  private endPause?: () => void;

  constructor(options: ControllerOptions) {
    this.clock = options.clock ?? realClock();
    this.options = { ...options, clock: this.clock };
    this.settings = { ...DEFAULT_LOOP_SETTINGS, ...options.settings };
    this.decider = deciderOf(options.policy);
    this.planner = options.planner ?? plan;
    this.ledger = new JobLedger(options.memory?.jobs);
    this.assessor = new Assessor(this.ledger, this.settings, options);
    this.fencer = new Fencer(this.settings.fencing, options.memory?.fenced);
    const { checkpointer } = options;
    this.checkpoints =
      checkpointer && new Checkpoints({ checkpointer, clock: this.clock, execute: (graph) => this.execute(graph) });
    this.leftPaused = new Set(options.memory?.leftPaused);
    this.policyState = options.memory?.policyState;
  }

  memory(): LoopMemory {
    return {
      jobs: this.ledger.memory(),
      leftPaused: [...this.leftPaused],
      fenced: [...this.fencer.fenced],
      ownerUse: [...this.assessor.lender.use],
      policyState: this.policyState,
    };
  }

  /** Has a coming round fence the host, if it is still unreachable. */
  fence(host: string): void {
    this.fencer.request(host);
    this.wake();
  }

  /** Asks `run` for a round as soon as the present one has ended. */
  wake(): void {
    this.woken = true;
    this.endPause?.();
  }

  /** Runs rounds until the signal is aborted, and resolves once no operation is under way. */
  async run(signal: AbortSignal, onRound?: (round: Round) => void | Promise<void>): Promise<void> {
    const wake = (): void => this.wake();
    signal.addEventListener('abort', wake);
    try {
      while (!signal.aborted) {
        this.woken = false;
        const round = await this.round(signal);
        await onRound?.(round);
        if (!this.woken) await this.pauseUntil(round.nextAtMs);
      }
    } finally {
      signal.removeEventListener('abort', wake);
    }
  }

  /** Observes, decides, plans and executes once. Call it again only when it has resolved. */
  async round(signal?: AbortSignal): Promise<Round> {
    const { clock, settings, ledger } = this;
    const startedAtMs = clock.nowMs();
    const reading = await observeWithDeadline(this.options.monitor, clock);
    if (!reading.ok) {
      const jobs = ledger.report(() => 'the cluster cannot be observed');
      const nextAtMs = this.nextAtMs(true, Infinity);
      return this.conclude({ startedAtMs, outcome: 'blind', error: reading.message, jobs, nextAtMs });
    }
    const observed = reading.value;
    const planner: Planner = (cluster, goal, options) => this.planner(cluster, goal, { signal, ...options });
    const queue = (await this.options.queue?.list()) ?? [];
    await this.admit(queue, observed, planner);
    if (this.leftPaused.size > 0) await this.unpauseLeftovers(observed);

    const assessment = this.assessor.assess(this.fencer.applyTo(observed), clock.nowMs(), this.leftPaused);
    const { situation, overloaded, dueAtMs, short } = assessment;
    this.didUpkeep = !this.didUpkeep && (await this.upkeep(observed, situation, signal));
    if (this.didUpkeep) {
      const jobs = ledger.report(this.whyWaiting, short);
      return this.conclude({ startedAtMs, outcome: 'upkeep', observed, jobs, nextAtMs: clock.nowMs() });
    }
    const premises = this.options.approve && premisesOf(observed, queue, this.options.operatorGoal?.());
    const { decision, fault } = await this.consult(situation);
    const thorough = startedAtMs >= this.thoroughAtMs;
    if (thorough) this.thoroughAtMs = startedAtMs + settings.restSeconds * 1000;
    const { minGainRatio } = settings;
    const conclusion = await deliberate(situation, decision, { planner, overloaded, thorough, minGainRatio });
    const { proposal, shortfall } = conclusion;
    this.assessor.standing = conclusion.standing;

    let outcome: Round['outcome'] = proposal ? 'executed' : 'idle';
    if (proposal && premises) outcome = await this.seekApproval(proposal, premises, signal);
    const execution = proposal && outcome === 'executed' ? await this.carryOut(proposal, signal) : undefined;

    const troubled = outcome === 'stale' || this.leftPaused.size > 0 || (execution?.status ?? 'done') !== 'done';
    // A job that was stopped to restart can now be started.
    const isRestartDue = execution?.status === 'done' && [...situation.duties.values()].includes('waiting');
    const wakeInMs = isRestartDue ? 0 : (decision.wakeInSeconds ?? Infinity) * 1000;
    const wakeAtMs = situation.nowSeconds * 1000 + Math.max(SHORTEST_WAKE_MS, wakeInMs);
    this.whyWaiting = (job) => {
      if (fault) return fault.message;
      if (proposal?.goal.jobs?.[job] === 'running' && !conclusion.blocked.has(job)) {
        return execution ? 'an action to start it failed, and it will be tried again' : `its plan was ${outcome}`;
      }
      const own = decision.reasons && Object.hasOwn(decision.reasons, job) ? decision.reasons[job] : undefined;
      return conclusion.blocked.get(job) ?? own ?? `policy ${this.decider.name} has not chosen it`;
    };
    return this.conclude({
      startedAtMs,
      outcome,
      observed,
      proposal,
      execution,
      policyFault: fault ?? this.blame(conclusion),
      shortfall,
      jobs: ledger.report(this.whyWaiting, short),
      nextAtMs: this.nextAtMs(troubled, Math.min(dueAtMs, wakeAtMs)),
    });
  }

  private async admit(queue: readonly QueuedJob[], observed: Cluster, planner: Planner): Promise<void> {
    const newcomers = this.ledger.enrol(queue);
    if (newcomers.length === 0) return;
    const live = new Set<string>();
    for (const vm of observed.vms) if (vm.state === 'running' || vm.state === 'sleeping') live.add(vm.name);
    for (const job of newcomers) {
      const refusal = job.vms.some((vm) => live.has(vm.name)) ? undefined : await whyNeverFits(observed, job, planner);
      if (refusal !== undefined) this.ledger.refuse(job.name, refusal);
    }
  }

  private async unpauseLeftovers(observed: Cluster): Promise<void> {
    const operator = new Operator(this.options);
    const unreachable = unreachableHosts(observed);
    const unpause = async (name: string): Promise<void> => {
      const vm = observed.vms.find((candidate) => candidate.name === name);
      if (unreachable.has(vm?.host) || vm?.frozen !== undefined) return;
      // One that is unpaused here stays listed until it is seen so, or this round would take it for paused by hand.
      if (vm?.state === 'running' && vm.paused) await operator.unpause(name, vm.host!);
      else this.leftPaused.delete(name);
    };
    await Promise.all([...this.leftPaused].map(unpause));
  }

  /** Fences hosts and sees to checkpoints. False if there was nothing to do. */
  private async upkeep(observed: Cluster, situation: Situation, signal?: AbortSignal): Promise<boolean> {
    const { mayDo = () => true } = this.options;
    if (signal?.aborted) return false;
    const hosts = this.fencer.due(observed, this.clock.nowMs(), mayDo('fence'));
    const work = hosts.map((host) => () => this.fencer.fence(host, new Operator(this.options)));
    if (work.length === 0 && this.checkpoints && mayDo('checkpoint'))
      work.push(...this.checkpoints.due(this.ledger.entries, situation));
    await Promise.all(work.map((begin) => begin()));
    return work.length > 0;
  }

  private conclude(round: Omit<Round, 'unmet' | 'alarms' | 'notLent'>): Round {
    const alarms = [
      ...this.fencer.alarms.map((message) => ({ kind: 'fencing' as const, message })),
      ...(this.checkpoints?.alarms ?? []).map((message) => ({ kind: 'checkpoint' as const, message })),
    ];
    return Object.assign(round, { unmet: this.assessor.standing, alarms, notLent: this.assessor.lender.reasons });
  }

  private async consult(situation: Situation): Promise<{ decision: Decision; fault?: PolicyFault }> {
    const { name } = this.decider;
    try {
      const timeoutSeconds = this.settings.policyTimeoutSeconds;
      const { decision, state } = await this.decider.ask({ situation, state: this.policyState, timeoutSeconds });
      this.policyState = state;
      const flaw = faultIn(decision, situation);
      if (flaw === undefined) return { decision: decision as Decision };
      return { decision: {}, fault: { kind: 'malformed', message: `policy ${name} returned a bad decision: ${flaw}` } };
    } catch (error) {
      return { decision: {}, fault: { kind: 'failed', message: `policy ${name} ${messageOf(error)}` } };
    }
  }

  private blame({ shortfall }: Conclusion): PolicyFault | undefined {
    if (shortfall?.outcome !== 'impossible' || !shortfall.policyAskedTooMuch) return undefined;
    const message = `policy ${this.decider.name} asks for the impossible: ${shortfall.explanation.summary}`;
    return { kind: 'impossible', message };
  }

  private async seekApproval(
    proposal: Proposal,
    before: ReturnType<typeof premisesOf>,
    signal?: AbortSignal,
  ): Promise<Round['outcome']> {
    const { approve, monitor, queue, operatorGoal } = this.options;
    const answer = await approve!(proposal, signal);
    if (answer !== true) return answer ? 'executed' : 'rejected';
    const reading = await observeWithDeadline(monitor, this.clock);
    if (!reading.ok) return 'stale';
    const now = premisesOf(reading.value, (await queue?.list()) ?? [], operatorGoal?.());
    return now(proposal) === before(proposal) ? 'executed' : 'stale';
  }

  /** A checkpoint's plans are executed too, with no `cluster`, since they start nothing. */
  private async execute(plan: ActionGraph, cluster?: Cluster, signal?: AbortSignal): Promise<Execution> {
    const execution = await execute(plan, { ...this.options, cluster, signal });
    const demands = new Map(cluster?.vms.map(({ name, cpu }) => [name, cpu]));
    for (const result of execution.results)
      this.assessor.record(result, 'vm' in result.action ? demands.get(result.action.vm) : undefined);
    for (const vm of execution.leftPaused) this.leftPaused.add(vm);
    return execution;
  }

  private async carryOut({ cluster, goal, plan }: Proposal, signal?: AbortSignal): Promise<Execution> {
    const execution = await this.execute(plan, cluster, signal);
    const jobs = new Map(cluster.vms.map(({ name, job }) => [name, job]));
    const switches = new Map<string, { reached: boolean; atMs: number }>();
    for (const { action, status, endedAtMs } of execution.results) {
      const job = 'vm' in action && action.kind !== 'migrate' ? jobs.get(action.vm) : undefined;
      if (job === undefined) continue;
      const { reached = true, atMs = endedAtMs } = switches.get(job) ?? {};
      switches.set(job, { reached: reached && status === 'done', atMs: Math.max(atMs, endedAtMs) });
    }
    const wanted: Readonly<Record<string, VmState>> = goal.jobs ?? {};
    for (const [job, { reached, atMs }] of switches) {
      if (Object.hasOwn(wanted, job)) this.ledger.noteSwitch(job, wanted[job], reached, atMs);
    }
    this.thoroughAtMs = -Infinity;
    return execution;
  }

  private nextAtMs(troubled: boolean, dueAtMs: number): number {
    this.troubledRounds = troubled ? this.troubledRounds + 1 : 0;
    const retryMs = this.troubledRounds === 1 ? 0 : Math.min(LONGEST_RETRY_MS, 250 * 2 ** this.troubledRounds);
    const pauseMs = Math.min(this.settings.intervalSeconds * 1000, troubled ? retryMs : Infinity);
    return Math.min(this.clock.nowMs() + pauseMs, dueAtMs);
  }

  private pauseUntil(timeMs: number): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => {
        cancel?.();
        this.endPause = undefined;
        resolve();
      };
      const cancel = timeMs < Infinity ? this.clock.after(Math.max(0, timeMs - this.clock.nowMs()), end) : undefined;
      this.endPause = end;
    });
  }
}
