import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type { IRequestOp, ITxnRequest, ITxnResponse } from 'etcd3';
import { messageOf } from '../../controller/clock.ts';
import { sumOf } from '../../core/collections.ts';
import { type EtcdOptions, Members, NoAnswer } from './etcd-members.ts';
import { encode, type Encoded, partsOf, readStored } from './etcd-records.ts';
import { Upkeep, WAY_OUT } from './etcd-upkeep.ts';
import { type Store, StoreFull, type Term, type Write } from './store.ts';

const POLL_MS = 250;
/** etcd takes 128 operations in one transaction. */
const MOST_WRITES = 120;
const MOST_RECORD_MIB = 64;
/** About what etcd stores beside a key and its value. */
const ENTRY_BYTES = 200;
/** The leader gives up this share of its lease early, in case its clock runs slower than etcd's. */
const MARGIN = 0.1;

const isFull = (error: unknown): boolean => /database space exceeded/.test(messageOf(error));
const isTooLarge = (error: unknown): boolean => /request is too large|message larger than max/.test(messageOf(error));
const bytesOf = ({ request_put: put }: IRequestOp): number =>
  ENTRY_BYTES + (put?.key?.length ?? 0) + (put?.value?.length ?? 0);

/** Records under a prefix, and a leader's key that lives as long as its lease. */
export function etcdStore(options: EtcdOptions): Store {
  const members = new Members(options);
  const place = `etcd at ${options.endpoints.join(', ')} under ${options.prefix}`;
  const { prefix } = options;
  const [leaderKey, lastWriteKey] = ['leader', 'last-write'].map((name) => Buffer.from(`${prefix}/${name}`));
  const upkeep = new Upkeep(members, options);
  const fullness = `${place} has reached its quota. ${WAY_OUT}`;
  let standing: ReturnType<Store['standing']> = {};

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
    let hasWritten = false;
    let partIds = new Map<string, string>();
    const leads = { key: leaderKey, target: 'Create', result: 'Equal', create_revision: electedAt } as const;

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

    /** Tries until the request's fate is known. `tookEffect` tells whether this or an earlier try has been applied. */
    async function send(request: ITxnRequest, tookEffect: (answer: ITxnResponse) => boolean): Promise<void> {
      await upkeep.willWrite(sumOf(request.success!, bytesOf));
      for (let tries = 1; ; tries++) {
        check();
        try {
          if (tookEffect(await members.ask((etcd, call) => etcd.kv.txn(request, call), 1000 * tries))) return;
          lost.abort(new Error('another controller has taken over'));
        } catch (error) {
          if (isTooLarge(error))
            throw new StoreFull(`${place} needs a --max-request-bytes of at least its default, 1.5 MiB`);
          if (isFull(error) && tries === 1) {
            // The write that fills etcd may be applied, and be reported as refused.
            const look = { success: request.failure };
            const answer = await members.anywhere((etcd, call) => etcd.kv.txn(look, call)).catch(() => undefined);
            void upkeep.rescue().catch(() => {});
            if (answer && tookEffect({ ...answer, succeeded: false })) return;
            if (answer) throw new StoreFull(fullness);
          }
          // A write whose fate stays unknown ends the term: the next one reads what is really there.
          if (tries === 20) lost.abort(new Error(`cannot write to ${place}: ${messageOf(error)}`));
          await delay(100);
        }
      }
    }

    /** What is not deleted here is deleted when the next term begins. */
    async function dropParts(ids: readonly string[]): Promise<void> {
      for (const id of ids) {
        const request = { compare: [leads], success: [{ request_delete_range: partsOf(prefix, id) }] };
        await members.anywhere((etcd, call) => etcd.kv.txn(request, call)).catch(() => {});
      }
    }

    async function commit(records: readonly Encoded[]): Promise<void> {
      for (const put of records.flatMap(({ parts }) => parts?.puts ?? []))
        await send({ compare: [leads], success: [{ request_put: put }] }, ({ succeeded }) => succeeded);
      const mark = Buffer.from(randomUUID());
      const follows = lastWrite
        ? ({ key: lastWriteKey, target: 'Value', result: 'Equal', value: lastWrite } as const)
        : ({ key: lastWriteKey, target: 'Mod', result: 'Less', mod_revision: electedAt } as const);
      const changes = records.map(({ key, value }) =>
        value ? { request_put: { key, value } } : { request_delete_range: { key } },
      );
      await send(
        {
          compare: [leads, follows],
          success: [...changes, { request_put: { key: lastWriteKey, value: mark } }],
          failure: [{ request_range: { key: lastWriteKey } }],
        },
        ({ succeeded, responses }) => succeeded || responses[0].response_range.kvs[0]?.value.equals(mark),
      );
      lastWrite = mark;
    }

    async function write(writes: readonly Write[]): Promise<void> {
      const [tooLarge] = writes.find(([, text]) => (text?.length ?? 0) > MOST_RECORD_MIB * 2 ** 20) ?? [];
      if (tooLarge) throw new StoreFull(`record ${tooLarge} is larger than the limit of ${MOST_RECORD_MIB} MiB`);
      hasWritten = true;
      const records = await encode(prefix, writes);
      try {
        await commit(records);
      } catch (error) {
        if (error instanceof StoreFull) await dropParts(records.flatMap(({ parts }) => parts?.id ?? []));
        throw error;
      }
      const replaced = records.flatMap(({ name }) => partIds.get(name) ?? []);
      for (const { name, parts } of records) {
        if (parts) partIds.set(name, parts.id);
        else partIds.delete(name);
      }
      await dropParts(replaced);
    }

    void renew();
    return {
      async read() {
        const stored = await readStored(members, prefix, place).catch((error: unknown) => {
          if (error instanceof NoAnswer) lost.abort(error);
          throw error;
        });
        // Later on, parts that no record names yet may belong to a write under way.
        if (!hasWritten) {
          partIds = stored.partIds;
          await dropParts(stored.orphans);
        }
        return stored.records;
      },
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
    read: async () => (await readStored(members, prefix, place)).records,
    standing: () => standing,
    async lead(url, signal) {
      while (!signal.aborted) {
        try {
          const term = await campaign(url);
          if (term) return term;
        } catch (error) {
          standing = { problem: isFull(error) ? fullness : `${place}: ${messageOf(error)}` };
          if (isFull(error)) await upkeep.rescue().catch(() => {});
        }
        await delay(POLL_MS);
      }
      return undefined;
    },
    close: async () => members.close(),
  };
}
