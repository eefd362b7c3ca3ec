import type { Cluster, Host, Vm } from '../../core/cluster.ts';
import type { Finding } from './backend.ts';
import { withoutAbsent } from './capacity.ts';

/** One host, and the VMs that it says it runs, holds an image of, or has a definition of. */
export interface HostReport {
  readonly host: Host;
  readonly vms: readonly Vm[];
  /** The VMs that boot with the host. */
  readonly autostart?: readonly string[];
}

interface Claim {
  readonly vm: Vm;
  readonly by: Host;
}

/** The name of the storage that only this host reaches. */
export const localStorageOf = (host: string): string => `disks of ${host}`;

const RANK = { running: 3, sleeping: 2, waiting: 1, terminated: 0 } as const;

/** Makes one cluster out of what each host says, and remembers it for when a host stops saying anything. */
export class Census {
  readonly #last = new Map<string, HostReport>();
  readonly #off = new Set<string>();
  readonly #heard = new Set<string>();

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

  /** A host that was reported before and is not now is unreachable, for the reason `whyMissing`. */
  take(reports: readonly HostReport[], whyMissing = 'it is no longer reported'): Cluster {
    const missing = new Map(this.#last);
    for (const report of reports) {
      missing.delete(report.host.name);
      if (report.host.state === 'online') this.#heard.add(report.host.name);
      this.#last.set(report.host.name, this.#withMemory(report));
    }
    for (const [name, last] of missing) {
      this.#last.set(name, { ...last, host: { ...last.host, state: 'unreachable', unreachableBecause: whyMissing } });
    }
    this.#forgetMoved();

    const claims = new Map<string, Claim[]>();
    const current = [...this.#last.values()].map((report) => this.#withPower(report));
    for (const { host, vms } of current) {
      for (const vm of vms) claims.set(vm.name, [...(claims.get(vm.name) ?? []), { vm, by: host }]);
    }
    const hosts = current.map(({ host }) => host);
    return { hosts, vms: this.#withDoubt(hosts, [...claims.values()].map(settle)) };
  }

  /** A host that has never answered may be running any waiting VM whose disks are not one other host's own. */
  #withDoubt(hosts: readonly Host[], vms: Vm[]): Vm[] {
    const unheard = hosts.find(({ name, state }) => state === 'unreachable' && !this.#heard.has(name));
    if (!unheard) return vms;
    const isLocal = (storage: string): boolean => hosts.some(({ name }) => storage === localStorageOf(name));
    const frozen = `it may be running on ${unheard.name}, which has not answered`;
    return vms.map((vm) => (vm.state === 'waiting' && !vm.storage?.some(isLocal) ? { frozen, ...vm } : vm));
  }

  #withMemory(report: HostReport): HostReport {
    const { host, vms } = report;
    const before = this.#last.get(host.name);
    if (host.state === 'online') this.#off.delete(host.name);
    if (host.state === 'online' || !before) return report;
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

  #withPower(report: HostReport): HostReport {
    if (!this.#off.has(report.host.name)) return report;
    return {
      host: withoutAbsent({ ...report.host, state: 'offline', unreachableBecause: undefined }),
      vms: report.vms.map((vm) => ({
        ...afterPowerLoss(vm),
        ...(report.autostart?.includes(vm.name) && {
          frozen: `it would autostart when ${report.host.name} is powered on`,
        }),
      })),
    };
  }
}

export function afterPowerLoss(vm: Vm): Vm {
  if (vm.state !== 'running') return vm;
  const { host: _host, paused: _paused, migratingTo: _migratingTo, ...rest } = vm;
  return { ...rest, state: 'waiting', cpu: vm.vcpus, stoppedBy: 'crash' };
}

function settle(claims: readonly Claim[]): Vm {
  const weight = ({ vm, by }: Claim): number => RANK[vm.state] * 2 + Number(by.state === 'online');
  const [{ vm, by }, ...others] = claims.toSorted((a, b) => weight(b) - weight(a));
  const twin = others.find((other) => other.vm.state === 'running');
  // As a migration's destination, the second host goes on holding the VM's room.
  if (twin) return { ...vm, frozen: `it runs on both ${by.name} and ${twin.by.name}`, migratingTo: twin.by.name };
  const silent = claims.find((claim) => claim.by.state === 'unreachable');
  const frozen =
    vm.frozen ?? others.find((other) => other.vm.frozen)?.vm.frozen ?? (silent && `${silent.by.name} is unreachable`);
  return frozen === undefined ? vm : { ...vm, frozen };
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
