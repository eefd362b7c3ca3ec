import { LibvirtError } from '../errors.ts';
import { local, LOGIN, onStrayError, readError, remote, SILENT_HANDLER, type Pointer } from './bindings.ts';

const KEEPALIVE = { seconds: 3, misses: 4 };
const SPARE_CONNECTION_MS = 30_000;
/** sshd drops clients once ten are logging in together. */
const MAX_OPENING_PER_URI = 4;

const idle = new Map<string, Pointer[]>();
const kept = new Map<string, Pointer>();
const opening = new Map<string, Set<Promise<unknown>>>();
const listeners = new Set<Set<string>>();
let retries: Promise<unknown> = Promise.resolve();

local.virInitialize();
local.virEventRegisterDefaultImpl();
onStrayError((error) => listeners.forEach((heard) => heard.add(readError(error).message)));
// Keepalives, and noticing that a daemon has gone, need libvirt's event loop.
void (async () => {
  for (;;) await remote.virEventRunDefaultImpl();
})();

/** The connection, or every error that was raised meanwhile, of which one is this attempt's. */
async function tryOpen(uri: string): Promise<Pointer | string[]> {
  const heard = new Set<string>();
  listeners.add(heard);
  const connection = (await remote.virConnectOpenAuth(uri, LOGIN, 0)) as Pointer | null;
  listeners.delete(heard);
  return connection ?? [...heard];
}

async function open(uri: string): Promise<Pointer> {
  let result = await tryOpen(uri);
  // Hosts that fail together try again in turn, so that each is reported with its own error.
  for (let tries = 0; Array.isArray(result) && result.length > 1 && tries < 3; tries++) {
    const turn = retries.then(() => tryOpen(uri));
    retries = Promise.race([turn, retries.then(() => new Promise((done) => setTimeout(done, 1000)))]);
    result = await turn;
  }
  if (Array.isArray(result)) throw new LibvirtError(result.length === 1 ? result[0] : 'the connection failed');
  local.virConnSetErrorFunc(result, null, SILENT_HANDLER);
  // Drivers that run inside this process have no keepalive, and need none.
  await remote.virConnectSetKeepAlive(result, KEEPALIVE.seconds, KEEPALIVE.misses);
  return result;
}

export async function borrow(uri: string): Promise<Pointer> {
  const pending = opening.get(uri) ?? new Set();
  opening.set(uri, pending);
  for (;;) {
    const connection = idle.get(uri)?.pop();
    if (connection) {
      if ((await remote.virConnectIsAlive(connection)) === 1) return connection;
      void remote.virConnectClose(connection);
    } else if (pending.size >= MAX_OPENING_PER_URI) {
      await Promise.race(pending).catch(() => {});
    } else {
      const opened: Promise<Pointer> = open(uri).finally(() => pending.delete(opened));
      pending.add(opened);
      return opened;
    }
  }
}

/** Makes this the connection that stays open. */
export function keepOpen(uri: string, connection: Pointer): void {
  kept.set(uri, connection);
}

/** One connection to each host stays open. Those that a burst of calls added are closed after a while. */
export function giveBack(uri: string, connection: Pointer): void {
  const connections = idle.get(uri) ?? [];
  idle.set(uri, connections);
  if (connections.push(connection) === 1) return;
  setTimeout(() => {
    const spare = connections.findIndex((each) => each !== kept.get(uri));
    if (connections.length > 1) void remote.virConnectClose(connections.splice(spare, 1)[0]);
  }, SPARE_CONNECTION_MS);
}
