/** A fault in what the user supplied. Its message names the place and the cause, and is shown without a stack. */
export class InputError extends Error {
  override readonly name = 'InputError';
}
