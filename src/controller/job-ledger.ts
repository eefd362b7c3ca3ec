import type { Cluster, Vm, VmState } from '../core/cluster.ts';
import { getOrCreate } from '../core/collections.ts';
import { flatten, isScoped } from '../core/groups.ts';
import type { PolicyJob } from '../plugin/policy/policy.ts';
import {
  enter,
  type Entry,
  exists,
  isSpent,
  type JobMemory,
  judge,
  type Obstacles,
  type Verdicts,
} from './job-entry.ts';
import type { JobReport, QueuedJob } from './queue.ts';
import type { JobTerms } from './situation.ts';

export interface JobsAssessment extends Verdicts {
  readonly cluster: Cluster;
  readonly jobs: PolicyJob[];
  readonly terms: Map<string, JobTerms>;
}

function memoryOf(job: JobMemory): JobMemory {
  const { state, sinceMs, ranMs, heading, stopped, restarts, restarting, checkpoint, securedAtRanMs } = job;
  return { state, sinceMs, ranMs, heading, stopped: [...stopped], restarts, restarting, checkpoint, securedAtRanMs };
}

/** A hypervisor knows a VM's job, but not always the labels and resources that were declared for it. */
function merged(declared: Vm, seen: Vm, job: string): Vm {
  const isWhole = seen.job === job && (seen.labels || !declared.labels) && (seen.resources || !declared.resources);
  return isWhole ? seen : { ...declared, ...seen, host: seen.host, store: seen.store, job };
}

/** Matches the queue with the observed VMs, and remembers each job for as long as it is queued. */
export class JobLedger {
  entries = new Map<string, Entry>();
  private readonly members = new Map<string, { readonly entry: Entry; readonly declared: Vm }>();
  private readonly recalled: Map<string, JobMemory>;

  constructor(memory: readonly (readonly [string, JobMemory])[] = []) {
    this.recalled = new Map(memory);
  }

  /** Takes in the queue, and returns the jobs that are new or changed and have yet to run. */
  enrol(queue: readonly QueuedJob[]): QueuedJob[] {
    const before = this.entries;
    const changed: Entry[] = [];
    this.entries = new Map();
    for (const queued of queue) {
      const known = before.get(queued.name);
      if (known?.queued === queued) {
        this.entries.set(queued.name, known);
        before.delete(queued.name);
        continue;
      }
      const same = known?.queued.submittedAtMs === queued.submittedAtMs ? known : undefined;
      const memory = same ??
        this.recalled.get(queued.name) ?? { state: 'waiting', sinceMs: queued.submittedAtMs, ranMs: 0, stopped: [] };
      const entry: Entry = Object.assign(memoryOf(memory), { queued });
      if (entry.stopped.length > 0)
        entry.stopped = entry.stopped.filter((vm) => queued.vms.some(({ name }) => name === vm));
      this.entries.set(queued.name, entry);
      changed.push(entry);
    }
    this.recalled.clear();
    for (const gone of before.values()) this.release(gone);
    for (const entry of changed) {
      const taken = entry.queued.vms.find((vm) => this.members.has(vm.name));
      if (taken) entry.refusal = `${taken.name} belongs to job ${this.members.get(taken.name)!.entry.queued.name}`;
      else for (const declared of entry.queued.vms) this.members.set(declared.name, { entry, declared });
    }
    const isNew = ({ state, ranMs, refusal, queued }: Entry): boolean =>
      state === 'waiting' && ranMs === 0 && refusal === undefined && queued.want !== 'terminated' && !queued.admitted;
    return changed.filter(isNew).map((entry) => entry.queued);
  }

  refuse(job: string, reason: string): void {
    const entry = this.entries.get(job)!;
    entry.refusal = reason;
    this.release(entry);
  }

  noteStopped(vms: readonly string[]): void {
    for (const vm of vms) this.members.get(vm)?.entry.stopped.push(vm);
  }

  assess(observed: Cluster, nowMs: number, obstacles: Obstacles): JobsAssessment {
    const vms: Vm[] = [];
    const seen = new Map<Entry, Map<string, Vm>>();
    for (const vm of observed.vms) {
      const member = this.members.get(vm.name);
      if (!member) {
        vms.push(vm.job !== undefined && this.entries.has(vm.job) ? { ...vm, job: undefined } : vm);
        continue;
      }
      const { entry, declared } = member;
      const { name: job, want, leaving } = entry.queued;
      const own = merged(declared, vm, job);
      getOrCreate(seen, entry, () => new Map<string, Vm>()).set(
        vm.name,
        exists(vm) ? own : { ...own, state: 'waiting', host: undefined, cpu: declared.cpu },
      );
      if (!exists(vm)) continue;
      // The rest of a finished job is stopped without waiting for a VM that is out of reach.
      const isApart = want === 'terminated' ? obstacles.whyFrozen(vm) !== undefined : leaving?.includes(vm.name);
      vms.push(isApart ? { ...own, job: undefined } : own);
      if (entry.stopped.length > 0) entry.stopped = entry.stopped.filter((name) => name !== vm.name);
    }

    const jobs = observed.jobs?.filter((job) => !this.entries.has(job.name));
    const assessment: JobsAssessment = {
      cluster: { ...observed, vms, jobs },
      jobs: [],
      terms: new Map(),
      held: new Set(),
      duties: new Map(),
      gated: new Set(),
      unready: new Set(),
      halfRunning: [],
      pending: new Map(),
      growth: new Map(),
      leaving: [],
    };
    for (const [name, entry] of this.entries) {
      if (entry.refusal !== undefined) continue;
      const { within, hostLabels, groups, after, rules, preferences, want } = entry.queued;
      if (isScoped(entry.queued) || after || rules || preferences) {
        const neighbours = flatten(groups)
          .flatMap(({ beside }) => this.members.get(beside!)?.entry.queued.name ?? [])
          .filter((job) => job !== name);
        assessment.terms.set(name, { within, hostLabels, groups, after, neighbours, rules, preferences });
      }
      if (want === 'held') assessment.held.add(name);
      const found = seen.get(entry);
      if (!found && entry.unbornView && entry.state === 'waiting') {
        assessment.jobs.push(entry.unbornView);
        continue;
      }
      const own = entry.queued.vms.map(
        (vm): Vm => found?.get(vm.name) ?? { ...vm, job: name, state: 'waiting', host: undefined },
      );
      const view = judge(entry, own, nowMs, assessment, obstacles);
      entry.unbornView = found || groups ? undefined : view;
      if (view) assessment.jobs.push(view);
    }
    return assessment;
  }

  /** `reached` is false when some of the job's actions were not done. */
  noteSwitch(job: string, state: VmState, reached: boolean, atMs: number): void {
    const entry = this.entries.get(job);
    if (!entry) return;
    entry.heading = reached ? undefined : state;
    entry.unbornView = undefined;
    if (!reached || (state === 'terminated' && entry.frozen !== undefined)) return;
    enter(entry, state, atMs);
  }

  /** `short` says how many VMs each running application lacks the room for. */
  report(whyWaiting: (job: string) => string, short?: ReadonlyMap<string, number>): JobReport[] {
    const reports: JobReport[] = [];
    for (const [name, entry] of this.entries) {
      const { state, refusal, frozen, queued, restarts, restarting, awaited } = entry;
      if (refusal !== undefined) reports.push({ name, state: 'refused', reason: refusal });
      else if (state === 'terminated') reports.push({ name, state });
      else if (restarting) reports.push({ name, state, reason: frozen ?? 'it lost a VM, and is restarting' });
      else if (isSpent(entry)) {
        const reason = `it has lost a VM ${restarts === 1 ? 'once' : `${restarts} times`}, and has no retries left`;
        reports.push({ name, state, reason, spent: true });
      } else if (state === 'running') {
        const reason = short?.has(name) ? `there is no room yet for ${short.get(name)} of its VMs` : awaited;
        reports.push(reason === undefined ? { name, state } : { name, state, reason });
      } else
        reports.push({ name, state, reason: queued.want === 'held' ? 'it is held' : (frozen ?? whyWaiting(name)) });
    }
    return reports;
  }

  memory(): [string, JobMemory][] {
    const isFresh = ({ state, ranMs, heading, stopped, restarts }: Entry): boolean =>
      state === 'waiting' && ranMs === 0 && !heading && stopped.length === 0 && !restarts;
    return [...this.entries].filter(([, entry]) => !isFresh(entry)).map(([name, entry]) => [name, memoryOf(entry)]);
  }

  private release(entry: Entry): void {
    for (const { name } of entry.queued.vms) if (this.members.get(name)?.entry === entry) this.members.delete(name);
  }
}
