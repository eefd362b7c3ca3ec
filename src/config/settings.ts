import { withoutAbsent } from '../plugin/backend/capacity.ts';
import type { Cluster, MigrationMethod, Vm } from '../core/cluster.ts';
import { linksOf } from '../formats/cluster-file/network.ts';
import { withProtection } from '../formats/protection.ts';
import { withMemoryCounted } from './memory.ts';
import type { Config, VmSettings } from './schema.ts';

/** Settings can pin a VM. They never unpin one that its hypervisor says cannot migrate. */
export function withVmSettings(vms: readonly Vm[], settings: readonly VmSettings[]): Vm[] {
  const byName = new Map(settings.map((each) => [each.name, each]));
  return vms.map((vm) => {
    const own = byName.get(vm.name);
    if (!own) return vm;
    const { job, labels, resources, ha, migrationMethod, durations } = own;
    return {
      ...vm,
      ...withoutAbsent({ job, ha, migrationMethod, durations }),
      ...(own.needsApproval && { needsApproval: true }),
      ...(labels && { labels: { ...vm.labels, ...labels } }),
      ...(resources && { resources: { ...vm.resources, ...resources } }),
      ...(own.migratable === false && {
        migratable: false,
        pinnedBy: own.pinnedBy ?? vm.pinnedBy ?? 'the operator',
        pinnedByOperator: true,
      }),
    };
  });
}

/** A choice of how to move a VM outranks its settings, a pin included. */
export function withChosenMethods(
  settings: readonly VmSettings[],
  chosen: ReadonlyMap<string, MigrationMethod>,
): VmSettings[] {
  const byName = new Map(settings.map((each) => [each.name, each]));
  for (const [name, migrationMethod] of chosen)
    byName.set(name, { ...byName.get(name), name, migratable: undefined, migrationMethod });
  return [...byName.values()];
}

/** Adds what the configuration knows about a cluster to what a monitor saw. */
export function withSettings(
  cluster: Cluster,
  { vms: settings, ha, jobs, network, durations, memory }: Config,
): Cluster {
  const vms = withProtection(withVmSettings(cluster.vms, settings), ha, () => {});
  const present = new Set(vms.map(({ job }) => job));
  const listed = jobs
    .filter(({ name }) => present.has(name))
    .map((job) => withoutAbsent({ ...job, after: job.after?.filter((name) => present.has(name)) }));
  const others = cluster.jobs?.filter(({ name }) => !listed.some((job) => job.name === name)) ?? [];
  return {
    ...cluster,
    vms: withMemoryCounted(vms, memory),
    ...(listed.length > 0 && { jobs: [...others, ...listed] }),
    ...(network && { links: linksOf(network, cluster.hosts) }),
    ...(durations && { durations: { ...cluster.durations, ...durations } }),
  };
}

/** The VMs that the configuration protects by name. */
export function protectedNamesOf({ vms, ha = [] }: Pick<Config, 'vms' | 'ha'>): string[] {
  const inSets = ha.flatMap(({ vms: selection }) => [selection].flat()).filter((name) => typeof name === 'string');
  return [...new Set([...vms.filter((vm) => vm.ha).map(({ name }) => name), ...inSets])];
}
