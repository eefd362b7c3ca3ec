import { dump } from 'js-yaml';
import type { Cluster, Host, Job, Vm, VmState } from '../../core/cluster.ts';
import { formatMbps, formatMemory } from '../../core/units.ts';
import type { Goal } from '../../rules/goal.ts';
import { isList } from '../../rules/input/values.ts';
import { FeatureAnchors } from './cpu-features.ts';
import { hostFields, impliedState, vmFields } from './schema.ts';

type Entry = Record<string, unknown>;

const HOST_KEYS = [...new Set(['name', 'state', 'cpu', 'cores', ...Object.keys(hostFields.shape)])];
const VM_KEYS = [...new Set(['name', 'job', 'state', 'want', 'host', 'vcpus', 'cpu', ...Object.keys(vmFields.shape)])];

/** The text of a cluster file that reads back as this cluster and goal, with a line for each host, VM and rule. */
export function writeClusterFile(
  cluster: Cluster,
  goal: Goal & { readonly customRules?: readonly string[] } = {},
  format: 'yaml' | 'json' = 'yaml',
): string {
  const { hosts, vms, stores, links, durations } = cluster;
  const vmWants = new Map(Object.entries(goal.vms ?? {}));
  const sections = tidy({
    vms: vms.map((vm) => vmEntry(vm, vmWants.get(vm.name))),
    jobs: jobEntries(cluster, goal),
    stores: stores?.map(({ name, capacityMiB }) => tidy({ name, capacity: optionalMemory(capacityMiB) })),
    network: tidy({
      links: links?.map(({ name, hosts, bandwidthMbps }) => ({ name, hosts, bandwidth: formatMbps(bandwidthMbps) })),
    }),
    durations: mapValues(durations, ({ seconds, secondsPerGiB }) => ({
      base: `${seconds}s`,
      perGiB: `${secondsPerGiB}s`,
    })),
    customRules: goal.customRules,
    rules: goal.rules,
    preferences: goal.preferences,
    example: goal.example,
  });
  const file = { hosts: hosts.map(hostEntry), vms: [], ...sections, ...(goal.balance && { balance: goal.balance }) };
  if (format === 'yaml') return yamlOf(file);
  const lines = (section: unknown): string =>
    isList(section) && section.length > 0
      ? `[\n    ${section.map((item) => JSON.stringify(item)).join(',\n    ')}\n  ]`
      : JSON.stringify(section);
  return `{\n${Object.entries(file)
    .map(([key, section]) => `  "${key}": ${lines(section)}`)
    .join(',\n')}\n}\n`;
}

function yamlOf({ hosts, vms, ...rest }: { hosts: Entry[]; vms: Entry[] }): string {
  const write = (data: object, flowLevel: number): string =>
    dump(data, { flowLevel, lineWidth: -1, noRefs: true, skipInvalid: true, flowBracketPadding: true });
  const anchors = new FeatureAnchors();
  const line = (entry: Entry): string => {
    const { cpuFeatures, ...others } = entry;
    const anchor = anchors.anchorOf(cpuFeatures as string[] | undefined);
    return `  - ${anchor ? write(others, 0).replace(/ }\n$/, `, cpuFeatures: *${anchor} }\n`) : write(entry, 0)}`;
  };
  const lists = Object.entries({ hosts, vms }).map(([key, entries]) =>
    entries.length > 0 ? `${key}:\n${entries.map(line).join('')}` : `${key}: []\n`,
  );
  return [anchors.section, ...lists, Object.keys(rest).length > 0 ? write(rest, 2) : ''].join('');
}

/** Leaves out what is absent or empty. */
function tidy(entry: Entry, keys = Object.keys(entry)): Entry {
  const kept: Entry = {};
  for (const key of keys) {
    const value = entry[key];
    if (typeof value === 'object' ? Object.keys(value!).length > 0 : value !== undefined) kept[key] = value;
  }
  return kept;
}

function mapValues<T>(record: Readonly<Record<string, T | undefined>> = {}, format: (value: T) => unknown): Entry {
  return Object.fromEntries(
    Object.entries(record).flatMap(([key, value]) => (value === undefined ? [] : [[key, format(value)] as const])),
  );
}

function optionalMemory(memoryMiB = Infinity): string | undefined {
  return memoryMiB === Infinity ? undefined : formatMemory(Math.floor(memoryMiB));
}

function hostEntry(host: Host): Entry {
  const written = {
    ...host,
    state: host.state === 'online' ? undefined : host.state,
    memory: formatMemory(Math.floor(host.memoryMiB)),
    imageCapacity: optionalMemory(host.imageCapacityMiB),
    takenBack: undefined,
    durations: mapValues(host.durations, (seconds) => `${seconds}s`),
  };
  const within = host.takenBack?.withinSeconds;
  return {
    ...tidy(written, HOST_KEYS),
    ...(host.takenBack && { takenBack: within === undefined ? {} : { within: `${within}s` } }),
  };
}

function vmEntry(vm: Vm, want?: VmState): Entry {
  const store = vm.state === 'sleeping' ? vm.store : undefined;
  const host = vm.state === 'running' || (vm.state === 'sleeping' && store === undefined) ? vm.host : undefined;
  const written = {
    ...vm,
    host,
    store,
    want,
    state: vm.state === impliedState({ host }) ? undefined : vm.state,
    cpu: vm.cpu === vm.vcpus ? undefined : Math.round(vm.cpu * 1000) / 1000,
    memory: formatMemory(Math.ceil(vm.memoryMiB)),
    pinnedBy: vm.migratable === false ? vm.pinnedBy : undefined,
    durations: mapValues(vm.durations, (seconds) => `${seconds}s`),
  };
  return tidy(written, VM_KEYS);
}

/** A file lists only jobs that have VMs. */
function jobEntries({ jobs = [], vms }: Cluster, goal: Goal): Entry[] {
  const wants = new Map(Object.entries(goal.jobs ?? {}));
  const present = new Set(vms.map((vm) => vm.job));
  const byName = new Map<string, Job>(jobs.map((job) => [job.name, job]));
  for (const name of wants.keys()) if (!byName.has(name)) byName.set(name, { name });
  return [...byName.values()]
    .filter(({ name }) => present.has(name))
    .map(({ name, within, hostLabels, after, groups }) =>
      tidy({
        name,
        want: wants.get(name),
        within,
        hostLabels,
        after: after?.filter((job) => present.has(job)),
        groups,
      }),
    );
}
