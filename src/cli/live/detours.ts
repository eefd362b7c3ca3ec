import type { ActionResult } from '../../controller/execution.ts';
import type { Cluster } from '../../core/cluster.ts';
import type { Rule } from '../../rules/catalogue.ts';

const TRIES_PER_VM = 3;

/** What has failed during one command. Its later plans go around it, and never try the same thing again. */
export class Detours {
  readonly #pairs: { vm: string; host: string }[] = [];
  readonly #givenUp = new Map<string, string>();
  readonly #powerless = new Set<string>();

  get any(): boolean {
    return this.#pairs.length + this.#givenUp.size + this.#powerless.size > 0;
  }

  record({ action, status, message }: ActionResult): void {
    if (status !== 'failed') return;
    if (!('vm' in action)) return void this.#powerless.add(action.host);
    const isArrival = action.kind !== 'stop' && action.kind !== 'suspend';
    if (isArrival) this.#pairs.push({ vm: action.vm, host: action.to });
    // Each further try would shut the guest down once more.
    const rebooted = action.kind === 'migrate' && action.method === 'restart';
    if (!isArrival || rebooted || this.#pairs.filter(({ vm }) => vm === action.vm).length >= TRIES_PER_VM) {
      this.#givenUp.set(action.vm, `its ${action.kind} failed: ${message}`);
    }
  }

  applyTo(cluster: Cluster): { cluster: Cluster; bans: Rule[] } {
    const hostOf = new Map(cluster.vms.filter(({ state }) => state === 'running').map((vm) => [vm.name, vm.host]));
    const bans = this.#pairs
      .filter(({ vm, host }) => hostOf.get(vm) !== host)
      .map(({ vm, host }) => ({ ban: { vms: [vm], hosts: [host] } }));
    const hosts = cluster.hosts.map((host) =>
      this.#powerless.has(host.name) ? { ...host, powerControl: false } : host,
    );
    const vms = cluster.vms.map((vm) =>
      this.#givenUp.has(vm.name) ? { ...vm, frozen: this.#givenUp.get(vm.name) } : vm,
    );
    return { cluster: { ...cluster, hosts, vms }, bans };
  }
}
