import { Etcd3, type IOptions } from 'etcd3';
import { messageOf } from '../../controller/clock.ts';

export interface EtcdOptions extends Pick<IOptions, 'auth' | 'credentials'> {
  readonly endpoints: readonly string[];
  readonly prefix: string;
  readonly leaseSeconds: number;
}

const CALL_MS = 1000;
const KEEP_ALIVE_MS = 600;

/** The library's own retries cannot tell the caller whether a write was tried twice. */
const ONCE = { execute: (work: (context: object) => unknown) => work({}) } as NonNullable<
  IOptions['faultHandling']
>['global'];

export class NoAnswer extends Error {}

type Request<T> = (etcd: Etcd3, options: { deadline: number }) => Promise<T>;

/** Talks to one member of an etcd cluster, and moves to the next as soon as that fails or is slow. */
export class Members {
  private readonly clients: Etcd3[];
  private at = 0;

  constructor({ endpoints, auth, credentials }: EtcdOptions) {
    const grpcOptions = {
      'grpc.max_receive_message_length': -1,
      'grpc.max_reconnect_backoff_ms': 2000,
      'grpc.enable_http_proxy': 0,
    };
    const faultHandling = { global: ONCE, host: () => ONCE! };
    this.clients = endpoints.map((hosts) => new Etcd3({ hosts, auth, credentials, grpcOptions, faultHandling }));
  }

  /** One try. */
  async ask<T>(request: Request<T>, timeoutMs = CALL_MS): Promise<T> {
    const { at } = this;
    let timer: NodeJS.Timeout | undefined;
    // The call's own deadline does not cover logging in.
    const late = new Promise<never>(
      (_, reject) => (timer = setTimeout(reject, timeoutMs, new Error('no answer in time'))),
    );
    try {
      return await Promise.race([request(this.clients[at], { deadline: Date.now() + timeoutMs }), late]);
    } catch (error) {
      if (this.at === at) this.at = (at + 1) % this.clients.length;
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** One try on each member, for a request that may be repeated. */
  async anywhere<T>(request: Request<T>, timeoutMs?: number): Promise<T> {
    for (let left = this.clients.length; ; left--) {
      try {
        return await this.ask(request, timeoutMs);
      } catch (error) {
        if (left === 1) throw new NoAnswer(messageOf(error));
      }
    }
  }

  /** One try on every member in turn. One that fails is passed over. */
  async onEach(request: Request<unknown>, timeoutMs: number): Promise<void> {
    for (const client of this.clients) await request(client, { deadline: Date.now() + timeoutMs }).catch(() => {});
  }

  /** False when the lease has run out. */
  keepAlive(lease: string): Promise<boolean> {
    return this.ask(async (etcd, options) => {
      const stream = await etcd.leaseClient.leaseKeepAlive(options);
      return new Promise((resolve, reject) => {
        stream.on('error', reject).on('data', ({ TTL }) => resolve(Number(TTL) > 0));
        stream.write({ ID: lease });
        stream.end();
      });
    }, KEEP_ALIVE_MS);
  }

  close(): void {
    for (const client of this.clients) client.close();
  }
}
