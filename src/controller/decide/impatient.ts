import type { Clock } from '../clock.ts';
import type { Planner } from './plan-with-fallbacks.ts';

const CHECK_EVERY_MS = 50;

export interface Patience {
  /** How long a search may go on in all, once it has a plan. */
  readonly withPlanMs: number;
  /** How long it may look for a first plan. Default: as long as its own limit allows. */
  readonly withoutPlanMs?: number;
  /** While this is false, it takes its time. */
  readonly isHurried?: () => boolean;
}

/** The same for a task that is so many times as large. */
export function scaled({ withPlanMs, withoutPlanMs = Infinity, ...rest }: Patience, factor: number): Patience {
  return { ...rest, withPlanMs: factor * withPlanMs, withoutPlanMs: factor * withoutPlanMs };
}

/** A planner that makes do with what it has found once it has had its time. One that is bounded by work is left alone. */
export function impatient(planner: Planner, clock: Clock, patience: Patience): Planner {
  const { withPlanMs, withoutPlanMs = Infinity, isHurried = (): boolean => true } = patience;
  return async (cluster, goal, options) => {
    if (options.work || options.maxTimeMs === Infinity) return planner(cluster, goal, options);
    const enough = new AbortController();
    const end = (): void => enough.abort();
    const startMs = clock.nowMs();
    let limitMs = withoutPlanMs;
    const check = (): void => {
      if (clock.nowMs() - startMs >= limitMs && isHurried()) end();
      else cancel = clock.after(CHECK_EVERY_MS, check);
    };
    let cancel = clock.after(CHECK_EVERY_MS, check);
    const onProgress = ({ score }: { score?: number }): void => {
      if (score !== undefined) limitMs = withPlanMs;
    };
    // AbortSignal.any would keep a listener on the engine's own signal for each search.
    options.signal?.addEventListener('abort', end);
    if (options.signal?.aborted) end();
    try {
      return await planner(cluster, goal, { ...options, signal: enough.signal, onProgress });
    } finally {
      cancel();
      options.signal?.removeEventListener('abort', end);
    }
  };
}
