import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bridge, CallName, CallOptions, ParametersOf, ResultOf } from './bridge.ts';
import { ERROR, STATE } from '../constants.ts';
import { definitionOf, type Definition, type Disk } from '../documents/definition.ts';
import { attempt, hasCode, LibvirtError } from '../errors.ts';
import type { HostFacts } from '../native/host-calls.ts';
import type { RawDomain } from '../native/read-calls.ts';
import { isGuarded, notesOf, pauseMark, pauseMarkOf, withNotes, type Notes } from '../documents/notes.ts';
import type { LibvirtHost, LibvirtSettings } from '../options.ts';
import { parseXml } from '../documents/xml.ts';

/** A VM as one host has it. The same VM may have copies on several. */
export interface Copy extends RawDomain, Definition {
  readonly host: HostClient;
  readonly active: boolean;
  /** Its processors are stopped, by a pause or because the guest has suspended itself to RAM. */
  readonly paused: boolean;
  readonly notes: Notes;
  readonly guarded: boolean;
  readonly pauseMarked: boolean;
  /** What the running guest needs of another host's processor. */
  readonly cpuFeatures: readonly string[];
  /** `now`, or remembered from a host that is `silent` or known to be `off`. */
  readonly seen: 'now' | 'silent' | 'off';
  /** Whether the VM was last seen running on this host. Undefined if it was not seen running, or has slept since. */
  readonly ranLast?: boolean;
}

export interface Selection {
  readonly name: string;
  readonly uuid?: string;
}

const DEFAULT_TIMEOUT_MS = 10_000;
const FACTS_LAST_MS = 60_000;
/** A pool that a domain names may have been started since. */
const UNKNOWN_POOL_LASTS_MS = 5000;
const NO_FEATURES: readonly string[] = [];
const PING = { patienceMs: 60_000, promptMs: 1000, lastChanceMs: 150 };

/** One libvirt daemon. */
export class HostClient {
  readonly name: string;
  readonly settings: LibvirtHost;
  readonly timeoutMs: number;
  /** Undefined until the host has first been read. */
  facts?: HostFacts;
  readonly #bridge: Bridge;
  readonly #imageDirectory?: string;
  readonly #expandedCpus = new Map<string, string[]>();
  #factsAtMs = -Infinity;
  /** Set from a timeout until the host gives a sign of life, so that nobody waits for it a second time. */
  #silence?: { readonly error: LibvirtError; readonly ended: Promise<void> };

  constructor(bridge: Bridge, host: LibvirtHost, settings: LibvirtSettings) {
    this.#bridge = bridge;
    this.name = host.name;
    this.settings = { ...host, reserve: host.reserve ?? settings.reserve };
    this.timeoutMs = settings.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.#imageDirectory = host.imageDirectory ?? settings.imageDirectory;
  }

  get imageDirectory(): string {
    if (this.#imageDirectory !== undefined) return posix.resolve(this.#imageDirectory);
    const isSession = /\/session(\?|$)/.test(this.settings.uri);
    return isSession ? `/var/tmp/vmshift-images-${this.facts?.uuid}` : '/var/lib/libvirt/vmshift';
  }

  /** What the operator states, or else what the host says. */
  get cpuFeatures(): readonly string[] {
    return this.settings.cpuFeatures ?? this.facts?.cpuFeatures ?? NO_FEATURES;
  }

  /** A call that a healthy host answers at once. */
  ask<N extends CallName>(name: N, ...parameters: ParametersOf<N>): Promise<ResultOf<N>> {
    return this.run({ timeoutMs: this.timeoutMs }, name, ...parameters);
  }

  async run<N extends CallName>(options: CallOptions, name: N, ...parameters: ParametersOf<N>): Promise<ResultOf<N>> {
    const result = await attempt(this.#bridge.call(this.settings.uri, name, parameters, options));
    if (result instanceof LibvirtError)
      throw new LibvirtError(`${this.name}: ${result.message}`, result.code, result.detail);
    return result as ResultOf<N>;
  }

  /** Changes some of a copy's notes. A transient domain gets a definition to hold them. */
  async note(copy: Copy, changes: Notes): Promise<void> {
    const notes = { ...copy.notes, ...(!copy.storedXml && { transient: true }), ...changes };
    await this.ask('define', withNotes(copy.storedXml ?? copy.liveXml!, notes));
  }

  markPaused(copy: Copy): Promise<void> {
    return this.ask('setLiveMetadata', copy.uuid, pauseMark(this.#runOf(copy)));
  }

  unpause({ uuid, state }: Copy): Promise<void> {
    return state === STATE.suspendedToRam ? this.ask('wake', uuid) : this.ask('tell', uuid, 'unpause');
  }

  /** A domain cannot start on a volume that its host's pool has not listed yet. */
  async noticeVolumes({ disks }: Copy): Promise<void> {
    for (const { pool, volume } of disks) if (pool !== undefined) await this.ask('noticeVolume', pool, volume!);
  }

  poolNamed(name: string | undefined): HostFacts['pools'][number] | undefined {
    return this.facts?.pools.find((pool) => pool.name === name);
  }

  /** Reads the facts again if they are older than this. True if it did. */
  async refreshFacts(ageMs: number): Promise<boolean> {
    if (performance.now() - this.#factsAtMs <= ageMs) return false;
    this.facts = await this.#probe('hostFacts');
    this.#factsAtMs = performance.now();
    return true;
  }

  #runOf({ id }: RawDomain): string {
    return `${this.facts!.uuid}/${id}`;
  }

  /** Throws, without the host's name in the message, if the host cannot be read. */
  async read(only?: Selection): Promise<Copy[]> {
    // Under Xen, domain 0 is the host itself.
    const domains = (await this.#probe('domains', only)).filter(({ id }) => id !== 0);
    await this.refreshFacts(FACTS_LAST_MS);
    let known = domains.map((domain) => this.copyOf(domain));
    const lacksPool = known.some(({ disks }) => disks.some(({ pool }) => pool !== undefined && !this.poolNamed(pool)));
    if (lacksPool && (await this.refreshFacts(UNKNOWN_POOL_LASTS_MS)))
      known = domains.map((domain) => this.copyOf(domain));
    const copies = [];
    for (const copy of known) copies.push({ ...copy, cpuFeatures: await this.featuresOf(copy, copy.active) });
    return copies;
  }

  async answers(): Promise<boolean> {
    return !((await attempt(this.#probe('hostname'))) instanceof Error);
  }

  async #probe<N extends CallName>(name: N, ...parameters: ParametersOf<N>): Promise<ResultOf<N>> {
    if (this.#silence) await Promise.race([this.#silence.ended, sleep(PING.lastChanceMs)]);
    if (this.#silence) throw this.#silence.error;
    try {
      return await this.#bridge.call(this.settings.uri, name, parameters, { timeoutMs: this.timeoutMs });
    } catch (error) {
      this.#factsAtMs = -Infinity;
      if (hasCode(error, ERROR.noAnswer)) this.#silence ??= { error, ended: this.#awaitSignOfLife() };
      throw error;
    }
  }

  /** A prompt refusal counts too, because it delays nobody. */
  async #awaitSignOfLife(): Promise<void> {
    for (let hung = true; hung;) {
      const startedMs = performance.now();
      const answer = await attempt(this.run({ timeoutMs: PING.patienceMs }, 'hostname'));
      hung = answer instanceof Error && performance.now() - startedMs > PING.promptMs;
    }
    this.#silence = undefined;
  }

  /** All that can be said of a domain without asking the host. */
  copyOf(domain: RawDomain): Omit<Copy, 'cpuFeatures'> {
    const [live, stored] = [domain.liveXml, domain.storedXml].map((xml) => (xml ? parseXml(xml) : undefined));
    const definition = definitionOf((live ?? stored)!);
    const notes = stored ? notesOf(stored) : {};
    const mark = live && pauseMarkOf(live);
    return {
      ...domain,
      ...definition,
      disks: definition.disks.map((disk) => this.#locate(disk)),
      boundBy: definition.boundBy ?? (domain.checkpoints ? 'its backup checkpoints' : undefined),
      hiddenState: notes.unbooted && !live ? undefined : definition.hiddenState,
      neverRan: domain.neverRan && mark?.run !== this.#runOf(domain),
      host: this,
      active: domain.state !== STATE.shutOff,
      paused: domain.state === STATE.paused || domain.state === STATE.suspendedToRam,
      notes,
      guarded: stored !== undefined && isGuarded(stored),
      pauseMarked: mark !== undefined,
      seen: 'now',
    };
  }

  #locate(disk: Disk): Disk {
    if (disk.pool === undefined) return disk;
    const pool = this.poolNamed(disk.pool);
    if (pool?.path === undefined)
      return { ...disk, kind: pool?.remote ? 'server' : 'device', path: `${disk.pool}/${disk.path}` };
    return { ...disk, kind: pool.path.startsWith('/dev/') ? 'device' : 'file', path: posix.join(pool.path, disk.path) };
  }

  /** A feature that this host does not list is one that the hypervisor adds anywhere, so it is no need. */
  async featuresOf({ cpuXml, usesHostCpu, guestType }: Definition, active: boolean): Promise<readonly string[]> {
    if (usesHostCpu && active) return this.cpuFeatures;
    if (cpuXml === undefined) return [];
    if (!this.#expandedCpus.has(cpuXml)) {
      const features = await this.#probe('cpuFeatures', cpuXml, guestType.split('/')[1]);
      this.#expandedCpus.set(
        cpuXml,
        this.facts!.cpuFeatures.filter((name) => features.includes(name)),
      );
    }
    return this.#expandedCpus.get(cpuXml)!;
  }
}
