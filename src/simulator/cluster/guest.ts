import type { Clock } from '../../controller/clock.ts';
import type { Vm, VmState } from '../../core/cluster.ts';
import type { Machine } from './machine.ts';
import { PacedWork, type Work } from './paced-work.ts';

/** What runs inside a guest. */
export interface Program {
  /** The guest's state changed, or it was paused or unpaused. */
  onChange(guest: Guest): void;
  /** Returns what puts the program back as it is now. */
  snapshot(): () => void;
}

/** A simulated VM: where it is, what it demands, and how far its task has got. */
export class Guest {
  readonly spec: Vm;
  state: VmState;
  /** Where it runs, or the host of its image. */
  machine?: Machine;
  store?: string;
  paused: boolean;
  stoppedBy: Vm['stoppedBy'];
  migratingTo?: Machine;
  /** True while an operation on it is under way. */
  busy = false;
  demand: number;
  /** The share of its full speed that its traffic lets it keep. */
  networkPace = 1;
  program?: Program;
  /** All the work that it has put into tasks that are over, kept or not. */
  private spentMs = 0;

  private readonly clock: Clock;
  private readonly lagMs: number;
  /** What the monitor reads, and the changes of demand that it has yet to see. */
  private reading: number;
  private readonly unread: { readonly dueMs: number; readonly cpu: number }[] = [];
  private view?: Vm;

  private readonly task: PacedWork;
  private readonly onChange: () => void;

  constructor(spec: Vm, clock: Clock, lagMs: number, onChange: () => void) {
    this.task = new PacedWork(clock, 0);
    this.onChange = onChange;
    this.spec = spec;
    this.clock = clock;
    this.lagMs = lagMs;
    this.state = spec.state;
    this.store = spec.store;
    this.paused = spec.paused ?? false;
    this.stoppedBy = spec.stoppedBy;
    this.demand = this.reading = spec.cpu;
  }

  get computes(): boolean {
    return this.state === 'running' && !this.paused;
  }

  /** The work done on the present task. */
  get progressMs(): number {
    return this.task.progressMs;
  }

  /** All the work that it has ever done, that which was lost included. */
  get computedMs(): number {
    return this.spentMs + this.progressMs;
  }

  /** Call it after changing the public fields. */
  changed(): void {
    this.view = undefined;
    if (this.state !== 'running') this.setRate(0);
    this.machine?.refresh();
    this.onChange();
    this.program?.onChange(this);
  }

  setDemand(cpu: number): void {
    if (cpu === this.demand) return;
    this.demand = cpu;
    this.unread.push({ dueMs: this.clock.nowMs() + this.lagMs, cpu });
    this.machine?.refresh();
  }

  compute(lengthMs: number, onDone: () => void): void {
    const finish = (): void => {
      this.spentMs += lengthMs;
      onDone();
    };
    this.setTask({ lengthMs, onDone: finish }, 0);
  }

  abandonTask(): void {
    this.setTask(undefined, 0);
  }

  /** Returns what puts the guest and its program back as they are now. */
  snapshot(): () => void {
    const { progressMs, demand } = this;
    const { work } = this.task;
    const restoreProgram = this.program?.snapshot();
    return () => {
      restoreProgram?.();
      this.stoppedBy = undefined;
      this.setDemand(demand);
      this.setTask(work, progressMs);
    };
  }

  /** The guest's memory is gone, and with it the work on its present task. */
  restartTask(): void {
    this.setTask(this.task.work, 0);
  }

  /** Milliseconds of work for each millisecond. */
  setRate(rate: number): void {
    this.task.setRate(rate);
  }

  observe(): Vm {
    while (this.unread.length > 0 && this.unread[0].dueMs <= this.clock.nowMs()) {
      this.reading = this.unread.shift()!.cpu;
      this.view = undefined;
    }
    // On Node 20, spreading an object and then adding keys gives each result a shape of its own, which slows every reader.
    return (this.view ??= Object.assign({}, this.spec, {
      state: this.state,
      cpu: this.reading,
      host: this.machine?.spec.name,
      store: this.store,
      paused: this.paused,
      migratingTo: this.migratingTo?.spec.name,
      stoppedBy: this.stoppedBy,
    }));
  }

  private setTask(work: Work | undefined, doneMs: number): void {
    this.spentMs += this.progressMs - doneMs;
    this.task.set(work, doneMs);
  }
}
