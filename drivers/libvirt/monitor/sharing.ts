import { posix } from 'node:path';
import { getOrCreate } from '../../../src/plugin/backend/index.ts';
import { ERROR } from '../constants.ts';
import type { Disk } from '../documents/definition.ts';
import { attempt, hasCode } from '../errors.ts';
import type { HostClient } from '../hosts/host.ts';
import type { FileInfo } from '../native/file-calls.ts';
import type { SharedPath } from '../options.ts';
import { holdSameData, looksLikeACopy, looksTheSame, shareDirectory, type Files } from './likeness.ts';

/** A disk as the host that uses it sees it. */
export interface OwnedDisk {
  readonly owner: HostClient;
  readonly disk: Pick<Disk, 'kind' | 'path' | 'pool' | 'replaceable'>;
}

/** Files of one host that were seen on `hosts` too, and of which `copyHosts` have what looks like a copy. */
export interface SharedFiles {
  readonly hosts: readonly string[];
  readonly copyHosts: readonly string[];
  readonly paths: string[];
}

interface Evidence {
  readonly hosts: ReadonlySet<string>;
  readonly copyHosts: ReadonlySet<string>;
  readonly asked: ReadonlySet<HostClient>;
  readonly atMs: number;
}

/** Hosts times directories. Past this, comparing files would load the hosts, and only declarations count. */
export const MAX_COMPARISONS = 2000;
const EVIDENCE_LASTS_MS = 60_000;
/** A hung mount holds one of the daemon's few threads for each question, so it is asked seldom. */
const LEAVE_ALONE_MS = 1_800_000;

/** Changes whenever the file is written to. */
export const stampOf = (file: FileInfo): string => `${file.modified} ${file.bytes}`;

const isUnder = (path: string, directory: string): boolean => `${path}/`.startsWith(posix.join(directory, '/'));

const differ = (some: ReadonlySet<string>, others?: ReadonlySet<string>): boolean =>
  some.size !== others?.size || [...some].some((name) => !others.has(name));

/** Knows which hosts reach a disk. Storage that is neither declared nor seen to be shared is local. */
export class Sharing {
  readonly #hosts: readonly HostClient[];
  readonly #declared: readonly SharedPath[];
  readonly #evidence = new Map<HostClient, Map<string, Evidence>>();
  readonly #revisions = new Map<HostClient, number>();
  /** Directories and CD-ROM images that looked the same on two hosts, and failed the test of `confirm`. */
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
    return this.#stated(owned) ?? this.#seenWith(owned);
  }

  /** For a disk that is a pool's volume, the hosts on which a pool of that name stands for the same place. */
  hostsWithPool({ owner, disk }: OwnedDisk): string[] | undefined {
    const pool = owner.poolNamed(disk.pool);
    const isSame = (other?: typeof pool) => other !== undefined && other.path === pool?.path;
    return pool && this.#hosts.filter((host) => isSame(host.poolNamed(pool.name))).map(({ name }) => name);
  }

  /** Changes whenever `sharedBy` does. */
  revisionOf(owner: HostClient): number {
    return this.#revisions.get(owner) ?? 0;
  }

  /** What only a look at this host can show, and would be lost with it. */
  sharedBy(owner: HostClient): SharedFiles[] {
    const groups = new Map<string, SharedFiles>();
    for (const path of [...this.#filesOf(owner).keys()].sort()) {
      const [hosts, copyHosts] = [false, true].map((replaceable) =>
        this.#seenWith({ owner, disk: { kind: 'file', path, replaceable } }),
      );
      getOrCreate(groups, JSON.stringify([hosts, copyHosts]), () => ({ hosts, copyHosts, paths: [] })).paths.push(path);
    }
    return [...groups.values()];
  }

  recall(owner: HostClient, shared: readonly SharedFiles[]): void {
    for (const { hosts, copyHosts, paths } of shared) {
      const evidence = { hosts: new Set(hosts), copyHosts: new Set(copyHosts), asked: new Set<HostClient>() };
      for (const path of paths) this.#filesOf(owner).set(path, { ...evidence, atMs: performance.now() });
    }
  }

  /** Gives a VM's new host what was seen from its old one, since the new one may die before it is next polled. */
  follow(disks: readonly OwnedDisk[], to: HostClient): void {
    for (const owned of disks) {
      const known = this.#evidenceOf(owned);
      if (!known || owned.owner === to || !this.#seenWith(owned).includes(to.name)) continue;
      const seen = new Set(this.#seenWith(owned));
      const hosts = owned.disk.replaceable ? new Set([to.name]) : seen;
      this.#filesOf(to).set(owned.disk.path, { ...known, hosts, copyHosts: seen, asked: new Set() });
      this.#revise(to);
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
    const seen = this.#evidenceOf(owned)?.[owned.disk.replaceable ? 'copyHosts' : 'hosts'];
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
      const { path } = owned.disk;
      const known = this.#evidenceOf(owned);
      const [sharers, copyHosts] = [new Set(known?.hosts), new Set(known?.copyHosts)];
      for (const [{ name }, files] of during) {
        const isSame = looksTheSame(path, first, files, last);
        sharers[isSame ? 'add' : 'delete'](name);
        copyHosts[isSame || looksLikeACopy(last.get(path), files.get(path)) ? 'add' : 'delete'](name);
      }
      if (differ(sharers, known?.hosts) || differ(copyHosts, known?.copyHosts)) this.#revise(owned.owner);
      this.#filesOf(owned.owner).set(path, { hosts: sharers, copyHosts, asked, atMs: performance.now() });
    }
  }

  /** Two files can look the same by chance, as on cloned hosts. So the likeness is tested before a VM relies on it. */
  async confirm(owned: OwnedDisk, other: HostClient): Promise<void> {
    if (!this.#needsEvidence(owned) || !this.hostsWith(owned).includes(other.name)) return;
    const test = owned.disk.replaceable ? holdSameData : shareDirectory;
    if (await test(owned.owner, other, owned.disk.path)) return;
    this.#disproved.set(pairKey(owned, other), performance.now());
    for (const host of [owned.owner, other]) this.#revise(host);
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
  return [...[owner.name, other.name].sort(), disk.replaceable ? disk.path : posix.dirname(disk.path)].join('\0');
}
