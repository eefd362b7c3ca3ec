import type { Cluster } from '../../core/cluster.ts';

export interface Monitor {
  /**
   * Reads the whole cluster afresh. A host that fails, hangs or has only stale data is reported unreachable,
   * with the VMs last seen on it, and delays no other host. It may be called while actions are under way.
   */
  observe(signal?: AbortSignal): Promise<Cluster>;
  close?(): Promise<void>;
}
