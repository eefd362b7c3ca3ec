import { withPowerHooks } from '../../drivers/hooks/index.ts';
import { withOwners } from '../../drivers/hooks/owners.ts';
import { metricsBackend } from '../../drivers/metrics/monitor.ts';
import { withMetrics } from '../../drivers/metrics/pairing.ts';
import type { MetricsSource } from '../../drivers/metrics/source.ts';
import { withoutAbsent } from '../../drivers/shared/capacity.ts';
import { extend } from '../../drivers/shared/extend.ts';
import type { Backend } from '../plugin/backend/backend.ts';
import type { Config } from './schema.ts';
import { withSettings } from './settings.ts';

/**
 * The driver, the metrics source, the power hooks and the settings of a configuration, as one back end.
 * It connects to nothing yet. The rules are not part of it: they are `config.rules`.
 */
export async function openBackend(config: Config): Promise<Backend> {
  const { hosts, reserve, ssh } = config;
  const source = await metricsSource(config);
  let backend = await driverBackend(config);
  if (!backend) backend = metricsBackend(source!, { hosts, reserve });
  else if (source) {
    const hostNames = Object.fromEntries(hosts.map(({ name, metricsName }) => [name, metricsName ?? name]));
    backend = withMetrics(backend, source, { hostNames });
  }
  // Also without any hook, so that no plan counts on powering a host on or off.
  const hooks = hosts.map(({ name, power = {} }) => ({ name, ...config.power, ...withoutAbsent(power) }));
  const powered = withOwners(config.driver ? withPowerHooks(backend, { hosts: hooks, ssh }) : backend, hosts, ssh);
  return extend(powered, {
    monitor: { observe: async (signal) => withSettings(await powered.monitor.observe(signal), config) },
  });
}

async function metricsSource({ metrics }: Config): Promise<MetricsSource | undefined> {
  if (metrics?.ganglia) return (await import('../../drivers/ganglia/index.ts')).gangliaSource(metrics.ganglia);
  return (
    metrics?.prometheus && (await import('../../drivers/prometheus/index.ts')).prometheusSource(metrics.prometheus)
  );
}

async function driverBackend(config: Config): Promise<Backend | undefined> {
  const { hosts, reserve, ssh } = config;
  const methods = Object.fromEntries(
    config.vms.flatMap(({ name, migrationMethod }) => (migrationMethod ? [[name, migrationMethod]] : [])),
  );
  switch (config.driver) {
    case 'libvirt': {
      const { createLibvirtBackend } = await import('../../drivers/libvirt/index.ts');
      const own = config.libvirt?.vms;
      const chosen = Object.entries(methods).map(
        ([name, migrationMethod]) => [name, { ...own?.[name], migrationMethod }] as const,
      );
      return createLibvirtBackend({
        ...config.libvirt,
        vms: { ...own, ...Object.fromEntries(chosen) },
        reserve,
        hosts: hosts.map((host) => ({ ...host, uri: host.uri! })),
      });
    }
    case 'xen':
      return (await import('../../drivers/xen/index.ts')).xenBackend({ ...config.xen, hosts, reserve, ssh });
    case 'ssh':
      return (await import('../../drivers/ssh/index.ts')).sshBackend({
        ...config.commands!,
        migrationMethods: methods,
        hosts,
        reserve,
        ssh,
      });
    case undefined:
      return undefined;
  }
}
