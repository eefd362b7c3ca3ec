import type { Outcome } from '../../plugin/backend/driver.ts';
import type { Context } from '../context.ts';
import type { Observation } from '../observe/observation.ts';
import type { Observer } from '../observe/observer.ts';

const QUICK_TRIES = 3;
const QUICK_RETRY_MS = 1000;
const SLOW_RETRY_MS = 30_000;

interface Unpausing {
  failures: number;
  message?: string;
  /** The next try needs a reading with a higher `sequence`, and waits for this time. */
  afterSequence: number;
  atMs: number;
}

/** The VMs that the engine has paused or restored. Each is unpaused as soon as no operation needs it paused. */
export class PausedVms {
  private readonly context: Context;
  private readonly observer: Observer;
  private readonly unpause: (vm: string, host: string) => Promise<Outcome>;
  private readonly unpausings = new Map<string, Unpausing>();

  constructor(context: Context, observer: Observer, unpause: PausedVms['unpause']) {
    this.context = context;
    this.observer = observer;
    this.unpause = unpause;
  }

  has(vm: string): boolean {
    return this.context.state.table('paused').has(vm);
  }

  /** True when it is paused, and there is no telling when that will end. */
  isStuck(vm: string): boolean {
    const seen = this.observer.latest?.vms.get(vm);
    const isOutOfReach = seen?.frozen !== undefined || this.observer.latest?.unreachable.has(seen?.host) === true;
    return this.has(vm) && (isOutOfReach || (this.unpausings.get(vm)?.failures ?? 0) >= QUICK_TRIES);
  }

  /** True while an unpause of it is with the driver, which does one thing to a VM at a time. */
  isSent(vm: string): boolean {
    return this.unpausings.get(vm)?.afterSequence === Infinity;
  }

  get isUnpausing(): boolean {
    return [...this.context.state.table('paused').keys()].some((vm) => !this.isStuck(vm));
  }

  review({ vms, unreachable, sequence }: Observation, isNeeded: (vm: string) => boolean, mayAct: boolean): void {
    const { state, clock, alarms } = this.context;
    for (const name of state.table('paused').keys()) {
      const vm = vms.get(name);
      const earlier = this.unpausings.get(name);
      if (isNeeded(name) || unreachable.has(vm?.host) || sequence <= (earlier?.afterSequence ?? 0)) continue;
      // What freezes it may be an earlier controller's resume, which will leave it paused.
      if (vm?.frozen !== undefined) continue;
      if (vm?.state !== 'running' || !vm.paused) {
        state.record(['paused', name]);
        this.unpausings.delete(name);
      } else if (earlier && clock.nowMs() < earlier.atMs) this.observer.pollBy(earlier.atMs);
      else if (mayAct) void this.send(name, vm.host!, earlier?.failures ?? 0);
    }
    const stuck = [...this.unpausings].filter(([, { failures }]) => failures >= QUICK_TRIES);
    alarms.set(
      'paused',
      stuck.map(([vm, { message }]) => [vm, `${vm} cannot be unpaused: ${message}`]),
    );
  }

  /** It needs no write, so that a full disk leaves no VM paused. */
  private async send(vm: string, host: string, failures: number): Promise<void> {
    const unpausing: Unpausing = { ...this.unpausings.get(vm), failures, afterSequence: Infinity, atMs: 0 };
    this.unpausings.set(vm, unpausing);
    const outcome = await this.unpause(vm, host);
    // The reading that shows it unpaused ends all this, so until then each try counts as having failed.
    unpausing.message = outcome.ok ? 'it stays paused' : outcome.message;
    unpausing.failures++;
    unpausing.atMs = this.context.clock.nowMs() + (unpausing.failures < QUICK_TRIES ? QUICK_RETRY_MS : SLOW_RETRY_MS);
    unpausing.afterSequence = this.observer.begun;
    this.observer.pollBy();
  }
}
