/** How records lie in etcd. One too large for a request is kept in parts, and its own key says which. */
import { randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import { gunzipSync, gzip } from 'node:zlib';
import { messageOf } from '../../controller/clock.ts';
import { append, sumOf } from '../../core/collections.ts';
import type { Members } from './etcd-members.ts';
import { damaged, type Write } from './store.ts';

const PAGE = 2000;
const READ_MS = 10_000;
const COMPRESS_FROM = 4096;
/** etcd refuses a request of more than 1.5 MiB. */
const REQUEST_BYTES = 2 ** 20;
const PART_BYTES = REQUEST_BYTES / 2;
/** A value's first byte. Plain text, which is JSON, begins with neither. */
const [COMPRESSED, IN_PARTS] = [0x1f, 0x00];

export interface KeyRange {
  readonly key: Buffer;
  readonly range_end: Buffer;
}

export const under = (folder: string): KeyRange => ({
  key: Buffer.from(`${folder}/`),
  range_end: Buffer.from(`${folder}0`),
});

export const partsOf = (prefix: string, id: string): KeyRange => under(`${prefix}/parts/${id}`);

export interface Encoded {
  readonly name: string;
  readonly key: Buffer;
  /** Absent to delete the record. */
  value?: Buffer;
  /** These must be stored before the record is. */
  parts?: { readonly id: string; readonly puts: readonly { readonly key: Buffer; readonly value: Buffer }[] };
}

/** The largest values go into parts, until the rest fit one transaction. */
export async function encode(prefix: string, writes: readonly Write[]): Promise<Encoded[]> {
  const compress = (text: string): Promise<Buffer> | Buffer =>
    text.length < COMPRESS_FROM ? Buffer.from(text) : promisify(gzip)(text, { level: 1 });
  const records = await Promise.all(
    writes.map(async ([name, text]): Promise<Encoded> => ({
      name,
      key: Buffer.from(`${prefix}/records/${name}`),
      value: text === undefined ? undefined : await compress(text),
    })),
  );
  const bytesOf = ({ key, value }: Encoded): number => key.length + (value?.length ?? 0);
  for (const record of records.toSorted((a, b) => bytesOf(b) - bytesOf(a))) {
    const { value } = record;
    if (!value || sumOf(records, bytesOf) <= REQUEST_BYTES) break;
    const id = randomUUID();
    const puts = Array.from({ length: Math.ceil(value.length / PART_BYTES) }, (_, at) => ({
      key: Buffer.from(`${prefix}/parts/${id}/${String(at).padStart(6, '0')}`),
      value: value.subarray(at * PART_BYTES, (at + 1) * PART_BYTES),
    }));
    record.parts = { id, puts };
    record.value = Buffer.concat([Buffer.of(IN_PARTS), Buffer.from(`${id} ${value.length}`)]);
  }
  return records;
}

export interface Stored {
  readonly records: Map<string, string>;
  /** The id of the parts of each record that has some. */
  readonly partIds: Map<string, string>;
  /** The ids of parts that no record names, left by a write that never ended. */
  readonly orphans: readonly string[];
}

/** Everything at one revision. If a compaction takes that revision meanwhile, it begins again. */
export async function readStored(members: Members, prefix: string, place: string): Promise<Stored> {
  for (let tries = 1; ; tries++) {
    try {
      return await readOnce(members, prefix, place);
    } catch (error) {
      if (tries === 5 || !isCompacted(error)) throw error;
    }
  }
}

export const isCompacted = (error: unknown): boolean => /revision has been compacted/.test(messageOf(error));

async function readOnce(members: Members, prefix: string, place: string): Promise<Stored> {
  let revision: string | undefined;
  async function* scan(range: KeyRange, limit: number): AsyncGenerator<[name: string, value: Buffer]> {
    for (let { key } = range, more = true; more;) {
      const page = await members.anywhere(
        (etcd, call) => etcd.kv.range({ ...range, key, limit, revision }, call),
        READ_MS,
      );
      revision ??= page.header.revision;
      for (const { key: stored, value } of page.kvs) {
        yield [stored.subarray(range.key.length).toString(), value];
        key = Buffer.concat([stored, Buffer.of(0)]);
      }
      more = page.more;
    }
  }

  const parts = new Map<string, Buffer[]>();
  for await (const [name, value] of scan(under(`${prefix}/parts`), 16)) append(parts, name.split('/')[0], value);
  const [records, partIds] = [new Map<string, string>(), new Map<string, string>()];
  for await (const [name, stored] of scan(under(`${prefix}/records`), PAGE)) {
    let value = stored;
    if (stored[0] === IN_PARTS) {
      const [id, bytes] = stored.subarray(1).toString().split(' ');
      value = Buffer.concat(parts.get(id) ?? []);
      if (value.length !== Number(bytes)) throw damaged(place, `a part of record ${name} is missing`);
      partIds.set(name, id);
      parts.delete(id);
    }
    try {
      records.set(name, (value[0] === COMPRESSED ? gunzipSync(value) : value).toString());
    } catch {
      throw damaged(place, `record ${name} cannot be decompressed`);
    }
  }
  return { records, partIds, orphans: [...parts.keys()] };
}
