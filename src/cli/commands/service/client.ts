import { existsSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { InputError } from '../../../core/input-error.ts';
import { checkedToken, readToken, tokenPath } from '../../../service/http/tokens.ts';
import type { ServiceEvent } from '../../../service/views/schemas.ts';
import { CommandFailure, EXIT } from '../../exit.ts';
import { announced, type PlaceFlags, stateDirectory } from './places.ts';

const ANSWER_MS = 60_000;
/** With several controllers to try, one that is frozen must not use up the time. */
const HEALTH_MS = 1500;
/** Long enough for a failover, or for a controller that is starting. */
const PATIENCE_MS = 12_000;
const RETRY_MS = 300;

export interface CallOptions {
  readonly body?: unknown;
  readonly key?: string;
  /** True for a call that plans or reads the hosts, which takes as long as that does. */
  readonly isSlow?: boolean;
  readonly signal?: AbortSignal;
}

/** An engine's API, in a controller or in this process. */
export interface Caller {
  call<T>(method: string, path: string, options?: CallOptions): Promise<T>;
}

export class Refused extends CommandFailure {
  readonly httpStatus: number;

  constructor(message: string, httpStatus: number) {
    super(message, [400, 404, 413, 422].includes(httpStatus) ? EXIT.badInput : EXIT.failed);
    this.httpStatus = httpStatus;
  }
}

function causeOf(error: unknown): string {
  const { cause = error } = error as Error;
  const { message, code } = cause as NodeJS.ErrnoException;
  return message || (code ?? 'no answer');
}

function urlsOf(written: string): string[] {
  return written.split(',').map((part) => {
    const url = /^\s*\w+:\/\//.test(part) ? part.trim() : `http://${part.trim()}`;
    if (!/^https?:/.test(url) || !URL.canParse(url))
      throw new InputError(`VMSHIFT_URL: "${part}" is not an http or https URL`);
    return url.replace(/\/+$/, '');
  });
}

/** Calls a controller. Every call of the API may be repeated, so it tries again where that can help. */
export class Client implements Caller {
  private readonly urls: string[];
  private readonly token: string;

  private constructor(urls: string[], token: string) {
    this.urls = urls;
    this.token = token;
  }

  /** By VMSHIFT_URL, or else the controller that runs on this machine. Its token goes to no other. */
  static async find(flags: PlaceFlags): Promise<Client | undefined> {
    const { VMSHIFT_URL: written, VMSHIFT_TOKEN: token } = process.env;
    if (written && token) return new Client(urlsOf(written), checkedToken(token, 'VMSHIFT_TOKEN'));
    const needsConfig = flags.config !== undefined && flags.state === undefined;
    const setup = needsConfig ? await import('./setup.ts') : undefined;
    const directory = stateDirectory(flags, await setup?.configuredState(flags.config!));
    const local = announced(flags, directory);
    // With no controller to report it, a fault in the file is the likeliest reason why none was found.
    if (local === undefined) await setup?.readConfiguration(flags);
    const urls = written ? urlsOf(written) : local && [local];
    if (!urls) return undefined;
    if (token) return new Client(urls, checkedToken(token, 'VMSHIFT_TOKEN'));
    const file = tokenPath(directory, 'operator');
    if (String(urls) !== local || !existsSync(file))
      throw new InputError("set VMSHIFT_TOKEN to one of the controller's tokens");
    return new Client(urls, readToken(file));
  }

  static async require(flags: PlaceFlags): Promise<Client> {
    const client = await Client.find(flags);
    if (client) return client;
    throw new CommandFailure(
      'no controller was found. Set VMSHIFT_URL and VMSHIFT_TOKEN, or give its --config or --state.',
    );
  }

  async call<T>(method: string, path: string, options: CallOptions = {}): Promise<T> {
    const response = await this.request(method, path, options, options.isSlow ? undefined : ANSWER_MS);
    return (await response.json()) as T;
  }

  async *events(): AsyncGenerator<ServiceEvent> {
    const response = await this.request('GET', '/events', {});
    let text = '';
    try {
      for await (const chunk of response.body!.pipeThrough(new TextDecoderStream())) {
        const frames = (text + chunk).split('\n\n');
        text = frames.pop()!;
        for (const frame of frames) {
          const [, type, data] = /^event: (\w+)\ndata: (.*)$/s.exec(frame)!;
          yield { type, data: JSON.parse(data) as unknown } as ServiceEvent;
        }
      }
    } catch (error) {
      throw new CommandFailure(`the event stream broke: ${causeOf(error)}`);
    }
  }

  private async request(method: string, path: string, options: CallOptions, timeoutMs?: number): Promise<Response> {
    const { urls } = this;
    const giveUpAtMs = performance.now() + PATIENCE_MS;
    for (;;) {
      const failures: CommandFailure[] = [];
      let mayPass = urls.length > 1;
      for (const url of urls) {
        try {
          const response = await this.send(url, method, path, options, timeoutMs);
          if (response.ok) return response;
          const { error, leader } = (await response.json().catch(() => ({}))) as { error?: string; leader?: string };
          const refusal = new Refused(
            error ?? `${url} answered ${response.status}, and is not a vmshift controller`,
            response.status,
          );
          const isPassing = response.status === 503 || (response.status === 429 && response.headers.has('retry-after'));
          if (!isPassing) throw refusal;
          mayPass ||= leader === undefined;
          failures.push(refusal);
        } catch (error) {
          if (error instanceof Refused || options.signal?.aborted) throw error;
          mayPass ||= /other side closed|ECONNRESET/.test(causeOf(error));
          failures.push(new CommandFailure(`cannot reach the controller at ${url}: ${causeOf(error)}`));
        }
      }
      if (!mayPass || performance.now() > giveUpAtMs)
        throw new CommandFailure(failures.map(({ message }) => message).join('\n'));
      await delay(RETRY_MS);
    }
  }

  private async send(
    url: string,
    method: string,
    path: string,
    { body, key, signal: stop }: CallOptions,
    timeoutMs?: number,
  ): Promise<Response> {
    if (this.urls.length > 1) {
      // A standby would answer some calls, with less to tell.
      const health = await fetch(`${url}/readyz`, { signal: AbortSignal.timeout(HEALTH_MS) });
      if (((await health.json()) as { role?: string }).role !== 'leader') throw new Error('it is standing by');
    }
    const headers = {
      authorization: `Bearer ${this.token}`,
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...(key !== undefined && { 'idempotency-key': key }),
    };
    const signal = timeoutMs === undefined ? stop : AbortSignal.timeout(timeoutMs);
    return fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body), redirect: 'error', signal });
  }
}

/** A path with its names escaped. */
export function at(parts: TemplateStringsArray, ...names: (string | number)[]): string {
  return String.raw(parts, ...names.map(encodeURIComponent));
}
