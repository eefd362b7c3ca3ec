/** Posts alarms to the operator's URL. Nothing waits for it, and neither the URL nor the token is ever logged. */
import type { AlarmChange } from '../controller/alarms.ts';
import { type Clock, sleep, timeOf } from '../controller/clock.ts';
import type { Log } from '../controller/context.ts';
import { deadline } from '../plugin/backend/failures.ts';

export const MOST_QUEUED = 1000;
const MOST_PER_POST = 50;
const MOST_CHARACTERS = 1000;
const ANSWER_MS = 10_000;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;
/** An alarm that is this old is given up. */
const PATIENCE_MS = 3_600_000;
const LAST_CHANCE_MS = 2000;

export interface WebhookTarget {
  readonly url: string;
  readonly token?: string;
}

interface Failure {
  readonly reason: string;
  readonly mayPass: boolean;
}

/** Chat services read `text`, in which a name such as `<!channel>` must stay text. */
function textOf(changes: readonly AlarmChange[]): string {
  const lines = changes.map(
    ({ status, message }) => `vmshift ${status === 'raised' ? 'alarm' : 'cleared'}: ${message}`,
  );
  return lines.join('\n').replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** `fetch` refuses a URL with a login, and quotes it as it does so. */
function addressOf({ url: written, token }: WebhookTarget): { url: URL; authorization?: string } {
  const url = new URL(written);
  const login = url.username && unescape(`${url.username}:${url.password}`);
  url.username = url.password = '';
  return { url, authorization: token ? `Bearer ${token}` : login ? `Basic ${btoa(login)}` : undefined };
}

export class Webhook {
  /** The URL of this controller, once it has one. */
  source?: string;
  private readonly target: () => WebhookTarget | undefined;
  private readonly clock: Clock;
  private readonly log: Log;
  private readonly closing = new AbortController();
  private readonly closed = new AbortController();
  private queue: (AlarmChange & { readonly atMs: number })[] = [];
  private sending?: Promise<void>;
  private dropped = 0;

  /** `target` is asked before each post, so that a reload holds for what is queued. */
  constructor(target: () => WebhookTarget | undefined, clock: Clock, log: Log) {
    this.target = target;
    this.clock = clock;
    this.log = log;
  }

  send({ status, message }: AlarmChange): void {
    if (!this.target()) return;
    this.queue.push({ status, message: message.slice(0, MOST_CHARACTERS), atMs: this.clock.nowMs() });
    if (this.queue.length > MOST_QUEUED) this.dropped += this.queue.splice(0, 1).length;
    this.sending ??= this.flush();
  }

  /** Gives what is queued one short last try. */
  async close(): Promise<void> {
    this.closing.abort();
    const cancel = this.clock.after(LAST_CHANCE_MS, () => this.closed.abort());
    await this.sending;
    cancel();
  }

  private async flush(): Promise<void> {
    // The alarms of one reading go together.
    await Promise.resolve();
    for (let failures = 0; this.queue.length > 0;) {
      const isLastTry = this.closing.signal.aborted;
      const [batch, dropped] = [this.queue.slice(0, MOST_PER_POST), this.dropped];
      const failure = await this.post(batch, dropped);
      if (failure && (failures === 0 || !failure.mayPass))
        this.log.warn({ reason: failure.reason, retries: failure.mayPass }, 'the webhook did not take the alarms');
      if (!failure && failures > 0) this.log.info({ dropped }, 'the webhook takes alarms again');
      if (!failure) this.dropped -= dropped;

      const oldestMs = this.clock.nowMs() - PATIENCE_MS;
      const kept = this.queue.filter((each) => (failure?.mayPass ? each.atMs >= oldestMs : !batch.includes(each)));
      if (failure) this.dropped += this.queue.length - kept.length;
      this.queue = failure && isLastTry ? [] : kept;
      failures = failure?.mayPass ? failures + 1 : 0;
      const delayMs = Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** (failures - 1));
      if (failures > 0) await sleep(this.clock, delayMs, this.closing.signal);
    }
    this.sending = undefined;
  }

  private async post(batch: Webhook['queue'], dropped: number): Promise<Failure | undefined> {
    const target = this.target();
    if (!target) return undefined;
    const alarms = batch.map(({ atMs, ...change }) => ({ at: timeOf(atMs), ...change }));
    const signal = deadline(ANSWER_MS, this.closed.signal);
    try {
      const { url, authorization } = addressOf(target);
      const response = await fetch(url, {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...(authorization && { authorization }) },
        body: JSON.stringify({ text: textOf(batch), controller: this.source, alarms, dropped }),
        // A redirect could take the token elsewhere.
        redirect: 'manual',
        signal,
      });
      await response.body?.cancel();
      const { ok, status } = response;
      return ok
        ? undefined
        : { reason: `it answered ${status}`, mayPass: status >= 500 || status === 408 || status === 429 };
    } catch (error) {
      // The error's own text may quote the URL.
      const { name, cause } = error as Error & { cause?: { code?: string } };
      return { reason: signal.aborted ? 'it did not answer in time' : (cause?.code ?? name), mayPass: true };
    }
  }
}
