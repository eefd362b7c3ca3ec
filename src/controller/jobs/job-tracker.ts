import type { Cluster, Vm, VmState } from '../../core/cluster.ts';
import { getOrCreate } from '../../core/collections.ts';
import { flatten, isScoped } from '../../core/groups.ts';
import type { PolicyJob } from '../../plugin/policy/policy.ts';
import {
  enter,
  type TrackedJob,
  isSpent,
  type JobMemory,
  advance,
  type Obstacles,
  type JobFindings,
} from './tracked-job.ts';
import type { JobReport, QueuedJob } from './queue.ts';
import { isLive } from '../observe/observation.ts';
import type { State } from '../state/state.ts';
import type { JobTerms } from '../decide/snapshot.ts';

export interface JobsAssessment extends JobFindings {
  readonly cluster: Cluster;
  readonly jobs: PolicyJob[];
  readonly terms: Map<string, JobTerms>;
}

function memoryOf(job: JobMemory): JobMemory {
  const {
    submittedAtMs,
    state,
    sinceMs,
    ranMs,
    targetState,
    restarts,
    restarting,
    checkpoint,
    securedAtRanMs,
    byPolicy,
  } = job;
  const stopped = [...job.stopped];
  return {
    submittedAtMs,
    state,
    sinceMs,
    ranMs,
    targetState,
    stopped,
    restarts,
    restarting,
    checkpoint,
    securedAtRanMs,
    byPolicy,
  };
}

const COMPARED = ['state', 'sinceMs', 'targetState', 'restarts', 'restarting', 'checkpoint', 'securedAtRanMs'] as const;

const isFresh = ({ state, ranMs, targetState, stopped, restarts }: JobMemory): boolean =>
  state === 'waiting' && ranMs === 0 && !targetState && stopped.length === 0 && !restarts;

/** A hypervisor knows a VM's job, but not always the labels and resources that were declared for it. */
function merged(declared: Vm, seen: Vm, job: string): Vm {
  const isWhole = seen.job === job && (seen.labels || !declared.labels) && (seen.resources || !declared.resources);
  return isWhole ? seen : { ...declared, ...seen, host: seen.host, store: seen.store, job };
}

/** Matches the queue with the observed VMs, and remembers each job for as long as it is queued. */
export class JobTracker {
  readonly jobs = new Map<string, TrackedJob>();
  /** Those of the last assessment that do more than wait for their first start, which is all that most of a long queue does. */
  eventful: TrackedJob[] = [];
  private enrolments = 0;
  private readonly members = new Map<string, { readonly tracked: TrackedJob; readonly declared: Vm }>();
  private readonly state: State;

  constructor(state: State) {
    this.state = state;
  }

  /** The job that has this VM. */
  readonly jobOf = (vm: string): string | undefined => this.members.get(vm)?.tracked.queued.name;

  /** A job's VM as it was submitted. */
  readonly declared = (vm: string): Vm | undefined => {
    const member = this.members.get(vm);
    return member && { ...member.declared, job: member.tracked.queued.name, state: 'waiting', host: undefined };
  };

  /** An observed VM, with what its job declared of it. */
  readonly completed = (vm: Vm): Vm => {
    const member = this.members.get(vm.name);
    if (!member) return vm.job !== undefined && this.jobs.has(vm.job) ? { ...vm, job: undefined } : vm;
    const own = merged(member.declared, vm, member.tracked.queued.name);
    return isLive(vm) ? own : { ...own, state: 'waiting', host: undefined, cpu: member.declared.cpu };
  };

  /** Absent for a job that asks nothing of where and when its VMs run. */
  termsOf(name: string): JobTerms | undefined {
    const queued = this.jobs.get(name)?.queued;
    if (!queued) return undefined;
    const { within, hostLabels, groups, after, rules, preferences } = queued;
    if (!isScoped(queued) && !after && !rules && !preferences) return undefined;
    const neighbours = flatten(groups)
      .flatMap(({ beside }) => this.jobOf(beside!) ?? [])
      .filter((job) => job !== name);
    return { within, hostLabels, groups, after, neighbours, rules, preferences };
  }

  /** Takes in the queue, and returns the jobs that are new or changed and have yet to run. */
  enrol(queue: readonly QueuedJob[]): QueuedJob[] {
    const before: TrackedJob[] = [];
    const changed: TrackedJob[] = [];
    const enrolment = ++this.enrolments;
    for (const queued of queue) {
      const known = this.jobs.get(queued.name);
      if (known?.queued === queued) {
        known.enrolment = enrolment;
        continue;
      }
      if (known) before.push(known);
      const same = known?.queued.submittedAtMs === queued.submittedAtMs ? known : undefined;
      const { submittedAtMs } = queued;
      const stored = this.state.table('runs').get(queued.name);
      const recalled = (stored?.submittedAtMs ?? submittedAtMs) === submittedAtMs ? stored : undefined;
      const memory = same ?? recalled ?? { state: 'waiting', sinceMs: submittedAtMs, ranMs: 0, stopped: [] };
      const tracked: TrackedJob = Object.assign(memoryOf(memory), { submittedAtMs, queued, enrolment });
      if (tracked.stopped.length > 0)
        tracked.stopped = tracked.stopped.filter((vm) => queued.vms.some(({ name }) => name === vm));
      // Another job of the same name goes to the back.
      if (!same) this.jobs.delete(queued.name);
      this.jobs.set(queued.name, tracked);
      changed.push(tracked);
    }
    for (const replaced of before) this.release(replaced);
    for (const gone of this.jobs.values()) {
      if (this.jobs.size === queue.length) break;
      if (gone.enrolment === enrolment) continue;
      const { name } = gone.queued;
      this.release(gone);
      this.jobs.delete(name);
      if (this.state.table('runs').has(name)) this.state.record(['runs', name]);
    }
    for (const tracked of changed) {
      const taken = tracked.queued.vms.find((vm) => this.members.has(vm.name));
      if (taken) tracked.refusal = `${taken.name} belongs to job ${this.members.get(taken.name)!.tracked.queued.name}`;
      else for (const declared of tracked.queued.vms) this.members.set(declared.name, { tracked, declared });
    }
    const isNew = ({ state, ranMs, refusal, queued }: TrackedJob): boolean =>
      state === 'waiting' && ranMs === 0 && refusal === undefined && queued.want !== 'terminated' && !queued.admitted;
    return changed.filter(isNew).map((tracked) => tracked.queued);
  }

  refuse(job: string, reason: string): void {
    const tracked = this.jobs.get(job)!;
    tracked.refusal = reason;
    tracked.unbornView = undefined;
    this.release(tracked);
  }

  /** Its guest, or someone's hand, has stopped the VM. */
  noteFinished(vm: string): void {
    const tracked = this.members.get(vm)?.tracked;
    if (!tracked || tracked.stopped.includes(vm)) return;
    tracked.stopped.push(vm);
    this.store(tracked);
  }

  assess(observed: Cluster, nowMs: number, obstacles: Obstacles): JobsAssessment {
    const vms: Vm[] = [];
    const seen = new Map<TrackedJob, Map<string, Vm>>();
    for (const vm of observed.vms) {
      const tracked = this.members.get(vm.name)?.tracked;
      const own = this.completed(vm);
      if (!tracked) {
        vms.push(own);
        continue;
      }
      const { want, leaving } = tracked.queued;
      getOrCreate(seen, tracked, () => new Map<string, Vm>()).set(vm.name, own);
      if (!isLive(vm)) continue;
      // The rest of a finished job is stopped without waiting for a VM that is out of reach.
      const isApart = want === 'terminated' ? obstacles.whyFrozen(vm) !== undefined : leaving?.includes(vm.name);
      vms.push(isApart ? { ...own, job: undefined } : own);
      if (tracked.stopped.length > 0 && !obstacles.busy.has(tracked.queued.name))
        tracked.stopped = tracked.stopped.filter((name) => name !== vm.name);
    }

    const jobs = observed.jobs?.filter((job) => !this.jobs.has(job.name));
    const assessment: JobsAssessment = {
      cluster: { ...observed, vms, jobs },
      jobs: [],
      terms: new Map(),
      held: new Set(),
      forcedTransitions: new Map(),
      gated: new Set(),
      unready: new Set(),
      halfRunning: [],
      pending: new Map(),
      growth: new Map(),
      leaving: [],
    };
    for (const tracked of seen.keys()) tracked.unbornView = undefined;
    for (const name of [...obstacles.rejected.keys(), ...obstacles.busy.keys()])
      if (this.jobs.has(name)) this.jobs.get(name)!.unbornView = undefined;
    this.eventful = [];
    for (const tracked of this.jobs.values()) {
      if (tracked.unbornView && !tracked.terms) {
        assessment.jobs.push(tracked.unbornView);
        continue;
      }
      this.eventful.push(tracked);
      if (tracked.refusal !== undefined) continue;
      const { name, groups, want } = tracked.queued;
      const terms = (tracked.terms = this.termsOf(name));
      if (terms) assessment.terms.set(name, terms);
      if (want === 'held') assessment.held.add(name);
      const found = seen.get(tracked);
      const isUnborn = !found && !groups && !obstacles.rejected.has(name) && !obstacles.busy.has(name);
      if (tracked.unbornView) {
        assessment.jobs.push(tracked.unbornView);
        continue;
      }
      const own = tracked.queued.vms.map(
        (vm): Vm => found?.get(vm.name) ?? { ...vm, job: name, state: 'waiting', host: undefined },
      );
      const view = advance(tracked, own, nowMs, assessment, obstacles);
      tracked.unbornView = isUnborn && tracked.state === 'waiting' ? view : undefined;
      if (view) assessment.jobs.push(view);
      this.store(tracked);
    }
    return assessment;
  }

  /** A plan has switched the job or, without `reached`, has done only a part of that. */
  noteSwitch(job: string, state: VmState, reached: boolean, atMs: number): void {
    const tracked = this.jobs.get(job);
    if (!tracked) return;
    tracked.targetState = reached ? undefined : state;
    tracked.unbornView = undefined;
    if (state === 'terminated' && tracked.queued.want !== 'terminated' && tracked.state !== state)
      tracked.byPolicy = true;
    if (reached && (state !== 'terminated' || tracked.frozen === undefined)) enter(tracked, state, atMs);
    this.store(tracked);
  }

  /** Call it after changing a job's memory. A restart, for one, must be stored before its stops are sent. */
  store(tracked: TrackedJob): void {
    const { name } = tracked.queued;
    const stored = this.state.table('runs').get(name);
    const isStored = stored
      ? stored.stopped.length === tracked.stopped.length && COMPARED.every((key) => stored[key] === tracked[key])
      : isFresh(tracked);
    if (!isStored) this.state.record(['runs', name, memoryOf(tracked)]);
  }

  /** `short` is how many VMs a running application lacks the room for. */
  report(tracked: TrackedJob, whyWaiting: (job: string) => string, short?: number): JobReport {
    const { state, refusal, frozen, queued, restarts, restarting, awaited, byPolicy } = tracked;
    const { name } = queued;
    if (refusal !== undefined) return { name, state: 'refused', reason: refusal };
    if (state === 'terminated') return byPolicy ? { name, state, byPolicy } : { name, state };
    if (restarting) return { name, state, reason: frozen ?? 'it lost a VM, and is restarting' };
    if (isSpent(tracked)) {
      const reason = `it has lost a VM ${restarts === 1 ? 'once' : `${restarts} times`}, and has no retries left`;
      return { name, state, reason, spent: true };
    }
    if (state !== 'running')
      return { name, state, reason: queued.want === 'held' ? 'it is held' : (frozen ?? whyWaiting(name)) };
    const reason = frozen ?? (short ? `there is no room yet for ${short} of its VMs` : awaited);
    return reason === undefined ? { name, state } : { name, state, reason };
  }

  private release(tracked: TrackedJob): void {
    for (const { name } of tracked.queued.vms)
      if (this.members.get(name)?.tracked === tracked) this.members.delete(name);
  }
}
