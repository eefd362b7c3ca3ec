import type { Writer } from '../../controller/state/state.ts';

export type { Write } from '../../controller/state/state.ts';

/** The store has no room. Nothing was written, and writing works again once there is room. */
export class StoreFull extends Error {}

/** One controller's time as the leader. Nobody else writes while it lasts, and its own writes are refused afterwards. */
export interface Term extends Writer {
  /** Every record, as the term began. */
  read(): Promise<Map<string, string>>;
  readonly lost: AbortSignal;
  /** Throws if the term may be over. It needs no timer to have fired, so it is right just after a freeze. */
  check(): void;
  resign(): Promise<void>;
}

/** Durable text records, and the choice of the one controller that may change them. */
export interface Store {
  /** Where it is, for messages. */
  readonly place: string;
  /** True when other controllers may stand by on it. */
  readonly shared: boolean;
  /** Waits to lead. Resolves to nothing if the signal is aborted first. */
  lead(url: string, signal: AbortSignal): Promise<Term | undefined>;
  /** While `lead` waits: the present leader's URL, or why that is not known. */
  standing(): { readonly leader?: string; readonly problem?: string };
  /** Every record at one instant, without leading. */
  read(): Promise<Map<string, string>>;
  close(): Promise<void>;
}

export function damaged(place: string, cause: string): Error {
  return new Error(
    `the state in ${place} is damaged (${cause}). It was left as it is, and no VM was touched. ` +
      'Move it aside and run "vmshift restore BACKUP".',
  );
}
