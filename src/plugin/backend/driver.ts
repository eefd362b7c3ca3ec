import type { Change } from '../../core/plan.ts';

/**
 * A plan's actions, and the steps around them. `suspend` saves a running or paused VM. `resume` leaves the VM
 * paused, and the executor unpauses it once its whole job is restored. `pause` and `unpause` are idempotent.
 */
export type Operation =
  | Change
  | { readonly kind: 'pause'; readonly vm: string; readonly host: string }
  | { readonly kind: 'unpause'; readonly vm: string; readonly host: string }
  /** Makes certain that an unreachable host runs nothing. */
  | { readonly kind: 'fence'; readonly host: string };

export type Outcome =
  | { readonly ok: true }
  | {
      readonly ok: false;
      readonly message: string;
      /** True when this VM and this destination will never work together, so that a retry is pointless. */
      readonly permanent?: boolean;
    };

export interface OperationContext {
  /** Aborted at the operation's deadline. The driver then cancels what it safely can, and returns promptly. */
  readonly signal: AbortSignal;
  /** The share of the work that is done, from 0 to 1. An operation is not cancelled while this keeps rising. */
  readonly onProgress?: (fraction: number) => void;
}

export interface Driver {
  /**
   * Resolves once the operation has taken effect or has failed. Operations on different VMs run concurrently.
   * A failure may still have had an effect, so the caller observes the cluster and believes what is there.
   */
  execute(operation: Operation, context: OperationContext): Promise<Outcome>;
  close?(): Promise<void>;
}
