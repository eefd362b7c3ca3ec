import type { ServerResponse } from 'node:http';
import { Refusal } from '../../controller/context.ts';
import type { Service } from '../service.ts';
import type { Identity, ServiceEvent } from '../views/schemas.ts';

const TICK_MS = 500;
/** By it, the page tells a quiet controller from one that hangs. */
const HEARTBEAT_TICKS = 4;
const MOST_LISTENERS = 200;
/** So that no one token takes them all. */
const MOST_LISTENERS_OF_ONE = 25;
/** A listener that falls this far behind is dropped. It connects again and reads the lists afresh. */
const MOST_UNSENT_BYTES = 8 * 2 ** 20;

const frame = ({ type, data }: ServiceEvent): string => `event: ${type}\ndata: ${JSON.stringify(data)}\n\n`;

/** Server-sent events. Hints and the status are gathered, and sent at most twice a second. */
export class EventStream {
  private readonly service: Service;
  /** Each with its token's name, and a check that the token is still good. */
  private readonly listeners = new Map<ServerResponse, { readonly name: string; isAllowed(): boolean }>();
  private readonly hints = new Set<'hosts' | 'jobs'>();
  private readonly timer: NodeJS.Timeout;
  private unsent = '';
  private lastStatus = '';
  private quietTicks = 0;

  constructor(service: Service) {
    this.service = service;
    this.timer = setInterval(() => this.tick(), TICK_MS).unref();
    service.on('event', (event) => {
      if (this.listeners.size === 0) return;
      if (event.type === 'hosts' || event.type === 'jobs') return void this.hints.add(event.type);
      if (event.type === 'plan' || (event.type === 'action' && event.data.status === 'done')) this.hints.add('jobs');
      this.send(event);
    });
  }

  /** An operator is let in however many others listen. */
  checkRoom({ name, role }: Identity): void {
    if ([...this.listeners.values()].filter((listener) => listener.name === name).length >= MOST_LISTENERS_OF_ONE)
      throw new Refusal(429, `${MOST_LISTENERS_OF_ONE} event streams are open with this token already`);
    if (role !== 'operator' && this.listeners.size >= MOST_LISTENERS)
      throw new Refusal(429, `${MOST_LISTENERS} event streams are open already`);
  }

  add(response: ServerResponse, name: string, isAllowed: () => boolean): void {
    response.writeHead(200, {
      'content-type': 'text/event-stream',
      'cache-control': 'no-store',
      'x-accel-buffering': 'no',
    });
    response.write(frame({ type: 'status', data: this.service.status() }));
    this.listeners.set(response, { name, isAllowed });
    response.on('close', () => this.listeners.delete(response));
  }

  close(): void {
    clearInterval(this.timer);
    for (const response of this.listeners.keys()) response.end();
    this.listeners.clear();
  }

  private tick(): void {
    for (const [response, listener] of this.listeners) if (!listener.isAllowed()) response.destroy();
    if (this.listeners.size === 0) return;
    const status = this.service.status();
    const text = JSON.stringify({ ...status, now: undefined });
    if (text !== this.lastStatus || ++this.quietTicks >= HEARTBEAT_TICKS) {
      [this.lastStatus, this.quietTicks] = [text, 0];
      this.send({ type: 'status', data: status });
    }
    for (const type of this.hints) this.send({ type, data: {} });
    this.hints.clear();
  }

  private send(event: ServiceEvent): void {
    if (this.unsent === '') setImmediate(() => this.flush());
    this.unsent += frame(event);
  }

  private flush(): void {
    for (const response of this.listeners.keys()) {
      if (response.writableLength > MOST_UNSENT_BYTES) response.destroy();
      else response.write(this.unsent);
    }
    this.unsent = '';
  }
}
