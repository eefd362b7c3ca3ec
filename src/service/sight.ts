import { messageOf } from '../controller/clock.ts';
import { observeWithDeadline } from '../controller/observer.ts';
import type { Cluster, Host, Vm } from '../core/cluster.ts';
import type { DurationModel } from '../core/durations.ts';
import type { Monitor } from '../plugin/backend/monitor.ts';
import type { Context } from './context.ts';
import { refinedModel } from './durations.ts';
import type { Member, VmRecord } from './store/records.ts';

export interface Sighting {
  readonly cluster: Cluster;
  readonly vms: ReadonlyMap<string, Vm>;
  readonly unreachable: ReadonlySet<string | undefined>;
  readonly atMs: number;
}

export function declared({ name, vcpus, memoryMiB, resources, labels }: Member, job: string): Vm {
  return { name, job, state: 'waiting', vcpus, cpu: vcpus, memoryMiB, resources, labels };
}

export function placeOf(vm: Vm | undefined): VmRecord['place'] {
  return vm?.state === 'running' || vm?.state === 'sleeping'
    ? { state: vm.state, host: vm.host, store: vm.store }
    : undefined;
}

/** The back end's monitor, completed with what the store knows. It keeps the last observation for the API. */
export class Sight implements Monitor {
  latest?: Sighting;
  /** Why the last observation failed, if it did. */
  problem?: string;
  private readonly context: Context;
  private readonly measured: () => Partial<DurationModel>;

  constructor(context: Context) {
    this.context = context;
    this.measured = context.state.derive('durations', refinedModel);
  }

  async observe(signal?: AbortSignal): Promise<Cluster> {
    return (await this.sight(signal)).cluster;
  }

  /** A fresh observation, or nothing if there is none to be had. */
  async look(): Promise<Sighting | undefined> {
    let sighting: Sighting | undefined;
    const observe = async (signal?: AbortSignal): Promise<Cluster> => (sighting = await this.sight(signal)).cluster;
    const reading = await observeWithDeadline({ observe }, this.context.clock);
    if (!reading.ok) this.problem = reading.message;
    return sighting;
  }

  /** A host that was taken out of the configuration with a job's VM on it may be running that VM still. */
  private removedHosts({ hosts }: Cluster, vms: ReadonlyMap<string, Vm>): Host[] {
    const missing = new Map<string, Host>();
    for (const [vm, { place }] of this.context.state.table('vms')) {
      const name = place?.host;
      if (name === undefined || placeOf(vms.get(vm)) || hosts.some((host) => host.name === name)) continue;
      const unreachableBecause = `it was removed from the configuration while it held ${vm}; put it back, and drain or fence it`;
      missing.set(name, { name, state: 'unreachable', unreachableBecause, showsLife: true, cpu: 0, memoryMiB: 0 });
    }
    return [...missing.values()];
  }

  private async sight(signal?: AbortSignal): Promise<Sighting> {
    const { clock, state } = this.context;
    const atMs = clock.nowMs();
    const seen = await this.context
      .backend()
      .monitor.observe(signal)
      .catch((error: unknown) => {
        this.problem = messageOf(error);
        throw error;
      });
    const vms = new Map<string, Vm>();
    for (const vm of seen.vms) vms.set(vm.name, vm);
    const hosts = [...seen.hosts, ...this.removedHosts(seen, vms)];
    const down = new Map<string | undefined, string>();
    const unreachable = new Set<string | undefined>();
    for (const host of hosts) {
      if (host.state !== 'online') down.set(host.name, host.state);
      if (host.state === 'unreachable') unreachable.add(host.name);
    }

    // A monitor that has just started cannot know what a silent host holds, and a VM there must not start twice.
    const isHidden = ({ state: kind, host }: NonNullable<VmRecord['place']>): boolean =>
      unreachable.has(host) || (kind === 'sleeping' && (host === undefined ? unreachable.size > 0 : down.has(host)));
    let recalled = false;
    for (const [name, { job, place }] of down.size > 0 ? state.table('vms') : []) {
      const present = vms.get(name);
      if (!place || !isHidden(place) || (present && (present.state !== 'waiting' || !unreachable.has(place.host))))
        continue;
      const member = state
        .table('jobs')
        .get(job)
        ?.members.find((each) => each.name === name);
      if (!member) continue;
      vms.set(name, { ...declared(member, job), ...place, frozen: 'the host that last had it does not answer' });
      recalled = true;
    }

    const durations = { ...this.measured(), ...seen.durations };
    const cluster = { ...seen, hosts, vms: recalled ? [...vms.values()] : seen.vms, durations };
    const sighting = { cluster, vms, unreachable, atMs };
    if (atMs >= (this.latest?.atMs ?? 0)) this.latest = sighting;
    this.problem = undefined;
    this.context.emit({ type: 'hosts', data: {} });
    return sighting;
  }
}
