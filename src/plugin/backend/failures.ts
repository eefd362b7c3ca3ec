/** Aborts after `timeoutMs`, or with `signal`. It does not keep the process alive. */
export function deadline(timeoutMs: number, signal?: AbortSignal): AbortSignal {
  // Node 20 can collect an `AbortSignal.timeout` that only `AbortSignal.any` refers to, so the timer is a plain one.
  const controller = new AbortController();
  setTimeout(() => controller.abort(new Error(`no complete answer in ${timeoutMs / 1000} s`)), timeoutMs).unref();
  return signal ? AbortSignal.any([signal, controller.signal]) : controller.signal;
}

/** Node wraps the system's error, or an abort's reason, in one that says less. */
export function rootMessage(error: unknown): string {
  if (error instanceof AggregateError) return rootMessage(error.errors[0]);
  if (!(error instanceof Error)) return String(error);
  return error.cause === undefined ? error.message : rootMessage(error.cause);
}
