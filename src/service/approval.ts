import { sleep } from '../controller/clock.ts';
import type { Proposal } from '../controller/deliberation.ts';
import { premisesOf } from '../controller/staleness.ts';
import type { VmState } from '../core/cluster.ts';
import { type Context, Refusal } from './context.ts';
import type { JobRuns } from './job-runs.ts';
import type { LivePlan, Plans } from './plans.ts';
import type { Sight, Sighting } from './sight.ts';
import { type Identity, timeOf } from './views.ts';

/** Two plans that do the same things are one to an operator, whatever their order and estimates. */
function signatureOf({ plan }: Proposal): string {
  const deeds = plan.actions.map((action) =>
    'vm' in action ? [action.kind, action.vm, 'to' in action && action.to] : [action.kind, action.host],
  );
  return deeds
    .map((deed) => JSON.stringify(deed))
    .sort()
    .join();
}

interface Wait {
  readonly live: LivePlan;
  readonly premises: string;
  readonly over: AbortController;
  /** Being stored. Whoever sets it first decides. */
  verdict?: Promise<void>;
}

/** Decides, by the mode, whether a plan is carried out. A plan is let through only while its premises hold. */
export class Approval {
  /** Why the last plan was not let through. */
  whyNot?: string;
  /** Switches that were approved and then cut short by a crash. Finishing them needs no second approval. */
  interrupted: ReadonlyMap<string, VmState> = new Map();
  private readonly context: Context;
  private readonly sight: Sight;
  private readonly runs: JobRuns;
  private readonly plans: Plans;
  /** For each plan that was rejected, until when that stands. */
  private readonly rejected = new Map<string, { readonly id: number; readonly untilMs: number }>();
  private wait?: Wait;

  constructor(context: Context, sight: Sight, runs: JobRuns, plans: Plans) {
    this.context = context;
    this.sight = sight;
    this.runs = runs;
    this.plans = plans;
  }

  /** `round` is aborted when the rules or the mode change, or the controller stops. */
  async consider(proposal: Proposal, round: AbortSignal): Promise<boolean> {
    const { context, plans } = this;
    const mode = context.mode();
    if (mode === 'observe') return this.advise(proposal, round);
    if (round.aborted || this.wishesChanged(proposal)) {
      context.wake();
      return this.decline('its plan was out of date before it could start');
    }
    const nowMs = context.clock.nowMs();
    if (mode === 'auto' || this.onlyFinishes(proposal)) {
      await plans.open(proposal, {
        state: 'executing',
        decidedBy: mode === 'auto' ? 'auto' : 'recovery',
        startedAt: timeOf(nowMs),
      });
      return true;
    }
    for (const [signature, { untilMs }] of this.rejected) if (untilMs <= nowMs) this.rejected.delete(signature);
    const earlier = this.rejected.get(signatureOf(proposal));
    return earlier ? this.decline(`plan ${earlier.id} was rejected`) : this.ask(proposal, round);
  }

  async approve(id: number, who: Identity): Promise<void> {
    this.pending(id);
    const seen = await this.sight.look();
    if (!seen) throw new Refusal(503, `the cluster cannot be observed: ${this.sight.problem}`);
    await this.review(seen);
    const wait = this.pending(id);
    const startedAt = timeOf(this.context.clock.nowMs());
    wait.verdict = this.plans.update({ state: 'executing', decidedBy: who.name, startedAt, expiresAt: undefined });
    try {
      await wait.verdict;
    } catch (error) {
      wait.verdict = undefined;
      throw error;
    }
    wait.over.abort();
  }

  async reject(id: number, who: Identity): Promise<void> {
    const wait = this.pending(id);
    const untilMs = this.context.clock.nowMs() + this.context.setup().planLifetimeMs;
    this.rejected.set(signatureOf(wait.live.proposal), { id, untilMs });
    wait.verdict = this.plans.close({ state: 'rejected', decidedBy: who.name });
    wait.over.abort();
    await wait.verdict;
  }

  /** Withdraws the pending plan if the cluster or the jobs are no longer as it assumed. */
  async review(seen: Sighting): Promise<void> {
    const { wait } = this;
    if (!wait || wait.verdict) return;
    const { proposal } = wait.live;
    if (this.wishesChanged(proposal)) await this.withdraw('one of its jobs was changed');
    else if (premisesOf(seen.cluster, [], undefined)(proposal) !== wait.premises)
      await this.withdraw('the cluster has changed');
  }

  async withdraw(message: string): Promise<void> {
    const { wait } = this;
    if (!wait || wait.verdict) return;
    wait.verdict = this.plans.close({ state: 'stale', message });
    wait.over.abort();
    this.context.wake();
    // The round reports a failure to store it.
    await wait.verdict.catch(() => {});
  }

  private pending(id: number): Wait {
    const { state, message } = this.plans.get(id);
    if (this.wait?.live.record.id === id && !this.wait.verdict) return this.wait;
    const why = state === 'advisory' ? 'the mode is observe' : message;
    throw new Refusal(409, `plan ${id} is ${state}, not pending${why === undefined ? '' : `: ${why}`}`);
  }

  private async ask(proposal: Proposal, round: AbortSignal): Promise<boolean> {
    const { clock } = this.context;
    const { planLifetimeMs } = this.context.setup();
    const premises = premisesOf(this.runs.basis!.cluster, [], undefined)(proposal);
    const opening = this.plans.open(proposal, { state: 'pending', expiresAt: timeOf(clock.nowMs() + planLifetimeMs) });
    const wait: Wait = (this.wait = { live: this.plans.current!, premises, over: new AbortController() });
    const end = (): void => wait.over.abort();
    round.addEventListener('abort', end);
    try {
      await opening;
      await sleep(clock, planLifetimeMs, wait.over.signal);
      await this.withdraw(round.aborted ? String(round.reason) : 'nobody approved it in time');
      await wait.verdict;
    } finally {
      this.wait = undefined;
    }
    const { id, state, message } = this.plans.get(wait.live.record.id);
    return (
      state === 'executing' || this.decline(`plan ${id} was ${state === 'stale' ? `withdrawn: ${message}` : state}`)
    );
  }

  private async advise(proposal: Proposal, round: AbortSignal): Promise<false> {
    const { plans } = this;
    const shown = plans.current?.proposal;
    if (!round.aborted && (!shown || signatureOf(shown) !== signatureOf(proposal))) {
      if (shown) await plans.close({ state: 'stale', message: 'other advice took its place' });
      await plans.open(proposal, { state: 'advisory' });
    }
    return this.decline('the controller is in observe mode');
  }

  private decline(why: string): false {
    this.whyNot = why;
    return false;
  }

  private wishesChanged({ goal }: Proposal): boolean {
    const jobs = this.context.state.table('jobs');
    return this.runs.listed.some(({ name, want, submittedAtMs }) => {
      if (!goal.jobs || !Object.hasOwn(goal.jobs, name)) return false;
      const job = jobs.get(name);
      return job?.submittedAtMs !== submittedAtMs || this.runs.wantOf(job) !== want;
    });
  }

  private onlyFinishes({ plan, goal, cluster }: Proposal): boolean {
    if (this.interrupted.size === 0) return false;
    const jobs = new Map(cluster.vms.map(({ name, job }) => [name, job]));
    return plan.actions.every((action) => {
      const job = 'vm' in action && action.kind !== 'migrate' ? jobs.get(action.vm) : undefined;
      return job !== undefined && this.interrupted.has(job) && this.interrupted.get(job) === goal.jobs?.[job];
    });
  }
}
