import type { Repair } from '../../plugin/backend/backend.ts';
import type { Authority } from '../authority.ts';
import { coalesce, withDeadline } from '../clock.ts';
import type { Context } from '../context.ts';
import type { Observer } from '../observe/observer.ts';

const REPAIRING = { deadlineMs: 120_000, graceMs: 5000 };
/** While something stays half done, it is tried again this often. */
const RETRY_MS = 5000;

/** Has the back end finish or undo what was left half done, and clear what a returned host has of VMs that left it. */
export class Repairs {
  /** True once the back end has had its first chance. */
  hasRun = false;
  /** While an operation of a back end that was replaced runs, the new one would take it for half done. */
  holds = 0;
  /** Resolves to what was found by a repair that began after the call. */
  readonly run: () => Promise<Repair[]> = coalesce(() => this.repair());
  private readonly context: Context;
  private readonly observer: Observer;
  private readonly authority: Authority;
  private isWanted = true;
  private hasPending = false;
  private passedOver: (string | undefined)[] = [];
  private running?: Promise<unknown>;
  private lastAtMs = -Infinity;

  constructor(context: Context, observer: Observer, authority: Authority) {
    this.context = context;
    this.observer = observer;
    this.authority = authority;
  }

  /** Something has happened that may have left work for it: a failure, or a host's return. */
  ask(): void {
    this.isWanted = true;
  }

  /** A repair passes over the VMs that are being worked on, so it is asked for again as each of those comes free. */
  noteBusy(busyNow: () => (string | undefined)[]): void {
    if (!this.context.setup().backend.recover || (!this.isWanted && this.passedOver.length === 0)) return;
    const busy = new Set(busyNow());
    const still = this.passedOver.filter((vm) => busy.has(vm));
    const hasComeFree = still.length < this.passedOver.length;
    this.passedOver = this.isWanted ? [...busy] : still;
    this.isWanted ||= hasComeFree;
  }

  /** Call it after each observation. `seesHalfDone` is true while a VM is frozen on a host that answers. */
  review(seesHalfDone: boolean): void {
    const isDue = (seesHalfDone || this.hasPending) && this.context.clock.nowMs() >= this.lastAtMs + RETRY_MS;
    if (!this.context.setup().backend.recover) this.hasRun = true;
    else if ((this.isWanted || isDue) && !this.running && this.holds === 0 && this.authority.mayAct)
      this.running = this.run().finally(() => (this.running = undefined));
  }

  async whenIdle(): Promise<void> {
    await this.running;
  }

  private async repair(): Promise<Repair[]> {
    const { clock, history, alarms } = this.context;
    const { backend } = this.context.setup();
    if (!backend.recover || this.holds > 0 || !this.authority.mayAct) return [];
    this.isWanted = false;
    const attempt = await withDeadline(clock, REPAIRING, ({ signal }) => backend.recover!(signal));
    const repairs = attempt.ok ? attempt.value : [];
    const pending = repairs.filter(({ result }) => result === 'pending');
    const isNews = !this.hasRun || pending.length < repairs.length;
    Object.assign(this, { hasRun: true, lastAtMs: clock.nowMs(), hasPending: !attempt.ok || pending.length > 0 });
    for (const { vm, result, message } of repairs)
      if (result !== 'pending')
        history.note('warn', {
          kind: 'repair',
          vm,
          message: `what was left to do for ${vm} is ${result}: ${message}`,
        });
    const complaints = pending.map(
      ({ vm, message }) => [vm, `a half-done operation on ${vm} is pending: ${message}`] as const,
    );
    alarms.set('repair', attempt.ok ? complaints : `half-done operations could not be repaired: ${attempt.message}`);
    if (isNews || this.isWanted) this.observer.pollBy();
    if (pending.length < repairs.length) this.context.wake();
    return repairs;
  }
}
