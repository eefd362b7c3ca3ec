import type { Cluster, Vm } from '../../core/cluster.ts';
import { getOrCreate, sumOf } from '../../core/collections.ts';
import type { Context } from '../context.ts';
import type { Approval } from '../dispatch/approval.ts';
import { usualSeconds } from '../dispatch/durations.ts';
import type { LivePlan } from '../dispatch/operations.ts';
import { findObstacles } from '../dispatch/recheck.ts';
import type { OperationTable } from '../dispatch/table.ts';
import type { JobTracker } from '../jobs/job-tracker.ts';
import { readinessOf } from '../jobs/readiness.ts';
import { checkpointIdsOf, enter, ranMsOf, type TrackedJob } from '../jobs/tracked-job.ts';
import type { Observation } from '../observe/observation.ts';
import type { PlanDraft, PlannedStep, Step } from '../state/plan-record.ts';

const RETRY_MS = 30_000;

export interface CheckpointParts {
  readonly table: OperationTable;
  readonly approval: Approval;
  readonly tracker: JobTracker;
}

/** The job is saved to the first store, each image is copied with its disk, and the job resumes whatever has failed. */
function checkpointOf(job: TrackedJob, vms: readonly Vm[], cluster: Cluster): PlanDraft {
  const { name } = job.queued;
  const store = cluster.stores![0].name;
  const slot = job.checkpoint?.slot === 0 ? 1 : 0;
  const reason = `a checkpoint of job ${name}`;
  let start = 0;
  const stage = (
    letter: string,
    after: string[],
    stepOf: (vm: Vm) => Step & { always?: boolean },
    kind: 'suspend' | 'resume',
  ): PlannedStep[] => {
    const steps = vms.map((vm, at) => {
      const end =
        start + usualSeconds({ kind, vm: vm.name, from: vm.host!, to: store }, vm.memoryMiB, cluster.durations);
      return { id: `${letter}${at + 1}`, ...stepOf(vm), start, end, after, reason };
    });
    start = steps.reduce((last, { end }) => Math.max(last, end), start);
    return steps;
  };
  const saves = stage('s', [], ({ name: vm, host }) => ({ kind: 'suspend', vm, from: host!, to: store }), 'suspend');
  const copies = stage(
    'c',
    ['saved'],
    ({ name: vm }) => ({ kind: 'checkpoint', vm, copy: checkpointIdsOf(job.queued)[slot] }),
    'suspend',
  );
  const resumes = stage(
    'r',
    ['saved', 'copied'],
    ({ name: vm, host }) => ({ kind: 'resume', vm, from: store, to: host!, always: true }),
    'resume',
  );
  const idsOf = (steps: readonly PlannedStep[]): string[] => steps.map(({ id }) => id);
  return {
    origin: 'checkpoint',
    checkpoint: { job: name, taken: { slot, vms: vms.map((vm) => vm.name), stopped: [...job.stopped] } },
    actions: [...saves, ...copies, ...resumes],
    barriers: [
      { kind: 'pause', job: name, actions: idsOf(saves) },
      { kind: 'unpause', job: name, actions: idsOf(resumes) },
    ],
    joins: [
      { id: 'saved', actions: idsOf(saves) },
      { id: 'copied', actions: idsOf(copies) },
    ],
  };
}

function revertOf({ queued, checkpoint }: TrackedJob, { durations }: Cluster): PlanDraft {
  const { name, leaving } = queued;
  const copy = checkpointIdsOf(queued)[checkpoint!.slot];
  const actions = queued.vms
    .filter((vm) => checkpoint!.vms.includes(vm.name) && !leaving?.includes(vm.name))
    .map(({ name: vm, memoryMiB }, at): PlannedStep => {
      const end = usualSeconds({ kind: 'suspend', vm, from: 'a host', to: 'a store' }, memoryMiB, durations);
      return {
        id: `v${at + 1}`,
        kind: 'revert',
        vm,
        copy,
        start: 0,
        end,
        after: [],
        reason: `job ${name} restarts from its checkpoint`,
      };
    });
  return { origin: 'checkpoint', checkpoint: { job: name }, actions, barriers: [] };
}

/** Takes the checkpoints that are due, and puts one back when its job restarts. */
export class Checkpoints {
  private readonly context: Context;
  private readonly parts: CheckpointParts;
  private readonly failures = new Map<string, { readonly message: string; readonly atMs: number }>();
  private readonly revertsFailingSinceMs = new Map<string, number>();

  constructor(context: Context, parts: CheckpointParts) {
    this.context = context;
    this.parts = parts;
    context.events.on('planEnded', (plan) => this.conclude(plan));
  }

  /** Begins what is due, and returns when more will be. */
  review(observation: Observation): number {
    const { tracker, table } = this.parts;
    const nowMs = this.context.clock.nowMs();
    for (const known of [this.failures, this.revertsFailingSinceMs])
      for (const job of known.keys()) if (!tracker.jobs.has(job)) known.delete(job);
    let dueAtMs = Infinity;
    let busy: Set<string | undefined> | undefined;
    for (const [name, job] of this.context.setup().backend.checkpointer ? tracker.jobs : []) {
      const { checkpointSeconds, want, releasedAtMs = -Infinity } = job.queued;
      if (checkpointSeconds === undefined || want === 'terminated' || job.frozen !== undefined) continue;
      busy ??= new Set(table.openRows(({ isApproved }) => isApproved).map(({ action }) => action.job));
      if (busy.has(name) || table.isCheckpointing(name)) continue;
      let atMs = Infinity;
      if (job.restarting && job.checkpoint && job.state === 'waiting') {
        atMs = (this.revertsFailingSinceMs.has(name) ? this.failures.get(name)!.atMs : -Infinity) + RETRY_MS;
        if (releasedAtMs > (this.revertsFailingSinceMs.get(name) ?? Infinity)) this.giveUp(job);
        else if (atMs <= nowMs) this.revert(job, observation);
      } else if (job.state === 'running' && !job.restarting && want === undefined) {
        atMs = nowMs + 1000 * checkpointSeconds - (ranMsOf(job, nowMs) - (job.securedAtRanMs ?? 0));
        if (atMs - nowMs < 1) this.take(job, observation);
      }
      if (atMs - nowMs >= 1) dueAtMs = Math.min(dueAtMs, atMs);
    }
    this.raiseAlarms();
    return dueAtMs;
  }

  private take(job: TrackedJob, { vms: seen, cluster }: Observation): void {
    const { groups, ready, leaving } = job.queued;
    const members = job.queued.vms.filter(({ name }) => !job.stopped.includes(name) && !leaving?.includes(name));
    const all = members.map((vm) => seen.get(vm.name) ?? { ...vm, state: 'waiting' as const });
    const vms = all.filter(({ state }) => state === 'running');
    // An application is copied without the VMs that have yet to join it. Any other job is whole, or being switched.
    const gated = groups && readinessOf(groups, ready, all).gated;
    const isLeftOut = (vm: Vm): boolean =>
      vm.state === 'waiting' && gated !== undefined && !job.checkpoint?.vms.includes(vm.name);
    if (vms.length === 0 || !cluster.stores?.length || !all.every((vm) => vm.state === 'running' || isLeftOut(vm)))
      return;
    const draft = checkpointOf(job, vms, cluster);
    const obstacle = this.lackOfRoom(job, draft, cluster);
    if (obstacle === undefined) return void this.parts.approval.submit({ draft }, 'auto');
    this.note(job.queued.name, `its checkpoint is not taken: ${obstacle}`);
    job.securedAtRanMs = ranMsOf(job, this.context.clock.nowMs());
    this.parts.tracker.store(job);
  }

  /** The store must hold the images beside every copy that is kept, the new one included. */
  private lackOfRoom(job: TrackedJob, { actions }: PlanDraft, cluster: Cluster): string | undefined {
    const [store, ...others] = cluster.stores!;
    if (store.capacityMiB === undefined) return undefined;
    const taking = new Set([
      job.queued.name,
      ...[...this.parts.table.plans.values()].map(({ record }) => record.checkpoint?.job),
    ]);
    const keptMiB = sumOf(this.parts.tracker.jobs.values(), ({ queued, checkpoint }) => {
      const copies = checkpoint ? 2 : Number(taking.has(queued.name));
      return copies && copies * sumOf(queued.vms, ({ memoryMiB }) => memoryMiB);
    });
    const stores = [{ ...store, capacityMiB: Math.max(0, store.capacityMiB - keptMiB) }, ...others];
    const changes = actions.filter((step) => step.kind === 'suspend');
    const [obstacle] = findObstacles({ ...cluster, stores }, [], [], [{ changes, mayExceedCpu: true }]).values();
    return obstacle && `${obstacle.message}, which is what its copies would leave free`;
  }

  private revert(job: TrackedJob, { cluster }: Observation): void {
    const draft = revertOf(job, cluster);
    if (draft.actions.length === 0) this.giveUp(job);
    else this.parts.approval.submit({ draft }, 'auto');
  }

  private conclude({ record: { checkpoint }, rows }: LivePlan): void {
    const { tracker } = this.parts;
    const job = checkpoint && tracker.jobs.get(checkpoint.job);
    if (!job) return;
    const nowMs = this.context.clock.nowMs();
    const steps = rows.filter(({ action }) => action.kind !== 'resume');
    const isDone = steps.every(({ action }) => action.status === 'done');
    const failed = steps.filter(({ action }) => action.status === 'failed' || action.status === 'stale');
    // It is permanent only if all are, since any other may have left a VM half done.
    const failure = failed.find(({ permanent }) => !permanent) ?? failed[0];
    const { name } = job.queued;
    if (checkpoint.taken) {
      if (isDone) job.checkpoint = checkpoint.taken;
      if (isDone || failure) job.securedAtRanMs = ranMsOf(job, nowMs);
      if (isDone || failure) this.note(name, failure && `its checkpoint failed: ${failure.action.message}`);
    } else if (isDone) {
      this.note(name, undefined);
      this.revertsFailingSinceMs.delete(name);
      Object.assign(job, { restarting: undefined, stopped: [...(job.checkpoint?.stopped ?? [])] });
      enter(job, 'sleeping', nowMs);
    } else if (failure?.permanent && !steps.some(({ action }) => action.status === 'done')) {
      this.giveUp(job);
      this.note(
        name,
        `it starts from the beginning, because its checkpoint was not put back: ${failure.action.message}`,
      );
    } else if (failure) {
      const advice = 'This is tried again; release the job to start it from the beginning instead';
      this.note(name, `its checkpoint was not put back: ${failure.action.message}. ${advice}`);
      getOrCreate(this.revertsFailingSinceMs, name, () => nowMs);
    }
    job.unbornView = undefined;
    tracker.store(job);
    this.raiseAlarms();
    this.context.wake();
  }

  private giveUp(job: TrackedJob): void {
    job.checkpoint = undefined;
    this.parts.tracker.store(job);
    this.failures.delete(job.queued.name);
    this.revertsFailingSinceMs.delete(job.queued.name);
    this.context.wake();
  }

  private note(job: string, message: string | undefined): void {
    if (message === undefined) this.failures.delete(job);
    else this.failures.set(job, { message, atMs: this.context.clock.nowMs() });
  }

  private raiseAlarms(): void {
    this.context.alarms.set(
      'checkpoint',
      Array.from(this.failures, ([job, { message }]) => [job, `job ${job}: ${message}`] as const),
    );
  }
}
