import type { Action } from '../core/plan.ts';
import type { Operation, Outcome } from '../plugin/backend/driver.ts';
import { type Clock, messageOf, realClock, sleep, withDeadline } from './clock.ts';
import type { ExecuteOptions } from './execution.ts';
import { coalesce, observeWithDeadline } from './observer.ts';
import { FreshState } from './recheck.ts';

const UNPAUSE_ATTEMPTS = 3;
const UNPAUSE_RETRY_MS = 1000;

export const defaultDeadlineMs = (_: Operation, estimateSeconds: number): number => (120 + 5 * estimateSeconds) * 1000;

/** Sends single operations to the driver: between the hooks, under a deadline, and believing the monitor. */
export class Operator {
  readonly clock: Clock;
  /** What a hook threw, once one has. */
  refusal?: string;
  /** The cluster as it is now, or why it cannot be read. */
  readonly observe: () => Promise<FreshState | string>;
  private readonly options: ExecuteOptions;

  constructor(options: ExecuteOptions) {
    this.options = options;
    this.clock = options.clock ?? realClock();
    this.observe = coalesce(async () => {
      const reading = await observeWithDeadline(options.monitor, this.clock);
      return reading.ok ? new FreshState(reading.value) : `the cluster cannot be observed: ${reading.message}`;
    });
  }

  /** `onSend` is called if the hook lets the operation through. */
  async perform(operation: Operation, action?: Action, onSend?: () => void): Promise<Outcome> {
    const { hooks } = this.options;
    try {
      if (hooks?.before) await hooks.before(operation, action);
    } catch (error) {
      this.refusal ??= messageOf(error);
      return { ok: false, message: `refused: ${messageOf(error)}` };
    }
    onSend?.();
    let outcome = await this.send(operation, action?.kind === operation.kind ? action : undefined);
    if (!outcome.ok) {
      const state = await this.observe();
      if (typeof state !== 'string' && state.shows(operation)) outcome = { ok: true };
    }
    try {
      if (hooks?.after) await hooks.after(operation, outcome, action);
    } catch (error) {
      this.refusal ??= messageOf(error);
    }
    return outcome;
  }

  /** False if the VM may still be paused after several tries. */
  async unpause(vm: string, host: string, action?: Action): Promise<boolean> {
    for (let attempt = 1; ; attempt++) {
      if ((await this.perform({ kind: 'unpause', vm, host }, action)).ok) return true;
      if (attempt === UNPAUSE_ATTEMPTS || this.refusal !== undefined) return false;
      await sleep(this.clock, UNPAUSE_RETRY_MS);
    }
  }

  private async send(operation: Operation, action: Action | undefined): Promise<Outcome> {
    const { driver, onEvent, graceMs = 60_000 } = this.options;
    const deadlineMs = (this.options.deadlineMs ?? defaultDeadlineMs)(
      operation,
      action ? action.end - action.start : 0,
    );
    const onProgress = action && onEvent && ((fraction: number) => onEvent({ type: 'progress', action, fraction }));
    const attempt = await withDeadline(this.clock, { deadlineMs, graceMs }, (controller) =>
      driver.execute(operation, {
        get signal() {
          return controller.signal;
        },
        onProgress,
      }),
    );
    const outcome: Outcome = attempt.ok ? attempt.value : { ok: false, message: attempt.message };
    if (outcome.ok || !attempt.late) return outcome;
    return { ok: false, message: `not done within ${deadlineMs / 1000} s: ${outcome.message}` };
  }
}
