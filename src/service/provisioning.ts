import { checkpointIdsOf } from '../controller/checkpoints.ts';
import { withDeadline } from '../controller/clock.ts';
import { leavesOf } from '../core/groups.ts';
import type { Checkpointer } from '../plugin/backend/checkpointer.ts';
import type { Driver, Operation, OperationContext, Outcome } from '../plugin/backend/driver.ts';
import type { CreateRequest } from '../plugin/backend/provisioner.ts';
import type { Context, VmTemplate } from './context.ts';
import type { JobBook } from './job-book.ts';
import type { Sight } from './sight.ts';
import type { JobRecord, Member } from './store/records.ts';

const DELETION = { deadlineMs: 120_000, graceMs: 5000 };
const DELETION_RETRY_MS = 10_000;
const JOBS_AT_ONCE = 8;

/** The guests of an application or of an array's task learn who they are from their cloud-init meta-data. */
function cloudInitOf(
  { spec, token, task }: JobRecord,
  { group }: Member,
  template: VmTemplate,
  url: string,
): CreateRequest['cloudInit'] {
  const own = Array.isArray(spec.vms)
    ? undefined
    : (spec.vms ?? leavesOf(spec.groups).find(({ name }) => name === group));
  const about = task ? { task: task.index + 1, parameters: task.parameters } : token && { url, token, group };
  if (own?.userData === undefined && !about) return template.cloudInit;
  return {
    ...template.cloudInit,
    userData: own?.userData ?? template.cloudInit?.userData ?? '',
    metaData: about ? { vmshift: { job: spec.name, ...about } } : undefined,
  };
}

/** The back end's driver. A templated VM is created when it first starts, so a queued job takes nothing on any host. */
export class Provisioning implements Driver {
  /** For each ended job whose VMs could not be deleted: why, and when to try again. */
  readonly leftovers = new Map<string, { readonly message: string; readonly retryAtMs: number }>();
  private readonly context: Context;
  private readonly sight: Sight;
  private readonly book: JobBook;
  /** Throws unless this controller may act. */
  private readonly guard: () => void;

  constructor(context: Context, sight: Sight, book: JobBook, guard: () => void) {
    this.context = context;
    this.sight = sight;
    this.book = book;
    this.guard = guard;
  }

  async execute(operation: Operation, context: OperationContext): Promise<Outcome> {
    const job = 'vm' in operation ? this.book.owning(operation.vm) : undefined;
    if (job && operation.kind === 'start') {
      const member = job.members.find(({ name }) => name === operation.vm)!;
      const made = member.template === undefined || (await this.create(job, member, operation.to, context.signal));
      if (made !== true) return made;
    }
    this.guard();
    // An existing domain outlives its job, and a created one is deleted with its files by `clearAway`.
    const sent = job && operation.kind === 'stop' ? { ...operation, leaves: 'waiting' as const } : operation;
    return this.context.backend().driver.execute(sent, context);
  }

  /** The back end's, which does nothing once this controller may not act. */
  checkpointer(): Checkpointer | undefined {
    const { checkpointer } = this.context.backend();
    const guarded =
      (step: keyof Checkpointer): Checkpointer['keep'] =>
      async (...request) => {
        this.guard();
        return checkpointer![step](...request);
      };
    return checkpointer && { keep: guarded('keep'), revert: guarded('revert'), discard: guarded('discard') };
  }

  /** Deletes what was created for the VMs that were given up and the jobs that have ended, which become history. */
  async clearAway(): Promise<void> {
    const nowMs = this.context.clock.nowMs();
    const due = this.book
      .active()
      .filter(
        ({ ended, spec, members }) =>
          (ended ?? (spec.groups && members.some(({ leaving }) => leaving))) &&
          (this.leftovers.get(spec.name)?.retryAtMs ?? 0) <= nowMs,
      );
    const next = due.values();
    const work = async (): Promise<void> => {
      for (const job of next) await this.clear(job);
    };
    const failure = (await Promise.allSettled(due.slice(0, JOBS_AT_ONCE).map(work))).find(
      (each) => each.status === 'rejected',
    );
    if (failure) throw failure.reason;
  }

  private async create(job: JobRecord, member: Member, host: string, signal: AbortSignal): Promise<true | Outcome> {
    const { state } = this.context;
    const { name: vm, vcpus, memoryMiB } = member;
    const { provisioner } = this.context.backend();
    const template = this.context.setup().templates.get(member.template!);
    const record = state.table('vms').get(vm);
    if (!template || !provisioner) {
      return record !== undefined || { ok: false, message: `there is no template ${member.template} any more` };
    }
    if (!record && this.sight.latest?.vms.has(vm)) return { ok: false, message: `the name ${vm} has been taken` };
    if (!record) await state.commit(['vms', vm, { job: job.spec.name, madeOn: host }]);

    const cloudInit = cloudInitOf(job, member, template, this.context.url);
    this.guard();
    const outcome = await provisioner.create(
      { vm, job: job.spec.name, template, host, vcpus, memoryMiB, cloudInit },
      signal,
    );
    if (outcome.ok) return true;
    if (!outcome.permanent) return outcome;
    // Nothing was made, and whatever has this name is someone else's.
    const now = this.book.get(job.spec.name);
    const members = record ? now.members : now.members.filter(({ name }) => name !== vm);
    const ending = now.ending ?? { outcome: 'failed', reason: `${vm} cannot be created: ${outcome.message}` };
    await Promise.all([this.book.end({ ...now, members }, ending), record ?? state.commit(['vms', vm])]);
    return { ok: false, message: outcome.message };
  }

  private async clear(job: JobRecord): Promise<void> {
    const { state, clock } = this.context;
    const gone = new Set<string>();
    let message: string | undefined;
    for (const { name, leaving } of job.members) {
      const record = state.table('vms').get(name);
      if (!job.ended && (!leaving || record?.place)) continue;
      const obstacle =
        record?.madeOn === undefined
          ? undefined
          : ((await this.discardCheckpoints(job, name)) ?? (await this.delete(name, record.madeOn)));
      if (record && obstacle === undefined) await state.commit(['vms', name]);
      if (obstacle === undefined) gone.add(name);
      message ??= obstacle;
    }
    this.leftovers.delete(job.spec.name);
    if (message !== undefined)
      this.leftovers.set(job.spec.name, { message, retryAtMs: clock.nowMs() + DELETION_RETRY_MS });
    if (job.ended) return message === undefined ? this.book.archive(job) : undefined;
    const now = state.table('jobs').get(job.spec.name);
    if (now?.id === job.id && gone.size > 0)
      await this.book.save({ ...now, members: now.members.filter(({ name }) => !gone.has(name)) });
  }

  private async discardCheckpoints(job: JobRecord, vm: string): Promise<string | undefined> {
    const checkpointer = job.spec.checkpoint === undefined ? undefined : this.checkpointer();
    for (const id of checkpointer ? checkpointIdsOf(job) : []) {
      const attempt = await withDeadline(this.context.clock, DELETION, ({ signal }) =>
        checkpointer!.discard(vm, id, signal),
      );
      const outcome: Outcome = attempt.ok ? attempt.value : attempt;
      if (!outcome.ok) return outcome.message;
    }
    return undefined;
  }

  /** Resolves to why the VM is still there, if it is and if that may change. */
  private async delete(vm: string, madeOn: string): Promise<string | undefined> {
    const { provisioner } = this.context.backend();
    const seen = this.sight.latest;
    if (!provisioner || !seen) return `${vm} cannot be reached`;
    // The provisioner takes a VM that it does not find for deleted.
    const isDown = seen.cluster.hosts.some(
      ({ name, state }) => state === 'unreachable' || (name === madeOn && state === 'offline'),
    );
    if (!seen.vms.has(vm) && isDown) return `${vm} may be on a host that does not answer`;
    this.guard();
    const attempt = await withDeadline(this.context.clock, DELETION, ({ signal }) => provisioner.delete(vm, signal));
    const outcome: Outcome = attempt.ok ? attempt.value : { ok: false, message: attempt.message };
    if (outcome.ok) return undefined;
    if (!outcome.permanent) return outcome.message;
    this.context.log.warn({ vm, reason: outcome.message }, 'a VM of an ended job is kept');
    return undefined;
  }
}
