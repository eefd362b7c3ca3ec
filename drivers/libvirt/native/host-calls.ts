import { OWN_ADDRESS, OWN_POOL } from '../constants.ts';
import { all, element, formatXml, one, parseXml, textOf, type Element } from '../documents/xml.ts';
import { orElse } from '../errors.ts';
import * as c from './bindings.ts';
import type { Link } from './link.ts';

export interface HostFacts {
  readonly hostname: string;
  readonly uuid: string;
  readonly cores: number;
  readonly memoryMiB: number;
  readonly cpuFeatures: readonly string[];
  /** The numbers of its online CPUs and its NUMA nodes. */
  readonly cpuIds: readonly number[];
  readonly nodeIds: readonly number[];
  /** How many it has set aside of each size, the smallest first. */
  readonly hugePages: readonly { readonly pageKiB: number; readonly count: number }[];
  /** The machine types of its emulators, such as `pc-q35-7.2`. */
  readonly machines: readonly string[];
  /** Pairs such as `kvm/x86_64` that the host can run. */
  readonly guestTypes: readonly string[];
  /** Undefined where the daemon cannot list them. */
  readonly networks?: readonly string[];
  readonly interfaces?: readonly string[];
  /** `remote` names the network file system or volume group behind a pool that other hosts can mount too. */
  readonly pools: readonly { readonly name: string; readonly path?: string; readonly remote?: string }[];
}

const LIST_ACTIVE_OBJECTS = 1 << 1;
const EXPAND_FEATURES = 1;

/** Every feature of a `<cpu>`, those that its model implies included. */
export async function cpuFeatures(link: Link, cpuXml: string, arch: string): Promise<string[]> {
  const cpu = parseXml(cpuXml);
  // Only the model is expanded, because libvirt refuses most of what else a guest's CPU may have.
  const model = formatXml(
    element('cpu', {}, element('arch', {}, arch), element('model', {}, textOf(one(cpu, 'model')) ?? '')),
  );
  const expanded = await orElse(
    link.text('virConnectBaselineCPU', link.connection, [model], 1, EXPAND_FEATURES),
    model,
  );
  const [stated, implied] = [cpu, parseXml(expanded)].map((each) =>
    all(each, 'feature').map((node) => node.attributes),
  );
  const off = new Set(stated.filter(({ policy }) => policy && policy !== 'require').map(({ name }) => name));
  return [...new Set([...stated, ...implied].map(({ name }) => name))].filter((name) => !off.has(name));
}

function describePool(pool: Element): HostFacts['pools'][number] {
  const attribute = (path: string, name: string) => one(pool, path)?.attributes[name];
  const server = attribute('source/host', 'name');
  const exported =
    attribute('source/dir', 'path') ?? attribute('source/device', 'path') ?? textOf(one(pool, 'source/name'));
  const isRemote = server !== undefined && !OWN_ADDRESS.test(server);
  return {
    name: textOf(one(pool, 'name'))!,
    path: textOf(one(pool, 'target/path')),
    remote: isRemote ? `${server}:${exported}` : undefined,
  };
}

function describeTopology(capabilities: Element): Pick<HostFacts, 'cpuIds' | 'nodeIds' | 'hugePages' | 'machines'> {
  const cells = 'host/topology/cells/cell';
  const ids = (path: string) => all(capabilities, path).map(({ attributes }) => Number(attributes.id));
  const counts = new Map<number, number>();
  for (const pages of all(capabilities, `${cells}/pages`)) {
    const pageKiB = Number(pages.attributes.size);
    counts.set(pageKiB, (counts.get(pageKiB) ?? 0) + Number(textOf(pages)));
  }
  const [_ordinary, ...huge] = [...counts].sort(([a], [b]) => a - b);
  const machines = ['guest/arch/machine', 'guest/arch/domain/machine'].flatMap((path) => all(capabilities, path));
  return {
    cpuIds: ids(`${cells}/cpus/cpu`),
    nodeIds: ids(cells),
    hugePages: huge.map(([pageKiB, count]) => ({ pageKiB, count })),
    machines: [...new Set(machines.map((machine) => textOf(machine)!))].sort(),
  };
}

export function hostname(link: Link): Promise<string> {
  return link.text('virConnectGetHostname', link.connection);
}

export async function hostFacts(link: Link): Promise<HostFacts> {
  const { connection } = link;
  const info = Buffer.alloc(128);
  await link.call('virNodeGetInfo', connection, info);
  const { cpus, memoryKiB } = c.readNodeInfo(info);
  const capabilities = parseXml(await link.text('virConnectGetCapabilities', connection));

  // The hypervisor also offers features that the processor lacks, and lists them in its model of the host.
  const offered = await orElse(
    link.text('virConnectGetDomainCapabilities', connection, null, null, null, null, 0),
    '<none/>',
  );
  const model = all(parseXml(offered), 'cpu/mode').find(({ attributes }) => attributes.name === 'host-model');
  const arch = textOf(one(capabilities, 'host/cpu/arch')) ?? '';
  const features = new Set<string>();
  for (const cpu of [one(capabilities, 'host/cpu'), model && element('cpu', {}, ...model.children)]) {
    if (cpu) for (const name of await cpuFeatures(link, formatXml(cpu), arch)) features.add(name);
  }

  const pools = [];
  for (const pool of await orElse(
    link.list('virStoragePoolFree', 'virConnectListAllStoragePools', LIST_ACTIVE_OBJECTS),
    [],
  )) {
    if ((c.local.virStoragePoolGetName(pool) as string).match(OWN_POOL)) continue;
    const xml = await orElse(link.text('virStoragePoolGetXMLDesc', pool, 0), undefined);
    if (xml) pools.push(describePool(parseXml(xml)));
  }
  const networks = await orElse(
    link.list('virNetworkFree', 'virConnectListAllNetworks', LIST_ACTIVE_OBJECTS),
    undefined,
  );
  const interfaces = await orElse(link.list('virInterfaceFree', 'virConnectListAllInterfaces', 0), undefined);
  return {
    hostname: await hostname(link),
    uuid: textOf(one(capabilities, 'host/uuid')) ?? '',
    cores: cpus,
    memoryMiB: Math.floor(memoryKiB / 1024),
    cpuFeatures: [...features].sort(),
    ...describeTopology(capabilities),
    guestTypes: all(capabilities, 'guest/arch').flatMap((guest) =>
      all(guest, 'domain').map((domain) => `${domain.attributes.type}/${guest.attributes.name}`),
    ),
    networks: networks?.map((network) => c.local.virNetworkGetName(network) as string).sort(),
    interfaces: interfaces?.map((device) => c.local.virInterfaceGetName(device) as string).sort(),
    pools: pools.sort((a, b) => (a.name < b.name ? -1 : 1)),
  };
}
