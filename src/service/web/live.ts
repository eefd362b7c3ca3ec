import { EventSourceParserStream } from 'eventsource-parser/stream';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ServiceEvent } from '../views/schemas.ts';
import { call, CallFailure, failureOf, request } from './api.ts';

const RECONNECT_MS = 2000;
/** Three of the stream's heartbeats. A controller that hangs keeps its connections open, and only falls silent. */
const SILENCE_MS = 6000;
/** However many events come, a list is read no more often than this. */
const REREAD_MS = 500;

/** `changed` says that anything may have: the stream is new, or the user has sent a command. */
export type PageEvent =
  | ServiceEvent
  | { readonly type: 'changed'; readonly data: undefined }
  | { readonly type: 'commandEnded'; readonly data: string | undefined };

type DataOf<Type> = Extract<PageEvent, { type: Type }>['data'];

const events = new EventTarget();
const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

export function emit({ type, data }: PageEvent): void {
  events.dispatchEvent(new CustomEvent(type, { detail: { data } }));
}

export function useEvent<Type extends PageEvent['type']>(type: Type, listener: (data: DataOf<Type>) => void): void {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    const stop = new AbortController();
    const hear = (event: Event): void => latest.current((event as CustomEvent<{ data: DataOf<Type> }>).detail.data);
    events.addEventListener(type, hear, stop);
    return () => stop.abort();
  }, [type]);
}

/** Resolves to why the stream ended. */
async function listen(stop: AbortSignal, onOpen: () => void): Promise<CallFailure> {
  const silence = new AbortController();
  let timer = setTimeout(() => silence.abort(), SILENCE_MS);
  const write = ({ event, data }: { event?: string; data: string }): void => {
    clearTimeout(timer);
    timer = setTimeout(() => silence.abort(), SILENCE_MS);
    emit({ type: event, data: JSON.parse(data) as unknown } as ServiceEvent);
  };
  try {
    const { body } = await request('GET', '/events', AbortSignal.any([stop, silence.signal]));
    onOpen();
    emit({ type: 'changed', data: undefined });
    await body!
      .pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream())
      .pipeTo(new WritableStream({ write }));
    return new CallFailure('the controller has stopped');
  } catch (error) {
    return failureOf(error);
  } finally {
    clearTimeout(timer);
  }
}

/** Follows the event stream, connecting again whenever it breaks. Returns why it is broken, while it is. */
export function useEventStream(): CallFailure | undefined {
  const [failure, setFailure] = useState<CallFailure>();
  useEffect(() => {
    const stop = new AbortController();
    const follow = async (): Promise<void> => {
      for (; !stop.signal.aborted; await pause(RECONNECT_MS))
        setFailure(await listen(stop.signal, () => setFailure(undefined)));
    };
    void follow();
    return () => stop.abort();
  }, []);
  return failure;
}

export interface Reading<Answer> {
  readonly answer?: Answer;
  /** Why the last reading failed. The answer is then an earlier one. */
  readonly failure?: CallFailure;
}

/** What `path` answers, read again after each event of the given types, and for each new `version`. */
export function useLive<Answer>(
  path: string | undefined,
  types: readonly PageEvent['type'][],
  version?: string,
): Reading<Answer> {
  const reread = useRef<() => Promise<void>>(undefined);
  useEffect(() => void reread.current?.(), [version]);
  const [reading, setReading] = useState<Reading<Answer>>({});
  useEffect(() => {
    if (path === undefined) return;
    const stop = new AbortController();
    let [isReading, isStale] = [false, false];
    const read = async (): Promise<void> => {
      isStale = true;
      if (isReading) return;
      for (isReading = true; isStale && !stop.signal.aborted; await pause(REREAD_MS)) {
        isStale = false;
        const latest = await call<Answer>('GET', path).then(
          (answer) => ({ answer, failure: undefined }),
          (failure: CallFailure) => ({ failure }),
        );
        if (!stop.signal.aborted) setReading((last) => ({ ...last, ...latest }));
      }
      isReading = false;
    };
    for (const type of types) events.addEventListener(type, () => void read(), stop);
    reread.current = read;
    void read();
    return () => stop.abort();
  }, [path]);
  return reading;
}
