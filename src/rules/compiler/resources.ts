import type { Cluster, Host, Resources } from '../../core/cluster.ts';
import type { Resource } from '../../core/problem.ts';
import { Fault } from '../input/fault.ts';
import { LIMITS } from '../input/limits.ts';
import type { Names } from './names.ts';

const MILLI = 1000;

/** Keeps a product such as 0.29 * 100 from rounding down to the whole number below. */
export function wholePart(amount: number): number {
  return Math.floor(amount + 1e-6);
}

export function coresOf(host: Host): number {
  return host.cores ?? Math.ceil(host.cpu);
}

/**
 * CPU, memory, then the named resources. A cluster whose hosts offer named resources only, as a BtrPlace instance's do,
 * has just those. They are plain strict resources even if they are called `cpu` or `memory`.
 */
export function resourcesOf(cluster: Cluster, names: Names): Resource[] {
  const resources = namedResources(cluster);
  if (!hasOnlyNamedResources(cluster)) {
    const cpu = emptyResource(cluster, 'cpu');
    const memory = emptyResource(cluster, 'memory');
    cluster.hosts.forEach((host, index) => {
      cpu.capacity[index] = Math.round(host.cpu * MILLI);
      memory.capacity[index] = wholePart(host.memoryMiB);
    });
    cluster.vms.forEach((vm, index) => {
      cpu.now[index] = Math.round(vm.cpu * MILLI);
      memory.now[index] = Math.ceil(vm.memoryMiB);
    });
    resources.unshift({ ...cpu, scale: MILLI, elastic: true }, memory);
  }
  for (const { now, next } of resources) next.set(now);
  cluster.vms.forEach(({ migratingTo }, vm) => {
    if (migratingTo === undefined) return;
    const host = names.hosts.indexOf(migratingTo, 'vms', vm, 'migratingTo');
    for (const { capacity, now } of resources) capacity[host] = Math.max(0, capacity[host] - now[vm]);
  });
  return resources;
}

export function hasOnlyNamedResources({ hosts, vms }: Cluster): boolean {
  const bare = (host: Host): boolean => host.cpu === 0 && host.memoryMiB === 0 && host.resources !== undefined;
  return hosts.length > 0 && hosts.every(bare) && vms.every((vm) => vm.vcpus === 0);
}

function emptyResource({ hosts, vms }: Cluster, name: string): Resource {
  const [capacity, now, next] = [hosts, vms, vms].map(({ length }) => new Float64Array(length));
  return { name, capacity, now, next, scale: 1, elastic: false, endOnly: false };
}

function namedResources(cluster: Cluster): Resource[] {
  const byName = new Map<string, Resource>();
  const fractional = new Set<Resource>();
  const add = (name: string): Resource => {
    if (byName.size === LIMITS.resources)
      throw new Fault([], `a cluster has at most ${LIMITS.resources} named resources`);
    return byName.set(name, emptyResource(cluster, name)).get(name)!;
  };
  const fill = (items: readonly { readonly resources?: Resources }[], ofHosts: boolean): void => {
    for (let index = 0; index < items.length; index++) {
      const { resources } = items[index];
      for (const name in resources) {
        const resource = byName.get(name) ?? add(name);
        const amount = ((ofHosts ? resource.capacity : resource.now)[index] = resources[name]);
        if (!Number.isInteger(amount)) fractional.add(resource);
      }
    }
  };
  fill(cluster.hosts, true);
  fill(cluster.vms, false);
  const toMilli = (amount: number): number => Math.round(amount * MILLI);
  return [...byName.values()].map((resource) => {
    const { capacity, now } = resource;
    if (!fractional.has(resource)) return resource;
    return { ...resource, scale: MILLI, capacity: capacity.map(toMilli), now: now.map(toMilli) };
  });
}
