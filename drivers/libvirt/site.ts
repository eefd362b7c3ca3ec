import { checkHostNames, InputError, type MigrationMethod } from '../../src/plugin/backend/index.ts';
import { Bridge } from './hosts/bridge.ts';
import { DemandMeter } from './monitor/demand.ts';
import { HostClient, type Copy } from './hosts/host.ts';
import { Inventory, type Survey } from './monitor/inventory.ts';
import { Records } from './monitor/records.ts';
import { RepairLocks } from './operations/locks.ts';
import type { LibvirtOptions } from './options.ts';
import { Sharing } from './monitor/sharing.ts';

const DEFAULT_CPU_WINDOW_MS = 30_000;

/** What the parts of one back end have in common. */
export class Site {
  readonly options: LibvirtOptions;
  readonly bridge: Bridge;
  readonly inventory: Inventory;
  readonly sharing: Sharing;
  readonly records: Records;
  readonly demand: DemandMeter;
  readonly locks = new RepairLocks();
  readonly imageRoom = new Map<string, { readonly capacityMiB?: number; readonly atMs: number }>();
  /** By UUID, why libvirt would not migrate a VM, for as long as it is the same run of that VM. */
  readonly refusedMigrations = new Map<string, (copy: Copy) => string | undefined>();
  /** The names of the VMs that this back end has paused, and that its caller has yet to unpause. */
  readonly holding = new Set<string>();

  /** By VM name, how the operator wants it moved for a drain. */
  chosenMethods: ReadonlyMap<string, MigrationMethod> = new Map();

  /** The hosts on which `recover` has closed the storage pools that a killed controller left open. */
  readonly swept = new Set<HostClient>();
  /** Set while no other controller can act on the hosts. */
  claim?: { readonly sinceMs: number };
  /** The latest poll and when it began, until `recover` has used it or something has happened that it may not show. */
  lastPoll?: { readonly survey: Survey; readonly atMs: number };

  constructor(options: LibvirtOptions) {
    check(options);
    this.options = options;
    this.bridge = new Bridge(options.hosts.length);
    const hosts = options.hosts.map((host) => new HostClient(this.bridge, host, options));
    const stores = options.stores?.map(({ directory }) => ({ path: directory })) ?? [];
    this.sharing = new Sharing(hosts, [...(options.sharedStorage ?? []), ...stores]);
    this.records = new Records(this.sharing);
    this.inventory = new Inventory(hosts, this.records);
    this.demand = new DemandMeter(options.cpuWindowMs ?? DEFAULT_CPU_WINDOW_MS);
  }

  /** For names that are known to be the cluster's. */
  host(name: string): HostClient {
    return this.inventory.hosts.get(name)!;
  }
}

function check({ hosts, stores = [], sharedStorage = [] }: LibvirtOptions): void {
  checkHostNames(hosts);
  for (const host of hosts) {
    const first = hosts.find(({ uri }) => uri === host.uri)!;
    if (first !== host) throw new InputError(`${first.name} and ${host.name} have the same URI, ${host.uri}.`);
    if (host.uri === '') throw new InputError(`${host.name} has no libvirt URI.`);
  }
  const names = new Set(hosts.map(({ name }) => name));
  for (const { path, hosts: sharers = [] } of sharedStorage) {
    const unknown = sharers.find((name) => !names.has(name));
    if (unknown !== undefined)
      throw new InputError(`The shared storage ${path} names ${unknown}, which is not a host.`);
  }
  for (const { name } of stores) {
    if (names.has(name)) throw new InputError(`The store ${name} has the name of a host or of another store.`);
    names.add(name);
  }
}
