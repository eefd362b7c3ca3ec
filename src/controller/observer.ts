import type { Cluster } from '../core/cluster.ts';
import type { Monitor } from '../plugin/backend/monitor.ts';
import { type Attempt, type Clock, withDeadline } from './clock.ts';

const LIMITS = { deadlineMs: 120_000, graceMs: 5_000 };

export function observeWithDeadline(monitor: Monitor, clock: Clock): Promise<Attempt<Cluster>> {
  return withDeadline(clock, LIMITS, (controller) => monitor.observe(controller.signal));
}

/** Each caller gets a reading that began after its call. Callers that wait at the same time share one. */
export function coalesce<T>(read: () => Promise<T>): () => Promise<T> {
  let latest: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  const begin = (): Promise<T> => {
    next = undefined;
    return read();
  };
  return () => {
    if (!next) latest = next = latest.then(begin, begin);
    return next;
  };
}
