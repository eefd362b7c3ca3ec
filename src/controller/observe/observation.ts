import type { Cluster, Host, Vm } from '../../core/cluster.ts';
import type { VmFacts } from '../state/records.ts';

/** One reading of the cluster, completed with what is remembered of hosts that do not answer. */
export interface Observation {
  readonly cluster: Cluster;
  readonly vms: ReadonlyMap<string, Vm>;
  readonly hosts: ReadonlyMap<string | undefined, Host>;
  readonly unreachable: ReadonlySet<string | undefined>;
  /** VMs that no host reported, and that are listed from memory. They are frozen. */
  readonly unreported: ReadonlySet<string>;
  /** When the reading began, and how many had begun by then. */
  readonly atMs: number;
  readonly sequence: number;
}

/** True for a VM that holds room: it runs, or has an image. */
export const isLive = (vm: Vm | undefined): boolean => vm?.state === 'running' || vm?.state === 'sleeping';

export function placeOf(vm: Vm | undefined): VmFacts['place'] {
  return vm?.state === 'running' || vm?.state === 'sleeping'
    ? { state: vm.state, host: vm.host, store: vm.store }
    : undefined;
}

export function describePlace(place: VmFacts['place']): string {
  return place ? `${place.state} on ${place.store ?? place.host}` : 'not running';
}
