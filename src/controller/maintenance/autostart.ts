import type { Vm } from '../../core/cluster.ts';
import type { Autostart } from '../../plugin/backend/autostart.ts';
import { withDeadline } from '../clock.ts';
import type { Context } from '../context.ts';
import type { OperationTable } from '../dispatch/table.ts';
import type { Observation } from '../observe/observation.ts';
import type { Observer } from '../observe/observer.ts';
import type { Protection } from './protection.ts';

const CHANGING = { deadlineMs: 60_000, graceMs: 5000 };
const RETRY_MS = 10_000;
const FAILURES_BEFORE_ALARM = 3;

export interface AutostartParts {
  readonly observer: Observer;
  readonly table: OperationTable;
  readonly protection: Protection;
  readonly mayBegin: () => boolean;
}

/** A VM that boots with its host cannot restart elsewhere, so its autostart is the controller's while it is protected. */
export class AutostartKeeper {
  private readonly context: Context;
  private readonly parts: AutostartParts;
  private readonly failures = new Map<string, { message: string; count: number; atMs: number }>();
  private running?: Promise<void>;
  /** Readings up to this one began before the last change. */
  private outdated = 0;

  constructor(context: Context, parts: AutostartParts) {
    this.context = context;
    this.parts = parts;
  }

  /** Call it after each observation. */
  review({ cluster, vms, unreachable, sequence, atMs }: Observation): void {
    const { autostart } = this.context.setup().backend;
    if (!autostart || this.running || sequence <= this.outdated) return;
    for (const vm of this.failures.keys()) if (!this.changeFor(vms.get(vm))) this.failures.delete(vm);
    this.raiseAlarms();
    if (!this.mayAct) return;
    const busy = this.parts.table.vmsUnderWay();
    const due = cluster.vms.filter(
      (vm) =>
        this.changeFor(vm) &&
        !(vm.frozen ?? vm.migratingTo ?? (busy.has(vm.name) || unreachable.has(vm.host))) &&
        atMs >= (this.failures.get(vm.name)?.atMs ?? -Infinity) + RETRY_MS,
    );
    if (due.length > 0) this.running = this.change(autostart, due).finally(() => (this.running = undefined));
  }

  async whenIdle(): Promise<void> {
    await this.running;
  }

  private get mayAct(): boolean {
    return this.context.mode() !== 'observe' && this.parts.mayBegin();
  }

  private changeFor(vm: Vm | undefined): keyof Autostart | undefined {
    if (vm?.autostart === undefined) return undefined;
    const isProtected = this.parts.protection.priorityOf(vm) !== undefined;
    if (vm.autostart === 'on') return isProtected ? 'takeOver' : undefined;
    return isProtected ? undefined : 'handBack';
  }

  private async change(autostart: Autostart, vms: readonly Vm[]): Promise<void> {
    const { state, clock, history } = this.context;
    const { observer } = this.parts;
    // Once nothing else boots a VM, a successor must know that it ran.
    await state.commit().catch(() => {});
    for (const { name } of vms) {
      const change = this.changeFor(observer.latest!.vms.get(name));
      if (!change || !this.mayAct || this.context.setup().backend.autostart !== autostart) continue;
      const attempt = await withDeadline(clock, CHANGING, () => autostart[change](name));
      const outcome = attempt.ok ? attempt.value : attempt;
      const [done, fate] =
        change === 'takeOver'
          ? [`${name} is protected, so vmshift starts it and it no longer boots with its host`, 'taken over']
          : [`${name} boots with its host again`, 'handed back'];
      if (outcome.ok) history.note('info', { kind: 'vm', vm: name, message: done });
      else
        this.failures.set(name, {
          message: `the autostart of ${name} cannot be ${fate}: ${outcome.message}`,
          count: (this.failures.get(name)?.count ?? 0) + 1,
          atMs: clock.nowMs(),
        });
    }
    this.outdated = observer.begun;
    // What is stored of each host must show the change before that host is lost.
    observer.pollBy();
  }

  private raiseAlarms(): void {
    const lasting = [...this.failures].filter(([, { count }]) => count >= FAILURES_BEFORE_ALARM);
    this.context.alarms.set(
      'autostart',
      lasting.map(([vm, { message }]) => [vm, message] as const),
    );
  }
}
