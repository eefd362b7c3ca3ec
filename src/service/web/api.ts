import { EventSourceParserStream } from 'eventsource-parser/stream';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { ServiceEvent } from '../views/schemas.ts';

const TOKEN_KEY = 'vmshift token';
const RECONNECT_MS = 2000;
/** However many events come, a list is read no more often than this. */
const REREAD_MS = 500;

/** The token is sent only as a header, never as a cookie, so no other site can make a call in the user's name. */
export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN_KEY),
  set: (value: string): void => sessionStorage.setItem(TOKEN_KEY, value),
  forget: (): void => sessionStorage.removeItem(TOKEN_KEY),
};

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

async function request(method: string, path: string, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(`api/v1${path}`, {
    method,
    signal,
    headers: { authorization: `Bearer ${token.get()}` },
  });
  if (response.ok) return response;
  throw new Error(((await response.json()) as { error: string }).error);
}

export async function call<Answer>(method: 'GET' | 'POST', path: string): Promise<Answer> {
  return (await (await request(method, path)).json()) as Answer;
}

/** Events of the service, by type. `connected` says that some may have been missed. */
export const events = new EventTarget();

/** Follows the event stream until `signal` aborts, connecting again whenever it breaks. */
export async function follow(signal: AbortSignal, onBreak: (cause: string) => void): Promise<void> {
  while (!signal.aborted) {
    try {
      const { body } = await request('GET', '/events', signal);
      events.dispatchEvent(new Event('connected'));
      const write = ({ event, data }: { event?: string; data: string }): void =>
        void events.dispatchEvent(new CustomEvent<unknown>(event!, { detail: JSON.parse(data) }));
      await body!
        .pipeThrough(new TextDecoderStream())
        .pipeThrough(new EventSourceParserStream())
        .pipeTo(new WritableStream({ write }));
      onBreak('the controller has stopped');
    } catch (error) {
      onBreak(messageOf(error));
    }
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}

/** What `path` answers, read again after each event of the given types. */
export function useLive<Answer>(path: string, types: readonly ServiceEvent['type'][]): Answer | undefined {
  const [answer, setAnswer] = useState<Answer>();
  const listened = useRef([...types, 'connected']);
  useEffect(() => {
    const stop = new AbortController();
    let [isReading, isStale] = [false, false];
    const read = async (): Promise<void> => {
      isStale = true;
      if (isReading) return;
      for (isReading = true; isStale && !stop.signal.aborted;) {
        isStale = false;
        // The event stream says when the controller is out of reach, so a failed reading only keeps the last one.
        const latest = await call<Answer>('GET', path).catch(() => undefined);
        if (latest !== undefined && !stop.signal.aborted) setAnswer(latest);
        await new Promise((resolve) => setTimeout(resolve, REREAD_MS));
      }
      isReading = false;
    };
    for (const type of listened.current) events.addEventListener(type, () => void read(), { signal: stop.signal });
    void read();
    return () => stop.abort();
  }, [path]);
  return answer;
}
