import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { getOrCreate } from '../../../src/plugin/backend/index.ts';
import { ERROR } from '../constants.ts';
import type { Disk } from '../documents/definition.ts';
import { attempt, hasCode, orElse } from '../errors.ts';
import type { HostClient } from '../hosts/host.ts';
import type { FileInfo } from '../native/file-calls.ts';
import type { SharedPath } from '../options.ts';

/** A disk as the host that uses it sees it. */
export interface OwnedDisk {
  readonly owner: HostClient;
  readonly disk: Pick<Disk, 'kind' | 'path' | 'pool'>;
}

/** Files of one host that were seen on these others too. */
export interface SharedFiles {
  readonly hosts: readonly string[];
  readonly paths: string[];
}

interface Evidence {
  readonly owned: OwnedDisk;
  readonly hosts: ReadonlySet<string>;
  readonly asked: ReadonlySet<HostClient>;
  readonly atMs: number;
}

type Files = ReadonlyMap<string, FileInfo>;

/** Hosts times directories. Past this, comparing files would load the hosts, and only declarations count. */
export const MAX_COMPARISONS = 2000;
const EVIDENCE_LASTS_MS = 60_000;
/** A hung mount holds one of the daemon's few threads for each question, so it is asked seldom. */
const LEAVE_ALONE_MS = 1_800_000;

/** Changes whenever the file is written to. */
export const stampOf = (file: FileInfo): string => `${file.modified} ${file.bytes}`;

const isUnder = (path: string, directory: string): boolean => `${path}/`.startsWith(posix.join(directory, '/'));

/** True if `other`, read between two readings of the owner's file, can be that file, with the same files behind it. */
function looksTheSame(path: string, before: Files, other: Files, after: Files, depth = 0): boolean {
  const [first, seen, last] = [before, other, after].map((files) => files.get(path));
  if (!first || !seen || !last || depth > 200) return false;
  const between = (time: 'modified' | 'changed') =>
    Number(first[time]) <= Number(seen[time]) && Number(seen[time]) <= Number(last[time]);
  if (!seen.changed || !between('modified') || !between('changed') || seen.capacityBytes !== last.capacityBytes)
    return false;
  return !last.backing?.path.startsWith('/') || looksTheSame(last.backing.path, before, other, after, depth + 1);
}

/** Knows which hosts reach a disk. Storage that is neither declared nor seen to be shared is local. */
export class Sharing {
  readonly #hosts: readonly HostClient[];
  readonly #declared: readonly SharedPath[];
  readonly #evidence = new Map<HostClient, Map<string, Evidence>>();
  readonly #revisions = new Map<HostClient, number>();
  /** Directories that looked the same on two hosts, and failed the test of `confirm`. */
  readonly #disproved = new Map<string, number>();
  readonly #hungAtMs = new Map<HostClient, number>();
  /** True when the cluster was too large for files to be compared. */
  overLimit = false;

  constructor(hosts: readonly HostClient[], declared: readonly SharedPath[]) {
    this.#hosts = hosts;
    this.#declared = declared;
  }

  /** In the cluster's order, the owner included. */
  hostsWith(owned: OwnedDisk): string[] {
    const stated = this.#stated(owned);
    if (stated) return stated;
    return this.#seenWith(owned);
  }

  /** Changes whenever `sharedBy` does. */
  revisionOf(owner: HostClient): number {
    return this.#revisions.get(owner) ?? 0;
  }

  /** What only a look at this host can show, and would be lost with it. */
  sharedBy(owner: HostClient): SharedFiles[] {
    const groups = new Map<string, SharedFiles>();
    for (const [path, { owned }] of [...this.#filesOf(owner)].sort(([a], [b]) => (a < b ? -1 : 1))) {
      const hosts = this.#seenWith(owned);
      getOrCreate(groups, hosts.join('\0'), () => ({ hosts, paths: [] })).paths.push(path);
    }
    return [...groups.values()];
  }

  recall(owner: HostClient, shared: readonly SharedFiles[]): void {
    for (const { hosts, paths } of shared) {
      for (const path of paths) {
        const owned = { owner, disk: { kind: 'file', path } } as const;
        this.#filesOf(owner).set(path, { owned, hosts: new Set(hosts), asked: new Set(), atMs: performance.now() });
      }
    }
  }

  #filesOf(owner: HostClient): Map<string, Evidence> {
    return getOrCreate(this.#evidence, owner, () => new Map<string, Evidence>());
  }

  #evidenceOf({ owner, disk }: OwnedDisk): Evidence | undefined {
    return this.#filesOf(owner).get(disk.path);
  }

  #revise(owner: HostClient): void {
    this.#revisions.set(owner, this.revisionOf(owner) + 1);
  }

  #seenWith(owned: OwnedDisk): string[] {
    const seen = this.#evidenceOf(owned)?.hosts;
    const isDisproved = (host: HostClient) =>
      performance.now() - (this.#disproved.get(pairKey(owned, host)) ?? -Infinity) < LEAVE_ALONE_MS;
    return this.#hosts
      .filter((host) => host === owned.owner || (seen?.has(host.name) && !isDisproved(host)))
      .map(({ name }) => name);
  }

  /** Compares the files whose evidence is old, and forgets those that no VM uses. Nothing is written. */
  async refresh(disks: readonly OwnedDisk[], answering: readonly HostClient[]): Promise<void> {
    const unknown = disks.filter((owned) => this.#needsEvidence(owned));
    const inUse = new Set(unknown.map((owned) => this.#evidenceOf(owned)));
    for (const [owner, files] of this.#evidence) {
      for (const [path, evidence] of files) {
        if (inUse.has(evidence) || performance.now() - evidence.atMs <= EVIDENCE_LASTS_MS) continue;
        files.delete(path);
        this.#revise(owner);
      }
    }
    const directories = new Set(unknown.map(({ disk }) => posix.dirname(disk.path)));
    this.overLimit = directories.size * this.#hosts.length > MAX_COMPARISONS;
    if (this.overLimit) return;
    const isOld = (owned: OwnedDisk) => {
      const evidence = this.#evidenceOf(owned);
      return (
        !evidence ||
        performance.now() - evidence.atMs > EVIDENCE_LASTS_MS ||
        answering.some((host) => !evidence.asked.has(host))
      );
    };
    await this.compare(unknown.filter(isOld), answering);
  }

  /** Looks afresh at the files on their owners and on the others among `hosts`. */
  async compare(disks: readonly OwnedDisk[], hosts: readonly HostClient[]): Promise<void> {
    const wanted = disks.filter((owned) => this.#needsEvidence(owned) && hosts.includes(owned.owner));
    if (wanted.length === 0 || hosts.length < 2) return;
    const owners = [...new Set(wanted.map(({ owner }) => owner))];
    const paths = wanted.map(({ disk }) => disk.path);
    const asked = new Set(hosts);
    const before = await this.#stat(owners, paths);
    const during = await this.#stat(hosts, paths);
    const after = await this.#stat(owners, paths);
    for (const owned of wanted) {
      const [first, last] = [before.get(owned.owner), after.get(owned.owner)];
      if (!first || !last) continue;
      const known = this.#evidenceOf(owned)?.hosts;
      const sharers = new Set(known);
      for (const [host, files] of during) {
        if (looksTheSame(owned.disk.path, first, files, last)) sharers.add(host.name);
        else sharers.delete(host.name);
      }
      if (sharers.size !== known?.size || [...known].some((name) => !sharers.has(name))) this.#revise(owned.owner);
      this.#filesOf(owned.owner).set(owned.disk.path, { owned, hosts: sharers, asked, atMs: performance.now() });
    }
  }

  /**
   * Two files can look the same by chance, as on cloned hosts. So before a VM relies on the likeness, the owner makes
   * an empty file beside the disk, which `other` must see. A directory that cannot be written to is not tested.
   */
  async confirm(owned: OwnedDisk, other: HostClient): Promise<void> {
    if (!this.#needsEvidence(owned) || !this.hostsWith(owned).includes(other.name)) return;
    const path = posix.join(posix.dirname(owned.disk.path), `vmshift-probe-${randomUUID()}`);
    if ((await attempt(owned.owner.ask('createFile', path, { capacityBytes: 0, format: 'raw' }))) instanceof Error)
      return;
    try {
      if ((await other.ask('statFiles', [path])).has(path)) return;
      this.#disproved.set(pairKey(owned, other), performance.now());
      for (const host of [owned.owner, other]) this.#revise(host);
    } finally {
      await orElse(owned.owner.ask('deleteFile', path), undefined);
    }
  }

  #needsEvidence(owned: OwnedDisk): boolean {
    return owned.disk.kind === 'file' && !this.#stated(owned);
  }

  /** What the operator, the disk's kind or the hosts' network pools say. */
  #stated({ owner, disk }: OwnedDisk): string[] | undefined {
    const all = this.#hosts.map(({ name }) => name);
    if (disk.kind === 'server') return all;
    const [declared] = this.#declared
      .filter(({ path, hosts = all }) => isUnder(disk.path, path) && hosts.includes(owner.name))
      .sort((a, b) => b.path.length - a.path.length);
    if (declared) return all.filter((name) => (declared.hosts ?? all).includes(name));
    // Every iSCSI pool has the same directory, so the path says nothing unless the disk names its pool.
    const pool = owner.facts?.pools.find(
      ({ name, path, remote }) =>
        remote && path && (path.startsWith('/dev/') ? name === disk.pool : isUnder(disk.path, path)),
    );
    if (!pool) return undefined;
    const mounts = (host: HostClient) =>
      host.facts?.pools.some(({ path, remote }) => path === pool.path && remote === pool.remote);
    return this.#hosts.filter(mounts).map(({ name }) => name);
  }

  async #stat(hosts: readonly HostClient[], paths: readonly string[]): Promise<Map<HostClient, Files>> {
    const found = new Map<HostClient, Files>();
    const ask = async (host: HostClient) => {
      if (performance.now() - (this.#hungAtMs.get(host) ?? -Infinity) < LEAVE_ALONE_MS) return;
      const files = await attempt(host.ask('statFiles', paths, true));
      if (!(files instanceof Error)) found.set(host, files);
      else if (hasCode(files, ERROR.noAnswer) && (await host.answers())) this.#hungAtMs.set(host, performance.now());
    };
    await Promise.all(hosts.map(ask));
    return found;
  }
}

function pairKey({ owner, disk }: OwnedDisk, other: HostClient): string {
  return [...[owner.name, other.name].sort(), posix.dirname(disk.path)].join('\0');
}
