import type { Cluster } from '../../core/cluster.ts';
import { NOWHERE } from '../../core/problem.ts';
import { Fault, shown } from '../input/fault.ts';
import { Directory, type Names } from './names.ts';

export function originOf(cluster: Cluster, names: Names): Int32Array {
  const stores = new Directory('store', 'stores', cluster.stores ?? []);
  for (const [name, index] of stores.indexes) {
    if (names.hosts.indexes.has(name))
      throw new Fault(['stores', index, 'name'], `${shown(name)} is also a host's name`);
  }
  const origin = new Int32Array(cluster.vms.length).fill(NOWHERE);
  cluster.vms.forEach(({ name, state, host, store }, vm) => {
    if (state === 'waiting' || state === 'terminated') return;
    if (state === 'sleeping' && store !== undefined) {
      origin[vm] = cluster.hosts.length + stores.indexOf(store, 'vms', vm, 'store');
      return;
    }
    if (host === undefined) {
      const needs = state === 'running' ? 'a host' : 'the host or store that holds its image';
      throw new Fault(['vms', vm], `VM ${shown(name)} is ${state}, so it needs ${needs}`);
    }
    origin[vm] = names.hosts.indexes.get(host) ?? names.hosts.indexOf(host, 'vms', vm, 'host');
    if (state === 'running' && cluster.hosts[origin[vm]].state === 'offline') {
      throw new Fault(['vms', vm, 'host'], `VM ${shown(name)} cannot be running on ${shown(host)}, which is offline`);
    }
  });
  return origin;
}

export function imageCapacityOf({ hosts, stores = [] }: Cluster): Float64Array {
  const capacities = [...hosts.map((host) => host.imageCapacityMiB), ...stores.map((store) => store.capacityMiB)];
  return new Float64Array(capacities.map((capacity) => capacity ?? Infinity));
}
