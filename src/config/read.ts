import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { linksOf } from '../formats/cluster-file/network.ts';
import { sectionsOf } from '../formats/cluster-file/read.ts';
import { inFile, parseData } from '../formats/data-file.ts';
import { MIB, readSource } from '../formats/source.ts';
import { withMatrices } from '../formats/traffic-matrix.ts';
import { validate } from '../formats/validate.ts';
import { Fault, shown } from '../rules/fault.ts';
import { Directory } from '../rules/names.ts';
import { type Config, configSchema } from './schema.ts';

const SECTION_OF = { libvirt: 'libvirt', xen: 'xen', ssh: 'commands' } as const;
const DRIVERS_OF_KEY = {
  uri: ['libvirt'],
  destination: ['xen', 'ssh'],
  local: ['xen', 'ssh'],
  imageDirectory: ['libvirt', 'xen'],
} as const;

type DriverName = keyof typeof SECTION_OF;

/** Every failure is an InputError that names the place and the cause. */
export async function readConfig(path: string): Promise<Config> {
  const source = await readSource(path, 16 * MIB);
  return inFile(source, () => configOf(withMatrices(sectionsOf(parseData(source)), source), dirname(path)));
}

/** Files on this machine that `data` names are relative to `directory`. */
export function configOf(data: unknown, directory = '.'): Config {
  const config = validate(configSchema, data);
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

function driverOf(config: Config): DriverName | undefined {
  const configured = (Object.keys(SECTION_OF) as DriverName[]).filter((name) => config[SECTION_OF[name]]);
  const driver = config.driver ?? (config.hosts.some(({ uri }) => uri) ? 'libvirt' : configured.at(0));
  const other = configured.find((name) => name !== driver);
  if (other)
    throw new Fault([SECTION_OF[other]], `this section is for the ${other} driver, and the cluster's is ${driver}`);
  if (driver === 'ssh' && !config.commands) throw new Fault(['driver'], 'the ssh driver needs a "commands" section');
  if (!driver && !config.metrics) {
    throw new Fault(
      [],
      'nothing says how to reach the cluster: give each host a libvirt "uri", or add "driver: xen", "commands" or "metrics"',
    );
  }
  return driver;
}

function checkHosts({ hosts, network, libvirt, xen }: Config, driver?: DriverName): void {
  const directory = new Directory('host', 'hosts', hosts);
  if (driver && hosts.length === 0) throw new Fault([], '"hosts" is missing');
  const routes = new Map<string, string>();
  hosts.forEach((host, at) => {
    for (const [key, drivers] of Object.entries<readonly string[]>(DRIVERS_OF_KEY)) {
      if (key in host && !drivers.includes(driver!))
        throw new Fault(['hosts', at, key], `only the ${drivers.join(' or ')} driver uses this`);
    }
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
