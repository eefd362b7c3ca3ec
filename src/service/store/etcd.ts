import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { gunzipSync, gzipSync } from 'node:zlib';
import { messageOf } from '../../controller/clock.ts';
import { type EtcdOptions, Members, NoAnswer } from './etcd-members.ts';
import { damaged, type Store, StoreFull, type Term, type Write } from './store.ts';

const POLL_MS = 250;
const PAGE = 2000;
/** etcd takes 128 operations in one transaction. */
const MOST_WRITES = 120;
const COMPRESS_FROM = 4096;
/** The leader gives up this share of its lease early, in case its clock runs slower than etcd's. */
const MARGIN = 0.1;

const encode = (text: string): Buffer =>
  text.length < COMPRESS_FROM ? Buffer.from(text) : gzipSync(text, { level: 1 });
const decode = (value: Buffer): string => (value[0] === 0x1f ? gunzipSync(value) : value).toString();
const isFull = (error: unknown): boolean => /database space exceeded/.test(messageOf(error));

/** Records under a prefix, and a leader's key that lives as long as its lease. */
export function etcdStore(options: EtcdOptions): Store {
  const members = new Members(options);
  const place = `etcd at ${options.endpoints.join(', ')} under ${options.prefix}`;
  const [leaderKey, lastWriteKey, first] = ['leader', 'last-write', 'records/'].map((name) =>
    Buffer.from(`${options.prefix}/${name}`),
  );
  const end = Buffer.from(`${options.prefix}/records0`);
  let standing: ReturnType<Store['standing']> = {};

  async function read(): Promise<Map<string, string>> {
    const records = new Map<string, string>();
    let revision: string | undefined;
    for (let key = first, more = true; more;) {
      const page = await members.anywhere(
        (etcd, call) => etcd.kv.range({ key, range_end: end, limit: PAGE, revision }, call),
        10_000,
      );
      for (const { key: stored, value } of page.kvs) {
        const name = stored.subarray(first.length).toString();
        try {
          records.set(name, decode(value));
        } catch {
          throw damaged(place, `record ${name} cannot be decompressed`);
        }
        key = Buffer.concat([stored, Buffer.of(0)]);
      }
      revision ??= page.header.revision;
      more = page.more;
    }
    return records;
  }

  async function campaign(url: string): Promise<Term | undefined> {
    const { kvs } = await members.anywhere((etcd, call) => etcd.kv.range({ key: leaderKey }, call));
    standing = { leader: kvs[0]?.value.toString() };
    if (kvs.length > 0) return undefined;
    const askedAtMs = performance.now();
    const { ID: lease } = await members.anywhere((etcd, call) =>
      etcd.leaseClient.leaseGrant({ TTL: options.leaseSeconds }, call),
    );
    const taken = await members.anywhere((etcd, call) =>
      etcd.kv.txn(
        {
          compare: [{ key: leaderKey, target: 'Create', result: 'Equal', create_revision: 0 }],
          success: [
            { request_put: { key: leaderKey, value: Buffer.from(url), lease } },
            { request_range: { key: leaderKey } },
          ],
          failure: [{ request_range: { key: leaderKey } }],
        },
        call,
      ),
    );
    // An earlier try that seemed to fail may have won.
    const [holder] = taken.responses.at(-1)!.response_range.kvs;
    return holder.lease === lease ? termOf(lease, holder.create_revision, askedAtMs) : undefined;
  }

  function termOf(lease: string, electedAt: string, grantedAtMs: number): Term {
    const lost = new AbortController();
    const lengthMs = options.leaseSeconds * 1000 * (1 - MARGIN);
    let sureUntilMs = grantedAtMs + lengthMs;
    /** Each write names the one before it, so that one which arrives late, after its own retry, changes nothing. */
    let lastWrite: Buffer | undefined;

    function check(): void {
      if (performance.now() > sureUntilMs) lost.abort(new Error('the lease on leadership ran out'));
      lost.signal.throwIfAborted();
    }

    async function renew(): Promise<void> {
      while (!lost.signal.aborted) {
        const askedAtMs = performance.now();
        const renewed = await members.keepAlive(lease).catch(() => undefined);
        if (renewed === false || performance.now() > sureUntilMs)
          lost.abort(new Error('the lease on leadership ran out'));
        else if (renewed) sureUntilMs = askedAtMs + lengthMs;
        await delay(renewed ? lengthMs / 8 : 50);
      }
    }

    async function write(writes: readonly Write[]): Promise<void> {
      const mark = Buffer.from(randomUUID());
      const leads = { key: leaderKey, target: 'Create', result: 'Equal', create_revision: electedAt } as const;
      const follows = lastWrite
        ? ({ key: lastWriteKey, target: 'Value', result: 'Equal', value: lastWrite } as const)
        : ({ key: lastWriteKey, target: 'Mod', result: 'Less', mod_revision: electedAt } as const);
      const changes = writes.map(([name, text]) => {
        const key = Buffer.concat([first, Buffer.from(name)]);
        return text === undefined ? { request_delete_range: { key } } : { request_put: { key, value: encode(text) } };
      });
      const request = {
        compare: [leads, follows],
        success: [...changes, { request_put: { key: lastWriteKey, value: mark } }],
        failure: [{ request_range: { key: lastWriteKey } }],
      };
      for (let tries = 1; ; tries++) {
        check();
        try {
          const { succeeded, responses } = await members.ask((etcd, call) => etcd.kv.txn(request, call), 1000 * tries);
          if (succeeded || responses[0].response_range.kvs[0]?.value.equals(mark)) return void (lastWrite = mark);
          lost.abort(new Error('another controller has taken over'));
        } catch (error) {
          // A write whose fate stays unknown ends the term: the next one reads what is really there.
          if (isFull(error) && tries === 1) throw new StoreFull(`${place} has reached its quota`);
          if (tries === 20) lost.abort(new Error(`cannot write to ${place}: ${messageOf(error)}`));
          await delay(100);
        }
      }
    }

    void renew();
    return {
      read: () =>
        read().catch((error: unknown) => {
          if (error instanceof NoAnswer) lost.abort(error);
          throw error;
        }),
      write,
      mostWrites: MOST_WRITES,
      lost: lost.signal,
      check,
      async resign() {
        lost.abort(new Error('it resigned'));
        // Otherwise the lease runs out by itself.
        await members.anywhere((etcd, call) => etcd.leaseClient.leaseRevoke({ ID: lease }, call)).catch(() => {});
      },
    };
  }

  return {
    place,
    shared: true,
    read,
    standing: () => standing,
    async lead(url, signal) {
      while (!signal.aborted) {
        try {
          const term = await campaign(url);
          if (term) return term;
        } catch (error) {
          standing = { problem: `${place}: ${messageOf(error)}` };
        }
        await delay(POLL_MS);
      }
      return undefined;
    },
    close: async () => members.close(),
  };
}
