// Puts a survey into the planner's terms.
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import {
  append,
  type Cluster,
  cpuDemand,
  DEFAULT_DURATIONS,
  describeHost,
  MEGABITS_PER_GIB,
  type Host,
  type Vm,
  withoutAbsent,
} from '../../../src/plugin/backend/index.ts';
import type { Disk } from '../documents/definition.ts';
import type { Copy, HostClient } from '../hosts/host.ts';
import type { Survey } from './inventory.ts';
import type { LibvirtStore } from '../options.ts';
import type { OwnedDisk } from './sharing.ts';
import type { Site } from '../site.ts';
import { Hardware } from './hardware.ts';
import { autostartOf, statusOf, stoppedBy, whyMemoryStays, type VmStatus } from './vm-status.ts';

/** The domain that `diagnose` migrates is no part of the cluster. */
export const PROBE_PREFIX = 'vmshift-probe-';

export interface Described extends VmStatus {
  readonly vm: Vm;
  readonly copies: readonly Copy[];
}

export interface Description {
  readonly survey: Survey;
  readonly cluster: Cluster;
  readonly vms: readonly Described[];
}

export function storeOf(site: Site, image: string): LibvirtStore | undefined {
  return site.options.stores?.find(({ directory }) => posix.resolve(directory) === posix.dirname(image));
}

/** The host whose view of the disks is the VM's. */
export function homeOf(site: Site, copy: Copy): HostClient {
  return site.inventory.hosts.get(copy.notes.sleep?.home ?? '') ?? copy.host;
}

/** Firmware variables travel with a VM's memory, so they matter only for a boot. */
export function disksOf(site: Site, copy: Copy, boots: boolean): (OwnedDisk & { disk: Disk })[] {
  // A file that vmshift made for the VM is followed wherever it is copied, so that all of it goes with the VM.
  const made = copy.notes.created?.files ?? [];
  return copy.disks
    .filter((disk) => disk.target !== 'nvram' || (boots && !copy.notes.unbooted))
    .map((disk) => ({
      owner: homeOf(site, copy),
      disk: made.includes(disk.path) ? { ...disk, replaceable: false } : disk,
    }));
}

export function localDisksOf(site: Site, copy: Copy, boots: boolean): Disk[] {
  return disksOf(site, copy, boots)
    .filter((owned) => site.sharing.hostsWith(owned).length === 1)
    .map(({ disk }) => disk);
}

function whatBlocksRestart(site: Site, copy: Copy): string | undefined {
  const [disk] = localDisksOf(site, copy, true);
  const local = disk && (disk.target === 'nvram' ? "its firmware's variables" : `a local disk, ${disk.path}`);
  return copy.boundBy ?? copy.hiddenState ?? local;
}

/** Storage is named by the hosts that reach it. */
function storageName(hosts: readonly string[], hostCount: number): string {
  if (hosts.length === 1) return `local:${hosts[0]}`;
  if (hosts.length === hostCount) return 'shared';
  const list = hosts.join('+');
  return `shared:${list.length <= 60 ? list : `${hosts.length}-hosts-${createHash('sha256').update(list).digest('hex').slice(0, 8)}`}`;
}

function listedNetworks({ facts }: HostClient): Record<string, string[] | undefined> {
  return {
    network: facts?.networks?.map((name) => `network:${name}`),
    bridge: facts?.interfaces?.map((name) => `bridge:${name}`),
  };
}

/** Undefined if the host cannot tell. */
function hasNetwork(host: HostClient, network: string): boolean | undefined {
  return listedNetworks(host)[network.slice(0, network.indexOf(':'))]?.includes(network);
}

/** How a running VM moves, or why it does not. */
function mobilityOf(site: Site, copy: Copy): Pick<Vm, 'migratable' | 'pinnedBy' | 'migrationMethod'> {
  const localDisks = localDisksOf(site, copy, false);
  const bound = copy.boundBy;
  const notLive = copy.pinnedBy ?? site.refusedMigrations.get(copy.uuid)?.(copy);
  const onDisk = localDisks[0] && `a local disk, ${localDisks[0].path}${copy.snapshots ? ', with snapshots' : ''}`;
  const obstacle = bound ?? notLive ?? onDisk;
  const chosen = site.chosenMethods.get(copy.name) ?? site.options.vms?.[copy.name]?.migrationMethod;
  const method = chosen ?? (obstacle && site.options.unmovable);
  if (method === 'restart' && whatBlocksRestart(site, copy) === undefined) return { migrationMethod: method };
  // This passes by itself, so it is no ground for the `unmovable` setting to restart a VM.
  const passing = whyMemoryStays(copy);
  if (passing && !bound) return { migratable: false, pinnedBy: passing };
  // A mirror holds only what the guest sees now, so it would lose snapshots.
  const copiable = onDisk && localDisks.every((disk) => disk.kind === 'file' && !(disk.writable && copy.snapshots));
  if (!bound && !notLive && method === 'copyStorage' && copiable) return { migrationMethod: method };
  return obstacle ? { migratable: false, pinnedBy: obstacle } : {};
}

const bootsToMove = (vm: Pick<Vm, 'state' | 'migrationMethod'>): boolean =>
  vm.state === 'waiting' || vm.migrationMethod === 'restart';

/** A paused VM that was never measured demands nothing, unless vmshift paused it and is about to let it run. */
function demandOf(site: Site, { main, state }: VmStatus): number {
  if (state === 'waiting') return main.vcpus;
  return cpuDemand(site.demand.coresOf(main.uuid) ?? (main.paused && !main.pauseMarked ? 0 : undefined), main.vcpus);
}

function describeVm(
  site: Site,
  { main, state, frozen, alsoOn }: VmStatus,
  copies: readonly Copy[],
  storages: Map<string, readonly string[]>,
): Vm {
  const settings = site.options.vms?.[main.name];
  const mobility = state === 'running' ? mobilityOf(site, main) : {};
  const boots = bootsToMove({ state, ...mobility });
  const reaches = disksOf(site, main, boots)
    .flatMap((owned) => [site.sharing.hostsWith(owned), site.sharing.hostsWithPool(owned)])
    .filter((hosts) => hosts !== undefined);
  if (main.boundBy || (boots && main.hiddenState)) reaches.push([homeOf(site, main).name]);
  const storage = reaches.map((hosts) => {
    const name = storageName(hosts, site.inventory.hosts.size);
    storages.set(name, hosts);
    return name;
  });
  const sleep = state === 'sleeping' ? main.notes.sleep : undefined;
  const store = sleep && storeOf(site, sleep.image)?.name;
  const features = sleep?.cpuFeatures ?? (boots && main.usesHostCpu ? [] : main.cpuFeatures);
  // A network that the VM's own host does not list, such as an Open vSwitch bridge, is one that no host would.
  const networks = main.networks.filter((network) => hasNetwork(homeOf(site, main), network));
  return withoutAbsent({
    name: main.name,
    state,
    job: main.notes.job ?? settings?.job,
    host: state === 'waiting' || store !== undefined ? undefined : main.host.name,
    store,
    vcpus: main.vcpus,
    cpu: demandOf(site, { main, state }),
    memoryMiB: main.memoryMiB,
    currentMemoryMiB: state === 'running' ? main.currentMemoryMiB : undefined,
    resources: settings?.resources,
    labels: settings?.labels,
    cpuFeatures: [...(main.host.facts?.guestTypes.includes(main.guestType) ? [main.guestType] : []), ...features],
    storage: storage.length > 0 ? [...new Set(storage)] : undefined,
    networks: networks.length > 0 ? networks : undefined,
    ...mobility,
    frozen,
    migratingTo: alsoOn !== undefined && site.inventory.hosts.has(alsoOn) ? alsoOn : undefined,
    paused: main.paused || undefined,
    stoppedBy: state === 'waiting' ? stoppedBy(copies) : undefined,
    autostart: autostartOf(copies),
    restartBlockedBy: state === 'running' ? whatBlocksRestart(site, main) : undefined,
  });
}

/** Different VMs of one name all take room, but a plan can only mean the one that alone is in use. */
function tellApart(namesakes: readonly Described[]): Described[] {
  if (namesakes.length === 1) return [...namesakes];
  const inUse = namesakes.filter(({ state }) => state !== 'waiting');
  const [first] = [...inUse, ...namesakes];
  const frozen = `different VMs on ${namesakes.map(({ main }) => main.host.name).join(' and ')} have its name`;
  return namesakes.map((each) => {
    if (each === first && inUse.length === 1) return each;
    const name = each === first ? each.vm.name : `${each.vm.name}@${each.main.host.name}`;
    return { ...each, frozen, vm: { ...each.vm, name, frozen } };
  });
}

function describeHosts(
  site: Site,
  survey: Survey,
  vms: readonly Vm[],
  storages: Map<string, readonly string[]>,
  hardware: Hardware,
): Host[] {
  const needed = [...new Set(vms.flatMap((vm) => vm.networks ?? []))];
  return [...site.inventory.hosts.values()].map((host) => {
    const { name, settings, facts } = host;
    const storage = [...storages].filter(([, hosts]) => hosts.includes(name)).map(([each]) => each);
    const networks = [...(settings.networks ?? []), ...needed.filter((network) => hasNetwork(host, network) !== false)];
    const off = survey.off.has(name);
    const described = describeHost(
      {
        ...settings,
        cpuFeatures: [...(facts?.guestTypes ?? []), ...host.cpuFeatures],
        storage: [...new Set([...(settings.storage ?? []), ...storage])],
        networks: networks.length > 0 ? [...new Set(networks)] : undefined,
        imageCapacityMiB: settings.imageCapacityMiB ?? site.imageRoom.get(name)?.capacityMiB,
      },
      facts ?? {},
      off ? undefined : survey.problems.get(name),
    );
    return hardware.withOffers(host, off ? { ...described, state: 'offline' } : described);
  });
}

/** A limit on bandwidth makes migrations slower than the usual estimate, and never faster. */
function durationsOf({ options: { bandwidthMbps = Infinity } }: Site): Cluster['durations'] {
  const usual = DEFAULT_DURATIONS.migrate;
  const secondsPerGiB = Math.ceil(MEGABITS_PER_GIB / bandwidthMbps);
  return secondsPerGiB > usual.secondsPerGiB ? { migrate: { ...usual, secondsPerGiB } } : undefined;
}

export function describe(site: Site, survey: Survey): Description {
  const storages = new Map<string, readonly string[]>();
  const byName = new Map<string, Described[]>();
  for (const copies of survey.vms.values()) {
    if (copies[0].name.startsWith(PROBE_PREFIX)) continue;
    const status = statusOf(copies, survey.silentHost);
    append(byName, status.main.name, { ...status, copies, vm: describeVm(site, status, copies, storages) });
  }
  const named = [...byName.values()].flatMap(tellApart).sort((a, b) => a.vm.name.localeCompare(b.vm.name, 'en'));
  const tenants = named.map(({ vm, main }) => ({ vm, copy: main, home: homeOf(site, main), boots: bootsToMove(vm) }));
  const hardware = new Hardware([...site.inventory.hosts.values()], tenants);
  const described = named.map((each, index) => ({ ...each, vm: hardware.withNeeds(tenants[index]) }));
  const vms = described.map(({ vm }) => vm);
  const stores = site.options.stores?.map(({ name, capacityMiB }) => withoutAbsent({ name, capacityMiB }));
  return {
    survey,
    vms: described,
    cluster: withoutAbsent({
      hosts: describeHosts(site, survey, vms, storages, hardware),
      vms,
      stores,
      durations: durationsOf(site),
    }),
  };
}
