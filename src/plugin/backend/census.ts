import { z } from 'zod';
import type { Cluster, Host, Vm } from '../../core/cluster.ts';
import { append } from '../../core/collections.ts';
import type { Finding, HostRecords } from './backend.ts';
import { withoutAbsent } from './capacity.ts';

/** One host, and the VMs that it says it runs, holds an image of, or has a definition of. */
export interface HostReport<Details = unknown> {
  readonly host: Host;
  readonly vms: readonly Vm[];
  /** The VMs that boot with the host. */
  readonly autostart?: readonly string[];
  /** Plain JSON that the back end needs to restart these VMs elsewhere. It is kept while the host is silent. */
  readonly details?: Details;
}

/** A report as it is stored. `stopped` are the waiting VMs that last ran on the host. */
interface HostRecord<Details> extends HostReport<Details> {
  readonly stopped: readonly string[];
}

const named = { name: z.string(), memoryMiB: z.number() };
const recordSchema = z.object({
  host: z.object(named),
  vms: z.array(z.object({ ...named, state: z.string(), vcpus: z.number() })),
  stopped: z.array(z.string()),
});

interface Listing {
  readonly vm: Vm;
  readonly by: Host;
}

/** The name of the storage that only this host reaches. */
export const localStorageOf = (host: string): string => `disks of ${host}`;

const RANK = { running: 3, sleeping: 2, waiting: 1, terminated: 0 } as const;

/** Makes one cluster out of what each host says, and remembers it for when a host stops saying anything. */
export class Census<Details = unknown> {
  readonly #last = new Map<string, HostReport<Details>>();
  readonly #off = new Set<string>();
  /** The hosts that have answered this census, and those that have answered it or an earlier one. */
  readonly #heard = new Set<string>();
  readonly #known = new Set<string>();
  /** VMs that cannot be on a host that has never answered: they have run on another since, or are newer than that. */
  readonly #accountedFor = new Set<string>();
  readonly #ranOn = new Map<string, string>();
  readonly #restored = new Map<string, HostRecord<Details>>();
  readonly #written = new Map<string, { json: string; record: unknown }>();
  readonly #withoutPower: (vm: Vm, host: string) => Vm;
  #listed: ReadonlyMap<string, unknown> = new Map();

  readonly hostRecords: HostRecords = {
    read: () => this.#records(),
    restore: (records) => this.#restore(records),
  };

  /** `withoutPower` takes from a running VM what ends with its host's power, such as a reason to leave it alone. */
  constructor(withoutPower: (vm: Vm, host: string) => Vm = (vm) => vm) {
    this.#withoutPower = withoutPower;
  }

  get knowsHosts(): boolean {
    return this.#last.size > 0;
  }

  setPoweredOff(host: string, off: boolean): void {
    if (off) this.#off.add(host);
    else this.#off.delete(host);
  }

  isPoweredOff(host: string): boolean {
    return this.#off.has(host);
  }

  /** As the host last gave them. */
  detailsOf(host: string): Details | undefined {
    return this.#last.get(host)?.details;
  }

  /** Where the VM was last seen running, unless it has slept since. Only that host can say why it stopped. */
  lastHostOf(vm: string): string | undefined {
    return this.#ranOn.get(vm);
  }

  /** A host that was reported before and is not now is unreachable, for the reason `whyMissing`. */
  take(reports: readonly HostReport<Details>[], whyMissing = 'it is no longer reported'): Cluster {
    const missing = new Map(this.#last);
    for (const report of reports) {
      missing.delete(report.host.name);
      if (report.host.state === 'online') this.#hear(report);
      else this.#last.set(report.host.name, this.#withMemory(report));
    }
    this.#restored.clear();
    for (const [name, last] of missing) {
      this.#last.set(name, { ...last, host: { ...last.host, state: 'unreachable', unreachableBecause: whyMissing } });
    }
    this.#forgetMoved();

    const listings = new Map<string, Listing[]>();
    const current = [...this.#last.values()].map((report) => this.#withPower(report));
    for (const { host, vms } of current) for (const vm of vms) append(listings, vm.name, { vm, by: host });
    for (const memory of [this.#ranOn, this.#accountedFor])
      for (const vm of memory.keys()) if (!listings.has(vm)) memory.delete(vm);
    this.#listed = listings;
    const hosts = current.map(({ host }) => host);
    const vms = [...listings].map(([vm, each]) => settle(each, this.#ranOn.get(vm)));
    return { hosts, vms: this.#withDoubt(hosts, vms) };
  }

  #hear(report: HostReport<Details>): void {
    const { name: host } = report.host;
    for (const { name, state } of report.vms) {
      if (state === 'running') this.#ranOn.set(name, host);
      if (state === 'sleeping') this.#ranOn.delete(name);
      if (state === 'running' || (this.#heard.has(host) && !this.#listed.has(name))) this.#accountedFor.add(name);
    }
    this.#heard.add(host);
    this.#known.add(host);
    this.#off.delete(host);
    this.#last.set(host, report);
  }

  /**
   * A host that has not answered may be running any waiting VM whose disks are not one other host's own.
   * Its record does not rule that out, since anyone may have started a VM there after it was written.
   */
  #withDoubt(hosts: readonly Host[], vms: Vm[]): Vm[] {
    const unheard = hosts.find(({ name, state }) => state === 'unreachable' && !this.#heard.has(name));
    if (!unheard) return vms;
    const local = new Set(hosts.map(({ name }) => localStorageOf(name)));
    const frozen = `it may be running on ${unheard.name}, which has not answered`;
    const isInDoubt = ({ name, state, storage }: Vm): boolean =>
      state === 'waiting' && !this.#accountedFor.has(name) && !storage?.some((each) => local.has(each));
    return vms.map((vm) => (isInDoubt(vm) ? { frozen, ...vm } : vm));
  }

  #withMemory(report: HostReport<Details>): HostReport<Details> {
    const { host, vms } = report;
    if (this.#restored.has(host.name)) this.#known.add(host.name);
    const before = this.#restored.get(host.name) ?? this.#last.get(host.name);
    if (!before) return report;
    const known = new Set(before.vms.map((vm) => vm.name));
    return {
      ...before,
      host: { ...before.host, state: host.state, unreachableBecause: host.unreachableBecause },
      vms: [...before.vms, ...vms.filter((vm) => !known.has(vm.name))],
    };
  }

  /** A VM that now runs on a host that answers is no longer where it was last seen. Any host speaks for a shared store. */
  #forgetMoved(): void {
    const answering = [...this.#last.values()].filter(({ host }) => host.state === 'online');
    const running = new Set(
      answering.flatMap(({ vms }) => vms.filter((vm) => vm.state === 'running').map((vm) => vm.name)),
    );
    const stays = (vm: Vm): boolean => !running.has(vm.name) && (vm.store === undefined || answering.length === 0);
    for (const [name, last] of this.#last) {
      if (last.host.state !== 'online') this.#last.set(name, { ...last, vms: last.vms.filter(stays) });
    }
  }

  #withPower(report: HostReport<Details>): HostReport<Details> {
    const { name: host } = report.host;
    const booting = new Set(report.autostart);
    const vms = report.vms.map((vm): Vm => (booting.has(vm.name) ? { ...vm, autostart: 'on' } : vm));
    if (!this.#off.has(host)) return { ...report, vms };
    return {
      host: withoutAbsent({ ...report.host, state: 'offline', unreachableBecause: undefined }),
      vms: vms.map((vm) => ({
        ...(vm.state === 'running' ? afterPowerLoss(this.#withoutPower(vm, host)) : vm),
        ...(booting.has(vm.name) && { frozen: `it would autostart when ${host} is powered on` }),
      })),
    };
  }

  #records(): Map<string, unknown> {
    const stopped = new Map<string, string[]>();
    for (const [vm, host] of this.#ranOn) append(stopped, host, vm);
    const records = new Map<string, unknown>(this.#restored);
    for (const name of this.#known) {
      const { host, vms, autostart, details } = this.#last.get(name)!;
      const running = new Set(vms.filter(({ state }) => state === 'running').map((vm) => vm.name));
      const json = JSON.stringify({
        host: { ...host, state: 'online', unreachableBecause: undefined },
        vms: vms.map((vm) => ({ ...vm, cpu: vm.vcpus })),
        autostart,
        details,
        stopped: (stopped.get(name) ?? []).filter((vm) => !running.has(vm)).sort(),
      } satisfies HostRecord<Details>);
      if (this.#written.get(name)?.json !== json) this.#written.set(name, { json, record: JSON.parse(json) });
      records.set(name, this.#written.get(name)!.record);
    }
    return records;
  }

  /** A record that another kind of back end wrote is ignored, and so is one of a host that the next `take` lacks. */
  #restore(records: ReadonlyMap<string, unknown>): void {
    for (const [host, stored] of records) {
      if (this.#known.has(host) || recordSchema.safeParse(stored).data?.host.name !== host) continue;
      const record = stored as HostRecord<Details>;
      this.#restored.set(host, record);
      const running = record.vms.filter(({ state }) => state === 'running').map(({ name }) => name);
      for (const vm of [...running, ...record.stopped]) if (!this.#ranOn.has(vm)) this.#ranOn.set(vm, host);
    }
  }
}

export function afterPowerLoss(vm: Vm): Vm {
  if (vm.state !== 'running') return vm;
  const { host: _host, paused: _paused, migratingTo: _migratingTo, ...rest } = vm;
  return { ...rest, state: 'waiting', cpu: vm.vcpus, stoppedBy: 'crash' };
}

function settle(listings: readonly Listing[], ranOn?: string): Vm {
  const weight = ({ vm, by }: Listing): number => RANK[vm.state] * 2 + Number(by.state === 'online');
  const [{ vm, by }, ...others] = listings.toSorted((a, b) => weight(b) - weight(a));
  const twin = others.find((other) => other.vm.state === 'running');
  // As a migration's destination, the second host goes on holding the VM's room.
  if (twin) return { ...vm, frozen: `it runs on both ${by.name} and ${twin.by.name}`, migratingTo: twin.by.name };
  const silent = listings.find((listing) => listing.by.state === 'unreachable');
  const frozen =
    vm.frozen ?? others.find((other) => other.vm.frozen)?.vm.frozen ?? (silent && `${silent.by.name} is unreachable`);
  // What another host says of a stop is about an earlier run.
  const witness = vm.state === 'waiting' ? others.find((other) => other.by.name === ranOn) : undefined;
  if (frozen === undefined && !witness) return vm;
  return withoutAbsent({ ...vm, frozen, ...(witness && { stoppedBy: witness.vm.stoppedBy }) });
}

/** One finding for each host, and one for each VM that is frozen although every host answers for it. */
export function findingsOf(cluster: Cluster, check: Finding['check'], fix: string): Finding[] {
  const online = new Set(cluster.hosts.filter((host) => host.state === 'online').map((host) => host.name));
  const hosts = cluster.hosts.map(({ name: host, state, unreachableBecause }): Finding =>
    state === 'unreachable'
      ? { severity: 'error', check, host, message: `${host} is unreachable: ${unreachableBecause}`, fix }
      : { severity: 'ok', check, host, message: `${host} is ${state}` },
  );
  const vms = cluster.vms
    .filter((vm) => vm.frozen !== undefined && vm.host !== undefined && online.has(vm.host))
    .map((vm): Finding => ({
      severity: 'error',
      check: 'definitions',
      vm: vm.name,
      message: `${vm.name} is left alone: ${vm.frozen}`,
      fix: 'Wait for a migration under way to end. Otherwise look at the hosts, and remove the copy that is not wanted.',
    }));
  return [...hosts, ...vms];
}
