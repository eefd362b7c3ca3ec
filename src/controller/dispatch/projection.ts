/** What the cluster will be once some operations have ended, and what it is while they run. */
import type { Cluster, Host, Vm } from '../../core/cluster.ts';
import type { Step } from '../state/plan-record.ts';
import { type OperationRow, placesOf } from './operations.ts';

/** An operation that a new plan takes as given. */
export interface FixedStep {
  readonly step: Step;
  /** From now to its expected end. */
  readonly secondsLeft: number;
  /** Absent for a migration that someone else began. */
  readonly row?: OperationRow;
}

type Declared = (vm: string) => Vm | undefined;

const offHostsOf = ({ hosts }: Cluster): Set<string | undefined> =>
  new Set(hosts.filter(({ state }) => state === 'offline').map(({ name }) => name));

/** Changes some of a cluster's VMs and hosts, and adds the VMs that it lacks. */
function edited(cluster: Cluster, vms: Map<string, Vm>, hosts: Map<string, Partial<Host>>): Cluster {
  const listed = cluster.vms.map((vm) => {
    const changed = vms.get(vm.name);
    if (changed) vms.delete(vm.name);
    return changed ?? vm;
  });
  for (const added of vms.values()) listed.push(added);
  // A host that someone has meanwhile put a VM on is not powered off.
  for (const { state, host, migratingTo } of hosts.size > 0 ? listed : [])
    for (const name of state === 'running' ? [host!, migratingTo!] : [])
      if (hosts.get(name)?.state === 'offline') hosts.set(name, { powerControl: false });
  return {
    ...cluster,
    vms: listed,
    hosts: hosts.size === 0 ? cluster.hosts : cluster.hosts.map((host) => ({ ...host, ...hosts.get(host.name) })),
  };
}

/** The steps are in the order in which they happen to each VM. `vmNamed` gives a VM as it is, or as it was declared. */
export function afterSteps(cluster: Cluster, steps: readonly Step[], vmNamed: Declared): Cluster {
  if (steps.length === 0) return cluster;
  const stores = new Set(cluster.stores?.map(({ name }) => name));
  const vms = new Map<string, Vm>();
  const hosts = new Map<string, Partial<Host>>();
  const off = offHostsOf(cluster);
  for (const step of steps) {
    if (!('vm' in step)) {
      const state = step.kind === 'fence' ? undefined : step.kind === 'powerOn' ? 'online' : 'offline';
      hosts.set(step.host, { ...(state && { state }), powerControl: false });
      if (state === 'online') off.delete(step.host);
      continue;
    }
    const vm = vms.get(step.vm) ?? vmNamed(step.vm);
    if (!vm || 'copy' in step) continue;
    const to = 'to' in step ? step.to : undefined;
    // The step will go stale when its turn comes.
    if (off.has(to) && step.kind !== 'suspend') continue;
    // Whatever freezes or pauses it now is the step's own doing, and ends with it.
    vms.set(vm.name, {
      ...vm,
      state: step.kind === 'stop' ? step.leaves : step.kind === 'suspend' ? 'sleeping' : 'running',
      host: stores.has(to!) ? undefined : to,
      store: stores.has(to!) ? to : undefined,
      frozen: undefined,
      migratingTo: undefined,
      paused: step.kind === 'migrate' && vm.migratingTo === undefined ? vm.paused : undefined,
    });
  }
  return edited(cluster, vms, hosts);
}

/** Each running step holds room where it comes from and where it goes, whether or not an observation shows that yet. */
export function duringSteps(cluster: Cluster, steps: readonly Step[], vmNamed: Declared): Cluster {
  if (steps.length === 0) return cluster;
  const vms = new Map<string, Vm>();
  const hosts = new Map<string, Partial<Host>>();
  const stores = new Set(cluster.stores?.map(({ name }) => name));
  const off = offHostsOf(cluster);
  for (const step of steps) {
    if (!('vm' in step)) hosts.set(step.host, { state: 'offline' });
    else if (placesOf(step).some((host) => off.has(host))) continue;
    const vm = 'vm' in step ? vmNamed(step.vm) : undefined;
    if (!vm || !('vm' in step) || 'copy' in step || step.kind === 'stop') continue;
    const host = step.kind === 'migrate' || step.kind === 'suspend' ? step.from : step.to;
    const migratingTo = step.kind === 'migrate' ? step.to : undefined;
    vms.set(vm.name, { ...vm, state: 'running', host, store: undefined, migratingTo });
    const twin = { name: `${vm.name} (arriving)`, vcpus: vm.vcpus, cpu: 0 };
    // `migratingTo` holds resources on the destination. This is for the rules that count VMs.
    if (step.kind === 'migrate') vms.set(twin.name, { ...twin, state: 'running', host: step.to, memoryMiB: 0 });
    if (step.kind !== 'suspend') continue;
    const place = { [stores.has(step.to) ? 'store' : 'host']: step.to };
    vms.set(twin.name, { ...twin, state: 'sleeping', ...place, memoryMiB: vm.memoryMiB });
  }
  return edited(cluster, vms, hosts);
}
