/** One job as the loop knows it, and what follows for it from an observation of its VMs. */
import type { Vm, VmState } from '../core/cluster.ts';
import { append } from '../core/collections.ts';
import type { JobState, PolicyJob } from '../plugin/policy/policy.ts';
import { DEFAULT_RETRIES, type QueuedJob } from './queue.ts';
import { readinessOf } from './readiness.ts';
import { stateAtRest } from './situation.ts';

/** The last whole checkpoint. The next goes in the other slot, so that one that is cut short spoils nothing. */
export interface Checkpoint {
  readonly slot: 0 | 1;
  readonly vms: readonly string[];
  readonly stopped: readonly string[];
}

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
  /** How often it has lost a VM, and so had to start again. */
  restarts?: number;
  /** True from such a loss until its other VMs are stopped, and any checkpoint is put back. */
  restarting?: boolean;
  checkpoint?: Checkpoint;
  /** How long it had run when it last restarted or a checkpoint was last tried. */
  securedAtRanMs?: number;
}

export interface Entry extends JobMemory {
  queued: QueuedJob;
  refusal?: string;
  frozen?: string;
  /** What its groups are waiting for. */
  awaited?: string;
  /** Kept while no VM of the job exists, which is most of a long queue. */
  unbornView?: PolicyJob;
}

/** What judging the jobs adds up to. `Situation` describes the fields that it shares. */
export interface Verdicts {
  readonly held: Set<string>;
  readonly duties: Map<string, VmState>;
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
}

export const exists = ({ state }: Vm): boolean => state === 'running' || state === 'sleeping';

export const isSpent = ({ restarts = 0, queued }: Entry): boolean => restarts > (queued.retries ?? DEFAULT_RETRIES);

export function ranMsOf({ state, ranMs, sinceMs }: JobMemory, nowMs: number): number {
  return ranMs + (state === 'running' ? nowMs - sinceMs : 0);
}

export function enter(entry: Entry, state: JobMemory['state'], atMs: number): void {
  if (entry.state === state) return;
  entry.ranMs = ranMsOf(entry, atMs);
  entry.state = state;
  entry.sinceMs = atMs;
}

/**
 * An application goes on while VMs join it or are started again, unless a checkpoint ties them to the others.
 * Returns those VMs, which have no part in the job's state.
 */
function pendingOf(entry: Entry, vms: readonly Vm[], verdicts: Verdicts): Vm[] {
  const { name, groups, ready } = entry.queued;
  if (!groups) return [];
  const { gated, awaited } = readinessOf(groups, ready, vms);
  for (const vm of gated) verdicts.gated.add(vm);
  if (awaited.length > 0) verdicts.unready.add(name);
  entry.awaited = awaited.length > 0 ? `it awaits the readiness of ${awaited.join(', ')}` : undefined;
  if (!vms.some(exists)) return [];
  const joins = (vm: string): boolean =>
    entry.state === 'waiting' ? gated.has(vm) : !entry.checkpoint?.vms.includes(vm);
  return vms.filter((vm) => !exists(vm) && joins(vm.name));
}

function hasLostVm({ state, ranMs, heading, restarting, queued, checkpoint }: Entry, own: readonly Vm[]): boolean {
  const hasRun = state === 'running' || (state === 'sleeping' && ranMs > 0);
  const isMissed = (vm: Vm): boolean => !exists(vm) && (!queued.groups || checkpoint?.vms.includes(vm.name) === true);
  return hasRun && !restarting && heading !== 'waiting' && own.some(isMissed);
}

/** Settles the job's state and duty, and returns what the policy sees of it, if the job is the policy's to choose. */
export function judge(
  entry: Entry,
  declared: readonly Vm[],
  nowMs: number,
  verdicts: Verdicts,
  { whyFrozen, isPausedByHand }: Obstacles,
): PolicyJob | undefined {
  const { name, want, leaving, submittedAtMs, priority = 0, owner, estimateSeconds } = entry.queued;
  const isFree = (vm: Vm): boolean => whyFrozen(vm) === undefined;
  const staying = leaving ? declared.filter((vm) => !leaving.includes(vm.name)) : declared;
  const departing = leaving ? declared.filter((vm) => leaving.includes(vm.name) && exists(vm)) : [];
  if (want !== 'terminated') for (const vm of departing) if (isFree(vm)) verdicts.leaving.push(vm.name);
  if (entry.restarting) entry.stopped = [];
  const members = staying.filter((vm) => !entry.stopped.includes(vm.name));
  // A checkpoint is of no use once all its VMs have finished or left.
  if (entry.checkpoint && !members.some((vm) => entry.checkpoint!.vms.includes(vm.name))) entry.checkpoint = undefined;
  const pending = pendingOf(entry, members, verdicts);
  const vms = pending.length > 0 ? members.filter((vm) => !pending.includes(vm)) : members;
  const paused = vms.find(isPausedByHand);
  entry.frozen = vms.map(whyFrozen).find(Boolean) ?? (paused && `${paused.name} was paused by hand`);

  if (want === 'terminated' || entry.state === 'terminated' || entry.heading === 'terminated' || vms.length === 0) {
    const left = [...vms, ...departing].filter(exists);
    if (left.length === 0) enter(entry, 'terminated', nowMs);
    else if (want === 'terminated' ? left.some(isFree) : vms.some(exists) && left.every(isFree))
      verdicts.duties.set(name, 'terminated');
    return undefined;
  }
  if (hasLostVm(entry, vms)) {
    Object.assign(entry, { restarts: (entry.restarts ?? 0) + 1, restarting: true });
    return judge(entry, declared, nowMs, verdicts, { whyFrozen, isPausedByHand });
  }
  if (entry.restarting && !vms.some(exists)) {
    enter(entry, 'waiting', nowMs);
    Object.assign(entry, { heading: undefined, securedAtRanMs: entry.ranMs, restarting: entry.checkpoint && true });
  }
  if (entry.restarting || isSpent(entry)) {
    if (entry.restarting && vms.some(exists) && entry.frozen === undefined) verdicts.duties.set(name, 'waiting');
    verdicts.held.add(name);
    return undefined;
  }

  const uniform = vms.every((vm) => vm.state === vms[0].state);
  const runs = vms.some((vm) => vm.state === 'running');
  const atRest = stateAtRest(vms, 'sleeping') as JobState;
  if (uniform) entry.heading = undefined;
  if (uniform || !runs) enter(entry, runs ? 'running' : atRest, nowMs);
  if (runs && entry.frozen === undefined && (want === 'held' || !uniform)) {
    verdicts.duties.set(name, atRest);
    if (want !== 'held' && (entry.heading ?? 'running') === 'running') verdicts.halfRunning.push(name);
  }
  if (want === 'held') return undefined;
  const state = runs && !verdicts.duties.has(name) ? 'running' : atRest;
  for (const vm of state === 'running' ? pending.filter(isFree) : [])
    append(entry.queued.added?.includes(vm.name) ? verdicts.growth : verdicts.pending, name, vm);
  return {
    name,
    state,
    vms,
    submittedAtSeconds: submittedAtMs / 1000,
    sinceSeconds: entry.sinceMs / 1000,
    ranSeconds: ranMsOf(entry, nowMs) / 1000,
    estimateSeconds,
    priority,
    owner,
    frozen: entry.frozen,
  };
}
