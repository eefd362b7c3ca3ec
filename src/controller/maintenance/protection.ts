/** What is known of the protected VMs. One of them is to be restarted for as long as it is among the lost VMs. */
import type { Vm } from '../../core/cluster.ts';
import { byRestartOrder, haPriorityOf } from '../../core/protection.ts';
import type { Context } from '../context.ts';
import type { SnapshotBuilder } from '../decide/snapshot-builder.ts';
import type { JobTracker } from '../jobs/job-tracker.ts';
import type { Observation } from '../observe/observation.ts';
import type { Observer } from '../observe/observer.ts';
import type { VmChange } from '../observe/vm-history.ts';
import type { ProtectedVmRecord } from '../state/records.ts';

/** A first crash is restarted at once. Then the pause doubles from the first of these to the second. */
const FIRST_PAUSE_MS = 10_000;
const LONGEST_PAUSE_MS = 600_000;
/** A VM that has run for this long starts with a clean slate. */
const STABLE_MS = 600_000;
/** Demand is stored again once it is this share, and this many cores, away from what is stored. */
const DRIFT = 0.25;
const STORE_DEMAND_EVERY_MS = 60_000;

export interface ProtectionParts {
  readonly observer: Observer;
  readonly tracker: JobTracker;
  readonly builder: SnapshotBuilder;
}

export class Protection {
  private readonly context: Context;
  private readonly parts: ProtectionParts;
  private readonly demands = new Map<string, { cpu: number; storedAtMs: number }>();

  constructor(context: Context, parts: ProtectionParts) {
    this.context = context;
    this.parts = parts;
  }

  /** Nothing for a VM that is not protected. One that is in the controller's job runs when that job does. */
  priorityOf(vm: Vm | undefined): number | undefined {
    return vm?.ha && this.jobOf(vm.name) === undefined ? haPriorityOf(vm) : undefined;
  }

  jobOf(vm: string): string | undefined {
    return this.parts.tracker.jobOf(vm) ?? this.context.state.table('vms').get(vm)?.job;
  }

  /** The protected VMs that are to be restarted, highest priority first. */
  lost(): Vm[] {
    const seen = this.parts.observer.latest?.vms;
    return [...this.context.state.table('lostVms').keys()]
      .flatMap((name) => seen?.get(name) ?? [])
      .filter((vm) => this.priorityOf(vm) !== undefined)
      .sort(byRestartOrder);
  }

  /** What it used when it last ran, which is what N+1 has kept room for. A monitor can only guess at a stopped VM's. */
  demandOf({ name, cpu }: Vm): number {
    return this.demands.get(name)?.cpu ?? this.recordOf(name)?.cpu ?? cpu;
  }

  /** How often in a row it has crashed soon after a start. */
  crashesOf(vm: string): number {
    const { crashes = 0, restartAtMs = -Infinity } = this.recordOf(vm) ?? {};
    return this.context.clock.nowMs() < restartAtMs + STABLE_MS ? crashes : 0;
  }

  /** When the pause after its last crash ends, if it has not. */
  pausedUntilMs(vm: string): number | undefined {
    const { restartAtMs = -Infinity } = this.recordOf(vm) ?? {};
    const leftMs = restartAtMs - this.context.clock.nowMs();
    // More than the longest pause is left only if the clock was set back.
    return leftMs > 0 && leftMs <= LONGEST_PAUSE_MS ? restartAtMs : undefined;
  }

  /** The host on which it was last lost. */
  lostOn(vm: string): string | undefined {
    return this.recordOf(vm)?.lostOn;
  }

  /** The host that it ran on, if that left the configuration unfenced, and so may be running it still. */
  strandedOn(vm: string): string | undefined {
    const { lostOn, isStranded } = this.recordOf(vm) ?? {};
    return isStranded && !this.parts.observer.latest!.hosts.has(lostOn) ? lostOn : undefined;
  }

  /** Call it before the change is stored, so that no crash of the controller loses the restart. */
  noteChange({ vm, kind, from }: VmChange, { hosts }: Observation): void {
    const { state, clock } = this.context;
    const record = this.recordOf(vm);
    if (!record) return;
    if (kind === 'finished' && state.table('lostVms').has(vm)) state.record(['lostVms', vm]);
    if (kind !== 'lost') return;
    const hostState = hosts.get(from)?.state;
    // A VM is not to blame for the loss of its host.
    const crashes = hostState === 'online' ? this.crashesOf(vm) + 1 : 0;
    const pauseMs = crashes < 2 ? 0 : Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (crashes - 2));
    const restartAtMs = Math.floor(clock.nowMs()) + pauseMs;
    state.record(
      ['protectedVms', vm, { ...record, crashes, restartAtMs, lostOn: from, isStranded: !hostState || undefined }],
      ['lostVms', vm, `${vm} stopped on ${from}`],
    );
  }

  /** Takes in which VMs are protected, and their demand. */
  update({ cluster, vms, hosts, unreachable }: Observation): void {
    const { state, history } = this.context;
    for (const name of state.table('protectedVms').keys()) {
      if (vms.has(name) ? this.priorityOf(vms.get(name)) !== undefined : unreachable.size > 0) continue;
      state.record(['protectedVms', name]);
      this.demands.delete(name);
      if (vms.has(name)) history.note('info', { kind: 'vm', vm: name, message: `${name} is no longer protected` });
    }
    const guarded = cluster.vms.filter((vm) => this.priorityOf(vm) !== undefined);
    for (const vm of this.parts.builder.smoother.averaged({ hosts: [], vms: guarded }).cluster.vms) {
      if (!this.recordOf(vm.name)) this.enrol(vm);
      if (vm.state === 'running' && !vm.paused && hosts.get(vm.host)?.state === 'online') this.noteDemand(vm);
    }
  }

  private recordOf(vm: string): ProtectedVmRecord | undefined {
    return this.context.state.table('protectedVms').get(vm);
  }

  /** Of a VM that is first seen stopped, only a crash that its host vouches for says that it is meant to run. */
  private enrol({ name, state: is, stoppedBy, cpu }: Vm): void {
    const { state } = this.context;
    if (is === 'waiting' && stoppedBy === 'crash' && !state.table('lostVms').has(name))
      state.record(['lostVms', name, `${name} stopped in a crash`]);
    state.record(['protectedVms', name, { ...this.parts.observer.vms.factsOf(name), cpu }]);
  }

  private noteDemand({ name, cpu }: Vm): void {
    const { state, clock } = this.context;
    const record = this.recordOf(name)!;
    let { storedAtMs = -Infinity } = this.demands.get(name) ?? {};
    const hasDrifted = Math.abs(cpu - record.cpu) > DRIFT * Math.max(1, record.cpu);
    if (hasDrifted && clock.nowMs() >= storedAtMs + STORE_DEMAND_EVERY_MS) {
      storedAtMs = clock.nowMs();
      state.record(['protectedVms', name, { ...record, cpu }]);
    }
    this.demands.set(name, { cpu, storedAtMs });
  }
}
