export const EXIT = { done: 0, failed: 1, badInput: 2, impossible: 3, unsolved: 4 } as const;

export type ExitStatus = (typeof EXIT)[keyof typeof EXIT];

/** Ends a command with one message on standard error and this status. */
export class CommandFailure extends Error {
  readonly status: ExitStatus;

  constructor(message: string, status: ExitStatus = EXIT.failed) {
    super(message);
    this.status = status;
  }
}
