import type { VmState } from '../../core/cluster.ts';
import type { Decision } from '../../plugin/policy/policy.ts';
import type { Context } from '../context.ts';
import type { Approval } from '../dispatch/approval.ts';
import type { FailureBackoff } from '../dispatch/backoff.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import { switchedJobOf, targetOf } from '../dispatch/operations.ts';
import type { FixedStep } from '../dispatch/projection.ts';
import type { OperationTable } from '../dispatch/table.ts';
import { whyNeverFits } from '../jobs/admission.ts';
import type { JobTracker } from '../jobs/job-tracker.ts';
import type { JobQueue, QueuedJob } from '../jobs/queue.ts';
import type { Observation } from '../observe/observation.ts';
import { isLive } from '../observe/observation.ts';
import type { Observer } from '../observe/observer.ts';
import type { Round } from '../round.ts';
import { mayAskApproval } from '../vms/needs-approval.ts';
import { BalancePacer, planDecision, waitingForMigrations } from './balancing.ts';
import { besideOperations } from './beside-operations.ts';
import { type MoveWindows, movingOnlyIfNeeded } from './move-windows.ts';
import { type Conclusion, type Planner, type Proposal } from './plan-with-fallbacks.ts';
import type { Consultation, PolicySession } from './policy-session.ts';
import { labelsOf, policyReasonFor, withJobReasons, withLabels } from './reasons.ts';
import { draftOf, slowRemainder, withdrawAgainstWishes, withdrawOutdated } from './replanning.ts';
import type { Assessment, SnapshotBuilder } from './snapshot-builder.ts';
import { jobsByName } from './snapshot.ts';
import { impatient } from './impatient.ts';

/** A policy that asks to be woken at once, again and again, must still let time pass. */
const SHORTEST_WAKE_MS = 1000;
/** When something else waits for the planner, a search that has a plan ends after this long. */
const HURRIED_MS = 1000;
/** A search that failed in the last round is kept short, but for now and then, so that it holds up nothing new. */
const REPEATED_SEARCH_MS = 1500;
/** With this many of the policy's plans awaiting approval, the newest takes in whatever else comes. */
const MOST_PENDING = 8;

export interface SchedulerParts {
  readonly observer: Observer;
  readonly table: OperationTable;
  readonly dispatcher: Dispatcher;
  readonly approval: Approval;
  readonly backoff: FailureBackoff;
  readonly tracker: JobTracker;
  readonly queue: JobQueue;
  readonly builder: SnapshotBuilder;
  readonly policy: PolicySession;
  readonly moveWindows: MoveWindows;
  /** False once the engine is stopping, or may not act. */
  readonly mayBegin: () => boolean;
}

/** `again` has found its snapshot out of date, or has withdrawn actions, and asks for another round at once. */
export type Decided = Pick<Round, 'proposal' | 'policyFault' | 'shortfall' | 'jobs' | 'whyWaiting'> & {
  readonly outcome: Exclude<Round['outcome'], 'blind'> | 'again';
  readonly dueAtMs: number;
};

/** The policy's part of a round: from an observation to a plan in the table. */
export class Scheduler {
  private readonly context: Context;
  private readonly parts: SchedulerParts;
  private readonly balancing: BalancePacer;
  private newcomers: QueuedJob[] = [];
  /** A search for a better placement is dear, so it is made only after a switch and once in each rest period. */
  private thoroughAtMs = -Infinity;
  private hasRoomFreed = false;
  private isHurried = false;

  constructor(context: Context, parts: SchedulerParts) {
    this.context = context;
    this.parts = parts;
    this.balancing = new BalancePacer(context, parts.moveWindows);
    context.events.on('planEnded', ({ record }) => {
      if (record.origin === 'policy' && record.startedAt !== undefined) this.thoroughAtMs = -Infinity;
    });
  }

  /** Something has happened that the round under way does not know of. */
  hurry(): void {
    this.isHurried = true;
  }

  noteRoomFreed(): void {
    this.hasRoomFreed = true;
  }

  /** Takes in the queue, and withdraws what its owners no longer want. */
  enrol(observation?: Observation): void {
    const { tracker, queue, table } = this.parts;
    this.isHurried = false;
    this.newcomers.push(...tracker.enrol(queue.list(observation)));
    for (const job of table.switchingJobs()) {
      const queued = tracker.jobs.get(job)?.queued;
      withdrawAgainstWishes(this.parts, job, queued, `job ${job} ${queued?.want === 'held' ? 'is held' : 'is to end'}`);
    }
  }

  /** Without `mayWithdraw`, a plan follows the unstarted actions that it undoes, so that rounds cannot go on for ever. */
  async decide(signal: AbortSignal, mayWithdraw: boolean): Promise<Decided> {
    const { observer, table, builder, policy, approval } = this.parts;
    if (this.parts.moveWindows.review()) this.thoroughAtMs = -Infinity;
    if (this.newcomers.length > 0) await this.admit(signal);
    const [observation, mode, sinceId] = [observer.latest!, this.context.mode(), table.history.newestId];
    const fixed = table.fixedSteps(mode === 'recommend');
    const assessment = builder.build(observation, fixed);
    const consultation = await policy.decide(assessment.snapshot);
    const { decision } = consultation;
    const nowMs = this.context.clock.nowMs();
    const thorough = nowMs >= this.thoroughAtMs;
    if (thorough) this.thoroughAtMs = nowMs + this.context.settings().restSeconds * 1000;
    const conclusion = await this.balancing.pace(decision, fixed, (due) =>
      this.plan(assessment, due, fixed, observation, signal, thorough),
    );
    builder.unresolvedViolations = conclusion.unresolvedViolations;
    const mayOffer = thorough || conclusion.shortfall !== undefined;
    const proposal =
      conclusion.proposal ?? (mayOffer ? await this.planWithMarkedVms(fixed, observation, signal) : undefined);

    let outcome: Decided['outcome'] = 'idle';
    const draft = proposal && draftOf(proposal, 'policy');
    const pending = approval.pending.filter(({ record }) => record.origin === 'policy');
    if (signal.aborted || mode !== this.context.mode()) outcome = 'again';
    else if (mode === 'observe') {
      approval.advise('policy', draft);
      if (draft) outcome = 'advised';
    } else if (!draft) {
      if (mode === 'auto' && this.hasRoomFreed && (await this.replaceSlowRemainder(decision, signal)))
        outcome = 'executed';
    } else if (!this.parts.mayBegin()) outcome = 'idle';
    else if (approval.isOvertaken(draft, sinceId) || this.wishesChanged(proposal)) outcome = 'again';
    else if (mayWithdraw && withdrawOutdated(this.parts, draft, fixed)) outcome = 'again';
    else if (pending.length >= MOST_PENDING) {
      approval.withdraw(pending.at(-1)!, 'a larger plan has taken its place');
      outcome = 'again';
    } else {
      const { isApproved } = approval.submit({ draft, proposal, beside: fixed }, mode === 'auto' ? 'auto' : undefined);
      outcome = isApproved ? 'executed' : 'proposed';
    }
    return { outcome, ...this.report(assessment, consultation, conclusion, outcome) };
  }

  /** What the policy would do if the VMs that move only with approval were free to. */
  private async planWithMarkedVms(
    fixed: readonly FixedStep[],
    observation: Observation,
    signal: AbortSignal,
  ): Promise<Proposal | undefined> {
    const { approval, builder, policy } = this.parts;
    if (!mayAskApproval(this.context, approval, observation, 'policy')) return undefined;
    const assessment = builder.build(observation, fixed, undefined, true);
    const { decision } = await policy.whatIf(assessment.snapshot);
    return (await this.plan(assessment, waitingForMigrations(decision, fixed), fixed, observation, signal, false))
      .proposal;
  }

  private async admit(signal: AbortSignal): Promise<void> {
    const { observer, tracker } = this.parts;
    const { cluster, vms } = observer.latest!;
    const planner: Planner = (empty, goal, options) => this.context.planner(empty, goal, { signal, ...options });
    for (const job of this.newcomers.splice(0)) {
      if (job.vms.some(({ name }) => isLive(vms.get(name)))) continue;
      const refusal = await whyNeverFits(cluster, job, planner);
      if (refusal !== undefined && tracker.jobs.get(job.name)?.queued === job) tracker.refuse(job.name, refusal);
    }
  }

  private async plan(
    { snapshot, overloaded, avoidance }: Assessment,
    decision: Decision,
    fixed: readonly FixedStep[],
    observation: Observation,
    signal: AbortSignal,
    thorough: boolean,
  ): Promise<Conclusion> {
    const { tracker } = this.parts;
    const { policy, timeLimitMs } = this.context.setup();
    const labels = labelsOf(decision, policy!.name);
    for (const { rule, reason } of avoidance.bans) labels.set(rule, reason);
    const isRepeated = !thorough && snapshot.unresolvedViolations.length > 0;
    const search = this.searchWithin(isRepeated ? Math.min(timeLimitMs, REPEATED_SEARCH_MS) : timeLimitMs, signal);
    const beside = besideOperations(
      withLabels(search, (rule) => labels.get(rule)),
      fixed,
      observation,
      (job) => tracker.termsOf(job)?.after ?? [],
    );
    const { isClosed: holdsOptionalMoves } = this.parts.moveWindows;
    const planner = holdsOptionalMoves ? movingOnlyIfNeeded(beside) : beside;
    const { minGainRatio } = this.context.settings();
    const conclusion = await planDecision(snapshot, decision, {
      planner,
      overloaded,
      thorough,
      minGainRatio,
      holdsOptionalMoves,
    });
    const causes = { policy: policy!.name, decision, jobs: tracker.jobs, forced: snapshot.forcedTransitions };
    return { ...conclusion, proposal: conclusion.proposal && withJobReasons(conclusion.proposal, causes) };
  }

  /** The planner, which makes do with what it has found once the engine is hurried or stopped. */
  private searchWithin(maxTimeMs: number, stop: AbortSignal): Planner {
    const { clock, planner } = this.context;
    const search = impatient(planner, clock, { withPlanMs: HURRIED_MS, isHurried: () => this.isHurried });
    return (cluster, goal, options) =>
      search(cluster, goal, { ...(!options.work && { maxTimeMs }), signal: stop, ...options });
  }

  /** Room that has come free may let a job start now that was planned to wait. True if its plan was replaced. */
  private async replaceSlowRemainder({ reserve }: Decision, signal: AbortSignal): Promise<boolean> {
    const { observer, table, builder, dispatcher, approval, mayBegin } = this.parts;
    this.hasRoomFreed = false;
    const remainder = slowRemainder(table);
    if (!remainder) return false;
    const [observation, sinceId] = [observer.latest!, table.history.newestId];
    const fixed = table.fixedSteps(false, remainder.rows);
    const assessment = builder.build(observation, fixed);
    const targets = [...remainder.rows].flatMap((row): [string, VmState][] => {
      const job = switchedJobOf(row);
      return job !== undefined && jobsByName(assessment.snapshot).has(job) ? [[job, targetOf(row)!]] : [];
    });
    const decision = { jobs: Object.fromEntries(targets), reserve };
    const { proposal, shortfall, blocked } = await this.plan(assessment, decision, fixed, observation, signal, false);
    if (!proposal || shortfall || blocked.size > 0 || !remainder.isBeatenBy(proposal) || !mayBegin()) return false;
    const draft = draftOf(proposal, 'policy');
    const isUntouched = [...remainder.rows].every(({ phase }) => phase === 'queued');
    if (!isUntouched || approval.isOvertaken(draft, sinceId) || this.wishesChanged(proposal)) return false;
    dispatcher.withdraw(
      remainder.plan,
      [...remainder.rows],
      'room has come free, and a quicker plan has taken its place',
    );
    approval.submit({ draft, proposal, beside: fixed }, 'auto');
    return true;
  }

  private wishesChanged({ goal }: Proposal): boolean {
    const { queue, tracker } = this.parts;
    const names = Object.keys(goal.jobs ?? {});
    if (!this.isHurried || names.length === 0) return false;
    const now = new Map(queue.list().map((job) => [job.name, job]));
    return names.some((name) => {
      const [before, after] = [tracker.jobs.get(name)?.queued, now.get(name)];
      return before?.submittedAtMs !== after?.submittedAtMs || before?.want !== after?.want;
    });
  }

  private report(
    { snapshot, dueAtMs, short }: Assessment,
    { decision, fault }: Consultation,
    conclusion: Conclusion,
    outcome: Decided['outcome'],
  ): Omit<Decided, 'outcome'> {
    const { tracker, backoff } = this.parts;
    const { proposal, shortfall, blocked } = conclusion;
    const { name } = this.context.setup().policy!;
    const whyWaiting = (job: string): string => {
      if (fault) return fault.message;
      const own = policyReasonFor(decision, job);
      const isChosen = proposal?.goal.jobs?.[job] === 'running' || jobsByName(snapshot).get(job)?.state === 'running';
      if (!isChosen || blocked.has(job)) return blocked.get(job) ?? own ?? `policy ${name} has not chosen it`;
      if (outcome === 'advised') return 'the controller is in observe mode';
      const failure = jobsByName(snapshot)
        .get(job)
        ?.vms.map((vm) => backoff.lastFailureOf(vm.name))
        .find(Boolean);
      return failure === undefined ? 'it is about to start' : `${failure}; it is tried again`;
    };
    const isImpossible = shortfall?.outcome === 'impossible' && shortfall.policyAskedTooMuch;
    const blame = isImpossible ? `policy ${name} asks for the impossible: ${shortfall.explanation.summary}` : undefined;
    const wakeInMs = Math.max(SHORTEST_WAKE_MS, (decision.wakeInSeconds ?? Infinity) * 1000);
    return {
      proposal: outcome === 'again' ? undefined : proposal,
      shortfall,
      policyFault: fault ?? (blame === undefined ? undefined : { kind: 'impossible', message: blame }),
      jobs: tracker.eventful.map((tracked) => tracker.report(tracked, whyWaiting, short.get(tracked.queued.name))),
      whyWaiting: (job) => (jobsByName(snapshot).has(job) ? whyWaiting(job) : undefined),
      dueAtMs: Math.min(dueAtMs, snapshot.nowSeconds * 1000 + wakeInMs),
    };
  }
}
