import { ERROR, OWN_ADDRESS, OWN_POOL, SHUT_OFF, STATE } from '../constants.ts';
import { attempt, hasCode, orElse } from '../errors.ts';
import { all, element, formatXml, one, parseXml, textOf, type Element } from '../documents/xml.ts';
import * as c from './bindings.ts';
import { uuidOf, type Pointer } from './bindings.ts';
import { listen, type Ending } from './events.ts';
import { activityOf, type Activity } from './job-calls.ts';
import type { Link } from './link.ts';

export interface HostFacts {
  readonly hostname: string;
  readonly uuid: string;
  readonly cores: number;
  readonly memoryMiB: number;
  readonly cpuFeatures: readonly string[];
  /** Pairs such as `kvm/x86_64` that the host can run. */
  readonly guestTypes: readonly string[];
  /** Undefined where the daemon cannot list them. */
  readonly networks?: readonly string[];
  readonly interfaces?: readonly string[];
  /** `remote` names the network file system or volume group behind a pool that other hosts can mount too. */
  readonly pools: readonly { readonly name: string; readonly path?: string; readonly remote?: string }[];
}

export interface RawDomain {
  readonly uuid: string;
  /** Differs each time the domain starts or arrives, and is -1 while it is shut off. */
  readonly id: number;
  readonly state: number;
  readonly reason: number;
  /** Who ended the last run of a domain that has shut down, if that was heard. */
  readonly endedBy?: Ending;
  readonly liveXml?: string;
  /** The persistent definition. A transient domain has none. */
  readonly storedXml?: string;
  readonly autostart: boolean;
  readonly managedSave: boolean;
  readonly snapshots: boolean;
  readonly activity?: Activity;
}

export interface CpuSample {
  readonly uuid: string;
  readonly id: number;
  /** Time that the vCPUs have run or have waited to run. */
  readonly demandNs: number;
  readonly atMs: number;
}

const LIST = {
  active: 1,
  persistent: 1 << 2,
  managedSave: 1 << 8,
  autostart: 1 << 10,
  snapshots: 1 << 12,
  checkpoints: 1 << 14,
};
const LIST_ACTIVE_OBJECTS = 1 << 1;
const XML = { secure: 1, inactive: 2 };
const STATS = { cpu: 1 << 1, vcpu: 1 << 3, noWait: 1 << 29 };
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
    guestTypes: all(capabilities, 'guest/arch').flatMap((guest) =>
      all(guest, 'domain').map((domain) => `${domain.attributes.type}/${guest.attributes.name}`),
    ),
    networks: networks?.map((network) => c.local.virNetworkGetName(network) as string).sort(),
    interfaces: interfaces?.map((device) => c.local.virInterfaceGetName(device) as string).sort(),
    pools: pools.sort((a, b) => (a.name < b.name ? -1 : 1)),
  };
}

async function xmlOf(link: Link, domain: Pointer, flags: number): Promise<string> {
  // A definition that moves must keep its console password, which a read-only connection may not see.
  const xml = await attempt(link.text('virDomainGetXMLDesc', domain, flags | XML.secure));
  if (hasCode(xml, ERROR.denied)) return link.text('virDomainGetXMLDesc', domain, flags);
  if (xml instanceof Error) throw xml;
  return xml;
}

/** Every domain, or those that have the given name or UUID. */
export async function domains(link: Link, only?: { name?: string; uuid?: string }): Promise<RawDomain[]> {
  const listener = await listen(link);
  const list = (flags: number) => link.list('virDomainFree', 'virConnectListAllDomains', flags);
  const wanted = (await list(0)).filter(
    (domain) => !only || uuidOf(domain) === only.uuid || c.local.virDomainGetName(domain) === only.name,
  );
  if (wanted.length === 0) return [];
  const having = async (flags: number) => new Set((await list(flags)).map(uuidOf));
  const persistent = await having(LIST.persistent);
  const autostart = await having(LIST.autostart);
  const managedSave = await having(LIST.managedSave);
  const snapshots = await having(LIST.snapshots);
  const checkpoints = await orElse(having(LIST.checkpoints), new Set());

  async function read(domain: Pointer): Promise<RawDomain> {
    const uuid = uuidOf(domain);
    const [[state], [reason]] = await stateOf(link, domain);
    const active = state !== STATE.shutOff;
    if (active) listener.sawRunning(uuid);
    return {
      uuid,
      id: c.local.virDomainGetID(domain) as number,
      state,
      reason,
      endedBy: !active && reason === SHUT_OFF.shutdown ? await listener.endingOf(uuid) : undefined,
      activity: active ? await activityOf(link, domain, state, reason) : undefined,
      liveXml: active ? await xmlOf(link, domain, 0) : undefined,
      storedXml: persistent.has(uuid) ? await xmlOf(link, domain, XML.inactive) : undefined,
      autostart: autostart.has(uuid),
      managedSave: managedSave.has(uuid),
      snapshots: snapshots.has(uuid) || checkpoints.has(uuid),
    };
  }

  const found = [];
  for (const domain of wanted) {
    let result = await attempt(read(domain));
    // A job that ended between the two questions would otherwise look like a VM at rest in its former state.
    if (!(result instanceof Error) && result.liveXml && !result.activity) {
      const after = await orElse(stateOf(link, domain), [[-1]]);
      if (after[0][0] !== result.state) result = await attempt(read(domain));
    }
    if (hasCode(result, ERROR.noDomain)) continue;
    if (result instanceof Error) throw result;
    if (result.liveXml ?? result.storedXml) found.push(result);
  }
  return found;
}

async function stateOf(link: Link, domain: Pointer): Promise<number[][]> {
  const [state, reason] = [[0], [0]];
  await link.call('virDomainGetState', domain, state, reason, 0);
  return [state, reason];
}

/** Domains whose hypervisor reports no CPU time are left out. */
export async function cpuSamples(link: Link): Promise<CpuSample[]> {
  const array: [Pointer | null] = [null];
  const ask = (flags: number) =>
    link.call('virConnectGetAllDomainStats', link.connection, STATS.cpu | STATS.vcpu, array, flags);
  const count = await orElse(ask(LIST.active | STATS.noWait), 0);
  const atMs = Number(process.hrtime.bigint()) / 1e6;
  link.defer(() => c.local.virDomainStatsRecordListFree(array[0]));
  return c.readPointers(array[0], count).flatMap((record) => {
    const { domain, parameters, count: length } = c.readStatsRecord(record);
    const stats = [...c.readNumbers(parameters, length)];
    const sum = (pattern: RegExp) =>
      stats.reduce((total, [name, value]) => total + (pattern.test(name) ? value : 0), 0);
    // The whole process's time includes the work of migrating, which is not the guest's demand.
    const ranNs = sum(/^vcpu\.\d+\.time$/) || sum(/^cpu\.time$/);
    const waitedNs = sum(/^vcpu\.\d+\.delay$/) || sum(/^vcpu\.\d+\.wait$/);
    const id = c.local.virDomainGetID(domain) as number;
    return ranNs ? [{ uuid: uuidOf(domain), id, demandNs: ranNs + waitedNs, atMs }] : [];
  });
}
