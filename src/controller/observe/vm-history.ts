import type { Host, Vm } from '../../core/cluster.ts';
import type { Context } from '../context.ts';
import type { Step } from '../state/plan-record.ts';
import type { VmFacts } from '../state/records.ts';
import { describePlace, isLive, type Observation, placeOf } from './observation.ts';

export interface VmChange {
  readonly vm: string;
  /** `finished` is positive evidence that its guest or an operator stopped it. `lost` is any other stop. */
  readonly kind: 'finished' | 'lost' | 'placed';
  readonly from?: string;
  readonly to?: string;
}

interface Known extends VmFacts {
  readonly movedAtMs?: number;
  /** As a monitor last reported it, to this process. */
  last?: Vm;
}

const isAt = (vm: Vm, place: VmFacts['place']): boolean =>
  place ? vm.state === place.state && vm.host === place.host && vm.store === place.store : !isLive(vm);

/** An operation whose fate is unknown may itself have stopped the VM, which then looks like someone's wish. */
function howStopped({ stoppedBy }: Partial<Vm>, attempt: VmFacts['attempt']): VmChange['kind'] {
  if (attempt?.kind === 'stop') return 'placed';
  if (stoppedBy === 'guest') return attempt?.kind === 'restart' ? 'lost' : 'finished';
  return stoppedBy === 'operator' && !attempt ? 'finished' : 'lost';
}

/** Where each VM was last known to be. It tells the engine's own doing from everyone else's. */
export class VmHistory {
  private readonly context: Context;
  private readonly known = new Map<string, Known>();
  private hasLooked = false;

  constructor(context: Context) {
    this.context = context;
    for (const [name, { place, attempt, ran }] of [
      ...context.state.table('protectedVms'),
      ...context.state.table('vms'),
    ])
      this.known.set(name, { place, attempt, ran });
  }

  factsOf(vm: string): VmFacts {
    const { place, attempt, ran } = this.known.get(vm) ?? {};
    return { place, attempt, ran };
  }

  /** Stores what is known of an existing domain from now on, because it has become a job's. */
  track(vm: string, job: string): void {
    this.context.state.record(['vms', vm, { job }]);
    this.set(vm, { ...this.known.get(vm), ran: true });
  }

  /** For a VM that the engine has deleted, or no longer answers for. */
  forget(vm: string): void {
    if (!this.known.get(vm)?.place) this.known.delete(vm);
  }

  movedAfter(timeMs: number): string[] {
    const moved: string[] = [];
    for (const [name, { movedAtMs = -Infinity }] of this.known) if (movedAtMs > timeMs) moved.push(name);
    return moved;
  }

  noteBegun(step: Step): void {
    if (!('vm' in step) || step.kind === 'checkpoint' || step.kind === 'revert') return;
    const kind = step.kind === 'migrate' && step.method === 'restart' ? 'restart' : step.kind;
    const to = 'to' in step && kind !== 'suspend' ? step.to : undefined;
    const imageOn = step.kind === 'suspend' ? step.to : undefined;
    this.set(step.vm, { ...this.known.get(step.vm), attempt: { kind, to, imageOn } });
  }

  noteDone(step: Step, { hosts }: Observation): void {
    if (!('vm' in step) || step.kind === 'checkpoint') return;
    let place: VmFacts['place'];
    if (step.kind === 'suspend') place = { state: 'sleeping', [hosts.has(step.to) ? 'host' : 'store']: step.to };
    else if ('to' in step) place = { state: 'running', host: step.to };
    else if (step.kind === 'revert') place = { state: 'sleeping' };
    const movedAtMs = step.kind === 'migrate' ? this.context.clock.nowMs() : undefined;
    // Only a reading tells what these have left: a host that falls silent first is taken to run the VM still.
    const attempt = step.kind === 'stop' || step.kind === 'revert' ? { kind: step.kind } : undefined;
    this.set(step.vm, { last: this.known.get(step.vm)?.last, place, attempt, ran: true, movedAtMs });
  }

  /**
   * The VMs that must be listed although no host reports them as they are, so that none is started or created twice.
   * `declared` gives a job's VM as it was submitted.
   */
  recall(
    reported: ReadonlyMap<string, Vm>,
    hosts: ReadonlyMap<string | undefined, Host>,
    declared: (vm: string) => Vm | undefined,
  ): Vm[] {
    const records = this.context.state.table('vms');
    const down = [...hosts.values()].filter(({ state }) => state !== 'online');
    const silent = down.find(({ state }) => state === 'unreachable');
    const isSilent = (host?: string): boolean => hosts.get(host)?.state === 'unreachable';
    const recalled: Vm[] = [];
    for (const name of silent ? new Set([...this.known.keys(), ...records.keys()]) : records.keys()) {
      const present = reported.get(name);
      if (present?.state === 'running') continue;
      const { place, attempt, ran, last } = this.known.get(name) ?? {};
      const add = (at: VmFacts['place'], frozen: string): void => {
        const vm = present ?? last ?? declared(name);
        const nowhere = { host: undefined, store: undefined, migratingTo: undefined, stoppedBy: undefined };
        if (vm) recalled.push({ ...vm, ...nowhere, state: 'waiting', ...at, frozen });
      };
      const record = records.get(name);
      if (isSilent(attempt?.to))
        add({ state: 'running', host: attempt!.to }, `it may have arrived on ${attempt!.to}, which does not answer`);
      else if (isLive(present)) continue;
      else if (isSilent(place?.host)) add(place, `${place!.host}, which last had it, does not answer`);
      // Booted elsewhere meanwhile, it would later be resumed from memory that is older than its disks.
      else if (down.some((host) => host.name === attempt?.imageOn))
        add({ state: 'sleeping', host: attempt!.imageOn }, `its image may be on ${attempt!.imageOn}, which is down`);
      else if (present || !record) continue;
      else if (down.length > 0 && (ran || hosts.get(record.madeOn)?.state !== 'online')) {
        const { name: keeper } = down.find((host) => host.name === (place?.host ?? record.madeOn)) ?? down[0];
        const image = place?.state === 'sleeping' ? place : undefined;
        add(image, `no host that answers has it, so it waits for ${keeper} to come back`);
      } else if (ran) add(undefined, 'no host has it any more. Define it again, or cancel its job');
    }
    return recalled;
  }

  /** The hosts that a job's VM was last seen on, and that the monitor no longer lists at all. */
  removedHosts(reported: ReadonlyMap<string, Vm>, hosts: ReadonlyMap<string | undefined, Host>): Host[] {
    const removed = new Map<string, Host>();
    for (const [vm, { place }] of this.context.state.table('vms')) {
      const name = place?.host;
      if (name === undefined || hosts.has(name) || isLive(reported.get(vm))) continue;
      const unreachableBecause = `it was removed from the configuration while it held ${vm}; put it back, and drain or fence it`;
      removed.set(name, { name, state: 'unreachable', unreachableBecause, showsLife: true, cpu: 0, memoryMiB: 0 });
    }
    return [...removed.values()];
  }

  /**
   * Compares an observation with what was known, but for the VMs that the engine is working on. `report` hears of each
   * change before it is stored, so that after a crash in between it hears of it again.
   */
  update(observation: Observation, isBusy: (vm: string) => boolean, report: (change: VmChange) => void): void {
    const { vms, unreachable, unreported, atMs } = observation;
    for (const vm of vms.values()) {
      const known = this.known.get(vm.name);
      if (known?.last === vm && !known.attempt && isAt(vm, known.place)) continue;
      if (isBusy(vm.name) || (unreported.has(vm.name) && isLive(vm))) continue;
      const isInDoubt = unreachable.has(vm.host) || unreachable.has(known?.attempt?.to) || vm.migratingTo !== undefined;
      const mayBeUnderWay = known?.attempt && vm.frozen !== undefined && isLive(vm);
      if (known && (isInDoubt || mayBeUnderWay)) continue;
      const place = placeOf(vm);
      const isSame = isAt(vm, known?.place);
      if (!isSame && (known || this.hasLooked)) report(this.describe(vm.name, vm, known));
      const last = unreported.has(vm.name) ? known?.last : vm;
      if (known && isSame && !known.attempt) known.last = last;
      else {
        const hasMoved = !isSame && place?.state === 'running' && known?.place?.state === 'running';
        const movedAtMs = hasMoved ? atMs : isSame ? known?.movedAtMs : undefined;
        this.set(vm.name, { last, place, ran: known?.ran || place !== undefined, movedAtMs });
      }
    }
    for (const [name, known] of this.known) {
      if (vms.has(name) || isBusy(name)) continue;
      if (unreachable.has(known.place?.host) || unreachable.has(known.attempt?.to)) continue;
      if (known.place) report(this.describe(name, undefined, known));
      if (known.place || known.attempt) this.set(name, { ran: known.ran });
      if (!this.context.state.table('vms').has(name)) this.known.delete(name);
    }
    this.hasLooked = true;
  }

  private describe(name: string, vm: Vm | undefined, { place: before, attempt }: Known = {}): VmChange {
    const place = placeOf(vm);
    const kind = before?.state === 'running' && !place ? howStopped(vm ?? {}, attempt) : 'placed';
    let message: string | undefined;
    if (kind === 'finished')
      message = `${name} was stopped on ${before!.host}, ${vm!.stoppedBy === 'guest' ? 'by its guest' : 'by hand'}`;
    else if (kind === 'placed' && !attempt)
      message = `${name} was ${describePlace(before)} and is now ${describePlace(place)}, which vmshift did not do`;
    if (message !== undefined) this.context.history.note('info', { kind: 'vm', vm: name, message });
    return { vm: name, kind, from: before?.host, to: place?.host };
  }

  private set(name: string, known: Known): void {
    const { state } = this.context;
    const { place, attempt, ran } = known;
    this.known.set(name, known);
    const record = state.table('vms').get(name);
    if (record) state.record(['vms', name, { job: record.job, madeOn: record.madeOn, place, attempt, ran }]);
    const protection = state.table('protectedVms').get(name);
    if (protection) state.record(['protectedVms', name, { ...protection, place, attempt, ran }]);
  }
}
