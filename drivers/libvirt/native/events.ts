// libvirt gives one shut-off reason to a guest that powered itself off and to a QEMU that was sent SIGTERM, as at its
// host's shutdown. Only the lifecycle event tells them apart, so one connection to each host listens for it.
import { setTimeout as sleep } from 'node:timers/promises';
import { lifecycleCallback, local, remote, uuidOf, type Pointer } from './bindings.ts';
import { keepOpen } from './connections.ts';
import type { Link } from './link.ts';

/** Which side ended a run. */
export type Ending = 'guest' | 'host';

const LIFECYCLE = 0;
const EVENT = { undefined: 1, started: 2, stopped: 5, shutdown: 6 };
const SHUTDOWN_DETAILS: Record<number, Ending> = { 1: 'guest', 2: 'host' };
/** An event can arrive after the state that it led to was read on another connection. */
const EVENT_DELAY_MS = 2000;

/** What was heard on one unbroken connection. After a break, a domain may have run again unheard. */
export class Listener {
  readonly connection: Pointer;
  callbackId?: number;
  readonly #running = new Set<string>();
  readonly #endings = new Map<string, Ending>();
  /** Runs that have ended, of which the host has yet to say whether it asked for that. */
  readonly #unchecked = new Set<string>();

  constructor(connection: Pointer) {
    this.connection = connection;
  }

  hear(uuid: string, event: number, detail: number): void {
    if (event === EVENT.started || event === EVENT.undefined) {
      this.#endings.delete(uuid);
      this.#unchecked.delete(uuid);
    }
    if (event === EVENT.shutdown || event === EVENT.stopped) this.#unchecked.add(uuid);
    if (event === EVENT.started) this.#running.add(uuid);
    if (event === EVENT.stopped) this.#running.delete(uuid);
    if (event === EVENT.shutdown && detail in SHUTDOWN_DETAILS) this.#endings.set(uuid, SHUTDOWN_DETAILS[detail]);
  }

  sawRunning(uuid: string): void {
    if (this.callbackId !== undefined) this.#running.add(uuid);
  }

  /** `wasAskedByHost` is called once for each run, and gives undefined if it cannot tell. */
  async endingOf(uuid: string, wasAskedByHost: () => Promise<boolean | undefined>): Promise<Ending | undefined> {
    const endMs = performance.now() + EVENT_DELAY_MS;
    while (this.#running.has(uuid) && !this.#endings.has(uuid) && performance.now() < endMs) await sleep(10);
    this.#running.delete(uuid);
    if (this.#unchecked.has(uuid) && this.#endings.get(uuid) !== 'host') {
      const wasAsked = await wasAskedByHost();
      if (this.#unchecked.delete(uuid)) {
        if (wasAsked) this.#endings.set(uuid, 'host');
        if (wasAsked === undefined) this.#endings.delete(uuid);
      }
    }
    return this.#endings.get(uuid);
  }
}

const byUri = new Map<string, Listener>();
const byConnection = new Map<Pointer, Listener>();
const CALLBACK = lifecycleCallback((connection, domain, event, detail) =>
  byConnection.get(connection)?.hear(uuidOf(domain), event, detail),
);

async function dismiss({ connection, callbackId }: Listener): Promise<void> {
  byConnection.delete(connection);
  if (callbackId !== undefined) await remote.virConnectDomainEventDeregisterAny(connection, callbackId);
  await remote.virConnectClose(connection);
}

/** The host's listener, which is started on this link's connection if there is none. */
export async function listen(link: Link): Promise<Listener> {
  const { uri, connection } = link;
  const earlier = byUri.get(uri);
  if (earlier && (earlier.connection === connection || (await remote.virConnectIsAlive(earlier.connection)) === 1))
    return earlier;
  if (byUri.get(uri) !== earlier) return byUri.get(uri)!;
  if (earlier) void dismiss(earlier);

  const listener = new Listener(connection);
  byUri.set(uri, listener);
  byConnection.set(connection, listener);
  local.virConnectRef(connection);
  keepOpen(uri, connection);
  // Not `link.call`, which a cancelled request would skip. A hypervisor without events leaves the listener deaf.
  const id = await remote.virConnectDomainEventRegisterAny(connection, null, LIFECYCLE, CALLBACK, null, null);
  if (Number(id) >= 0) listener.callbackId = Number(id);
  return listener;
}
