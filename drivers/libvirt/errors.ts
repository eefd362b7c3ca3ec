import { ERROR } from './constants.ts';

const ENOENT = 2;

export interface ErrorDetail {
  /** The part of libvirt that raised it. */
  readonly origin?: number;
  /** The host's own number for a system error. */
  readonly errno?: number;
}

/** A call to a host that failed. Its message is in the daemon's language, so logic goes by `code`, mostly one of `ERROR`. */
export class LibvirtError extends Error {
  readonly code: number;
  readonly detail: ErrorDetail;

  constructor(message: string, code = 0, detail: ErrorDetail = {}) {
    super(message);
    this.code = code;
    this.detail = detail;
  }
}

/** Ends an operation that would be unsafe or cannot work. The driver turns it into a failed outcome. */
export class Refusal extends Error {
  readonly permanent: boolean;

  constructor(message: string, { permanent = false } = {}) {
    super(message);
    this.permanent = permanent;
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is LibvirtError {
  return error instanceof LibvirtError && codes.includes(error.code);
}

export function isMissingFile(error: unknown): boolean {
  return hasCode(error, ERROR.system) && error.detail.errno === ENOENT;
}

/** The call's result, or its error as a value. Bugs still throw. */
export async function attempt<T>(call: Promise<T>): Promise<T | LibvirtError | Refusal> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof LibvirtError || error instanceof Refusal) return error;
    throw error;
  }
}

/** The call's result, or `fallback` if the host fails it. */
export async function orElse<T, F>(call: Promise<T>, fallback: F): Promise<T | F> {
  const result = await attempt(call);
  return result instanceof Error ? fallback : result;
}
