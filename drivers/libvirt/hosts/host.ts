import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bridge, CallName, CallOptions, ParametersOf, ResultOf } from './bridge.ts';
import { ERROR, STATE } from '../constants.ts';
import { definitionOf, type Definition, type Disk } from '../documents/definition.ts';
import { attempt, hasCode, LibvirtError } from '../errors.ts';
import type { HostFacts, RawDomain } from '../native/read-calls.ts';
import { hasPauseMark, isGuarded, notesOf, withNotes, type Notes } from '../documents/notes.ts';
import type { LibvirtHost, LibvirtSettings } from '../options.ts';
import { parseXml } from '../documents/xml.ts';

/** A VM as one host has it. The same VM may have copies on several. */
export interface Copy extends RawDomain, Definition {
  readonly host: HostClient;
  readonly active: boolean;
  readonly paused: boolean;
  readonly notes: Notes;
  readonly guarded: boolean;
  readonly pauseMarked: boolean;
  /** What the running guest needs of another host's processor. */
  readonly cpuFeatures: readonly string[];
  /** `now`, or remembered from a host that is `silent` or known to be `off`. */
  readonly seen: 'now' | 'silent' | 'off';
}

export interface Selection {
  readonly name: string;
  readonly uuid?: string;
}

const DEFAULT_TIMEOUT_MS = 10_000;
const FACTS_LAST_MS = 60_000;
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

  /** A call that a healthy host answers at once. */
  ask<N extends CallName>(name: N, ...parameters: ParametersOf<N>): Promise<ResultOf<N>> {
    return this.run({ timeoutMs: this.timeoutMs }, name, ...parameters);
  }

  async run<N extends CallName>(options: CallOptions, name: N, ...parameters: ParametersOf<N>): Promise<ResultOf<N>> {
    const result = await attempt(this.#bridge.call(this.settings.uri, name, parameters, options));
    if (result instanceof LibvirtError) throw new LibvirtError(`${this.name}: ${result.message}`, result.code);
    return result as ResultOf<N>;
  }

  /** Changes some of a copy's notes. A transient domain gets a definition to hold them. */
  async note(copy: Copy, changes: Notes): Promise<void> {
    const notes = { ...copy.notes, ...(!copy.storedXml && { transient: true }), ...changes };
    await this.ask('define', withNotes(copy.storedXml ?? copy.liveXml!, notes));
  }

  /** Throws, without the host's name in the message, if the host cannot be read. */
  async read(only?: Selection): Promise<Copy[]> {
    const domains = await this.#probe('domains', only);
    if (performance.now() - this.#factsAtMs > FACTS_LAST_MS) {
      this.facts = await this.#probe('hostFacts');
      this.#factsAtMs = performance.now();
    }
    const copies = [];
    // Under Xen, domain 0 is the host itself.
    for (const domain of domains.filter(({ id }) => id !== 0)) {
      const copy = this.copyOf(domain);
      copies.push({ ...copy, cpuFeatures: await this.featuresOf(copy, copy.active) });
    }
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
    return {
      ...domain,
      ...definition,
      disks: definition.disks.map((disk) => this.#locate(disk)),
      host: this,
      active: domain.state !== STATE.shutOff,
      paused: domain.state === STATE.paused,
      notes: stored ? notesOf(stored) : {},
      guarded: stored !== undefined && isGuarded(stored),
      pauseMarked: live !== undefined && hasPauseMark(live),
      seen: 'now',
    };
  }

  #locate(disk: Disk): Disk {
    if (disk.pool === undefined) return disk;
    const pool = this.facts!.pools.find(({ name }) => name === disk.pool);
    if (pool?.path === undefined)
      return { ...disk, kind: pool?.remote ? 'server' : 'device', path: `${disk.pool}/${disk.path}` };
    return { ...disk, kind: pool.path.startsWith('/dev/') ? 'device' : 'file', path: posix.join(pool.path, disk.path) };
  }

  /** A feature that this host does not list is one that the hypervisor adds anywhere, so it is no need. */
  async featuresOf({ cpuXml, usesHostCpu, guestType }: Definition, active: boolean): Promise<readonly string[]> {
    const offered = this.facts!.cpuFeatures;
    if (usesHostCpu && active) return offered;
    if (cpuXml === undefined) return [];
    if (!this.#expandedCpus.has(cpuXml)) {
      const features = await this.#probe('cpuFeatures', cpuXml, guestType.split('/')[1]);
      this.#expandedCpus.set(
        cpuXml,
        offered.filter((name) => features.includes(name)),
      );
    }
    return this.#expandedCpus.get(cpuXml)!;
  }
}
