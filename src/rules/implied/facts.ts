import type { Vm } from '../../core/cluster.ts';
import { append, getOrCreate } from '../../core/collections.ts';
import type { Draft } from '../compiler/draft.ts';
import { brief } from '../input/fault.ts';
import { coresOf } from '../compiler/resources.ts';

/** Adds what follows from the cluster itself, without any rule. Wanted states must be settled by now. */
export function addFacts(draft: Draft): void {
  const { cluster, wanted } = draft;
  const [active, needy]: number[][] = [[], []];
  cluster.vms.forEach(({ state, cpuFeatures, storage, networks }, vm) => {
    if (state !== 'running' && wanted[vm] !== 'running') return;
    active.push(vm);
    if (cpuFeatures ?? storage ?? networks) needy.push(vm);
  });
  addPins(draft);
  addCores(draft, active);
  for (const need of ['cpuFeatures', 'storage', 'networks'] as const) addNeeds(draft, needy, need);
  addMigrationsUnderWay(draft);
}

function addPins(draft: Draft): void {
  const { hosts, vms } = draft.cluster;
  const whyFrozen = ({ frozen, migratingTo }: Vm, place: number): string | undefined => {
    if (frozen !== undefined) return frozen;
    if (migratingTo !== undefined) return `it is migrating to ${migratingTo}`;
    return place >= 0 && hosts[place]?.state === 'unreachable' ? `${hosts[place].name} is unreachable` : undefined;
  };
  vms.forEach((vm, index) => {
    const reason = whyFrozen(vm, draft.origin[index]);
    if (reason !== undefined) {
      draft.add({ kind: 'pinned', rule: `frozen(${vm.name}: ${reason})`, vms: [index], frozen: true });
    } else if (vm.migratable === false) {
      const rule = `pinned(${vm.name}${vm.pinnedBy === undefined ? '' : `: ${vm.pinnedBy}`})`;
      draft.add({ kind: 'pinned', rule, vms: [index], frozen: false });
    }
  });
}

function addCores(draft: Draft, active: readonly number[]): void {
  const cores = draft.cluster.hosts.map(coresOf);
  const fewest = cores.reduce((least, count) => Math.min(least, count), Infinity);
  const byVcpus = new Map<number, number[]>();
  for (const vm of active) {
    const { vcpus } = draft.cluster.vms[vm];
    if (vcpus > fewest) append(byVcpus, vcpus, vm);
  }
  for (const [vcpus, vms] of byVcpus) {
    const hosts = draft.allHosts.filter((host) => cores[host] < vcpus);
    draft.add({ kind: 'allowedHosts', rule: `cores(${vcpus} vCPUs)`, vms, hosts, exclude: true, arrivalsOnly: true });
  }
}

/** Names that the same VMs need and the same hosts offer, such as one CPU generation's features, are one primitive. */
function addNeeds(draft: Draft, active: readonly number[], need: 'cpuFeatures' | 'storage' | 'networks'): void {
  const { cluster, origin } = draft;
  const neededBy = new Map<string, number[]>();
  for (const vm of active) {
    const needs = cluster.vms[vm][need];
    if (needs) for (const name of needs) append(neededBy, name, vm);
  }
  if (neededBy.size === 0) return;
  const offeredBy = new Map<string, number[]>();
  cluster.hosts.forEach((host, index) => new Set(host[need]).forEach((name) => append(offeredBy, name, index)));

  const groups = new Map<string, { names: string[]; vms: number[]; hosts: number[] }>();
  for (const [name, needing] of neededBy) {
    const hosts = offeredBy.get(name) ?? [];
    if (hosts.length === cluster.hosts.length) continue;
    const takesItAlong = (vm: number): boolean => {
      const { state, migrationMethod } = cluster.vms[vm];
      const local = need === 'storage' && hosts.length === 1 && hosts[0] === origin[vm];
      return local && state === 'running' && migrationMethod === 'copyStorage';
    };
    const vms = [...new Set(needing)].filter((vm) => !takesItAlong(vm));
    if (vms.length > 0)
      getOrCreate(groups, `${vms.join()}/${hosts.join()}`, () => ({ names: [], vms, hosts })).names.push(name);
  }
  for (const { names, vms, hosts } of groups.values()) {
    draft.add({
      kind: 'allowedHosts',
      rule: `${need}(${brief(names)})`,
      vms,
      hosts,
      exclude: false,
      arrivalsOnly: true,
    });
  }
}

/** A VM in flight will be on its destination, so the VMs that must keep away from it may not arrive there. */
function addMigrationsUnderWay(draft: Draft): void {
  const { cluster, names } = draft;
  if (!cluster.vms.some((vm) => vm.migratingTo !== undefined)) return;
  for (const { rule, sets, groups } of draft.primitives.filter((primitive) => primitive.kind === 'disjoint')) {
    for (const set of sets) {
      for (const { migratingTo } of set.map((vm) => cluster.vms[vm])) {
        if (migratingTo === undefined) continue;
        const to = names.hosts.indexOf(migratingTo);
        const hosts = groups ? draft.allHosts.filter((host) => groups[host] === groups[to] && groups[to] >= 0) : [to];
        const vms = sets.filter((other) => other !== set).flat();
        if (vms.length > 0) draft.add({ kind: 'allowedHosts', rule, vms, hosts, exclude: true, arrivalsOnly: true });
      }
    }
  }
}
