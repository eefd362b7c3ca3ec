import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { backends } from '../../drivers/index.ts';
import { append } from '../core/collections.ts';
import { linksOf } from '../formats/cluster-file/network.ts';
import { sectionsOf } from '../formats/cluster-file/read.ts';
import { parseWithRules } from '../formats/custom-rules.ts';
import { inFile, located } from '../formats/data-file.ts';
import { MIB, readSource } from '../formats/source.ts';
import { withMatrices } from '../formats/traffic-matrix.ts';
import { validate } from '../formats/validate.ts';
import { Fault, shown } from '../rules/input/fault.ts';
import { Directory } from '../rules/compiler/names.ts';
import { type BuiltInName, isBuiltIn, loadDefinition, SECTION_OF, settingsFor } from './driver.ts';
import { type Config, configSchema } from './schema.ts';

/** The built-in back ends that know each of a host's own keys. */
const DRIVERS_OF_KEY = new Map<string, string[]>();
for (const { name, hostSettings } of Object.values(backends))
  for (const key of Object.keys(hostSettings.shape)) append(DRIVERS_OF_KEY, key, name);

const ONLY_PLUGINS = 'only a driver that is loaded from a file or a package uses this';

/** Every failure is an InputError that names the place and the cause. */
export async function readConfig(path: string): Promise<Config> {
  const source = await readSource(path, 16 * MIB);
  const data = await parseWithRules(source);
  const config = inFile(source, () => configOf(withMatrices(sectionsOf(data), source), dirname(path)));
  try {
    if (config.driver !== undefined) settingsFor(await loadDefinition(config.driver, config.directory), config);
  } catch (error) {
    throw located(source, error);
  }
  return config;
}

/** Files on this machine that `data` names are relative to `directory`. */
export function configOf(data: unknown, directory = '.'): Config {
  const config = { ...validate(configSchema, data), directory: resolve(directory) };
  const driver = driverOf(config);
  checkHosts(config, driver);
  new Directory('VM', 'vms', config.vms);
  new Directory('job', 'jobs', config.jobs);

  const local = (path: string): string => resolve(directory, path.replace(/^~(?=\/)/, homedir()));
  if (config.ssh?.configFile) config.ssh.configFile = local(config.ssh.configFile);
  const ganglia = config.metrics?.ganglia;
  if (ganglia && !/:\d+$/.test(ganglia.source)) ganglia.source = local(ganglia.source);
  for (const { power } of config.hosts)
    if (power?.ipmi?.passwordFile) power.ipmi.passwordFile = local(power.ipmi.passwordFile);
  return { ...config, driver };
}

function driverOf(config: Config): string | undefined {
  const configured = (Object.keys(SECTION_OF) as BuiltInName[]).filter((name) => config[SECTION_OF[name]]);
  const driver = config.driver ?? (config.hosts.some(({ uri }) => uri) ? 'libvirt' : configured.at(0));
  const other = configured.find((name) => name !== driver);
  if (other)
    throw new Fault([SECTION_OF[other]], `this section is for the ${other} driver, and the cluster's is ${driver}`);
  if (config.settings && (!driver || isBuiltIn(driver))) throw new Fault(['settings'], ONLY_PLUGINS);
  if (driver === 'ssh' && !config.commands) throw new Fault(['driver'], 'the ssh driver needs a "commands" section');
  if (!driver && !config.metrics) {
    throw new Fault(
      [],
      'nothing says how to reach the cluster: give each host a libvirt "uri", or add "driver: xen", "commands" or "metrics"',
    );
  }
  return driver;
}

function checkHosts({ hosts, network, libvirt, xen }: Config, driver?: string): void {
  const directory = new Directory('host', 'hosts', hosts);
  if (driver && hosts.length === 0) throw new Fault([], '"hosts" is missing');
  const isPlugin = driver !== undefined && !isBuiltIn(driver);
  const advice = isPlugin ? '. The keys of any other go under "settings"' : '';
  const routes = new Map<string, string>();
  hosts.forEach((host, at) => {
    for (const [key, drivers] of DRIVERS_OF_KEY) {
      if (key in host && !drivers.includes(driver!))
        throw new Fault(['hosts', at, key], `only the ${drivers.join(' or ')} driver uses this${advice}`);
    }
    if (host.settings && !isPlugin) throw new Fault(['hosts', at, 'settings'], ONLY_PLUGINS);
    if (driver === 'libvirt' && !host.uri) throw new Fault(['hosts', at], '"uri" is missing');
    if (host.local && host.destination) throw new Fault(['hosts', at, 'local'], 'a local host has no destination');
    // The ssh driver's commands may well run on one machine for all hosts.
    const route = driver === 'ssh' ? host.name : (host.uri ?? (host.local ? '' : (host.destination ?? host.name)));
    if (routes.has(route)) throw new Fault(['hosts', at], `this is the same machine as ${shown(routes.get(route))}`);
    routes.set(route, host.name);
  });
  const storage = libvirt ?? xen;
  storage?.sharedStorage?.forEach((shared, at) =>
    shared.hosts?.forEach((name, index) => directory.indexOf(name, driver!, 'sharedStorage', at, 'hosts', index)),
  );
  if (network && driver)
    linksOf(
      network,
      hosts.map((host) => ({ state: 'online', cpu: 0, ...host, memoryMiB: 0 })),
    );
}
