/** A call to a host that failed. `code` is one of `ERROR`, or another of libvirt's. */
export class LibvirtError extends Error {
  readonly code: number;

  constructor(message: string, code = 0) {
    super(message);
    this.code = code;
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
