import { setMaxListeners } from 'node:events';
import type { Claim } from './backend.ts';
import { failure } from './preconditions.ts';

/** One host's answer. A hold ends by itself when its connection does. */
export type Hold =
  | { readonly state: 'held'; readonly ended: Promise<unknown>; release(): Promise<void> }
  | { readonly state: 'taken'; readonly by: string }
  | { readonly state: 'silent'; readonly message: string };

const RETRY_MS = 10_000;
/** How long the other hosts are waited for once one is held, so that a hung host does not hold up the work. */
const STRAGGLER_MS = 5000;

/**
 * Claims every host that answers, and goes on trying those that do not, such as one that reboots.
 * The first host goes alone, so that of two who begin together one wins.
 */
export async function claimHosts(
  hosts: readonly string[],
  hold: (host: string, released: AbortSignal) => Promise<Hold>,
): Promise<Claim> {
  const held = new Map<string, Extract<Hold, { state: 'held' }>>();
  const timers = new Set<NodeJS.Timeout>();
  const lost = new AbortController();
  const released = new AbortController();
  setMaxListeners(0, released.signal);
  let silence = 'there is no host';
  let onHeld = (): void => {};
  const firstHeld = new Promise<void>((resolve) => (onHeld = resolve));

  function after(delayMs: number): Promise<void> {
    return new Promise((resolve) => {
      if (released.signal.aborted) return;
      const timer = setTimeout(() => {
        timers.delete(timer);
        resolve();
      }, delayMs);
      timers.add(timer);
    });
  }
  async function take(host: string): Promise<void> {
    const answer = await hold(host, released.signal);
    const retry = (): void => void after(RETRY_MS).then(() => take(host));
    if (answer.state === 'taken') return lost.abort(new Error(`${answer.by} is at work on ${host}`));
    if (answer.state === 'silent') {
      silence = `${host}: ${answer.message}`;
      return retry();
    }
    if (released.signal.aborted) return answer.release();
    held.set(host, answer);
    onHeld();
    void answer.ended.then(() => {
      held.delete(host);
      if (held.size === 0) lost.abort(new Error('the connection to every host was lost'));
      retry();
    });
  }
  async function release(): Promise<void> {
    released.abort();
    timers.forEach(clearTimeout);
    await Promise.all([...held.values()].map((each) => each.release()));
  }

  const [first, ...others] = hosts.toSorted();
  const attempts = first === undefined ? [] : [take(first)];
  await Promise.race([...attempts, after(STRAGGLER_MS)]);
  if (!lost.signal.aborted) attempts.push(...others.map(take));
  await Promise.race([Promise.all(attempts), firstHeld.then(() => after(STRAGGLER_MS))]);
  if (held.size > 0 && !lost.signal.aborted) return { ok: true, lost: lost.signal, release };
  const message = lost.signal.aborted ? (lost.signal.reason as Error).message : `no host can be locked (${silence})`;
  await release();
  return failure(message);
}
