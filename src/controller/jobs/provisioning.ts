import { leavesOf } from '../../core/groups.ts';
import type { Driver, Operation, OperationContext, Outcome } from '../../plugin/backend/driver.ts';
import type { CreateRequest } from '../../plugin/backend/provisioner.ts';
import type { Authority } from '../authority.ts';
import { withDeadline } from '../clock.ts';
import type { Context, VmTemplate } from '../context.ts';
import type { Observer } from '../observe/observer.ts';
import type { JobRecord, Member } from '../state/records.ts';
import type { JobStore } from './job-store.ts';
import { checkpointIdsOf, type JobMemory } from './tracked-job.ts';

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
  const about = task
    ? { task: task.index + 1, parameters: task.parameters, url, token }
    : token && { url, token, group };
  if (own?.userData === undefined && !about) return template.cloudInit;
  return {
    ...template.cloudInit,
    userData: own?.userData ?? template.cloudInit?.userData ?? '',
    metaData: about ? { vmshift: { job: spec.name, ...about } } : undefined,
  };
}

export interface ProvisioningOptions {
  readonly observer: Observer;
  readonly jobs: JobStore;
  readonly authority: Authority;
  /** Where guests reach this controller. */
  readonly url: string;
}

/** The back end's driver. A templated VM is created when it first starts, so a queued job takes nothing on any host. */
export class Provisioning implements Driver {
  /** For each ended job whose VMs could not be deleted: why, and when to try again. */
  readonly leftovers = new Map<string, { readonly message: string; readonly retryAtMs: number }>();
  private readonly context: Context;
  private readonly options: ProvisioningOptions;
  private readonly clearing = new Map<string, Promise<void>>();

  constructor(context: Context, options: ProvisioningOptions) {
    this.context = context;
    this.options = options;
  }

  async execute(operation: Operation, context: OperationContext): Promise<Outcome> {
    const { jobs, observer, authority } = this.options;
    const job = 'vm' in operation ? jobs.owning(operation.vm) : undefined;
    if (job && operation.kind === 'start') {
      const member = job.members.find(({ name }) => name === operation.vm)!;
      const made = member.template === undefined || (await this.create(job, member, operation.to, context.signal));
      if (made !== true) return made;
      authority.guard();
    }
    // An existing domain outlives its job, and a created one is deleted with its files by `clearAway`.
    const shutsDown = job && operation.kind === 'stop' && observer.latest?.vms.get(operation.vm)?.state === 'running';
    return this.context
      .setup()
      .backend.driver.execute(shutsDown ? { ...operation, leaves: 'waiting' } : operation, context);
  }

  /** Begins to delete what was created for the VMs that were given up and the jobs that have ended, which become history. */
  clearAway(): void {
    const { state, alarms } = this.context;
    if (!this.options.authority.mayAct || state.problem !== undefined) return;
    for (const job of this.options.jobs.active()) {
      const { name, groups } = job.spec;
      if (!job.ended && !(groups && job.members.some(({ leaving }) => leaving))) continue;
      if (this.clearing.size >= JOBS_AT_ONCE) return;
      if (this.clearing.has(name) || !this.isDue(name)) continue;
      const work = this.clear(job).then(() => {
        this.clearing.delete(name);
        const complaints = Array.from(
          this.leftovers,
          ([each, { message }]) => [each, `job ${each}: ${message}`] as const,
        );
        alarms.set('cleanUp', complaints);
        if (job.ended) this.clearAway();
        if (this.clearing.size === 0) this.options.observer.pollBy();
      });
      this.clearing.set(name, work);
    }
  }

  /** True while VMs are being deleted, or are about to be. That needs the hosts on which they are defined. */
  get isClearing(): boolean {
    const { state } = this.context;
    const isOver = ([name, run]: [string, JobMemory]): boolean =>
      run.state === 'terminated' && state.table('jobs').has(name) && this.isDue(name);
    return this.clearing.size > 0 || [...state.table('runs')].some(isOver);
  }

  async whenIdle(): Promise<void> {
    while (this.clearing.size > 0) await Promise.all(this.clearing.values());
  }

  private isDue(job: string): boolean {
    return (this.leftovers.get(job)?.retryAtMs ?? 0) <= this.context.clock.nowMs();
  }

  private async create(job: JobRecord, member: Member, host: string, signal: AbortSignal): Promise<true | Outcome> {
    const { state } = this.context;
    const { observer, jobs, authority, url } = this.options;
    const { name: vm, vcpus, memoryMiB } = member;
    const { backend, templates } = this.context.setup();
    const template = templates.get(member.template!);
    const record = state.table('vms').get(vm);
    // One that has run is never made again: that would give it a blank disk, and orphan the real one.
    if (record?.ran) return true;
    if (!template || !backend.provisioner) {
      return record !== undefined || { ok: false, message: `there is no template ${member.template} any more` };
    }
    if (!record && observer.latest?.vms.has(vm)) return { ok: false, message: `the name ${vm} has been taken` };
    const madeOn = record && observer.latest?.vms.has(vm) ? record.madeOn : host;
    await state.commit(['vms', vm, { job: job.spec.name, madeOn, ...observer.vms.factsOf(vm) }]);

    const cloudInit = cloudInitOf(job, member, template, url);
    authority.guard();
    const request = { vm, job: job.spec.name, template, host, vcpus, memoryMiB, cloudInit };
    const outcome = await backend.provisioner.create(request, signal);
    if (outcome.ok) return true;
    if (!outcome.permanent) return outcome;
    // Nothing was made, and whatever has this name is someone else's.
    const now = jobs.get(job.spec.name);
    const members = record ? now.members : now.members.filter(({ name }) => name !== vm);
    jobs.end(
      { ...now, members },
      now.ending ?? { outcome: 'failed', reason: `${vm} cannot be created: ${outcome.message}` },
    );
    if (!record) state.record(['vms', vm]);
    return { ok: false, message: outcome.message };
  }

  private async clear(job: JobRecord): Promise<void> {
    const { state, clock } = this.context;
    const { jobs, observer } = this.options;
    const gone = new Set<string>();
    let message: string | undefined;
    for (const { name, leaving } of job.members) {
      const record = state.table('vms').get(name);
      if (!job.ended && (!leaving || record?.place || record?.attempt)) continue;
      const obstacle = record?.madeOn === undefined ? undefined : await this.delete(job, name, record.madeOn);
      message ??= obstacle;
      if (obstacle !== undefined) continue;
      if (record) state.record(['vms', name]);
      observer.vms.forget(name);
      gone.add(name);
    }
    this.leftovers.delete(job.spec.name);
    if (message !== undefined)
      this.leftovers.set(job.spec.name, { message, retryAtMs: clock.nowMs() + DELETION_RETRY_MS });
    const now = state.table('jobs').get(job.spec.name);
    if (now?.id !== job.id) return;
    if (job.ended && message === undefined) jobs.archive(now);
    else if (!job.ended && gone.size > 0)
      jobs.note({ ...now, members: now.members.filter(({ name }) => !gone.has(name)) });
  }

  /** Resolves to why the VM or one of its checkpoints is still there, if it is and if that may change. */
  private async delete(job: JobRecord, vm: string, madeOn: string): Promise<string | undefined> {
    const { provisioner, checkpointer } = this.context.setup().backend;
    const seen = this.options.observer.latest;
    if (!provisioner || !seen) return `${vm} cannot be reached`;
    // The provisioner takes a VM that it does not find for deleted.
    const { fenced } = this.options.observer.hosts;
    const isDown = seen.unreachable.size + fenced.length > 0 || seen.hosts.get(madeOn)?.state === 'offline';
    if (isDown && (!seen.vms.has(vm) || seen.unreported.has(vm))) return `${vm} may be on a host that does not answer`;
    for (const id of checkpointer && job.spec.checkpoint !== undefined ? checkpointIdsOf(job) : []) {
      const outcome = await this.destroy((signal) => checkpointer!.discard(vm, id, signal));
      if (!outcome.ok) return outcome.message;
    }
    const outcome = await this.destroy((signal) => provisioner.delete(vm, signal));
    if (outcome.ok) {
      this.options.observer.noteDeleted(vm);
      this.context.state.record(['journals', vm]);
      return undefined;
    }
    if (!outcome.permanent) return outcome.message;
    const message = `${vm} is kept although its job has ended: ${outcome.message}`;
    this.context.history.note('warn', { kind: 'vm', vm, message });
    return undefined;
  }

  /** Nothing is deleted before the end of its job is durable, or a successor would miss it. */
  private async destroy(work: (signal: AbortSignal) => Promise<Outcome>): Promise<Outcome> {
    const attempt = await withDeadline(this.context.clock, DELETION, async ({ signal }) => {
      await this.context.state.commit();
      this.options.authority.guard();
      return work(signal);
    });
    return attempt.ok ? attempt.value : { ok: false, message: attempt.message };
  }
}
