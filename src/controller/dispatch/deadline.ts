import type { OperationContext, Outcome } from '../../plugin/backend/driver.ts';
import { type Clock, messageOf } from '../clock.ts';

const PATIENCE_MS = 120_000;
/** How long a driver may take to return once it has been told to cancel. */
const GRACE_MS = 60_000;

export interface Deadline {
  /** How long the work is expected to take. */
  readonly estimateMs: number;
  /** The operator's limit. Within it, the work is left to take as long as it does. */
  readonly limitMs?: number;
  readonly onProgress?: (fraction: number) => void;
}

export interface Running {
  /** It never rejects. */
  readonly outcome: Promise<Outcome>;
  cancel(why: string): void;
}

/**
 * Runs a driver's work, which may throw or hang, for as long as it advances. Work that reports no progress gets two
 * minutes and five times its estimate.
 */
export function whileAdvancing(
  clock: Clock,
  { estimateMs, limitMs, onProgress }: Deadline,
  work: (context: OperationContext) => Promise<Outcome>,
): Running {
  const controller = new AbortController();
  const allowedMs = limitMs ?? PATIENCE_MS + 5 * estimateMs;
  const stallMs = PATIENCE_MS + estimateMs / 2;
  let reached = 0;
  let cancelled: string | undefined;
  let settle: ((outcome: Outcome) => void) | undefined;
  let stopTimer = clock.after(allowedMs, () => cancel(`not done within ${allowedMs / 1000} s`));

  function cancel(why: string): void {
    if (cancelled !== undefined || !settle) return;
    cancelled = why;
    stopTimer();
    stopTimer = clock.after(GRACE_MS, () => settle?.({ ok: false, message: 'no answer' }));
    controller.abort(new Error(why));
  }

  const context: OperationContext = {
    // A signal is costly to make, and a simulation's instant operations never read it.
    get signal() {
      return controller.signal;
    },
    onProgress(fraction) {
      if (!settle || !(fraction > reached)) return;
      reached = fraction;
      onProgress?.(fraction);
      if (limitMs !== undefined || cancelled !== undefined) return;
      stopTimer();
      stopTimer = clock.after(stallMs, () => cancel(`it stopped advancing at ${Math.floor(100 * reached)}%`));
    },
  };
  const outcome = new Promise<Outcome>((resolve) => {
    settle = (said) => {
      settle = undefined;
      stopTimer();
      resolve(said.ok || cancelled === undefined ? said : { ok: false, message: `${cancelled}: ${said.message}` });
    };
  });
  void (async () => work(context))().then(
    (said) => settle?.(said),
    (error: unknown) => settle?.({ ok: false, message: messageOf(error) }),
  );
  return { outcome, cancel };
}
