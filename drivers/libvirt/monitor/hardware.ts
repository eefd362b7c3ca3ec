// What VMs need of a host's processor, emulator and memory pages, and what each host offers of that. It is put as
// `cpuFeatures` and named resources, which the planner already keeps to.
import { append, formatMemory, type Host, sumOf, type Vm } from '../../../src/plugin/backend/index.ts';
import type { Copy, HostClient } from '../hosts/host.ts';

/** A VM, with the host whose hardware it has been using. */
export interface Tenant {
  readonly vm: Vm;
  readonly copy: Copy;
  readonly home: HostClient;
  /** It has no running state to keep, so it takes whatever processor it boots on. */
  readonly boots: boolean;
}

type Resources = Record<string, number>;

const ORDINARY_MEMORY = 'ordinary-memory';
const USUAL_HUGE_PAGE_KIB = 2048;
/** A cluster may have 64 named resources, and the operator needs some. */
const MOST_PINNED_RESOURCES = 40;

const hugePageResource = (pageKiB: number): string =>
  `hugepages-${pageKiB < 1024 ? `${pageKiB}KiB` : formatMemory(pageKiB / 1024).replace(' ', '')}`;

const keys = new WeakMap<readonly string[], string>();

/** Equal for equal sets of features. */
function keyOf(features: readonly string[]): string {
  if (!keys.has(features)) keys.set(features, features.toSorted().join());
  return keys.get(features)!;
}

function hugePagesUsedBy({ copy, home }: Tenant): Resources {
  const sizes = home.facts?.hugePages.map(({ pageKiB }) => pageKiB) ?? [];
  const usualKiB = sizes.length === 0 || sizes.includes(USUAL_HUGE_PAGE_KIB) ? USUAL_HUGE_PAGE_KIB : sizes[0];
  const used: Resources = {};
  for (const { pageKiB = usualKiB, memoryMiB } of copy.tuning.hugePages) {
    const name = hugePageResource(pageKiB);
    used[name] = (used[name] ?? 0) + memoryMiB;
  }
  return used;
}

function hugePagesOf({ facts }: HostClient): Resources {
  const pools = facts?.hugePages.filter(({ count }) => count > 0) ?? [];
  return Object.fromEntries(
    pools.map(({ pageKiB, count }) => [hugePageResource(pageKiB), Math.floor((pageKiB * count) / 1024)]),
  );
}

const total = (resources: Resources): number => sumOf(Object.values(resources), (amount) => amount);

/** The sets of VMs that are pinned to one CPU, the largest first, each with the first such CPU. */
function rivalsForCpus(tenants: readonly Tenant[]): { cpu: number; rivals: Tenant[] }[] {
  const byCpu = new Map<number, Tenant[]>();
  for (const tenant of tenants) for (const cpu of tenant.copy.tuning.dedicatedCpus) append(byCpu, cpu, tenant);
  const sets = new Map<string, { cpu: number; rivals: Tenant[] }>();
  for (const [cpu, rivals] of [...byCpu].sort(([a], [b]) => a - b)) {
    const key = rivals.map(({ copy }) => copy.uuid).join();
    if (rivals.length > 1 && !sets.has(key)) sets.set(key, { cpu, rivals });
  }
  return [...sets.values()].sort((a, b) => b.rivals.length - a.rivals.length);
}

/** Hosts offer only what some VM needs, so that a cluster without such needs is described without them. */
export class Hardware {
  readonly #hosts: readonly HostClient[];
  readonly #needs = new Map<Tenant, { features: string[]; resources: Resources }>();
  readonly #features = new Map<string, (host: HostClient) => boolean | undefined>();
  readonly #resources = new Map<string, (host: HostClient) => number>();
  readonly #processorNames = new Map<string, string>();
  readonly #hasHugePages: boolean;

  constructor(hosts: readonly HostClient[], tenants: readonly Tenant[]) {
    this.#hosts = hosts;
    this.#hasHugePages =
      hosts.some((host) => total(hugePagesOf(host)) > 0) || tenants.some(({ copy }) => copy.tuning.hugePages.length);
    for (const tenant of tenants) {
      this.#needs.set(tenant, { features: [], resources: this.#hasHugePages ? this.#memoryOf(tenant) : {} });
      this.#addMachine(tenant);
      if (tenant.copy.usesHostCpu && !tenant.boots) this.#addProcessor(tenant);
    }
    rivalsForCpus(tenants).forEach(({ cpu, rivals }, index) => this.#addRivals(cpu, rivals, index));
  }

  withNeeds(tenant: Tenant): Vm {
    const { features, resources } = this.#needs.get(tenant)!;
    return extended(tenant.vm, features, resources);
  }

  withOffers(host: HostClient, described: Host): Host {
    const features = [...this.#features].filter(([, has]) => has(host)).map(([name]) => name);
    const resources = Object.fromEntries([...this.#resources].map(([name, amount]) => [name, amount(host)]));
    if (!this.#hasHugePages) return extended(described, features, resources);
    // What the operator states of a pool replaces what the host says.
    const stated = Object.entries(described.resources ?? {}).filter(([name]) => name.startsWith('hugepages-'));
    const pools = hugePagesOf(host);
    const ordinary = Math.max(0, Math.floor(described.memoryMiB - total({ ...Object.fromEntries(stated), ...pools })));
    return extended(described, features, { ...resources, ...pools, [ORDINARY_MEMORY]: ordinary });
  }

  #need(tenant: Tenant, name: string, isOffered: (host: HostClient) => boolean | undefined): void {
    this.#needs.get(tenant)!.features.push(name);
    this.#features.set(name, isOffered);
  }

  /** Pages that a host has set aside serve only the VMs that ask for them, so the rest is a resource too. */
  #memoryOf(tenant: Tenant): Resources {
    const huge = hugePagesUsedBy(tenant);
    const ordinary = tenant.vm.memoryMiB - total(huge);
    return ordinary > 0 ? { ...huge, [ORDINARY_MEMORY]: ordinary } : huge;
  }

  /** What the VM's own host does not list is no need, since the VM does without it there. */
  #addMachine(tenant: Tenant): void {
    const { machine, tuning } = tenant.copy;
    const own = tenant.home.facts;
    if (machine !== undefined && own?.machines.includes(machine))
      this.#need(tenant, `machine:${machine}`, ({ facts }) => facts?.machines.includes(machine));
    const cpu = tuning.hostCpus.findLast((id) => own?.cpuIds.includes(id));
    if (cpu !== undefined) this.#need(tenant, `host-cpu:${cpu}`, ({ facts }) => facts?.cpuIds.includes(cpu));
    const node = tuning.hostNodes.findLast((id) => own?.nodeIds.includes(id));
    if (node !== undefined) this.#need(tenant, `numa-node:${node}`, ({ facts }) => facts?.nodeIds.includes(node));
  }

  /** A guest that sees its host's own processor may hang or crash on any other, even on one with more features. */
  #addProcessor(tenant: Tenant): void {
    const had = tenant.copy.notes.sleep?.cpuFeatures ?? tenant.copy.cpuFeatures;
    const now = tenant.home.cpuFeatures;
    // A host that has gained a feature by an update is still the machine on which its sleeping VMs ran.
    const key = keyOf(had === now || had.every((name) => now.includes(name)) ? now : had);
    const isSame = (host: HostClient) => keyOf(host.cpuFeatures) === key;
    if (!this.#processorNames.has(key))
      this.#processorNames.set(key, `same-cpu-as:${this.#hosts.find(isSame)?.name ?? `former-${tenant.home.name}`}`);
    this.#need(tenant, this.#processorNames.get(key)!, isSame);
  }

  /** VMs that share a pinned CPU today were put together by someone, and may stay so. */
  #addRivals(cpu: number, rivals: readonly Tenant[], index: number): void {
    const counts = new Map<string | undefined, number>();
    for (const { vm } of rivals) if (vm.state === 'running') counts.set(vm.host, (counts.get(vm.host) ?? 0) + 1);
    if (index >= MOST_PINNED_RESOURCES) {
      for (const rival of rivals) this.#need(rival, `free-cpu:${cpu}`, ({ name }) => !counts.has(name));
      return;
    }
    for (const rival of rivals) this.#needs.get(rival)!.resources[`pinned-cpu-${cpu}`] = 1;
    this.#resources.set(`pinned-cpu-${cpu}`, ({ name }) => counts.get(name) ?? 1);
  }
}

/** Resources that the operator has stated outrank these. */
function extended<T extends Vm | Host>(item: T, features: readonly string[], resources: Resources): T {
  return {
    ...item,
    cpuFeatures: [...(item.cpuFeatures ?? []), ...features],
    ...(Object.keys(resources).length > 0 && { resources: { ...resources, ...item.resources } }),
  };
}
