import {
  type Backend,
  type Cluster,
  cpuDemand,
  extend,
  findingsOf,
  type Host,
  type Vm,
} from '../../src/plugin/backend/index.ts';
import { METRICS_FIX } from './monitor.ts';
import type { HostReading, MetricsSource, Reading } from './source.ts';

export interface PairingOptions {
  /** The source's name for each host that it knows by another. A short name also matches the one full name that it begins. */
  readonly hostNames?: Readonly<Record<string, string>>;
}

/**
 * The driver says what exists and where it is, and the source says how busy it is.
 * A host that the source has no fresh data on is unreachable. A VM that it has none on keeps the driver's figure.
 */
export function withMetrics(backend: Backend, source: MetricsSource, options: PairingOptions = {}): Backend {
  const aliases = new Map(Object.entries(options.hostNames ?? {}));

  function pair(cluster: Cluster, reading: Reading): Cluster {
    const find = finder(reading.ok ? reading.hosts : []);
    const demands = new Map<string | undefined, Map<string, number | undefined>>();
    const blind = new Set<string | undefined>();
    const hosts = cluster.hosts.map((host): Host => {
      const name = aliases.get(host.name) ?? host.name;
      const found = find(name);
      // A source that cannot be read says nothing about the host, so it cannot confirm its death either.
      const mayLive = !reading.ok || (found !== undefined && found.problem === undefined);
      if (host.state !== 'online') return host.state === 'unreachable' && mayLive ? { ...host, showsLife: true } : host;
      if (found && found.problem === undefined) {
        demands.set(host.name, new Map(found.vms.map((vm) => [vm.name, vm.cpu])));
        return host;
      }
      blind.add(host.name);
      const why = reading.ok ? (found?.problem ?? `no host is named ${name}`) : reading.message;
      return { ...host, state: 'unreachable', showsLife: true, unreachableBecause: `${source.name}: ${why}` };
    });
    const vms = cluster.vms.map((vm): Vm => {
      if (blind.has(vm.host)) return { ...vm, frozen: vm.frozen ?? `${vm.host} has no fresh metrics` };
      const measured = vm.state === 'running' ? demands.get(vm.host)?.get(vm.name) : undefined;
      return measured === undefined ? vm : { ...vm, cpu: cpuDemand(measured, vm.vcpus) };
    });
    return { ...cluster, hosts, vms };
  }

  const readBoth = (signal?: AbortSignal): Promise<[Cluster, Reading]> =>
    Promise.all([backend.monitor.observe(signal), source.read(signal)]);

  return extend(backend, {
    monitor: { observe: async (signal) => pair(...(await readBoth(signal))) },
    async diagnose(signal) {
      const [own, [cluster, reading]] = await Promise.all([backend.diagnose(signal), readBoth(signal)]);
      const answering = { hosts: cluster.hosts.filter((host) => host.state === 'online'), vms: [] };
      const fix = `${METRICS_FIX} If the source knows the host by another name, give that name.`;
      return [...own, ...findingsOf(pair(answering, reading), 'metrics', fix)];
    },
  });
}

function finder(hosts: readonly HostReading[]): (name: string) => HostReading | undefined {
  const exact = new Map(hosts.map((host) => [host.name, host]));
  const short = new Map<string, HostReading | undefined>();
  for (const host of hosts) {
    const [name] = host.name.split('.');
    short.set(name, short.has(name) ? undefined : host);
  }
  return (name) => exact.get(name) ?? short.get(name);
}
