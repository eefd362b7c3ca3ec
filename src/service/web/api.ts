const TOKEN_KEY = 'vmshift token';
/** Longer than the controller waits for a host. */
const ANSWER_MS = 45_000;

/** The token is sent only as a header, never as a cookie, so no other site can make a call in the user's name. */
export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN_KEY),
  set: (value: string): void => sessionStorage.setItem(TOKEN_KEY, value.trim()),
  forget: (): void => sessionStorage.removeItem(TOKEN_KEY),
};

/** A call that went wrong, in the user's words. Without a `status`, there was no answer. */
export class CallFailure extends Error {
  readonly status?: number;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}

export function failureOf(error: unknown): CallFailure {
  if (error instanceof CallFailure) return error;
  return new CallFailure(`the controller ${error instanceof DOMException ? 'does not answer' : 'cannot be reached'}`);
}

export type Method = 'GET' | 'POST' | 'PUT';

export const pathOf = (noun: 'hosts' | 'vms' | 'jobs' | 'plans', name: string | number): string =>
  `/${noun}/${encodeURIComponent(name)}`;

export async function request(method: Method, path: string, signal: AbortSignal, body?: object): Promise<Response> {
  // A header cannot carry it, so `fetch` would fail as if the network had.
  if (/[^ -~]/.test(token.get() ?? '')) throw new CallFailure('the token is not valid', 401);
  const response = await fetch(`api/v1${path}`, {
    method,
    signal,
    headers: { authorization: `Bearer ${token.get()}`, ...(body && { 'content-type': 'application/json' }) },
    body: body && JSON.stringify(body),
  });
  if (response.ok) return response;
  const { error } = (await response.json().catch(() => ({}))) as { error?: string };
  if (error !== undefined) throw new CallFailure(error, response.status);
  throw new CallFailure(`the controller cannot be reached: a proxy answered with status ${response.status}`);
}

/** Rejects with a CallFailure. */
export async function call<Answer>(method: Method, path: string, body?: object): Promise<Answer> {
  try {
    return (await (await request(method, path, AbortSignal.timeout(ANSWER_MS), body)).json()) as Answer;
  } catch (error) {
    throw failureOf(error);
  }
}
