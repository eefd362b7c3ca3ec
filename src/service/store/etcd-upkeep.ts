/**
 * Keeps etcd from filling up with old revisions, which by default it never drops. A compaction is of the whole of etcd,
 * and breaks other users' reads and watches of what it drops. So where there are others, it waits until space is short.
 */
import { get as getHttp, type IncomingMessage } from 'node:http';
import { get as getHttps } from 'node:https';
import { text } from 'node:stream/consumers';
import type { EtcdOptions, Members } from './etcd-members.ts';
import { isCompacted, under } from './etcd-records.ts';

const DEFAULT_QUOTA_BYTES = 2 ** 31;
/** How often space is looked at, in the writing of one quota. */
const CHECKS_PER_QUOTA = 32;
const CALL_MS = 5000;
const DEFRAGMENT_MS = 120_000;
const RESCUE_EVERY_MS = 30_000;
const EVERYTHING = { key: Buffer.of(0), range_end: Buffer.of(0) };

export const WAY_OUT =
  'To make room, run `etcdctl compact REVISION` with the revision that `etcdctl endpoint status -w json` shows, then ' +
  '`etcdctl defrag --cluster` and `etcdctl alarm disarm`. If it fills again at once, raise its --quota-backend-bytes';

interface Space {
  readonly usedBytes: number;
  readonly quotaBytes: number;
}

export class Upkeep {
  private readonly members: Members;
  private readonly options: EtcdOptions;
  private bytesUntilCheck = 0;
  private intervalBytes = 2 ** 18;
  private running: Promise<void> = Promise.resolve();
  private rescuedAtMs = -Infinity;

  constructor(members: Members, options: EtcdOptions) {
    this.members = members;
    this.options = options;
  }

  /** Call it before each write. Checks run beside the writes, which wait only when they get a whole interval ahead. */
  async willWrite(bytes: number): Promise<void> {
    if ((this.bytesUntilCheck -= bytes) > 0) return;
    await this.running;
    this.bytesUntilCheck = this.intervalBytes;
    // A check that fails is made again after the next interval, and a full etcd is reported by the write that meets it.
    this.running = this.check().catch(() => {});
  }

  /** Frees a full etcd that holds nobody else's keys. Defragmenting stops a member, so a shared one is for its operator. */
  async rescue(): Promise<void> {
    if (performance.now() < this.rescuedAtMs + RESCUE_EVERY_MS) return;
    this.rescuedAtMs = performance.now();
    const { isAlone, revision } = await this.survey();
    if (!isAlone) return;
    await this.compact(revision);
    await this.members.onEach((etcd, call) => etcd.maintenance.defragment(call), DEFRAGMENT_MS);
    const { alarms } = await this.members.anywhere((etcd, call) => etcd.maintenance.alarm({ action: 'Get' }, call));
    for (const { memberID, alarm } of alarms.filter(({ alarm }) => alarm === 'Nospace'))
      await this.members.anywhere((etcd, call) =>
        etcd.maintenance.alarm({ action: 'Deactivate', memberID, alarm }, call),
      );
  }

  private async check(): Promise<void> {
    const [{ isAlone, revision }, { usedBytes, quotaBytes }] = await Promise.all([this.survey(), this.space()]);
    this.intervalBytes = quotaBytes / CHECKS_PER_QUOTA;
    if (isAlone || usedBytes > quotaBytes / 2)
      await this.compact(Math.floor(((await this.oldestRevision(revision)) + revision) / 2));
  }

  /** A login that may not count all keys is taken to share etcd. */
  private async survey(): Promise<{ isAlone: boolean; revision: number }> {
    const count = (range: object) =>
      this.members.anywhere((etcd, call) => etcd.kv.range({ ...range, count_only: true }, call), CALL_MS);
    const own = await count(under(this.options.prefix));
    const { revision } = own.header;
    const all = await count({ ...EVERYTHING, revision }).catch(() => undefined);
    return { isAlone: all?.count === own.count, revision: Number(revision) };
  }

  /** etcd does not say where its history begins, but refuses a read from before that. */
  private async oldestRevision(newest: number): Promise<number> {
    const { key } = under(this.options.prefix);
    let [gone, kept] = [0, newest];
    while (kept - gone > 1) {
      const revision = Math.floor((gone + kept) / 2);
      const isKept = await this.members.anywhere(
        (etcd, call) => etcd.kv.range({ key, revision, serializable: true }, call).then(() => true, unlessCompacted),
        CALL_MS,
      );
      if (isKept) kept = revision;
      else gone = revision;
    }
    return kept;
  }

  private async compact(revision: number): Promise<void> {
    await this.members.anywhere(
      (etcd, call) => etcd.kv.compact({ revision, physical: true }, call).catch(unlessCompacted),
      CALL_MS,
    );
  }

  /** Of the fullest member. Only the metrics page gives the quota. Behind a proxy, it is taken to be the default. */
  private async space(): Promise<Space> {
    const pages = await Promise.all(this.options.endpoints.map((url) => this.metricsOf(url).catch(() => '')));
    const gauge = (page: string, name: string): number => Number(new RegExp(`^${name} (\\S+)$`, 'm').exec(page)?.[1]);
    const [fullest] = pages
      .map((page) => ({
        usedBytes: gauge(page, 'etcd_mvcc_db_total_size_in_use_in_bytes'),
        quotaBytes: gauge(page, 'etcd_server_quota_backend_bytes'),
      }))
      .filter(({ usedBytes, quotaBytes }) => usedBytes > 0 && quotaBytes > 0)
      .sort((a, b) => b.usedBytes / b.quotaBytes - a.usedBytes / a.quotaBytes);
    if (fullest) return fullest;
    const { dbSize } = await this.members.anywhere((etcd, call) => etcd.maintenance.status(call), CALL_MS);
    return { usedBytes: Number(dbSize), quotaBytes: DEFAULT_QUOTA_BYTES };
  }

  private async metricsOf(endpoint: string): Promise<string> {
    const { rootCertificate: ca, certChain: cert, privateKey: key } = this.options.credentials ?? {};
    const get = endpoint.startsWith('https:') ? getHttps : getHttp;
    const options = { ca, cert, key, agent: false, signal: AbortSignal.timeout(2000) };
    return text(
      await new Promise<IncomingMessage>((resolve, reject) =>
        get(new URL('/metrics', endpoint), options, resolve).on('error', reject),
      ),
    );
  }
}

function unlessCompacted(error: unknown): false {
  if (isCompacted(error)) return false;
  throw error;
}
