import type { Vm } from '../../core/cluster.ts';
import type { Driver, Operation, OperationContext, Outcome } from '../../plugin/backend/driver.ts';
import type { Authority } from '../authority.ts';
import { messageOf } from '../clock.ts';
import type { Context } from '../context.ts';
import type { Observer } from '../observe/observer.ts';
import type { ActionRecord } from '../state/plan-record.ts';
import type { Change } from '../state/records.ts';
import { type Running, whileAdvancing } from './deadline.ts';
import { usualSeconds } from './durations.ts';
import { type OperationRow, vmOf } from './operations.ts';
import type { Unit } from './start-gate.ts';

/** The duration model knows nothing of the size of disks. With these, a driver that reports no progress gets 12 hours. */
const DISK_COPY_MS = (12 * 3_600_000) / 5;
const CHECKPOINT_COPY_MS = 3_600_000 / 5;

/** What became of sending a row. Without `wasSent`, the driver never heard of it. */
export interface Answer {
  readonly outcome: Outcome;
  readonly wasSent: boolean;
  /** True when it was cancelled on request, and so is no failure. */
  readonly wasCancelled?: boolean;
  readonly atMs: number;
  /** A reading with a higher `sequence` shows what it did. */
  readonly afterSequence: number;
}

export interface RunnerOptions {
  readonly authority: Authority;
  readonly observer: Observer;
  /** The back end's, and the creation of VMs as they first start. */
  readonly driver: Driver;
  readonly onProgress: (row: OperationRow) => void;
}

/** A plan's action also has its estimates and its reason, which a driver has no use for. */
function operationOf(action: ActionRecord, vm: Vm | undefined): Operation {
  const { kind, vm: name, host, from, to, method, leaves } = action as unknown as Record<string, string | undefined>;
  // Drivers give up a saved image only for good. The domain stays, and its job may start it again.
  const discards = kind === 'stop' && vm?.state === 'sleeping' && action.job !== undefined;
  const fields = { kind, vm: name, host, from, to, method, leaves: discards ? 'terminated' : leaves };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Operation;
}

/** Sends rows to the back end: each once it is durable, and for as long as it advances. */
export class OperationRunner {
  readonly answers = new Map<OperationRow, Answer>();
  private readonly context: Context;
  private readonly options: RunnerOptions;
  private readonly sent = new Map<OperationRow, Running>();
  private readonly cancelled = new Map<OperationRow, string>();

  constructor(context: Context, options: RunnerOptions) {
    this.context = context;
    this.options = options;
  }

  /** Resolves once everything that is with a driver now has returned. */
  async whenReturned(): Promise<void> {
    await Promise.all(Array.from(this.sent.values(), ({ outcome }) => outcome));
  }

  cancel(row: OperationRow, why: string): void {
    if (row.phase !== 'running') return;
    this.cancelled.set(row, why);
    this.sent.get(row)?.cancel(why);
  }

  /** Leaves each row `returned`, with its answer. A job's VMs are all paused before any is saved. */
  async run(unit: Unit, vmNamed: (name: string) => Vm | undefined): Promise<void> {
    const { state } = this.context;
    const vms = new Map(unit.map((row) => [row, vmNamed(vmOf(row.action)!)]));
    try {
      const failure =
        unit[0].action.kind === 'suspend' && unit[0].plan.record.barriers.length > 0 && (await this.pause(vms));
      if (failure) return unit.forEach((row) => this.answer(row, failure, true));
      await Promise.all(
        unit.map(({ key, action, startedAtMs, wasPoweredOff }) => {
          const changes: Change[] = [['operations', key, { status: 'running', startedAtMs, wasPoweredOff }]];
          if (action.kind === 'resume') changes.push(['paused', action.vm, true]);
          return state.commit(...changes);
        }),
      );
      this.options.authority.guard();
    } catch (error) {
      return unit.forEach((row) => this.answer(row, { ok: false, message: messageOf(error) }, false));
    }
    await Promise.all(unit.map((row) => this.send(row, vms.get(row))));
  }

  /** For the pauses and unpauses around a job's switch. */
  sendBare(operation: Operation): Promise<Outcome> {
    return whileAdvancing(this.context.clock, { estimateMs: 0 }, (context) => this.execute(operation, context)).outcome;
  }

  private async pause(vms: ReadonlyMap<OperationRow, Vm | undefined>): Promise<Outcome | undefined> {
    // A VM that someone else paused is not ours to unpause if the suspension fails.
    const awake = [...vms.values()].filter((vm) => !vm!.paused) as Vm[];
    await Promise.all(awake.map(({ name }) => this.context.state.commit(['paused', name, true])));
    this.options.authority.guard();
    const outcomes = await Promise.all(
      awake.map(({ name, host }) => this.sendBare({ kind: 'pause', vm: name, host: host! })),
    );
    if (outcomes.every(({ ok }) => ok)) return undefined;
    const seen = await this.options.observer.refresh();
    for (const [at, outcome] of outcomes.entries()) {
      const { name } = awake[at];
      if (!outcome.ok && !seen?.vms.get(name)?.paused)
        return { ok: false, message: `${name} was not paused: ${outcome.message}` };
    }
    return undefined;
  }

  private async send(row: OperationRow, vm: Vm | undefined): Promise<void> {
    const { action, plan } = row;
    const why = this.cancelled.get(row);
    if (why !== undefined) return this.answer(row, { ok: false, message: why }, false);
    const onProgress = (fraction: number): void => {
      action.progress = +fraction.toFixed(3);
      this.options.onProgress(row);
    };
    const deadline = { estimateMs: this.estimateMs(action, vm), limitMs: plan.record.deadlineMs, onProgress };
    const running = whileAdvancing(this.context.clock, deadline, async (context) => {
      if (!('copy' in action)) return this.execute(operationOf(action, vm), context);
      const { checkpointer } = this.context.setup().backend;
      if (!checkpointer) return { ok: false, message: 'this driver keeps no checkpoints', permanent: true };
      return checkpointer[action.kind === 'revert' ? 'revert' : 'keep'](action.vm, action.copy, context.signal);
    });
    this.sent.set(row, running);
    const outcome = await running.outcome;
    this.sent.delete(row);
    this.answer(row, outcome, true);
  }

  private execute(operation: Operation, context: OperationContext): Promise<Outcome> {
    this.options.authority.guard();
    return this.options.driver.execute(operation, context);
  }

  /** Estimates that were learnt from idle VMs must not cut short an action on a busy one. */
  private estimateMs(action: ActionRecord, vm: Vm | undefined): number {
    if ('copy' in action) return CHECKPOINT_COPY_MS;
    if (action.kind === 'migrate' && action.method === 'copyStorage') return DISK_COPY_MS;
    const usual = action.kind === 'fence' ? 0 : usualSeconds(action, vm?.memoryMiB ?? 0);
    return 1000 * Math.max(action.end - action.start, usual);
  }

  private answer(row: OperationRow, outcome: Outcome, wasSent: boolean): void {
    const { observer } = this.options;
    const wasCancelled = this.cancelled.delete(row);
    row.phase = 'returned';
    this.answers.set(row, {
      outcome,
      wasSent,
      wasCancelled,
      atMs: this.context.clock.nowMs(),
      afterSequence: observer.begun,
    });
    observer.pollBy();
  }
}
