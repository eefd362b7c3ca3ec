import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Claim, claimHosts, type Hold } from '../../../src/plugin/backend/index.ts';
import { attempt } from '../errors.ts';
import type { HostClient } from './host.ts';
import type { Lease } from '../native/lease-calls.ts';
import type { Site } from '../site.ts';

const RENEW_MS = 1500;
/** A lease whose text has not changed for this long has lost its holder. No clocks are compared. */
const LAPSE_MS = 7000;
const POLL_MS = 250;

async function hold(host: HostClient, uuid: string, holder: string): Promise<Hold> {
  let renewals = 0;
  const put = () => attempt(host.ask('putLease', { uuid, text: `${holder} (${renewals++})` }));
  let watched: (Lease & { sinceMs: number }) | undefined;
  for (let other; (other = await put()); await sleep(POLL_MS)) {
    if (other instanceof Error) return { state: 'silent', message: other.message.slice(`${host.name}: `.length) };
    if (other.uuid !== watched?.uuid) watched = { ...other, sinceMs: performance.now() };
    else if (other.text !== watched.text) return { state: 'taken', by: other.text.replace(/ \(\d+\)$/, '') };
    else if (performance.now() - watched.sinceMs > LAPSE_MS) await attempt(host.ask('dropLease', other.uuid));
  }

  const released = new AbortController();
  const wait = () => sleep(RENEW_MS, true, { signal: released.signal }).catch(() => false);
  const ended = (async () => {
    while (await wait()) if (await put()) return;
  })();
  const release = async () => {
    released.abort();
    // A host that hangs is not waited for. Its lease lapses.
    await Promise.race([
      ended.then(() => attempt(host.ask('dropLease', uuid))),
      sleep(RENEW_MS, undefined, { ref: false }),
    ]);
  };
  return { state: 'held', ended, release };
}

export async function claim(site: Site, holder: string): Promise<Claim> {
  const uuid = randomUUID();
  const claimed = await claimHosts([...site.inventory.hosts.keys()], (name) => hold(site.host(name), uuid, holder));
  if (!claimed.ok) return claimed;
  const held: Site['claim'] = { sinceMs: performance.now() };
  site.claim = held;
  const end = () => {
    if (site.claim === held) site.claim = undefined;
  };
  claimed.lost.addEventListener('abort', end);
  return { ...claimed, release: () => (end(), claimed.release()) };
}
