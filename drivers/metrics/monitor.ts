import {
  type Backend,
  Census,
  type Cluster,
  cpuDemand,
  describeHost,
  findingsOf,
  type HostReport,
  type HostSettings,
  InputError,
  type Monitor,
  type Reserve,
  rootMessage,
  type Vm,
  withoutAbsent,
} from '../../src/plugin/backend/index.ts';
import type { HostReading, MetricsSource, VmReading } from './source.ts';

export interface MetricsOptions {
  /** Hosts that must be there, by the source's names for them, and settings for them. Others are found as they report. */
  readonly hosts?: readonly HostSettings[];
  readonly reserve?: Reserve;
}

export const METRICS_FIX = 'Check that the monitoring agent runs on the host, and that its data reaches the collector.';

/** The cluster as a monitoring system alone shows it. `observe` throws only while no host at all is known. */
export function metricsMonitor(source: MetricsSource, options: MetricsOptions = {}): Monitor {
  const census = new Census();
  const expected = new Map(options.hosts?.map((host) => [host.name, host]));
  return {
    async observe(signal?: AbortSignal): Promise<Cluster> {
      const reading = await source.read(signal);
      const whyMissing = reading.ok ? `${source.name} does not list it` : `${source.name}: ${reading.message}`;
      const found = new Map(reading.ok ? reading.hosts.map((host) => [host.name, host]) : []);
      for (const name of expected.keys()) if (!found.has(name)) found.set(name, { name, problem: whyMissing, vms: [] });
      if (found.size === 0 && !census.knowsHosts) {
        if (reading.ok) throw new InputError(`${source.name} lists no hypervisor.`);
        throw reading.badInput ? new InputError(whyMissing) : new Error(whyMissing);
      }
      const reports = [...found.values()].map((host) =>
        report(host, { name: host.name, reserve: options.reserve, ...expected.get(host.name) }),
      );
      return census.take(reports, whyMissing);
    },
  };
}

/** A back end that can be looked at and planned for, and that refuses every operation. */
export function metricsBackend(source: MetricsSource, options: MetricsOptions = {}): Backend {
  const monitor = metricsMonitor(source, options);
  const message = `${source.name} only shows the cluster. Pair it with a libvirt, Xen or SSH driver to act on it.`;
  return {
    monitor,
    driver: { execute: async () => ({ ok: false, message, permanent: true }) },
    diagnose: (signal) =>
      monitor.observe(signal).then(
        (cluster) => findingsOf(cluster, 'metrics', METRICS_FIX),
        (error: unknown) => [{ severity: 'error', check: 'metrics', message: rootMessage(error), fix: METRICS_FIX }],
      ),
    // Metrics show no saved images or definitions, so they cannot vouch for a reboot.
    contents: async () => undefined,
    close: async () => {},
  };
}

function report(reading: HostReading, settings: HostSettings): HostReport {
  const problem = reading.problem ?? reading.incomplete ?? gapIn(reading, settings);
  return { host: describeHost(settings, reading, problem), vms: reading.vms.map((vm) => describeVm(vm, reading.name)) };
}

/** Without these figures, the room that is left on the host would be a guess. */
function gapIn(reading: HostReading, settings: HostSettings): string | undefined {
  if (!(settings.cpu ?? settings.cores ?? reading.cores)) return 'its number of cores is not reported';
  if (!(settings.memoryMiB ?? reading.memoryMiB)) return 'its memory is not reported';
  const unsized = reading.vms.filter((vm) => vm.state === 'running' && !isSized(vm)).map((vm) => vm.name);
  return unsized.length ? `the size of ${unsized.join(', ')} is not reported` : undefined;
}

function isSized(vm: VmReading): boolean {
  return Boolean(vm.vcpus && vm.memoryMiB);
}

function describeVm(vm: VmReading, host: string): Vm {
  const vcpus = vm.vcpus || 1;
  return withoutAbsent({
    name: vm.name,
    state: vm.state,
    host,
    vcpus,
    cpu: cpuDemand(vm.cpu, vcpus, vm.paused),
    memoryMiB: Math.ceil(vm.memoryMiB || 1),
    paused: vm.paused || undefined,
    frozen: isSized(vm) ? undefined : 'its size is not reported',
  });
}
