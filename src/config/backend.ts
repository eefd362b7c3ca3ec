import { withPowerHooks } from '../../drivers/hooks/index.ts';
import { withOwners } from '../../drivers/hooks/owners.ts';
import { metricsBackend } from '../../drivers/metrics/monitor.ts';
import { withMetrics } from '../../drivers/metrics/pairing.ts';
import type { MetricsSource } from '../../drivers/metrics/source.ts';
import { withoutAbsent } from '../plugin/backend/capacity.ts';
import { extend } from '../plugin/backend/extend.ts';
import type { Backend } from '../plugin/backend/backend.ts';
import { openDriver } from './driver.ts';
import type { Config } from './schema.ts';
import { withChosenMethods, withSettings } from './settings.ts';

/**
 * The driver, the metrics source, the power hooks and the settings of a configuration, as one back end.
 * It connects to nothing yet. The rules are not part of it: they are `config.rules`.
 */
export async function openBackend(config: Config): Promise<Backend> {
  const { driver, hosts, reserve, ssh } = config;
  const source = await metricsSource(config);
  let backend = driver === undefined ? undefined : await openDriver({ ...config, driver });
  if (!backend) backend = metricsBackend(source!, { hosts, reserve });
  else if (source) {
    const hostNames = Object.fromEntries(hosts.map(({ name, metricsName }) => [name, metricsName ?? name]));
    backend = withMetrics(backend, source, { hostNames });
  }
  // Also without any hook, so that no plan counts on powering a host on or off.
  const hooks = hosts.map(({ name, power = {} }) => ({ name, ...config.power, ...withoutAbsent(power) }));
  const powered = withOwners(driver ? withPowerHooks(backend, { hosts: hooks, ssh }) : backend, hosts, ssh);
  let { vms } = config;
  return extend(powered, {
    monitor: { observe: async (signal) => withSettings(await powered.monitor.observe(signal), { ...config, vms }) },
    chooseMigrationMethods(chosen) {
      vms = withChosenMethods(config.vms, chosen);
      powered.chooseMigrationMethods?.(chosen);
    },
  });
}

async function metricsSource({ metrics }: Config): Promise<MetricsSource | undefined> {
  if (metrics?.ganglia) return (await import('../../drivers/ganglia/index.ts')).gangliaSource(metrics.ganglia);
  return (
    metrics?.prometheus && (await import('../../drivers/prometheus/index.ts')).prometheusSource(metrics.prometheus)
  );
}
