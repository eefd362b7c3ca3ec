/** A backup knows nothing of what has happened since it was taken, so nothing is done by it until an operator agrees. */
import { counted } from '../../core/wording.ts';
import { shown } from '../../rules/input/fault.ts';
import { type Context, type Identity, Refusal } from '../context.ts';
import type { JobStore } from '../jobs/job-store.ts';
import type { SubmittedJobs } from '../jobs/submitted-jobs.ts';
import { describePlace, isLive, type Observation, placeOf } from '../observe/observation.ts';
import type { Observer } from '../observe/observer.ts';
import type { JobRecord } from '../state/records.ts';
import { TASK_MARKS } from '../jobs/task-marks.ts';

export interface Difference {
  readonly job?: string;
  readonly host?: string;
  readonly message: string;
}

export interface RestoreParts {
  readonly observer: Observer;
  readonly jobs: JobStore;
  readonly submitted: SubmittedJobs;
}

export class RestoredState {
  private readonly context: Context;
  private readonly parts: RestoreParts;

  constructor(context: Context, parts: RestoreParts) {
    this.context = context;
    this.parts = parts;
  }

  get isAwaited(): boolean {
    return this.context.state.single('restored') !== undefined;
  }

  /** How the hosts differ from the state, and what the engine would do about each. */
  differences(): Difference[] {
    const { state } = this.context;
    const seen = this.parts.observer.latest;
    if (!seen || !this.isAwaited) return [];
    const differences = this.parts.jobs
      .active()
      .flatMap((job) => this.ofJob(job, seen).map((message): Difference => ({ job: job.spec.name, message })));
    for (const { name, job, ...vm } of seen.cluster.vms) {
      if (job !== undefined && isLive({ name, ...vm }) && !this.parts.jobs.owning(name))
        differences.push({
          message: `${name} is in job ${job}, which the backup does not have. It would be left alone.`,
        });
    }
    for (const [name, { place }] of state.table('protectedVms')) {
      const vm = seen.vms.get(name);
      const isLost = place?.state === 'running' && (vm?.stoppedBy ?? 'crash') === 'crash';
      if (vm?.ha && vm.state === 'waiting' && (isLost || state.table('lostVms').has(name)))
        differences.push({
          message: `${name} is protected, is meant to run in the backup, and is stopped. It would be restarted.`,
        });
    }
    for (const [array, marks] of state.table('tasks')) {
      const count = marks.split(TASK_MARKS.pending).length - 1;
      const message = `array ${array} has ${counted(count, 'task')} yet to be queued in the backup, which may have run since. Cancel the array if they have.`;
      if (count > 0) differences.push({ message });
    }
    const used = new Set(seen.cluster.vms.filter(isLive).map(({ host }) => host));
    for (const { name: host, state: hostState } of seen.cluster.hosts) {
      const isDrained = state.table('drains').has(host);
      if (hostState === 'unreachable')
        differences.push({ host, message: `${host} is unreachable, so what it holds cannot be compared.` });
      else if (isDrained && used.has(host))
        differences.push({
          host,
          message: `${host} is in maintenance in the backup, and has VMs. It would be emptied.`,
        });
      else if (!isDrained && !used.has(host) && hostState === 'online')
        differences.push({
          host,
          message: `${host} is empty, and not in maintenance in the backup. If it has been drained since, drain it again.`,
        });
    }
    return differences;
  }

  raiseAlarm(): void {
    const message = `a backup was restored, with ${counted(this.differences().length, 'difference')} from the hosts. Nothing is done until you run "vmshift accept"`;
    this.context.alarms.set('restore', this.isAwaited ? message : undefined);
  }

  /** The jobs in `forget` are dropped, and their VMs are left as they are. */
  async accept(forget: readonly string[], who: Identity): Promise<void> {
    const { state, history } = this.context;
    const { jobs, observer } = this.parts;
    if (!this.isAwaited) return state.commit();
    const odd = forget.find((name) => !state.table('jobs').has(name));
    if (odd !== undefined) throw new Refusal(404, `the backup has no job named ${shown(odd)} that has not ended`);
    for (const job of [...new Set(forget)].map((name) => jobs.get(name))) {
      for (const { name } of job.members) state.record(['vms', name]);
      jobs.close(job, { outcome: 'cancelled', reason: `${who.name} dropped it from a restored backup` }, 0);
    }
    for (const host of state.table('hosts').keys()) state.record(['hosts', host]);
    await state.commit(['singles', 'restored']);
    history.note('info', { kind: 'restore', message: `${who.name} accepted the restored backup` });
    this.raiseAlarm();
    observer.pollBy();
    this.context.wake();
  }

  private ofJob(job: JobRecord, seen: Observation): string[] {
    const { name, wallTime = Infinity } = job.spec;
    const records = this.context.state.table('vms');
    const isOver = job.ending !== undefined || this.parts.submitted.ranMs(name) >= wallTime * 1000;
    const found = job.members.flatMap((member) =>
      seen.unreported.has(member.name) ? [] : (seen.vms.get(member.name) ?? []),
    );
    if (isOver) {
      const fate = job.members.some(({ template }) => template) ? 'stopped and deleted' : 'stopped';
      const why = job.ending?.reason ?? 'its wall time has passed';
      return found.length > 0
        ? [`job ${name} is over in the backup (${why}), so ${found.map((vm) => vm.name).join(', ')} would be ${fate}.`]
        : [];
    }
    const changes = job.members.flatMap(({ name: vm }) => {
      const [before, now] = [describePlace(records.get(vm)?.place), found.find((each) => each.name === vm)];
      if (!now && records.get(vm)?.ran)
        return `${vm} of job ${name} was ${before}, and no host has it now. The job would wait for it.`;
      const after = describePlace(placeOf(now));
      if (before === after) return [];
      return `${vm} of job ${name} was ${before}, and is now ${after}.${isLive(now) ? '' : ' Unless it was shut down, the job would restart.'}`;
    });
    if (changes.length > 0) return changes;
    if (job.held)
      return found.some(({ state }) => state === 'running')
        ? [`job ${name} is held in the backup, and would be suspended.`]
        : [];
    return found.some(isLive)
      ? []
      : [`job ${name} is waiting in the backup, and would start although it may have run or been cancelled since.`];
  }
}
