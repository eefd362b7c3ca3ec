/** Hosts as they really are, which no controller sees whole. What must never happen to them is noted in `harm`. */
import type { Clock } from '../../src/controller/clock.ts';
import { sumOf } from '../../src/core/collections.ts';

export const STORE = 'nas';
export const HOST = { cpu: 4, memoryMiB: 8192 };
const TICK_MS = 10_000;
const BOOT_MS = 20_000;

/** A VM as the shared storage has it. */
export interface Disk {
  readonly vm: string;
  readonly memoryMiB: number;
  readonly job?: string;
  readonly isCreated?: boolean;
  /** How long its guest computes after each boot, before it powers itself off. */
  readonly workMs: number;
  ha?: { priority: number };
  /** With `on`, it boots with the host that has its newest definition. */
  autostart?: 'on' | 'takenOver';
  leftMs: number;
  cpu: number;
  hasRun?: boolean;
  /** Its guest, or someone's hand, has stopped it since it last booted. */
  isFinished?: boolean;
}

/** A host's definition of a VM. */
export interface Domain {
  state: 'waiting' | 'running' | 'sleeping';
  paused?: boolean;
  stoppedBy?: 'guest' | 'operator' | 'crash';
  /** Hosts whose definitions were left behind when it was restarted here. */
  stale?: string[];
}

export class Machine {
  readonly name: string;
  readonly domains = new Map<string, Domain>();
  isUp = true;
  /** Someone or something has cut its power. `fenced` waits for a person. */
  off?: 'fenced' | 'idle';
  partitions = 0;
  /** When it began and ceased to answer, in turn. */
  readonly changesMs = [0];

  constructor(name: string) {
    this.name = name;
  }

  get answers() {
    return this.isUp && this.partitions === 0;
  }
}

interface Task {
  readonly operation: any;
  readonly machines: Machine[];
  end(failure?: string): void;
}

export class Hypervisors {
  readonly machines: Map<string, Machine>;
  readonly disks = new Map<string, Disk>();
  readonly stored = new Set<string>();
  readonly tasks = new Map<string, Task>();
  readonly harm: string[] = [];
  /** For each checkpoint, the work that was left. */
  readonly copies = new Map<string, number>();
  private readonly clock: Clock;

  constructor(clock: Clock, names: string[]) {
    this.clock = clock;
    this.machines = new Map(names.map((name) => [name, new Machine(name)]));
    this.tick();
  }

  define(disk: Omit<Disk, 'leftMs'>, host: string, state: Domain['state'] = 'waiting') {
    this.disks.set(disk.vm, { ...disk, leftMs: disk.workMs, hasRun: state === 'running' });
    this.machines.get(host)!.domains.set(disk.vm, { state });
  }

  holders(vm: string, state?: Domain['state']) {
    return [...this.machines.values()].filter(
      ({ domains }) => domains.has(vm) && (!state || domains.get(vm)!.state === state),
    );
  }

  isLive(vm: string) {
    return this.stored.has(vm) || this.holders(vm).some(({ domains }) => domains.get(vm)!.state !== 'waiting');
  }

  freeMiB({ name, domains }: Machine) {
    const running = [...domains].flatMap(([vm, { state }]) => (state === 'running' ? vm : []));
    const arriving = [...this.tasks.values()].flatMap(({ operation: { kind, vm, to } }) =>
      to === name && kind !== 'suspend' ? vm : [],
    );
    return HOST.memoryMiB - sumOf([...running, ...arriving], (vm: string) => this.disks.get(vm)!.memoryMiB);
  }

  /** Runs `change`, and takes note if the host begins or ceases to answer by it. */
  alter(machine: Machine, change: () => void) {
    const answered = machine.answers;
    change();
    if (answered === machine.answers) return;
    machine.changesMs.push(this.clock.nowMs());
    // What needs two hosts breaks off. What one does by itself goes on unseen, unless it has died.
    for (const task of this.tasks.values())
      if (answered && task.machines.includes(machine) && (task.machines.length > 1 || !machine.isUp))
        task.end(`${machine.name} stopped answering`);
  }

  /** Its guests die, and it will not know why they stopped. */
  halt(machine: Machine, off?: Machine['off']) {
    this.alter(machine, () => Object.assign(machine, { isUp: false, off: off ?? machine.off }));
    for (const task of this.tasks.values()) if (task.machines.includes(machine)) task.end(`${machine.name} died`);
    for (const domain of machine.domains.values())
      Object.assign(
        domain,
        { stoppedBy: undefined, paused: false },
        domain.state === 'running' && { state: 'waiting' },
      );
  }

  boot(machine: Machine, afterMs = BOOT_MS) {
    machine.off = undefined;
    this.clock.after(afterMs, () => {
      if (machine.off || machine.isUp) return;
      this.alter(machine, () => (machine.isUp = true));
      for (const vm of this.autostarting(machine)) {
        Object.assign(machine.domains.get(vm)!, { state: 'running' });
        this.disks.get(vm)!.isFinished = false;
      }
    });
  }

  autostarting({ name, domains }: Machine) {
    const isStale = (vm: string) => this.holders(vm).some((other) => other.domains.get(vm)!.stale?.includes(name));
    return [...domains.keys()].filter((vm) => this.disks.get(vm)?.autostart === 'on' && !isStale(vm));
  }

  /** The task goes on whatever becomes of whoever began it. `onEnd` hears of a failure, or of nothing. */
  begin(operation: any, durationMs: number, onEnd: (failure?: string) => void = () => {}) {
    const { kind, vm, from, to, host } = operation;
    const machines = [...new Set([from, to, host])].flatMap((name) => this.machines.get(name) ?? []);
    const disk = this.disks.get(vm);
    if (!disk) return (onEnd(`the disk of ${vm} is gone`), undefined);
    if (kind === 'start' && this.isLive(vm)) this.harm.push(`${vm} is started on ${to} while it runs or sleeps`);
    if (kind === 'resume' && this.holders(vm, 'running').length > 0) this.harm.push(`${vm} is resumed while it runs`);
    const before = this.machines.get(from ?? host)?.domains.get(vm)?.state;
    const end = (failure?: string) => {
      cancel();
      this.tasks.delete(vm);
      if (this.machines.get(from ?? host)?.domains.get(vm)?.state !== before) failure ??= `${vm} has stopped`;
      if (failure === undefined) this.apply(operation, disk);
      onEnd(failure);
    };
    const cancel = durationMs < Infinity ? this.clock.after(durationMs, () => end()) : () => {};
    const task = { operation, machines, end };
    this.tasks.set(vm, task);
    return task;
  }

  private apply({ kind, vm, from, to, host }: any, disk: Disk) {
    const source = this.machines.get(from ?? host)?.domains;
    if (kind === 'pause' || kind === 'unpause') return void (source!.get(vm)!.paused = kind === 'pause');
    const settle = (on: Machine, domain: Domain) => {
      for (const other of this.holders(vm)) if (other.answers || other.name === from) other.domains.delete(vm);
      const stale = this.holders(vm).flatMap((other) => (other === on ? [] : other.name));
      on.domains.set(vm, { ...domain, stale });
    };
    if (from === STORE) this.stored.delete(vm);
    if (kind === 'stop') return void Object.assign(source?.get(vm) ?? {}, stopped('operator'));
    if (to === STORE) return void (this.stored.add(vm), Object.assign(source!.get(vm)!, stopped()));
    if (kind === 'start') Object.assign(disk, { leftMs: disk.workMs, isFinished: false, hasRun: true });
    const paused = kind === 'resume' || (kind === 'migrate' && source!.get(vm)!.paused);
    settle(this.machines.get(to)!, { state: kind === 'suspend' ? 'sleeping' : 'running', paused });
  }

  private tick() {
    for (const { domains } of this.machines.values()) {
      for (const [vm, domain] of domains) {
        const disk = this.disks.get(vm);
        if (!disk || domain.state !== 'running' || domain.paused || (disk.leftMs -= TICK_MS) > 0) continue;
        disk.isFinished = true;
        Object.assign(domain, stopped('guest'));
        this.tasks.get(vm)?.end(`${vm} has stopped`);
      }
    }
    this.clock.after(TICK_MS, () => this.tick());
  }
}

export const stopped = (stoppedBy?: Domain['stoppedBy']) => ({ state: 'waiting', paused: false, stoppedBy });
