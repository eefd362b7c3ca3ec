import type { Cluster, Vm } from '../core/cluster.ts';
import { getOrCreate } from '../core/collections.ts';
import { DEFAULT_DURATIONS, estimateSeconds } from '../core/durations.ts';
import type { Action, ActionGraph } from '../core/plan.ts';
import type { Checkpointer } from '../plugin/backend/checkpointer.ts';
import { type Clock, withDeadline } from './clock.ts';
import type { Execution } from './execution.ts';
import { enter, type Entry, ranMsOf } from './job-entry.ts';
import type { QueuedJob } from './queue.ts';
import { jobsByName, type Situation } from './situation.ts';

const COPYING = { deadlineMs: 3_600_000, graceMs: 60_000 };
const RETRY_MS = 30_000;
/** The loop does nothing else during checkpoints, so a job that is this far towards its next one joins in. */
const NEARLY_DUE = 0.5;

/** The ids under which a job's VMs are kept, one for each slot. */
export const checkpointIdsOf = ({ submittedAtMs }: Pick<QueuedJob, 'submittedAtMs'>): string[] =>
  [0, 1].map((slot) => `${Math.round(submittedAtMs)}-${slot}`);

export interface CheckpointTools {
  readonly checkpointer: Checkpointer;
  readonly clock: Clock;
  readonly execute: (plan: ActionGraph) => Promise<Execution>;
}

function switchOf(kind: 'suspend' | 'resume', job: string, vms: readonly Vm[], cluster: Cluster): ActionGraph {
  const store = cluster.stores![0].name;
  const formula = cluster.durations?.[`${kind}Remote`] ?? DEFAULT_DURATIONS[`${kind}Remote`];
  const actions = vms.map(({ name, host, memoryMiB }, at): Action => {
    const [from, to] = kind === 'suspend' ? [host!, store] : [store, host!];
    const end = estimateSeconds(formula, memoryMiB);
    return {
      id: `c${at + 1}`,
      kind,
      vm: name,
      from,
      to,
      start: 0,
      end,
      after: [],
      reason: `a checkpoint of job ${job}`,
    };
  });
  const ids = actions.map(({ id }) => id);
  return { actions, barriers: [{ kind: kind === 'suspend' ? 'pause' : 'unpause', job, actions: ids }] };
}

/** Takes the checkpoints that are due, and puts one back when its job restarts. */
export class Checkpoints {
  private readonly tools: CheckpointTools;
  private readonly failures = new Map<string, { readonly message: string; readonly atMs: number }>();

  private readonly revertsFailingSinceMs = new Map<string, number>();

  constructor(tools: CheckpointTools) {
    this.tools = tools;
  }

  get alarms(): string[] {
    return [...this.failures].map(([job, { message }]) => `job ${job}: ${message}`);
  }

  /** What there is to do now, for each job of `entries` that has anything. */
  due(entries: ReadonlyMap<string, Entry>, situation: Situation): (() => Promise<void>)[] {
    const { cluster, duties, joining, gated } = situation;
    const nowMs = this.tools.clock.nowMs();
    for (const known of [this.failures, this.revertsFailingSinceMs])
      for (const job of known.keys()) if (!entries.has(job)) known.delete(job);
    const reverts: Entry[] = [];
    const ripe: { entry: Entry; vms: readonly Vm[]; share: number }[] = [];
    for (const [name, entry] of entries) {
      const { checkpointSeconds, want } = entry.queued;
      if (checkpointSeconds === undefined || want === 'terminated' || duties.has(name) || entry.frozen) continue;
      const retryAtMs = (this.failures.get(name)?.atMs ?? -Infinity) + RETRY_MS;
      if (entry.restarting && entry.checkpoint && entry.state === 'waiting') {
        const isGivenUp = (entry.queued.releasedAtMs ?? -Infinity) > (this.revertsFailingSinceMs.get(name) ?? Infinity);
        if (isGivenUp) this.giveUp(entry);
        else if (nowMs >= retryAtMs) reverts.push(entry);
      }
      const job = jobsByName(situation).get(name);
      const share = (ranMsOf(entry, nowMs) - (entry.securedAtRanMs ?? 0)) / 1000 / checkpointSeconds;
      if (
        job?.state === 'running' &&
        share >= NEARLY_DUE &&
        (joining.get(name) ?? []).every((vm) => gated.has(vm.name))
      )
        ripe.push({ entry, vms: job.vms, share });
    }
    if (reverts.length > 0) return reverts.map((entry) => () => this.revert(entry));
    if (!cluster.stores?.length || !ripe.some(({ share }) => share >= 1)) return [];
    // An owner who is waiting for a host comes first, unless that has held the checkpoints up for a whole interval.
    const isEvicting = cluster.hosts.some(
      ({ name, takenBack }) => takenBack && cluster.vms.some(({ state, host }) => state === 'running' && host === name),
    );
    if (isEvicting && !ripe.some(({ share }) => share >= 2)) return [];
    return ripe.map(
      ({ entry, vms }) =>
        () =>
          this.take(entry, vms, cluster),
    );
  }

  private async take(entry: Entry, vms: readonly Vm[], cluster: Cluster): Promise<void> {
    const { clock, execute } = this.tools;
    const { name } = entry.queued;
    const slot = entry.checkpoint?.slot === 0 ? 1 : 0;
    const names = vms.map((vm) => vm.name);
    const { results } = await execute(switchOf('suspend', name, vms, cluster));
    const unsaved = results.find(({ status }) => status !== 'done');
    const failure = unsaved ? { message: unsaved.message } : await this.onEach('keep', names, entry, slot);
    if (!failure) entry.checkpoint = { slot, vms: names, stopped: [...entry.stopped] };
    this.note(name, failure && `its checkpoint failed: ${failure.message}`);
    const asleep = vms.filter((_, at) => results[at].status === 'done');
    if (asleep.length > 0) await execute(switchOf('resume', name, asleep, cluster));
    entry.securedAtRanMs = ranMsOf(entry, clock.nowMs());
  }

  private async revert(entry: Entry): Promise<void> {
    const { slot, vms, stopped } = entry.checkpoint!;
    const { name, leaving } = entry.queued;
    const members = entry.queued.vms.map((vm) => vm.name).filter((vm) => vms.includes(vm) && !leaving?.includes(vm));
    const failure = await this.onEach('revert', members, entry, slot);
    entry.unbornView = undefined;
    if (failure?.permanent) {
      this.giveUp(entry);
      return this.note(
        name,
        `it starts from the beginning, because its checkpoint was not put back: ${failure.message}`,
      );
    }
    const advice = 'This is tried again; release the job to start it from the beginning instead';
    this.note(name, failure && `its checkpoint was not put back: ${failure.message}. ${advice}`);
    if (failure) return void getOrCreate(this.revertsFailingSinceMs, name, () => this.tools.clock.nowMs());
    this.revertsFailingSinceMs.delete(name);
    Object.assign(entry, { restarting: undefined, stopped: [...stopped] });
    enter(entry, 'sleeping', this.tools.clock.nowMs());
  }

  private giveUp(entry: Entry): void {
    entry.checkpoint = undefined;
    this.failures.delete(entry.queued.name);
    this.revertsFailingSinceMs.delete(entry.queued.name);
  }

  /** Resolves to a failure, if there is one. It is permanent only if all are, since any other may have left a VM half done. */
  private async onEach(
    step: 'keep' | 'revert',
    vms: readonly string[],
    { queued }: Entry,
    slot: number,
  ): Promise<{ message?: string; permanent?: boolean } | undefined> {
    const { checkpointer, clock } = this.tools;
    const id = checkpointIdsOf(queued)[slot];
    const attempts = await Promise.all(
      vms.map((vm) => withDeadline(clock, COPYING, ({ signal }) => checkpointer[step](vm, id, signal))),
    );
    const failures = attempts
      .map((attempt) =>
        attempt.ok ? attempt.value : { ok: false as const, message: attempt.message, permanent: false },
      )
      .filter((outcome) => !outcome.ok);
    return failures.find(({ permanent }) => !permanent) ?? failures[0];
  }

  private note(job: string, message: string | undefined): void {
    if (message === undefined) this.failures.delete(job);
    else this.failures.set(job, { message, atMs: this.tools.clock.nowMs() });
  }
}
