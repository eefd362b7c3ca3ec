import { local, remote, type Pointer } from './bindings.ts';
import { Link } from './link.ts';

const METADATA_ELEMENT = 2;
const AFFECT_LIVE = 1;
const START_PAUSED = 1;
const RESTORE_PAUSED = 1 << 2;

const VERBS = {
  start: 'virDomainCreate',
  shutDown: 'virDomainShutdown',
  destroy: 'virDomainDestroy',
  pause: 'virDomainSuspend',
  unpause: 'virDomainResume',
  abortJob: 'virDomainAbortJob',
} as const;

export async function tell(link: Link, uuid: string, verb: keyof typeof VERBS): Promise<void> {
  await link.call(VERBS[verb], await link.domain(uuid));
}

/** Wakes a guest that has suspended itself to RAM. */
export async function wake(link: Link, uuid: string): Promise<void> {
  await link.call('virDomainPMWakeup', await link.domain(uuid), 0);
}

export async function define(link: Link, xml: string): Promise<void> {
  await link.object('virDomainFree', 'virDomainDefineXML', link.connection, xml);
}

export async function undefine(link: Link, uuid: string, flags: number): Promise<void> {
  await link.call('virDomainUndefineFlags', await link.domain(uuid), flags);
}

export async function setAutostart(link: Link, uuid: string, on: boolean): Promise<void> {
  await link.call('virDomainSetAutostart', await link.domain(uuid), Number(on));
}

/** Sets or removes an element that lasts until the domain stops, and travels with its memory. */
export async function setLiveMetadata(
  link: Link,
  uuid: string,
  entry: { prefix: string; namespace: string; xml: string | null },
): Promise<void> {
  const { xml, prefix, namespace } = entry;
  await link.call(
    'virDomainSetMetadata',
    await link.domain(uuid),
    METADATA_ELEMENT,
    xml,
    prefix,
    namespace,
    AFFECT_LIVE,
  );
}

export async function createPaused(link: Link, xml: string): Promise<void> {
  await link.object('virDomainFree', 'virDomainCreateXML', link.connection, xml, START_PAUSED);
}

/** The size of a disk as its guest sees it. */
export async function diskBytes(link: Link, uuid: string, target: string): Promise<number> {
  const info = new BigUint64Array(3);
  await link.call('virDomainGetBlockInfo', await link.domain(uuid), target, info, 0);
  return Number(info[0]);
}

export async function save(link: Link, uuid: string, path: string): Promise<void> {
  await link.call('virDomainSave', await link.domain(uuid), path);
}

/** The definition that an image holds. Fails unless the image was written to its end. */
export async function verifyImage(link: Link, path: string): Promise<string> {
  return link.text('virDomainSaveImageGetXMLDesc', link.connection, path, 0);
}

export async function restorePaused(link: Link, path: string): Promise<void> {
  await link.call('virDomainRestoreFlags', link.connection, path, null, RESTORE_PAUSED);
}

export interface MigrationRequest {
  readonly uri: string;
  /** Unpauses the domain as soon as it has arrived. */
  readonly unpause: boolean;
  readonly flags: number;
  readonly parameters: readonly (readonly [string, string | number])[];
}

export async function migrate(link: Link, uuid: string, migration: MigrationRequest): Promise<void> {
  const domain = await link.domain(uuid);
  const list: [Pointer | null] = [null];
  const [count, room] = [[0], [0]];
  link.defer(() => local.virTypedParamsFree(list[0], count[0]));
  for (const [name, value] of migration.parameters) {
    const add = typeof value === 'string' ? local.virTypedParamsAddString : local.virTypedParamsAddULLong;
    add(list, count, room, name, value);
  }
  await Link.use(migration.uri, link.request, async (peer) => {
    const arrived = await link.object(
      'virDomainFree',
      'virDomainMigrate3',
      domain,
      peer.connection,
      list[0],
      count[0],
      migration.flags,
    );
    // Also for a request that was given up. If this fails, the notes lead to another try.
    if (migration.unpause) await remote.virDomainResume(arrived);
  });
}
