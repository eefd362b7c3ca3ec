/** The state machine of a job: what the engine remembers of it, and what follows from an observation of its VMs. */
import type { Vm, VmState } from '../../core/cluster.ts';
import { append } from '../../core/collections.ts';
import type { JobState, PolicyJob } from '../../plugin/policy/policy.ts';
import { DEFAULT_RETRIES, type QueuedJob } from './queue.ts';
import { readinessOf } from './readiness.ts';
import { isLive } from '../observe/observation.ts';
import type { JobTerms } from '../decide/snapshot.ts';

/** The last whole checkpoint. The next goes in the other slot, so that one that is cut short spoils nothing. */
export interface Checkpoint {
  readonly slot: 0 | 1;
  readonly vms: readonly string[];
  readonly stopped: readonly string[];
}

/** The ids under which a job's VMs are kept, one for each slot. */
export const checkpointIdsOf = ({ submittedAtMs }: Pick<QueuedJob, 'submittedAtMs'>): string[] =>
  [0, 1].map((slot) => `${Math.round(submittedAtMs)}-${slot}`);

/** What no observation can tell of a job. */
export interface JobMemory {
  /** Tells it from an earlier job of its name. */
  submittedAtMs?: number;
  state: JobState | 'terminated';
  sinceMs: number;
  /** Before `sinceMs`. */
  ranMs: number;
  /** Where an unfinished switch was taking it. */
  targetState?: VmState;
  /** VMs that their guests or someone's hand stopped. They stay stopped, and the job goes on without them. */
  stopped: string[];
  /** How often it has lost a VM, and so had to start again. */
  restarts?: number;
  /** True from such a loss until its other VMs are stopped, and any checkpoint is put back. */
  restarting?: boolean;
  checkpoint?: Checkpoint;
  /** How long it had run when it last restarted or a checkpoint was last tried. */
  securedAtRanMs?: number;
  /** True when it was the policy that terminated it. */
  byPolicy?: boolean;
}

export interface TrackedJob extends JobMemory {
  queued: QueuedJob;
  /** The last time that the queue was taken in with it. */
  enrolment: number;
  terms?: JobTerms;
  refusal?: string;
  frozen?: string;
  /** What its groups are waiting for. */
  awaited?: string;
  /** Kept while no VM of the job exists, which is most of a long queue. */
  unbornView?: PolicyJob;
}

/** What judging the jobs adds up to. `SchedulingSnapshot` describes the fields that it shares. */
export interface JobFindings {
  readonly held: Set<string>;
  readonly forcedTransitions: Map<string, VmState>;
  readonly gated: Set<string>;
  readonly unready: Set<string>;
  /** Half-switched jobs that should run if they fit. Until that is known, their duty is to come to rest. */
  readonly halfRunning: string[];
  /** For each running application, the VMs to start beside the others if they fit. */
  readonly pending: Map<string, Vm[]>;
  /** The same for those that it has asked for since it was admitted, whose claim to room is weaker. */
  readonly growth: Map<string, Vm[]>;
  /** VMs that their applications have given up. */
  readonly leaving: string[];
}

export interface Obstacles {
  /** Why a VM cannot be acted on. */
  readonly whyFrozen: (vm: Vm) => string | undefined;
  readonly isPausedByHand: (vm: Vm) => boolean;
  /** For each job whose switch an operator has turned down, what they are told of it. */
  readonly rejected: ReadonlyMap<string, { readonly reason: string; readonly wasAborted: boolean }>;
  /** The jobs whose VMs operations are changing the state of. The cluster shows those VMs as they will be. */
  readonly busy: ReadonlyMap<string, Busy>;
}

export interface Busy {
  /** Absent when the job keeps its state, as when a VM joins it or it is checkpointed. */
  readonly target?: VmState;
  readonly endsAtMs: number;
}

/** The state to which a job can go when it is not to run: a job that has not wholly started has nothing to save. */
export function stateAtRest(vms: readonly Vm[], asked: VmState): VmState {
  if (asked === 'running' || asked === 'terminated') return asked;
  if (vms.some((vm) => vm.state === 'sleeping')) return 'sleeping';
  return vms.some((vm) => vm.state === 'waiting') ? 'waiting' : asked;
}

export const isSpent = ({ restarts = 0, queued }: TrackedJob): boolean =>
  restarts > (queued.retries ?? DEFAULT_RETRIES);

export function ranMsOf({ state, ranMs, sinceMs }: JobMemory, nowMs: number): number {
  return ranMs + (state === 'running' ? nowMs - sinceMs : 0);
}

export function enter(job: TrackedJob, state: JobMemory['state'], atMs: number): void {
  if (job.state === state) return;
  job.ranMs = ranMsOf(job, atMs);
  job.state = state;
  job.sinceMs = atMs;
}

/**
 * An application goes on while VMs join it or are started again, unless a checkpoint ties them to the others.
 * Returns those VMs, which have no part in the job's state.
 */
function pendingOf(job: TrackedJob, vms: readonly Vm[], findings: JobFindings): Vm[] {
  const { name, groups, ready } = job.queued;
  if (!groups) return [];
  const { gated, awaited } = readinessOf(groups, ready, vms);
  for (const vm of gated) findings.gated.add(vm);
  if (awaited.length > 0) findings.unready.add(name);
  job.awaited = awaited.length > 0 ? `it awaits the readiness of ${awaited.join(', ')}` : undefined;
  if (!vms.some(isLive)) return [];
  const joins = (vm: string): boolean => (job.state === 'waiting' ? gated.has(vm) : !job.checkpoint?.vms.includes(vm));
  return vms.filter((vm) => !isLive(vm) && joins(vm.name));
}

/** The VMs that a job which has run cannot go on without, and that are gone. */
function missingVms(
  { state, ranMs, targetState, restarting, queued, checkpoint }: TrackedJob,
  own: readonly Vm[],
): Vm[] {
  const hasRun = state === 'running' || (state === 'sleeping' && ranMs > 0);
  if (!hasRun || restarting || targetState === 'waiting') return [];
  return own.filter((vm) => !isLive(vm) && (!queued.groups || checkpoint?.vms.includes(vm.name) === true));
}

function viewOf(job: TrackedJob, state: JobState, vms: readonly Vm[], nowMs: number, sinceMs = job.sinceMs): PolicyJob {
  const { name, submittedAtMs, priority = 0, owner, estimateSeconds } = job.queued;
  return {
    name,
    state,
    vms,
    submittedAtSeconds: submittedAtMs / 1000,
    sinceSeconds: sinceMs / 1000,
    ranSeconds: ranMsOf(job, nowMs) / 1000,
    estimateSeconds,
    priority,
    owner,
    frozen: job.frozen,
  };
}

/** Settles the job's state and what is forced on it, and returns what the policy sees of it, if it is the policy's to choose. */
export function advance(
  job: TrackedJob,
  declared: readonly Vm[],
  nowMs: number,
  findings: JobFindings,
  obstacles: Obstacles,
): PolicyJob | undefined {
  const { whyFrozen, isPausedByHand } = obstacles;
  const { name, want, leaving } = job.queued;
  const isFree = (vm: Vm): boolean => whyFrozen(vm) === undefined;
  const staying = leaving ? declared.filter((vm) => !leaving.includes(vm.name)) : declared;
  const departing = leaving ? declared.filter((vm) => leaving.includes(vm.name) && isLive(vm)) : [];
  if (want !== 'terminated') for (const vm of departing) if (isFree(vm)) findings.leaving.push(vm.name);
  if (job.restarting) job.stopped = [];
  const members = staying.filter((vm) => !job.stopped.includes(vm.name));
  // A checkpoint is of no use once all its VMs have finished or left.
  if (job.checkpoint && !members.some((vm) => job.checkpoint!.vms.includes(vm.name))) job.checkpoint = undefined;
  const pending = pendingOf(job, members, findings);
  const vms = pending.length > 0 ? members.filter((vm) => !pending.includes(vm)) : members;
  const uniform = vms.every((vm) => vm.state === vms[0].state);
  const paused = vms.find(isPausedByHand);
  const rejection = obstacles.rejected.get(name);
  // An abort may have cut a switch in two, and a job is not left so.
  const rejected = rejection && (uniform || !rejection.wasAborted) ? rejection.reason : undefined;
  job.frozen = vms.map(whyFrozen).find(Boolean) ?? (paused && `${paused.name} was paused by hand`) ?? rejected;
  const offer = (state: JobState, sinceMs?: number): PolicyJob | undefined => {
    if (want === 'held') return undefined;
    for (const vm of state === 'running' ? pending.filter(isFree) : [])
      append(job.queued.added?.includes(vm.name) ? findings.growth : findings.pending, name, vm);
    return viewOf(job, state, vms, nowMs, sinceMs);
  };

  const busy = obstacles.busy.get(name);
  if (busy) {
    const state = busy.target ?? job.state;
    if (job.restarting) findings.held.add(name);
    if (job.restarting || want === 'terminated' || state === 'terminated' || vms.length === 0) return undefined;
    // It may have lost a VM meanwhile, and starting that one alone would pass for a restart of the whole.
    if (vms.some((vm) => vm.state !== state)) job.frozen ??= 'actions on it have yet to end';
    return offer(state, busy.target && busy.endsAtMs);
  }
  if (want === 'terminated' || job.state === 'terminated' || job.targetState === 'terminated' || vms.length === 0) {
    const left = [...vms, ...departing].filter(isLive);
    const mayStop = want === 'terminated' ? left.some(isFree) : vms.some(isLive) && left.every(isFree);
    if (left.length === 0) enter(job, 'terminated', nowMs);
    else if (mayStop && rejected === undefined) findings.forcedTransitions.set(name, 'terminated');
    return undefined;
  }
  const missing = missingVms(job, vms);
  // While a missing VM cannot be started, stopping the others would only add to the loss.
  if (missing.length > 0 && !missing.every(isFree)) return offer(job.state);
  if (missing.length > 0) {
    Object.assign(job, { restarts: (job.restarts ?? 0) + 1, restarting: true });
    return advance(job, declared, nowMs, findings, obstacles);
  }
  if (job.restarting && !vms.some(isLive)) {
    enter(job, 'waiting', nowMs);
    Object.assign(job, { targetState: undefined, securedAtRanMs: job.ranMs, restarting: job.checkpoint && true });
  }
  if (job.restarting || isSpent(job)) {
    if (job.restarting && vms.some(isLive) && job.frozen === undefined) findings.forcedTransitions.set(name, 'waiting');
    findings.held.add(name);
    return undefined;
  }

  const runs = vms.some((vm) => vm.state === 'running');
  const atRest = stateAtRest(vms, 'sleeping') as JobState;
  if (uniform) job.targetState = undefined;
  if (uniform || !runs) enter(job, runs ? 'running' : atRest, nowMs);
  if (runs && job.frozen === undefined && (want === 'held' || !uniform)) {
    findings.forcedTransitions.set(name, atRest);
    if (want !== 'held' && (job.targetState ?? 'running') === 'running') findings.halfRunning.push(name);
  }
  return offer(runs && !findings.forcedTransitions.has(name) ? 'running' : atRest);
}
