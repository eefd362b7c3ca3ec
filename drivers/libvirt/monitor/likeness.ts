// Whether one path on two hosts is the same file, or a copy of it.
import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { attempt, orElse } from '../errors.ts';
import type { HostClient } from '../hosts/host.ts';
import type { FileInfo } from '../native/file-calls.ts';

export type Files = ReadonlyMap<string, FileInfo>;

/** True if `other`, read between two readings of the owner's file, can be that file, with the same files behind it. */
export function looksTheSame(path: string, before: Files, other: Files, after: Files, depth = 0): boolean {
  const [first, seen, last] = [before, other, after].map((files) => files.get(path));
  if (!first || !seen || !last || depth > 200) return false;
  const between = (time: 'modified' | 'changed') =>
    Number(first[time]) <= Number(seen[time]) && Number(seen[time]) <= Number(last[time]);
  if (!seen.changed || !between('modified') || !between('changed') || seen.capacityBytes !== last.capacityBytes)
    return false;
  return !last.backing?.path.startsWith('/') || looksTheSame(last.backing.path, before, other, after, depth + 1);
}

export function looksLikeACopy(own?: FileInfo, other?: FileInfo): boolean {
  return Boolean(own && other && own.bytes === other.bytes && !own.backing && !other.backing);
}

/** The owner makes an empty file beside `path`, which `other` must see. A directory that refuses it passes untested. */
export async function shareDirectory(owner: HostClient, other: HostClient, path: string): Promise<boolean> {
  const probe = posix.join(posix.dirname(path), `vmshift-probe-${randomUUID()}`);
  if ((await attempt(owner.ask('createFile', probe, { capacityBytes: 0, format: 'raw' }))) instanceof Error)
    return true;
  try {
    return (await other.ask('statFiles', [probe])).has(probe);
  } finally {
    await orElse(owner.ask('deleteFile', probe), undefined);
  }
}

/** Compares the beginning and the end of the two files. */
export async function holdSameData(owner: HostClient, other: HostClient, path: string): Promise<boolean> {
  const [own, others] = await Promise.all([owner, other].map((host) => host.ask('sampleFile', path)));
  return own === others;
}
