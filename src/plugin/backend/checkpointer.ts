import type { Outcome } from './driver.ts';

/**
 * Keeps copies of VMs, memory and disks together, where the loss of a host does not reach them. A job is suspended
 * while its VMs are copied, so the copies of one `id` are of one instant. Every method can be repeated after a crash.
 */
export interface Checkpointer {
  /** Copies a VM that sleeps on the cluster's first shared store, replacing any copy of this id. It sleeps on. */
  keep(vm: string, id: string, signal: AbortSignal): Promise<Outcome>;
  /**
   * Makes a waiting VM what it was when it was kept: asleep, with the disks of that instant. The copy stays.
   * A permanent failure has changed nothing. After any other, the VM must not be started.
   */
  revert(vm: string, id: string, signal: AbortSignal): Promise<Outcome>;
  /** A copy that is not there counts as discarded. */
  discard(vm: string, id: string, signal: AbortSignal): Promise<Outcome>;
}
