import type { Clock } from '../../controller/clock.ts';
import type { Cluster, Host, Vm } from '../../core/cluster.ts';
import type { Random } from '../../core/random.ts';
import type { Checkpointer } from '../../plugin/backend/checkpointer.ts';
import type { Driver, Operation, OperationContext, Outcome } from '../../plugin/backend/driver.ts';
import type { Monitor } from '../../plugin/backend/monitor.ts';
import type { Scenario } from '../../rules/scenario.ts';
import { jittered, randomFor } from '../chance.ts';
import { simulatedCheckpointer } from './checkpointer.ts';
import { secondsFor } from './durations.ts';
import { Fabric, type Transfer } from './fabric.ts';
import { Guest } from './guest.ts';
import { Machine } from './machine.ts';
import { Meter } from '../metrics/meter.ts';
import { apply, type GuestOperation, halt, mismatch, placesOf, put } from './transitions.ts';

const OK: Outcome = { ok: true };
const failure = (message: string): Outcome => ({ ok: false, message });

/** Of the operations that go wrong. The others succeed and report a failure. */
const FAIL_SHARE = 0.7;
const HANG_SHARE = 0.15;
const PROGRESS_EVERY_MS = 20_000;

interface Undertaking {
  /** The hosts whose outage would end it. */
  readonly machines: readonly (Machine | undefined)[];
  /** Gives back what it held. With `succeeded`, it also takes effect. */
  finish(succeeded: boolean): void;
}

/** A cluster's driver and monitor, on any clock. Like a hypervisor, it lets memory be overcommitted, and counts that. */
export class SimulatedCluster implements Driver, Monitor {
  readonly meter: Meter;
  readonly fabric: Fabric;
  readonly checkpointer?: Checkpointer;
  /** Arrivals that found too little memory. A correct loop makes none. */
  memoryOvercommits = 0;
  /** Starts and resumes of a VM that was live already. They are refused, where a hypervisor might run it twice. */
  doubleStarts = 0;

  private readonly scenario: Scenario;
  private readonly clock: Clock;
  private readonly machines = new Map<string | undefined, Machine>();
  private readonly guests = new Map<string, Guest>();
  /** The guests that the monitor reports. One that is declared later exists from its first start. */
  private readonly existing = new Set<Guest>();
  private readonly underWay = new Map<Undertaking, (outcome: Outcome) => void>();
  private readonly durationDraws: Random;
  private readonly failureDraws: Random;
  private readonly faultsEndMs: number;

  constructor(scenario: Scenario, clock: Clock, seed = 1) {
    const { cluster, hardware = {}, physics, faults } = scenario;
    this.scenario = scenario;
    this.clock = clock;
    this.meter = new Meter(clock, scenario.signals);
    this.fabric = new Fabric(scenario, this.guests, clock, this.meter);
    this.checkpointer = simulatedCheckpointer(scenario, (name) => this.guests.get(name), this.fabric);
    this.durationDraws = randomFor(seed, 'durations');
    this.failureDraws = randomFor(seed, 'failures');
    this.faultsEndMs = clock.nowMs() + (faults?.untilSeconds ?? Infinity) * 1000;
    for (const host of cluster.hosts) {
      const own = Object.hasOwn(hardware, host.name) ? hardware[host.name] : {};
      const machine = new Machine(host, own, this.meter, physics?.migrationSlowdown ?? 0.1);
      this.machines.set(host.name, machine);
      machine.refresh();
    }
    for (const vm of cluster.vms) {
      const guest = this.declare(vm);
      this.existing.add(guest);
      put(guest, vm.state, this.machines.get(vm.host), vm.store);
    }
  }

  /** Makes a waiting VM known, so that it can be started. */
  declare(vm: Vm): Guest {
    const { instant, monitoringLagSeconds = 0 } = this.scenario.physics ?? {};
    const guest = new Guest(vm, this.clock, instant ? 0 : monitoringLagSeconds * 1000, this.fabric.noteChange);
    this.guests.set(vm.name, guest);
    this.fabric.noteMembers();
    return guest;
  }

  /** Makes a declared VM one that the monitor reports, as a real one is from its creation. */
  define(guest: Guest): void {
    this.existing.add(guest);
  }

  /** Deletes a VM that holds no room. */
  forget(guest: Guest): void {
    this.guests.delete(guest.spec.name);
    this.existing.delete(guest);
    this.fabric.noteMembers();
  }

  guest(name: string): Guest | undefined {
    return this.guests.get(name);
  }

  /** The host of each VM that runs. Those on a host that crashed do not, though no monitor can tell yet. */
  placement(): Record<string, string> {
    const running = [...this.existing].filter(({ state, machine }) => state === 'running' && !machine!.crashed);
    return Object.fromEntries(running.map(({ spec, machine }) => [spec.name, machine!.spec.name]));
  }

  observe(): Promise<Cluster> {
    const hosts: Host[] = [];
    const vms: Vm[] = [];
    for (const machine of this.machines.values()) hosts.push(machine.observe());
    for (const guest of this.existing) if (guest.state !== 'terminated') vms.push(guest.observe());
    return Promise.resolve({ ...this.scenario.cluster, hosts, vms });
  }

  execute(operation: Operation, context: OperationContext): Promise<Outcome> {
    // An operation that takes no time cannot be aborted, and a signal is costly to make.
    if (!this.scenario.physics?.instant && context.signal.aborted) return Promise.resolve(failure('it was aborted'));
    const undertaking = 'vm' in operation ? this.beginOnGuest(operation) : this.beginOnHost(operation);
    if (typeof undertaking === 'string') return Promise.resolve(failure(undertaking));

    let durationMs = this.durationMs(operation);
    let [succeeds, outcome] = [true, OK];
    const rate = this.clock.nowMs() < this.faultsEndMs ? (this.scenario.faults?.actionFailureRate ?? 0) : 0;
    const draw = rate > 0 ? this.failureDraws.next() / rate : 1;
    if (draw < 1) {
      succeeds = draw >= FAIL_SHARE + HANG_SHARE;
      outcome = failure(succeeds ? 'the answer was lost (simulated)' : 'it failed (simulated)');
      if (!succeeds) durationMs = draw < FAIL_SHARE ? (durationMs * draw) / FAIL_SHARE : Infinity;
    }
    if (durationMs === 0) {
      undertaking.finish(succeeds);
      return Promise.resolve(outcome);
    }
    return new Promise((resolve) => {
      const end = (result: Outcome, succeeded = false): void => {
        transfer?.cancel();
        stopReporting?.();
        context.signal.removeEventListener('abort', abort);
        this.underWay.delete(undertaking);
        undertaking.finish(succeeded);
        if (result.ok) context.onProgress?.(1);
        resolve(result);
      };
      const abort = (): void => end(failure('it was aborted'));
      const usage =
        'vm' in operation && 'to' in operation
          ? this.fabric.usageOf(operation, this.guests.get(operation.vm)!)
          : undefined;
      const transfer =
        durationMs < Infinity ? this.fabric.begin(durationMs, () => end(outcome, succeeds), usage) : undefined;
      const mayLast = durationMs > PROGRESS_EVERY_MS || usage?.size;
      const stopReporting = transfer && mayLast ? this.reportProgress(transfer, context) : undefined;
      context.signal.addEventListener('abort', abort);
      this.underWay.set(undertaking, end);
    });
  }

  /** Makes a host unreachable until the returned function is called. A crash also kills the VMs that run on it. */
  cutOff(host: string, crash: boolean): () => void {
    const machine = this.machines.get(host)!;
    machine.outages++;
    machine.crashed ||= crash;
    this.fabric.noteChange();
    for (const [{ machines }, end] of this.underWay) {
      if (machines.includes(machine)) end(failure(`${host} stopped answering`));
    }
    machine.refresh();
    return () => {
      machine.outages = Math.max(0, machine.outages - 1);
      if (machine.outages > 0 || !machine.crashed) return;
      this.killGuests(machine);
      machine.powered ||= machine.fenced;
      machine.crashed = machine.fenced = false;
      machine.refresh();
    };
  }

  setOwnerCpu(host: string, cpu: number): void {
    this.machines.get(host)!.ownerCpu = cpu;
  }

  /** Returns what ends the reports. */
  private reportProgress(transfer: Transfer, { onProgress }: OperationContext): (() => void) | undefined {
    if (!onProgress) return undefined;
    const report = (): void => {
      onProgress(transfer.fraction());
      cancel = this.clock.after(PROGRESS_EVERY_MS, report);
    };
    let cancel = this.clock.after(PROGRESS_EVERY_MS, report);
    return () => cancel();
  }

  private killGuests(machine: Machine): void {
    for (const guest of this.existing) if (machine.tenants.has(guest)) halt(guest, 'waiting', 'crash');
  }

  private durationMs(operation: Operation): number {
    const { cluster, physics } = this.scenario;
    if (physics?.instant) return 0;
    if (operation.kind === 'pause' || operation.kind === 'unpause' || operation.kind === 'fence') return 0;
    const { spec } = 'vm' in operation ? this.guests.get(operation.vm)! : this.machines.get(operation.host)!;
    return jittered(secondsFor(cluster, operation, spec) * 1000, physics?.actionJitter ?? 0, this.durationDraws);
  }

  private beginOnGuest(operation: GuestOperation): Undertaking | string {
    const guest = this.guests.get(operation.vm);
    if (!guest) return `there is no VM ${operation.vm}`;
    const boots = operation.kind === 'start' || operation.kind === 'resume';
    if (boots && (guest.state === 'running' || (operation.kind === 'start' && guest.state === 'sleeping')))
      this.doubleStarts++;
    const { from, to } = placesOf(operation);
    const [source, destination] = [this.machines.get(from), this.machines.get(to)];
    const isStore = operation.kind === 'suspend' && this.scenario.cluster.stores?.some(({ name }) => name === to);
    if (to !== undefined && !destination && !isStore) return `there is no host ${to}`;
    const machines = [source, destination];
    const down = machines.find((machine) => machine && (machine.state !== 'online' || machine.switching));
    if (down) return `${down.spec.name} is not online`;
    const refusal = mismatch(operation, guest);
    if (refusal !== undefined) return refusal;

    const receiver = operation.kind === 'suspend' ? undefined : destination;
    if (receiver) {
      receiver.arrivingMiB += guest.spec.memoryMiB;
      if (receiver.heldMiB > receiver.spec.memoryMiB) this.memoryOvercommits++;
      receiver.refresh();
    }
    guest.busy = true;
    if (operation.kind === 'migrate') {
      guest.migratingTo = destination;
      guest.changed();
    }
    const finish = (succeeded: boolean): void => {
      guest.busy = false;
      guest.migratingTo = undefined;
      if (receiver) receiver.arrivingMiB -= guest.spec.memoryMiB;
      if (succeeded) {
        this.existing.add(guest);
        return apply(operation, guest, destination);
      }
      receiver?.refresh();
      guest.changed();
    };
    return { machines, finish };
  }

  private beginOnHost({ kind, host }: Exclude<Operation, GuestOperation>): Undertaking | string {
    const machine = this.machines.get(host);
    if (!machine) return `there is no host ${host}`;
    if (machine.spec.powerControl === false) return `the power of ${host} cannot be switched`;
    if (kind === 'fence')
      return machine.outages > 0 ? this.beginFence(machine) : `${host} answers, so it is not fenced`;
    if (machine.outages > 0 || machine.switching) return `${host} does not answer`;
    if (kind === 'powerOff' && machine.heldMiB > 0) return `${host} is not empty`;
    machine.switching = true;
    machine.refresh();
    const finish = (succeeded: boolean): void => {
      machine.switching = false;
      if (succeeded) machine.powered = kind === 'powerOn';
      machine.refresh();
    };
    return { machines: [machine], finish };
  }

  /** The host stays off until its outage ends, when it is taken to have been mended and switched on. */
  private beginFence(machine: Machine): Undertaking {
    const finish = (succeeded: boolean): void => {
      if (!succeeded || machine.outages === 0) return;
      machine.crashed = machine.fenced = true;
      this.killGuests(machine);
      machine.refresh();
    };
    return { machines: [], finish };
  }
}
