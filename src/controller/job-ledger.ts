import type { Cluster, Vm, VmState } from '../core/cluster.ts';
import { getOrCreate } from '../core/collections.ts';
import type { JobState, PolicyJob } from '../plugin/policy.ts';
import type { JobReport, QueuedJob } from './queue.ts';
import { type JobTerms, stateAtRest } from './situation.ts';

/** What no observation can tell of a job. */
export interface JobMemory {
  state: JobState | 'terminated';
  sinceMs: number;
  /** Before `sinceMs`. */
  ranMs: number;
  /** Where an unfinished switch was taking it. */
  heading?: VmState;
  /** VMs that their guests or someone's hand stopped. They stay stopped, and the job goes on without them. */
  stopped: string[];
}

interface Entry extends JobMemory {
  queued: QueuedJob;
  refusal?: string;
  frozen?: string;
  /** Kept while no VM of the job exists, which is most of a long queue. */
  unbornView?: PolicyJob;
}

export interface Assessment {
  readonly cluster: Cluster;
  readonly jobs: PolicyJob[];
  readonly terms: Map<string, JobTerms>;
  readonly held: Set<string>;
  readonly duties: Map<string, VmState>;
  /** Half-switched jobs that should run if they fit. Until that is known, their duty is to come to rest. */
  readonly halfRunning: string[];
}

/** Matches the queue with the observed VMs, and remembers each job for as long as it is queued. */
export class JobLedger {
  private entries = new Map<string, Entry>();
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
      const { state, sinceMs, ranMs, heading, stopped } = same ??
        this.recalled.get(queued.name) ?? { state: 'waiting', sinceMs: queued.submittedAtMs, ranMs: 0, stopped: [] };
      const entry: Entry = { state, sinceMs, ranMs, heading, stopped, queued };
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

  /** `whyFrozen` says why a VM cannot be acted on, and `pausedByHand` whether someone else has paused it. */
  assess(
    observed: Cluster,
    nowMs: number,
    whyFrozen: (vm: Vm) => string | undefined,
    pausedByHand: (vm: Vm) => boolean,
  ): Assessment {
    const vms: Vm[] = [];
    const seen = new Map<Entry, Map<string, Vm>>();
    for (const vm of observed.vms) {
      const member = this.members.get(vm.name);
      if (!member) {
        vms.push(vm.job !== undefined && this.entries.has(vm.job) ? { ...vm, job: undefined } : vm);
        continue;
      }
      const { entry, declared } = member;
      const { name: job, want } = entry.queued;
      const exists = vm.state === 'running' || vm.state === 'sleeping';
      const own = vm.job === job ? vm : { ...declared, ...vm, host: vm.host, store: vm.store, job };
      getOrCreate(seen, entry, () => new Map<string, Vm>()).set(
        vm.name,
        exists ? own : { ...own, state: 'waiting', host: undefined, cpu: declared.cpu },
      );
      if (!exists) continue;
      // The rest of a finished job is stopped without waiting for a VM that is out of reach.
      vms.push(want === 'terminated' && whyFrozen(vm) !== undefined ? { ...own, job: undefined } : own);
      if (entry.stopped.length > 0) entry.stopped = entry.stopped.filter((name) => name !== vm.name);
    }

    const jobs = observed.jobs?.filter((job) => !this.entries.has(job.name));
    const assessment: Assessment = {
      cluster: { ...observed, vms, jobs },
      jobs: [],
      terms: new Map(),
      held: new Set(),
      duties: new Map(),
      halfRunning: [],
    };
    for (const [name, entry] of this.entries) {
      if (entry.refusal !== undefined) continue;
      const { within, after, rules, preferences, want } = entry.queued;
      if (within !== undefined || after || rules || preferences) {
        assessment.terms.set(name, { within, after, rules, preferences });
      }
      if (want === 'held') assessment.held.add(name);
      const found = seen.get(entry);
      if (!found && entry.unbornView && entry.state === 'waiting') {
        assessment.jobs.push(entry.unbornView);
        continue;
      }
      const own = entry.queued.vms
        .filter((vm) => !entry.stopped.includes(vm.name))
        .map((vm): Vm => found?.get(vm.name) ?? { ...vm, job: name, state: 'waiting', host: undefined });
      const paused = own.find(pausedByHand);
      entry.frozen = own.map(whyFrozen).find(Boolean) ?? (paused && `${paused.name} was paused by hand`);
      const view = this.judge(entry, own, nowMs, assessment, (vm) => whyFrozen(vm) === undefined);
      entry.unbornView = found ? undefined : view;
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
    this.enter(entry, state, atMs);
  }

  report(whyWaiting: (job: string) => string): JobReport[] {
    const reports: JobReport[] = [];
    for (const [name, { state, refusal, frozen, queued }] of this.entries) {
      if (refusal !== undefined) reports.push({ name, state: 'refused', reason: refusal });
      else if (state === 'running' || state === 'terminated') reports.push({ name, state });
      else reports.push({ name, state, reason: queued.want === 'held' ? 'it is held' : (frozen ?? whyWaiting(name)) });
    }
    return reports;
  }

  memory(): [string, JobMemory][] {
    return [...this.entries]
      .filter(([, entry]) => entry.state !== 'waiting' || entry.ranMs > 0 || entry.heading || entry.stopped.length > 0)
      .map(([name, { state, sinceMs, ranMs, heading, stopped }]) => [
        name,
        { state, sinceMs, ranMs, heading, stopped: [...stopped] },
      ]);
  }

  /** Settles the job's state and duty, and returns what the policy sees of it, if the job is the policy's to choose. */
  private judge(
    entry: Entry,
    vms: readonly Vm[],
    nowMs: number,
    { duties, halfRunning }: Assessment,
    isFree: (vm: Vm) => boolean,
  ): PolicyJob | undefined {
    const { name, want, submittedAtMs, priority = 0, owner, estimateSeconds } = entry.queued;
    if (want === 'terminated' || entry.state === 'terminated' || entry.heading === 'terminated' || vms.length === 0) {
      const left = vms.filter((vm) => vm.state !== 'waiting');
      if (left.length === 0) this.enter(entry, 'terminated', nowMs);
      else if (want === 'terminated' ? left.some(isFree) : left.every(isFree)) duties.set(name, 'terminated');
      return undefined;
    }
    const uniform = vms.every((vm) => vm.state === vms[0].state);
    const runs = vms.some((vm) => vm.state === 'running');
    const atRest = stateAtRest(vms, 'sleeping') as JobState;
    if (uniform) entry.heading = undefined;
    if (uniform || !runs) this.enter(entry, runs ? 'running' : atRest, nowMs);
    if (runs && entry.frozen === undefined && (want === 'held' || !uniform)) {
      duties.set(name, atRest);
      if (want !== 'held' && (entry.heading ?? 'running') === 'running') halfRunning.push(name);
    }
    if (want === 'held') return undefined;
    return {
      name,
      state: runs && !duties.has(name) ? 'running' : atRest,
      vms,
      submittedAtSeconds: submittedAtMs / 1000,
      sinceSeconds: entry.sinceMs / 1000,
      ranSeconds: (entry.ranMs + (entry.state === 'running' ? nowMs - entry.sinceMs : 0)) / 1000,
      estimateSeconds,
      priority,
      owner,
      frozen: entry.frozen,
    };
  }

  private enter(entry: Entry, state: JobMemory['state'], atMs: number): void {
    if (entry.state === state) return;
    if (entry.state === 'running') entry.ranMs += atMs - entry.sinceMs;
    entry.state = state;
    entry.sinceMs = atMs;
  }

  private release(entry: Entry): void {
    for (const { name } of entry.queued.vms) if (this.members.get(name)?.entry === entry) this.members.delete(name);
  }
}
