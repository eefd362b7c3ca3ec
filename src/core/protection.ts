import type { Cluster, Vm } from './cluster.ts';

/** The priority with which a VM is restarted, or nothing if it is not protected. Higher goes first. */
export function haPriorityOf({ ha }: Pick<Vm, 'ha'>): number | undefined {
  if (!ha) return undefined;
  return ha === true ? 0 : (ha.priority ?? 0);
}

/** Sorts protected VMs into the order in which they get room. */
export function byRestartOrder(a: Vm, b: Vm): number {
  return haPriorityOf(b)! - haPriorityOf(a)! || (a.name < b.name ? -1 : 1);
}

/** What each VM needs of a resource to restart, given what it holds while it runs. */
export function restartNeeds({ vms }: Cluster, resource: string, held: Float64Array): Float64Array {
  if (resource !== 'memory') return held;
  return held.map((amount, vm) => Math.max(amount, Math.ceil(vms[vm].bootMemoryMiB ?? 0)));
}

/** What keeps a running VM from booting on any other host, although it may well migrate. */
export function whatBindsToHost({ hosts }: Cluster, vm: Vm): string | undefined {
  const isLocal = (name: string): boolean => hosts.filter(({ storage }) => storage?.includes(name)).length === 1;
  const local = vm.migrationMethod === 'copyStorage' ? vm.storage?.find(isLocal) : undefined;
  return vm.restartBlockedBy ?? (local === undefined ? undefined : `its storage, ${local}`);
}
