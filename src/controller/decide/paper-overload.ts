import type { Host } from '../../core/cluster.ts';
import { memoize, sumOf } from '../../core/collections.ts';
import { hostLoads } from '../../plugin/policy/host-loads.ts';
import type { SchedulingSnapshot } from './snapshot.ts';

/**
 * A host is over its memory only on paper when its VMs' balloons keep them within it. This shows such hosts as exactly
 * full and closed to newcomers, so that their VMs fit where they are. It is nothing if there is no such host.
 */
export const withPaperOverloadsAccepted = memoize((snapshot: SchedulingSnapshot): SchedulingSnapshot | undefined => {
  const { cluster } = snapshot;
  if (!cluster.vms.some(({ currentMemoryMiB }) => currentMemoryMiB !== undefined)) return undefined;
  const closed = new Set<string>();
  const hosts = hostLoads(cluster).map(({ host, vms, memoryMiB }): Host => {
    const heldMiB = sumOf(vms, (vm) => vm.currentMemoryMiB ?? vm.memoryMiB);
    if (memoryMiB <= host.memoryMiB || heldMiB > host.memoryMiB) return host;
    closed.add(host.name);
    return { ...host, memoryMiB };
  });
  if (closed.size === 0) return undefined;
  return { ...snapshot, cluster: { ...cluster, hosts }, closed: [...new Set([...snapshot.closed, ...closed])] };
});
