import { append } from '../../../src/plugin/backend/index.ts';
import { SHUT_OFF, STATE } from '../constants.ts';
import { attempt } from '../errors.ts';
import type { Copy, HostClient, Selection } from '../hosts/host.ts';
import type { Records } from './records.ts';
import { isRunning } from './vm-status.ts';

/** One reading of every host. */
export interface Survey {
  /** Why each host that did not answer did not. */
  readonly problems: ReadonlyMap<string, string>;
  /** Those of them that are known to be off. */
  readonly off: ReadonlySet<string>;
  /** One of the others, on which anything may be running. */
  readonly silentHost?: string;
  /** By UUID. A host that did not answer contributes what it last had. */
  readonly vms: ReadonlyMap<string, readonly Copy[]>;
}

export function afterPowerLoss(copy: Copy): Copy {
  const stopped = { active: false, paused: false, activity: undefined, state: STATE.shutOff, reason: SHUT_OFF.crashed };
  return copy.active ? { ...copy, ...stopped } : copy;
}

/** Reads the hosts side by side, and remembers what each had for when it stops answering. */
export class Inventory {
  readonly hosts: ReadonlyMap<string, HostClient>;
  readonly #last = new Map<HostClient, readonly Copy[]>();
  readonly #records: Records;
  /** When the reading began that gave each copy. A poll may end after a later reading of one VM. */
  readonly #readAtMs = new WeakMap<Copy, number>();
  readonly #off = new Set<string>();
  /** The images of sleeping VMs that were seen running, which may leave no other trace. */
  readonly #staleImages = new Set<string>();
  /** By UUID, where each VM was last seen running. */
  readonly #ranOn = new Map<string, HostClient>();

  constructor(hosts: readonly HostClient[], records: Records) {
    this.#records = records;
    this.hosts = new Map(hosts.map((host) => [host.name, host]));
  }

  setPoweredOff(host: string, off: boolean): void {
    if (off) this.#off.add(host);
    else this.#off.delete(host);
  }

  /** For each host that has ever answered, this back end or an earlier one. */
  readRecords(): Map<string, unknown> {
    const records = new Map<string, unknown>();
    for (const host of this.hosts.values()) {
      const copies = this.#last.get(host)?.map((copy) => this.#withStaleness(copy));
      const record = this.#records.recordOf(host, copies);
      if (record !== undefined) records.set(host.name, record);
    }
    return records;
  }

  async survey(only?: Selection): Promise<Survey> {
    const known = this.#remembered().filter((copy) => !only || copy.name === only.name);
    const selection = only && { uuid: known[0]?.uuid, ...only };
    const survey = await this.#read(selection);
    // Hosts are read at different instants, so a VM that moves in between is seen on neither, or at rest on both.
    const vanished = known.some((copy) => !survey.vms.has(copy.uuid));
    const doubled = [...survey.vms.values()].some(
      (copies) =>
        copies.filter((copy) => copy.active && copy.seen === 'now').length > 1 && !copies.some((copy) => copy.activity),
    );
    return vanished || doubled ? this.#read(selection) : survey;
  }

  #remembered(): Copy[] {
    return [...this.#last.values()].flat();
  }

  async #read(only?: Selection): Promise<Survey> {
    const problems = new Map<string, string>();
    const off = new Set<string>();
    const isWanted = (copy: Copy) => !only || copy.name === only.name || copy.uuid === only.uuid;
    const readings = await Promise.all(
      [...this.hosts.values()].map(async (host): Promise<Copy[]> => {
        const startedMs = performance.now();
        // A host's first reading is of everything, or one VM would be taken for all that it has.
        const copies = await attempt(host.read(this.#last.has(host) ? only : undefined));
        if (!(copies instanceof Error)) {
          this.#off.delete(host.name);
          this.#remember(host, copies, isWanted, startedMs);
          return copies.filter(isWanted);
        }
        const last = this.#last.get(host) ?? this.#records.recall(host);
        problems.set(host.name, last instanceof Error ? `${copies.message}, and ${last.message}` : copies.message);
        // A fence may end while other hosts are still being read, and this one's VMs must agree with its power.
        if (this.#off.has(host.name)) off.add(host.name);
        if (!last || last instanceof Error) return [];
        for (const { uuid, active } of last) if (active && !this.#ranOn.has(uuid)) this.#ranOn.set(uuid, host);
        const seen = off.has(host.name) ? 'off' : 'silent';
        const kept = seen === 'off' ? last.map(afterPowerLoss) : last;
        this.#last.set(host, kept);
        return kept.filter(isWanted).map((copy) => ({ ...copy, seen }));
      }),
    );
    const vms = new Map<string, Copy[]>();
    this.#noteRuns(problems);
    for (const copy of readings.flat()) {
      const ranOn = this.#ranOn.get(copy.uuid);
      append(vms, copy.uuid, { ...copy, ranLast: ranOn && ranOn === copy.host });
    }
    if (!only) for (const uuid of this.#ranOn.keys()) if (!vms.has(uuid)) this.#ranOn.delete(uuid);
    for (const [uuid, copies] of vms) vms.set(uuid, this.#markStale(copies));
    return { problems, off, silentHost: [...problems.keys()].find((host) => !off.has(host)), vms };
  }

  #remember(host: HostClient, copies: readonly Copy[], isWanted: (copy: Copy) => boolean, startedMs: number): void {
    const isNewer = (copy: Copy) => (this.#readAtMs.get(copy) ?? 0) > startedMs;
    const kept = this.#last.get(host)?.filter((copy) => !isWanted(copy) || isNewer(copy)) ?? [];
    const uuids = new Set(kept.map(({ uuid }) => uuid));
    for (const copy of copies) this.#readAtMs.set(copy, startedMs);
    this.#last.set(host, [...kept, ...copies.filter(({ uuid }) => !uuids.has(uuid))]);
  }

  #noteRuns(problems: Survey['problems']): void {
    const copies = this.#remembered().filter(({ host }) => !problems.has(host.name));
    for (const { uuid, notes } of copies) if (notes.sleep) this.#ranOn.delete(uuid);
    for (const { uuid, host, active } of copies) if (active) this.#ranOn.set(uuid, host);
  }

  #withStaleness(copy: Copy): Copy {
    return copy.notes.sleep && this.#staleImages.has(copy.notes.sleep.image) ? { ...copy, guarded: false } : copy;
  }

  #markStale(copies: Copy[]): Copy[] {
    return copies.map((copy) => {
      const { sleep } = copy.notes;
      if (!sleep || sleep.phase === 'saving') return copy;
      if (copies.some((other) => other.seen === 'now' && isRunning(other))) this.#staleImages.add(sleep.image);
      return this.#withStaleness(copy);
    });
  }
}
