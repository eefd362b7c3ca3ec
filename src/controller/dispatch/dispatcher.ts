import type { Vm } from '../../core/cluster.ts';
import { getOrCreate } from '../../core/collections.ts';
import type { Driver } from '../../plugin/backend/driver.ts';
import type { Authority } from '../authority.ts';
import { timeOf } from '../clock.ts';
import type { Context } from '../context.ts';
import type { Observation } from '../observe/observation.ts';
import type { Observer } from '../observe/observer.ts';
import type { Ending } from '../state/plan-record.ts';
import { isTypical } from './durations.ts';
import {
  describeStep,
  isOpen,
  isUnderWay,
  type LivePlan,
  type OperationRow,
  type Prerequisite,
  replaceableRows,
  vmOf,
  withdrawableRows,
} from './operations.ts';
import { PausedVms } from './paused-vms.ts';
import { shows, whyMisplaced } from './preconditions.ts';
import { fateOf, reloadTable } from './recovery.ts';
import { OperationRunner } from './runner.ts';
import { findHindrances, type GateInput, type Unit } from './start-gate.ts';
import type { OperationTable } from './table.ts';

/** A plan that was made from a reading this recent starts without another. */
const FRESH_MS = 1000;
const ADOPTED_POLL_MS = 2000;

export interface DispatcherOptions extends Pick<GateInput, 'constrain'> {
  readonly table: OperationTable;
  readonly observer: Observer;
  readonly authority: Authority;
  readonly driver: Driver;
  /** A job's VM as it was submitted, which a start may find on no host yet. */
  readonly declared: (vm: string) => Vm | undefined;
  /** True once the back end has finished or undone what an earlier controller left half done. */
  readonly isRepaired: () => boolean;
  /** True while the VMs of ended jobs are being deleted. */
  readonly isClearing: () => boolean;
}

/** True if it waits for an earlier plan's action on its own VM. That plan may still await approval. */
const followsOwnVm = ({ action, prerequisites }: OperationRow): boolean =>
  action.waitsFor !== undefined &&
  prerequisites.at(-1)?.rows.some((row) => isOpen(row) && vmOf(row.action) === vmOf(action)) === true;

/** Carries out the approved plans, side by side. A failure stops only what depends on it. */
export class Dispatcher {
  readonly paused: PausedVms;
  readonly runner: OperationRunner;
  private readonly context: Context;
  private readonly options: DispatcherOptions;
  private readonly table: OperationTable;
  private onIdle?: () => void;

  constructor(context: Context, options: DispatcherOptions) {
    const { table, observer } = options;
    this.context = context;
    this.options = options;
    this.table = table;
    this.runner = new OperationRunner(context, {
      ...options,
      onProgress: (row) => context.events.emit('operation', row),
    });
    this.paused = new PausedVms(context, observer, (vm, host) => this.runner.sendBare({ kind: 'unpause', vm, host }));
    reloadTable(context, table);
    for (const { action } of table.rowsUnderWay()) observer.vms.noteBegun(action);
  }

  /** True while this engine has sent something that has not ended, or must send something that cannot be left. */
  get isWorking(): boolean {
    const { authority, observer } = this.options;
    const rows = this.table.openRows(({ isApproved }) => isApproved);
    if (rows.some(({ phase }) => phase === 'running' || phase === 'returned')) return true;
    const mayGoOn =
      authority.mayAct && observer.problem === undefined && !rows.some(({ phase }) => phase === 'adopted');
    return mayGoOn && (this.paused.isUnpausing || rows.some(({ action }) => action.always));
  }

  /** Carries out a plan of the table. It is stored before any of its rows is. */
  begin(plan: LivePlan, decidedBy: string): void {
    const { observer } = this.options;
    const nowMs = this.context.clock.nowMs();
    plan.isApproved = true;
    this.table.history.store(
      Object.assign(plan.record, { state: 'executing', decidedBy, startedAt: timeOf(nowMs), expiresAt: undefined }),
    );
    if (nowMs - (observer.latest?.atMs ?? -Infinity) <= FRESH_MS) this.dispatch();
    else observer.pollBy();
  }

  /** Takes back queued rows of an approved plan. What is under way goes on. */
  withdraw(plan: LivePlan, rows: readonly OperationRow[], why: string): void {
    if (rows.length === 0) return;
    plan.withdrawn ??= why;
    for (const row of rows) if (row.phase === 'queued') this.table.noteEnded(row, 'skipped', why);
    this.dropBroken();
    this.closeFinished();
  }

  /** Starts nothing more, but for what a job that has begun to switch needs. With `cancel`, it also cancels what can be. */
  abort(plan: LivePlan, why: string, cancel: boolean): void {
    const rows = replaceableRows(plan);
    plan.withdrawn = why;
    for (const row of cancel ? plan.rows : [])
      if (['migrate', 'suspend', 'checkpoint'].includes(row.action.kind)) this.runner.cancel(row, why);
    this.withdraw(plan, rows, why);
  }

  /** Starts nothing more of any plan. A job that sleeps for a checkpoint is resumed without its copy. */
  withdrawAll(why: string): void {
    for (const plan of this.table.plans.values()) {
      if (!plan.isApproved) continue;
      for (const row of plan.rows) if (row.action.kind === 'checkpoint') this.runner.cancel(row, why);
      this.withdraw(plan, withdrawableRows(plan), why);
    }
  }

  whenIdle(): Promise<void> {
    return this.isWorking ? new Promise((resolve) => (this.onIdle = resolve)) : Promise.resolve();
  }

  /** Ends the rows whose fate the observation shows. Without one, their drivers are believed. */
  confirm(observation: Observation | undefined): void {
    for (const [row, { outcome, wasSent, wasCancelled, afterSequence, atMs }] of this.runner.answers) {
      if (observation && observation.sequence <= afterSequence) continue;
      this.runner.answers.delete(row);
      // A failure may still have had its effect.
      if (outcome.ok || (wasSent && observation && shows(row.action, observation)))
        this.end(row, 'done', undefined, atMs);
      else {
        row.permanent = outcome.permanent;
        if (!wasSent) row.startedAtMs = row.action.startedAt = undefined;
        if (!wasSent) row.plan.withdrawn ??= outcome.message;
        this.end(row, wasSent && !wasCancelled ? 'failed' : 'skipped', outcome.message, atMs);
      }
    }
    if (observation)
      for (const row of this.table.rowsUnderWay()) if (row.phase === 'adopted') this.adopt(row, observation);
  }

  /** Starts all that can start, by the newest observation. */
  dispatch(): void {
    const { observer, authority } = this.options;
    const observation = observer.problem === undefined ? observer.latest : undefined;
    const ready = this.dropBroken(observation);
    if (observation) {
      const { obstacle } = authority;
      if (obstacle === undefined) this.start(ready, observation);
      else for (const row of ready.flat()) row.heldUpBy = `the controller cannot act: ${obstacle}`;
      const needed = new Set<string | undefined>();
      for (const { action, phase, unit } of this.table.openRows(({ isApproved }) => isApproved)) {
        if (phase !== 'queued') needed.add(vmOf(action));
        if (action.kind === 'resume')
          for (const mate of unit) if (mate.phase !== 'queued') needed.add(vmOf(mate.action));
      }
      this.paused.review(observation, (vm) => needed.has(vm), obstacle === undefined);
    }
    // Unpausing may have let more start, and going stale may have left others without a prerequisite.
    const more = this.dropBroken(observation).filter((unit) => unit[0].heldUpBy === undefined);
    if (observation && authority.mayAct && more.length > 0) return this.dispatch();
    this.closeFinished();
    if (this.onIdle && !this.isWorking) this.onIdle();
  }

  private readonly vmNamed = (name: string): Vm | undefined =>
    this.options.observer.latest!.vms.get(name) ?? this.options.declared(name);

  private end(row: OperationRow, status: Ending, message?: string, atMs?: number): void {
    const { observer } = this.options;
    if (status === 'done') observer.vms.noteDone(row.action, observer.latest!);
    this.table.noteEnded(row, status, message, atMs);
  }

  private adopt(row: OperationRow, observation: Observation): void {
    const { observer, isRepaired } = this.options;
    const marksOperations = this.context.setup().backend.recover !== undefined;
    const result = fateOf(row, observation, { marksOperations, isRepaired: isRepaired() });
    if (result.fate === 'adopted') {
      row.action.message = result.message;
      observer.pollBy(observation.atMs + ADOPTED_POLL_MS);
    } else if (result.fate === 'queued') {
      row.phase = 'queued';
      Object.assign(row.action, { status: 'planned', message: undefined });
      if (row.plan.withdrawn !== undefined && !row.action.always) this.end(row, 'skipped', row.plan.withdrawn);
    } else this.end(row, result.fate, result.message);
  }

  /** Ends the queued rows that can no longer run, and returns the units whose turn it is. */
  private dropBroken(observation?: Observation): Unit[] {
    let lastBegun: Map<string | undefined, OperationRow> | undefined;
    const isSuperseded = ({ action, plan }: OperationRow): boolean =>
      ((lastBegun ??= this.table.lastBegunRows()).get(vmOf(action))?.plan.record.id ?? 0) > plan.record.id;
    const states = new Map<Prerequisite, OperationRow | 'waiting' | 'met'>();
    const stateOf = (prerequisite: Prerequisite): OperationRow | 'waiting' | 'met' =>
      getOrCreate(states, prerequisite, () => {
        const { rows, resumes } = prerequisite;
        const broken = rows.find((row) => !isOpen(row) && row.action.status !== 'done');
        if (broken || rows.some(isOpen)) return broken ?? 'waiting';
        // A VM that has been worked on since is paused for that, which may in turn wait for this prerequisite.
        const paused = resumes.filter((row) => this.paused.has(vmOf(row.action)!) && !isSuperseded(row));
        return (
          paused.find(({ action }) => this.paused.isStuck(vmOf(action)!)) ?? (paused.length > 0 ? 'waiting' : 'met')
        );
      });
    const rows = this.table.openRows(({ isApproved }) => isApproved);
    const touched = new Set(rows.filter(isUnderWay).map(({ action }) => vmOf(action)));
    for (const { step } of this.table.foreignSteps()) touched.add(vmOf(step));
    const checkpointed = new Set(
      rows.flatMap(({ plan, action }) => (plan.record.origin === 'checkpoint' ? vmOf(action) : [])),
    );
    const turns = new Set<OperationRow>();
    for (const row of rows) {
      if (row.phase !== 'queued') continue;
      const { action, prerequisites, plan } = row;
      const vm = vmOf(action);
      const waits = prerequisites.map(stateOf);
      const broken = action.always ? undefined : waits.find((wait) => typeof wait !== 'string');
      const isBehindCheckpoint = checkpointed.has(vm) && plan.record.origin !== 'checkpoint';
      const isFirst = vm !== undefined && !touched.has(vm) && !isBehindCheckpoint && !followsOwnVm(row);
      const misplaced = observation && isFirst ? whyMisplaced(action, this.vmNamed(vm)) : undefined;
      touched.add(vm);
      if (broken) {
        const fate = broken.action.status === 'done' ? 'left it paused' : 'was not done';
        this.end(row, 'skipped', `${describeStep(broken.action)} ${fate}`);
      } else if (misplaced !== undefined) this.end(row, action.always ? 'skipped' : 'stale', misplaced);
      else if (isBehindCheckpoint) row.heldUpBy = `it waits for the checkpoint of ${vm}`;
      else if (action.kind === 'powerOff' && this.options.isClearing())
        row.heldUpBy = 'it waits for the VMs of an ended job to be deleted';
      else if (this.paused.isSent(vm!)) row.heldUpBy = `it waits for: unpause ${vm}`;
      else if (action.always ? !prerequisites.some(({ rows }) => rows.some(isOpen)) : !waits.includes('waiting'))
        turns.add(row);
    }
    const units = new Map<Unit, Unit>();
    for (const row of turns) {
      if (row.action.kind !== 'suspend') units.set([row], [row]);
      else if (!units.has(row.unit)) units.set(row.unit, this.suspensionOf(row.unit, turns));
    }
    return [...units.values()].filter((unit) => unit.length > 0);
  }

  /** A job is suspended whole or not at all. Only after a crash may some of its suspends be further along. */
  private suspensionOf(unit: Unit, turns: ReadonlySet<OperationRow>): Unit {
    const queued = unit.filter(({ phase }) => phase === 'queued');
    const lost = unit.find((row) => !isOpen(row) && row.action.status !== 'done');
    if (lost) for (const row of queued) this.end(row, 'skipped', `${describeStep(lost.action)} was not done`);
    return !lost && queued.every((row) => turns.has(row)) ? queued : [];
  }

  private start(units: readonly Unit[], observation: Observation): void {
    if (units.length === 0) return;
    const { table, vmNamed } = this;
    const running = [
      ...table.foreignSteps(true).map(({ step }) => step),
      ...table.rowsUnderWay().map(({ action }) => action),
    ];
    const stepsAhead: GateInput['stepsAhead'] = (id) => [
      ...table.foreignSteps().map(({ step }) => step),
      ...table
        .openRows(({ isApproved }) => isApproved)
        .filter((row) => isUnderWay(row) || row.plan.record.id < id)
        .map(({ action }) => action),
    ];
    const hindrances = findHindrances(units, {
      observation,
      vmNamed,
      running,
      stepsAhead,
      constrain: this.options.constrain,
    });
    for (const unit of units) {
      const hindrance = hindrances.get(unit);
      for (const row of unit) {
        const vm = vmNamed(vmOf(row.action)!);
        if (hindrance?.isStale) this.end(row, 'stale', hindrance.message);
        else if (hindrance) row.heldUpBy = hindrance.message;
        else {
          row.typicalMiB = isTypical(row.action, vm) ? (vm?.memoryMiB ?? 0) : undefined;
          this.options.observer.vms.noteBegun(row.action);
          table.noteBegun(row, vm);
        }
      }
      if (!hindrance) void this.runner.run(unit, vmNamed);
    }
  }

  private closeFinished(): void {
    for (const plan of this.table.plans.values()) {
      const { rows, record, withdrawn, isApproved } = plan;
      if (!isApproved || record.actionsEnded < rows.length) continue;
      const paused = [...plan.vms].filter((vm) => this.paused.has(vm));
      const successors = paused.length > 0 ? this.table.vmsUnderWay() : undefined;
      const own = paused.filter((vm) => !successors!.has(vm));
      if (own.some((vm) => !this.paused.isStuck(vm))) continue;
      const worst = (['failed', 'interrupted', 'stale', 'skipped'] as const)
        .map((status) => rows.find(({ action }) => action.status === status)?.action)
        .find(Boolean);
      if (worst && worst.status !== 'skipped') {
        const message = `${describeStep(worst)} ${worst.status === 'failed' ? 'failed' : 'was not done'}: ${worst.message}`;
        this.table.close(plan, { state: worst.status === 'interrupted' ? 'interrupted' : 'failed', message });
      } else if (own.length > 0)
        this.table.close(plan, { state: 'failed', message: `${own.join(', ')} could not be unpaused` });
      else if (worst) this.table.close(plan, { state: 'stopped', message: withdrawn ?? worst.message });
      else this.table.close(plan, { state: 'done' });
    }
  }
}
