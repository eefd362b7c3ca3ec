// What was last read of each host, in a form that the controller stores for its successor.
// Releases read each other's records, so a field that is added here must be optional.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { pack, unpack } from '../documents/packing.ts';
import { hasPasswords, withoutPasswords, withPasswords } from '../documents/passwords.ts';
import type { Copy, HostClient } from '../hosts/host.ts';
import type { HostFacts } from '../native/host-calls.ts';
import type { RawDomain } from '../native/read-calls.ts';
import type { SharedFiles, Sharing } from './sharing.ts';

const recordSchema = z.object({ format: z.literal(1), packed: z.string() });

const FIELDS = [
  'uuid',
  'id',
  'state',
  'reason',
  'endedBy',
  'liveXml',
  'storedXml',
  'autostart',
  'managedSave',
  'snapshots',
  'checkpoints',
  'guarded',
] as const;

interface Contents {
  readonly facts: HostFacts;
  readonly domains: readonly (RawDomain & Pick<Copy, 'cpuFeatures' | 'guarded'>)[];
  readonly shared: readonly SharedFiles[];
}

interface Written {
  readonly copies: readonly Copy[];
  readonly facts?: HostFacts;
  readonly revision: number;
  readonly digest: string;
  readonly record: z.output<typeof recordSchema>;
}

/** A balloon's size is load. */
const recordedXml = (xml?: string): string | undefined =>
  xml && withoutPasswords(xml).replace(/<currentMemory [^>]*>\d+<\/currentMemory>/, '');

function recordedDomain(copy: Copy): object {
  return {
    ...Object.fromEntries(FIELDS.map((field) => [field, copy[field]])),
    liveXml: recordedXml(copy.liveXml),
    storedXml: copy.storedXml && withoutPasswords(copy.storedXml),
    cpuFeatures: copy.cpuFeatures,
  };
}

function recalledCopy(host: HostClient, { cpuFeatures, guarded, ...domain }: Contents['domains'][number]): Copy {
  const [liveXml, storedXml] = [domain.liveXml, domain.storedXml].map((xml) => xml && withPasswords(xml));
  const copy = host.copyOf({ ...domain, liveXml, storedXml });
  const notes = storedXml && hasPasswords(storedXml) ? { ...copy.notes, passwordsLost: true } : copy.notes;
  return { ...copy, cpuFeatures, guarded, notes };
}

const areSame = (some: readonly Copy[], others: readonly Copy[]): boolean =>
  some.length === others.length &&
  some.every((copy, index) => FIELDS.every((field) => copy[field] === others[index][field]));

export class Records {
  readonly #sharing: Sharing;
  readonly #written = new Map<HostClient, Written>();
  /** An earlier back end's, by host name. One is unpacked only if its host fails to answer. */
  #inherited: ReadonlyMap<string, unknown> = new Map();

  constructor(sharing: Sharing) {
    this.#sharing = sharing;
  }

  inherit(records: ReadonlyMap<string, unknown>): void {
    this.#inherited = new Map(records);
  }

  /** Gives the host its recorded facts too. Undefined if there is no record, and an error if it cannot be read. */
  recall(host: HostClient): Copy[] | Error | undefined {
    if (!this.#inherited.has(host.name)) return undefined;
    try {
      const { facts, domains, shared } = unpack(recordSchema.parse(this.#inherited.get(host.name)).packed) as Contents;
      host.facts ??= facts;
      this.#sharing.recall(host, shared);
      return domains.map((domain) => recalledCopy(host, domain));
    } catch {
      return new Error('the stored record of its VMs cannot be read');
    }
  }

  /** `copies` are undefined for a host that has neither answered nor been recalled. */
  recordOf(host: HostClient, copies: readonly Copy[] | undefined): unknown {
    if (!copies) return this.#inherited.get(host.name);
    const { facts } = host;
    const revision = this.#sharing.revisionOf(host);
    const last = this.#written.get(host);
    const isSame = last && last.facts === facts && last.revision === revision && areSame(last.copies, copies);
    const { digest, record } = isSame ? last : this.#write(host, copies, last);
    this.#written.set(host, { copies, facts, revision, digest, record });
    return record;
  }

  #write(host: HostClient, copies: readonly Copy[], last?: Written): Pick<Written, 'digest' | 'record'> {
    const domains = copies.toSorted((a, b) => (a.uuid < b.uuid ? -1 : 1)).map(recordedDomain);
    const json = JSON.stringify({ facts: host.facts, domains, shared: this.#sharing.sharedBy(host) });
    const digest = createHash('sha256').update(json).digest('base64');
    return digest === last?.digest ? last : { digest, record: { format: 1, packed: pack(json) } };
  }
}
