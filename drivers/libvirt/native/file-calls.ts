// A remote host's files can be reached only as the volumes of a storage pool. Each call opens a transient pool on
// the directory and closes it again, so it sees the files as they are now and leaves the operator's pools alone.
import { createHash, randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import { ERROR, OWN_POOL } from '../constants.ts';
import { attempt, hasCode, isMissingFile, LibvirtError, orElse } from '../errors.ts';
import { element, formatXml, one, parseXml, textOf } from '../documents/xml.ts';
import { local, remote, type Pointer } from './bindings.ts';
import { Link } from './link.ts';

export interface FileInfo {
  readonly bytes: number;
  /** The size of the disk that the file holds. */
  readonly capacityBytes: number;
  /** Seconds since 1970, with every digit that the file system keeps. */
  readonly modified: string;
  readonly changed: string;
  readonly format: string;
  readonly backing?: { readonly path: string; readonly format: string };
}

export interface NewFile {
  readonly capacityBytes: number;
  readonly format: string;
  readonly backing?: FileInfo['backing'];
}

/** Tells this process's pools from those that an earlier one left. */
const OWNER = randomBytes(3).toString('hex');
const MAX_POOLS_PER_DIRECTORY = 64;
const BUILD_DIRECTORY = 1;
const LIST_TRANSIENT = 1 << 3;
const PACKET_BYTES = 256 * 1024 - 24;
/** libvirt buffers a download without limit, so a file is asked for in pieces. */
const PIECE_BYTES = 32 * 1024 * 1024;
const PROGRESS_MS = 250;
/** An ISO image's label and time of making lie in its first 64 KiB. */
const SAMPLE_BYTES = 64 * 1024;

async function createPool(link: Link, directory: string, flags: number): Promise<Pointer> {
  const digest = createHash('sha256').update(directory).digest('hex').slice(0, 12);
  for (let slot = 1, races = 0; ; slot++) {
    // libvirt allows one pool for each spelling of a path.
    const target = element('target', {}, element('path', {}, directory + '/.'.repeat(slot)));
    const xml = formatXml(
      element('pool', { type: 'dir' }, element('name', {}, `vmshift-${OWNER}-${digest}-${slot}`), target),
    );
    const pool = await attempt(
      link.object('virStoragePoolFree', 'virStoragePoolCreateXML', link.connection, xml, flags),
    );
    if (!(pool instanceof Error)) {
      link.defer(() => remote.virStoragePoolDestroy(pool));
      return pool;
    }
    const taken = hasCode(pool, ERROR.operationFailed, ERROR.operationInvalid);
    // Listing a directory fails if a file in it is deleted at that moment, with the error of a missing directory.
    const raced = !taken && races++ < 2;
    if (!(taken || raced) || slot === MAX_POOLS_PER_DIRECTORY) throw pool;
  }
}

/** Undefined if there is no such directory. */
async function openDirectory(link: Link, directory: string): Promise<Pointer | undefined> {
  const pool = await attempt(createPool(link, directory, 0));
  if (!(pool instanceof Error)) return pool;
  if (isMissingFile(pool)) return undefined;
  throw pool;
}

/** Building a pool sets its directory's mode, so a directory that exists is only opened. */
async function openOrMakeDirectory(link: Link, directory: string): Promise<Pointer> {
  return (await openDirectory(link, directory)) ?? createPool(link, directory, BUILD_DIRECTORY);
}

async function findVolume(link: Link, pool: Pointer | undefined, path: string): Promise<Pointer | undefined> {
  if (!pool) return undefined;
  const volume = await attempt(
    link.object('virStorageVolFree', 'virStorageVolLookupByName', pool, posix.basename(path)),
  );
  if (hasCode(volume, ERROR.noVolume)) return undefined;
  if (volume instanceof Error) throw volume;
  return volume;
}

async function describe(link: Link, volume: Pointer): Promise<FileInfo> {
  const xml = parseXml(await link.text('virStorageVolGetXMLDesc', volume, 0));
  const text = (path: string) => textOf(one(xml, path));
  const format = (parent: string) => one(xml, `${parent}/format`)?.attributes.type ?? 'raw';
  const backing = text('backingStore/path');
  return {
    bytes: Number(text('physical') ?? text('capacity')),
    capacityBytes: Number(text('capacity')),
    modified: text('target/timestamps/mtime') ?? '',
    changed: text('target/timestamps/ctime') ?? '',
    format: format('target'),
    backing: backing ? { path: posix.normalize(backing), format: format('backingStore') } : undefined,
  };
}

/** The files that exist, and the files that back them, by path. `lenient` takes an unreadable directory for an empty one. */
export async function statFiles(link: Link, paths: readonly string[], lenient = false): Promise<Map<string, FileInfo>> {
  const pools = new Map<string, Pointer | undefined>();
  const found = new Map<string, FileInfo>();
  const wanted = new Set(paths);
  for (const path of wanted) {
    const directory = posix.dirname(path);
    if (!pools.has(directory)) {
      const opening = openDirectory(link, directory);
      pools.set(directory, await (lenient ? orElse(opening, undefined) : opening));
    }
    const volume = await findVolume(link, pools.get(directory), path);
    if (!volume) continue;
    const file = await describe(link, volume);
    found.set(path, file);
    if (file.backing?.path.startsWith('/')) wanted.add(file.backing.path);
  }
  return found;
}

/** Undefined if the directory does not exist and `make` is false. */
export async function freeBytes(link: Link, directory: string, make: boolean): Promise<number | undefined> {
  const pool = await (make ? openOrMakeDirectory : openDirectory)(link, directory);
  if (!pool) return undefined;
  return Number(textOf(one(parseXml(await link.text('virStoragePoolGetXMLDesc', pool, 0)), 'available')));
}

/** Fails if the file exists. */
async function createVolume(link: Link, path: string, file: NewFile): Promise<Pointer> {
  const format = (type: string) => element('format', { type });
  const volume = element(
    'volume',
    {},
    element('name', {}, posix.basename(path)),
    element('capacity', {}, String(file.capacityBytes)),
    element('allocation', {}, '0'),
    element('target', {}, format(file.format), ...(file.format === 'qcow2' ? [element('compat', {}, '1.1')] : [])),
  );
  if (file.backing) {
    volume.children.push(
      element('backingStore', {}, element('path', {}, file.backing.path), format(file.backing.format)),
    );
  }
  const pool = await openOrMakeDirectory(link, posix.dirname(path));
  return link.object('virStorageVolFree', 'virStorageVolCreateXML', pool, formatXml(volume), 0);
}

export async function createFile(link: Link, path: string, file: NewFile): Promise<void> {
  await createVolume(link, path, file);
}

/** A file that is not there counts as deleted. */
export async function deleteFile(link: Link, path: string): Promise<void> {
  const volume = await findVolume(link, await openDirectory(link, posix.dirname(path)), path);
  if (volume) await link.call('virStorageVolDelete', volume, 0);
}

async function withStream(link: Link, transfer: (stream: Pointer) => Promise<void>): Promise<void> {
  const stream = await link.object('virStreamFree', 'virStreamNew', link.connection, 0);
  try {
    await transfer(stream);
    await link.call('virStreamFinish', stream);
  } catch (error) {
    await remote.virStreamAbort(stream);
    throw error;
  }
}

async function upload(link: Link, path: string, fill: (send: (data: Uint8Array) => Promise<void>) => Promise<void>) {
  const volume = await createVolume(link, path, { capacityBytes: 0, format: 'raw' });
  await withStream(link, async (stream) => {
    await link.call('virStorageVolUpload', volume, stream, 0, 0, 0);
    await fill(async (data) => {
      for (let sent = 0; sent < data.length;) {
        const packet = data.subarray(sent, sent + PACKET_BYTES);
        sent += await link.call('virStreamSend', stream, packet, packet.length);
      }
    });
  });
}

export async function writeFile(link: Link, path: string, content: Uint8Array): Promise<void> {
  await upload(link, path, (send) => send(content));
}

async function download(
  link: Link,
  volume: Pointer,
  [offset, length]: readonly [number, number],
  take: (data: Uint8Array) => unknown,
): Promise<void> {
  const packet = Buffer.alloc(PACKET_BYTES);
  await withStream(link, async (stream) => {
    await link.call('virStorageVolDownload', volume, stream, offset, length, 0);
    for (let got; (got = await link.call('virStreamRecv', stream, packet, packet.length)) > 0;)
      await take(packet.subarray(0, got));
  });
}

async function openFile(link: Link, path: string): Promise<{ volume: Pointer; bytes: number }> {
  const volume = await findVolume(link, await openDirectory(link, posix.dirname(path)), path);
  if (!volume) throw new LibvirtError(`${path} does not exist`, ERROR.noVolume);
  return { volume, bytes: (await describe(link, volume)).bytes };
}

/** A digest of the file's beginning and end. */
export async function sampleFile(link: Link, path: string): Promise<string> {
  const { volume, bytes } = await openFile(link, path);
  const hash = createHash('sha256');
  const length = Math.min(SAMPLE_BYTES, bytes);
  for (const offset of [0, bytes - length]) await download(link, volume, [offset, length], (data) => hash.update(data));
  return hash.digest('hex');
}

/** For a small file. */
export async function readText(link: Link, path: string): Promise<string> {
  const { volume, bytes } = await openFile(link, path);
  const pieces: Buffer[] = [];
  await download(link, volume, [0, bytes], (data) => pieces.push(Buffer.from(data)));
  return Buffer.concat(pieces).toString();
}

/** Has one of the operator's pools list its files again, if it has not noticed this one. */
export async function noticeVolume(link: Link, poolName: string, volume: string): Promise<void> {
  const pool = await link.object('virStoragePoolFree', 'virStoragePoolLookupByName', link.connection, poolName);
  if (!(await findVolume(link, pool, volume))) await link.call('virStoragePoolRefresh', pool, 0);
}

/** Copies a file of this host to a new file on another, through this process. */
export async function copyFile(link: Link, path: string, to: { uri: string; path: string }): Promise<void> {
  const { volume, bytes } = await openFile(link, path);
  let [copied, toldAtMs] = [0, -Infinity];
  await Link.use(to.uri, link.request, async (peer) => {
    await upload(peer, to.path, async (send) => {
      const pass = async (data: Uint8Array) => {
        await send(data);
        copied += data.length;
        if (performance.now() - toldAtMs < PROGRESS_MS) return;
        toldAtMs = performance.now();
        link.request.onProgress?.(copied / bytes);
      };
      for (let offset = 0; offset < bytes; offset += PIECE_BYTES)
        await download(link, volume, [offset, Math.min(PIECE_BYTES, bytes - offset)], pass);
    });
    const written = (await statFiles(peer, [to.path])).get(to.path)?.bytes ?? 0;
    if (written !== bytes) throw new LibvirtError(`only ${written} of ${bytes} bytes reached ${to.path}`);
  });
}

/** Closes the pools that a killed process left open. Their files are not touched. */
export async function closePools(link: Link): Promise<void> {
  for (const pool of await link.list('virStoragePoolFree', 'virConnectListAllStoragePools', LIST_TRANSIENT)) {
    const name = local.virStoragePoolGetName(pool) as string;
    const owner = OWN_POOL.exec(name)?.[1];
    if (owner !== undefined && owner !== OWNER) await orElse(link.call('virStoragePoolDestroy', pool), 0);
  }
}
