import { InputError } from '../../../core/input-error.ts';
import type { Backend } from '../../../plugin/backend/backend.ts';
import { openBackend } from '../../../config/backend.ts';
import { configOf, readConfig } from '../../../config/read.ts';
import type { Config } from '../../../config/schema.ts';
import type { SourceFlags } from './options.ts';

/** `NAME=` ends before any `:` or `/`, so the `=` of a URI's query is not taken for it. */
export function named(written: string): [name: string | undefined, route: string] {
  const [, name, route] = /^(?:([^=:/]+)=)?(.*)$/s.exec(written)!;
  return [name, route];
}

function hostNameIn(route: string): string {
  return /^(?:[\w+.-]+:\/\/)?(?:[^@/]*@)?(\[[^\]]*\]|[^:/?]*)/.exec(route)![1] || 'localhost';
}

/** The `hosts` of a configuration, from routes as the command line takes them. */
export function hostsOfRoutes(routes: readonly string[], isXen: boolean): { name: string }[] {
  const hosts = routes.map(named).map(([given, route]) => {
    if (isXen && route === 'local') return { name: given ?? 'localhost', local: true };
    return { name: given ?? hostNameIn(route), [isXen ? 'destination' : 'uri']: route };
  });
  const twice = hosts.find(({ name }, at) => hosts.findIndex((host) => host.name === name) < at);
  if (twice)
    throw new InputError(
      `Two hosts are named ${twice.name}. Name each one, as in NAME=${isXen ? 'DESTINATION' : 'URI'}.`,
    );
  return hosts;
}

async function configFromFlags({ config, libvirt = [], xen = [], ganglia, prometheus }: SourceFlags): Promise<Config> {
  const hasMetrics = ganglia !== undefined || prometheus !== undefined;
  const drivers = [config !== undefined, libvirt.length > 0, xen.length > 0].filter(Boolean).length;
  if (drivers > 1) throw new InputError('Give only one of --config, --libvirt and --xen.');
  if (drivers === 0 && !hasMetrics)
    throw new InputError('Say where the cluster is, with --config, --libvirt, --xen, --ganglia or --prometheus.');
  if (ganglia !== undefined && prometheus !== undefined)
    throw new InputError('Give only one of --ganglia and --prometheus.');
  const metrics = hasMetrics ? { ganglia, prometheus } : undefined;
  if (config !== undefined)
    return { ...(await readConfig(config)), ...(metrics && { metrics: configOf({ metrics }).metrics }) };

  const hosts = hostsOfRoutes([...libvirt, ...xen], xen.length > 0);
  return configOf({ hosts, metrics, driver: xen.length > 0 ? 'xen' : undefined });
}

/** Opens the cluster that the options name, and closes it afterwards. */
export async function withCluster(
  flags: SourceFlags & { 'probe-migration'?: boolean },
  work: (backend: Backend, config: Config) => Promise<void>,
): Promise<void> {
  const config = await configFromFlags(flags);
  if (flags['probe-migration']) config.libvirt = { ...config.libvirt, probeMigration: true };
  const backend = await openBackend(config);
  try {
    await work(backend, config);
  } finally {
    await backend.close();
  }
}
