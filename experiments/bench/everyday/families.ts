/** Cluster files of everyday planning work, with the default durations and the default limits on migrations. */
import { Random } from '../../../src/index.ts';
import { indexes } from '../generate.ts';

interface VmEntry {
  readonly name: string;
  readonly vcpus: number;
  cpu?: number;
  readonly gib: number;
  readonly host?: string;
  readonly job?: string;
  readonly state?: 'sleeping';
}

interface HostEntry {
  readonly name: string;
  readonly cpu: number;
  readonly gib: number;
  /** Those that run on it. */
  readonly vms: VmEntry[];
}

export interface Draft {
  readonly hosts: readonly HostEntry[];
  readonly vms: VmEntry[];
  readonly jobs: object[];
  readonly rules: object[];
}

export interface ClusterFile {
  readonly hosts: readonly object[];
  readonly vms: readonly object[];
  readonly jobs: readonly object[];
  readonly rules: readonly object[];
}

/** Sizes are [CPUs, GiB], repeated by how common each is. */
// prettier-ignore
const FLAVOURS = [[1, 2], [2, 4], [2, 4], [2, 8], [4, 8], [4, 8], [4, 16], [4, 16], [8, 16], [8, 32], [16, 64]];
// prettier-ignore
const JOB_FLAVOURS = [[1, 2], [1, 4], [2, 4], [2, 8], [4, 16]];
// prettier-ignore
const MACHINES = [[32, 192], [48, 256], [64, 384]];
const JOB_SIZES = [2, 4, 4, 8, 9];
const RACK_HOSTS = 10;

const sumOf = <T>(items: readonly T[], amount: (item: T) => number): number =>
  items.reduce((sum, item) => sum + amount(item), 0);
const namesOf = (items: readonly { name: string }[]): string[] => items.map(({ name }) => name);
const cpuUsed = ({ vms }: HostEntry): number => sumOf(vms, ({ cpu = 0 }) => cpu);
const gibFree = (host: HostEntry): number => host.gib - sumOf(host.vms, ({ gib }) => gib);

export function emptyHosts(count: number, size: () => readonly number[]): Draft {
  const hosts = indexes(count).map((index): HostEntry => {
    const [cpu, gib] = size();
    return { name: `h${index + 1}`, cpu, gib, vms: [] };
  });
  return { hosts, vms: [], jobs: [], rules: [] };
}

export function runOn(draft: Draft, host: HostEntry, vm: VmEntry): void {
  const running = { ...vm, host: host.name };
  host.vms.push(running);
  draft.vms.push(running);
}

/** Each host is filled to its share of memory, and to at most 85% of its CPU. */
function populated(count: number, random: Random, shareOf: (host: number) => number): Draft {
  const draft = emptyHosts(count, () => random.pick(MACHINES));
  draft.hosts.forEach((host, index) => {
    const spare = host.gib * (1 - shareOf(index));
    for (let attempt = 0; attempt < 60; attempt++) {
      const [vcpus, gib] = random.pick(FLAVOURS);
      const cpu = Math.round(vcpus * (3 + 80 * random.next() ** 2)) / 100;
      if (gibFree(host) - gib < spare || cpuUsed(host) + cpu > host.cpu * 0.85) continue;
      runOn(draft, host, { name: `v${draft.vms.length + 1}`, vcpus, cpu, gib });
    }
  });
  return draft;
}

function filledTo(share: number, count: number, random: Random): Draft {
  return populated(count, random, () => Math.min(1, share + (random.next() - 0.5) * 0.16));
}

/** A share of the VMs, in twos and threes. */
function smallGroups(vms: readonly VmEntry[], share: number, random: Random): VmEntry[][] {
  const pool = random.shuffled(vms).slice(0, Math.floor(vms.length * share));
  const groups: VmEntry[][] = [];
  while (pool.length >= 3) groups.push(pool.splice(0, 2 + random.below(2)));
  return groups;
}

/** A fifth of the VMs are in `spread` rules that hold already. */
function withSpreads(draft: Draft, random: Random, ...more: object[]): Draft {
  const apart = smallGroups(draft.vms, 0.2, random).filter(
    (vms) => new Set(vms.map(({ host }) => host)).size === vms.length,
  );
  return { ...draft, rules: [...apart.map((vms) => ({ spread: namesOf(vms) })), ...more] };
}

/** One host in ten is emptied, which leaves the others about 93% full. */
function drain(count: number, random: Random): Draft {
  const drained = Math.ceil(count / 10);
  const draft = filledTo((0.93 * (count - drained)) / count, count, random);
  const smallest = draft.hosts.toSorted((a, b) => a.gib - b.gib).slice(0, drained);
  return withSpreads(draft, random, { drain: namesOf(smallest) });
}

/** One host in six needs 125% of its CPU, in a cluster whose memory is 90% full. */
function hotspots(count: number, random: Random): Draft {
  const draft = filledTo(0.9, count, random);
  for (const host of random.shuffled(draft.hosts).slice(0, Math.ceil(count / 6))) {
    for (const vm of random.shuffled(host.vms)) if (cpuUsed(host) < host.cpu * 1.25) vm.cpu = vm.vcpus;
  }
  return withSpreads(draft, random);
}

/** A fifth of the jobs are suspended, and others resume or start until memory is 90% full. */
function contextSwitch(count: number, random: Random): Draft {
  const draft = emptyHosts(count, () => [16, 64]);
  const newJob = (): VmEntry[] => {
    const job = `j${draft.jobs.length + 1}`;
    const size = random.pick(JOB_SIZES);
    const [vcpus, gib] = random.pick(JOB_FLAVOURS);
    return indexes(size).map((index) => ({ name: `${job}-${index + 1}`, job, vcpus, cpu: vcpus * 0.75, gib }));
  };
  const roomyFor = ({ cpu, gib }: VmEntry): HostEntry[] =>
    draft.hosts.filter((host) => gibFree(host) >= gib && cpuUsed(host) + cpu! <= host.cpu);
  let spareGib = count * 64 * 0.9;
  // A few hosts can run out of CPU, or of room in one piece, before their memory is that full.
  for (let misses = 0; misses < 1000 && sumOf(draft.hosts, gibFree) > count * 64 * 0.15;) {
    const vms = newJob();
    const fits = roomyFor(vms[0]).length >= Math.min(vms.length, count / 3);
    misses = fits ? 0 : misses + 1;
    if (!fits) continue;
    const leaves = draft.jobs.length % 5 === 0;
    for (const vm of vms) {
      const host: HostEntry | undefined = random.pick(roomyFor(vm));
      if (!host) break;
      runOn(draft, host, vm);
      if (!leaves) spareGib -= vm.gib;
    }
    draft.jobs.push({ name: vms[0].job, want: leaves ? 'sleeping' : 'running' });
  }
  for (let attempt = 0; attempt < 20 + count; attempt++) {
    const vms = newJob();
    if (vms.length * vms[0].gib > spareGib) continue;
    spareGib -= vms.length * vms[0].gib;
    const sleeps = random.next() < 0.6;
    for (const vm of vms)
      draft.vms.push(sleeps ? { ...vm, state: 'sleeping', host: random.pick(draft.hosts).name } : vm);
    draft.jobs.push({ name: vms[0].job, want: 'running' });
  }
  return draft;
}

/** A cluster that is 55% full must run on two thirds of its hosts. */
function consolidate(count: number, random: Random): Draft {
  return withSpreads(filledTo(0.55, count, random), random, { maxOnline: Math.ceil((count * 2) / 3) });
}

/** New rules arrive: some neighbours must part, and some VMs must come together. */
function affinity(count: number, random: Random): Draft {
  const draft = filledTo(0.88, count, random);
  const crowded = random.shuffled(draft.hosts).slice(0, Math.ceil(count / 3));
  const parted = crowded.map(({ vms }) => random.shuffled(vms).slice(0, 3));
  const named = new Set(parted.flat());
  const others = draft.vms.filter((vm) => !named.has(vm) && vm.gib <= 16);
  const gathers = smallGroups(others, 0.06, random).map((vms) => ({ gather: namesOf(vms) }));
  return { ...draft, rules: [...parted.map((vms) => ({ spread: namesOf(vms) })), ...gathers] };
}

/** Nothing is broken, but hosts are from 10% to 95% full, and one in ten is empty. It is for balancing. */
function lopsided(count: number, random: Random): Draft {
  return populated(count, random, (host) => (host % 10 === 3 ? 0 : 0.1 + 0.85 * random.next()));
}

/** The loss of any one host must be survivable, with a fifth more memory free than the largest host has. */
function failover(count: number, random: Random): Draft {
  const sizes = MACHINES.map(([, gib]) => gib);
  const totalGib = (count * sumOf(sizes, Number)) / sizes.length;
  const draft = filledTo(Math.min(0.92, 1 - (1.2 * Math.max(...sizes)) / totalGib), count, random);
  return { ...draft, rules: [{ nPlusOne: true }] };
}

const FAMILIES = { drain, hotspots, affinity, consolidate, switch: contextSwitch, failover, lopsided };

export type EverydayFamily = keyof typeof FAMILIES;
export const EVERYDAY_FAMILIES = Object.keys(FAMILIES) as EverydayFamily[];

export function toClusterFile({ hosts, vms, jobs, rules }: Draft): ClusterFile {
  const rackOf = (index: number): string => `r${1 + Math.floor(index / RACK_HOSTS)}`;
  return {
    hosts: hosts.map(({ name, cpu, gib }, index) => ({
      name,
      cpu,
      memory: `${gib}GiB`,
      labels: { rack: rackOf(index) },
    })),
    vms: vms.map(({ gib, ...vm }) => ({ ...vm, memory: `${gib}GiB` })),
    jobs,
    rules,
  };
}

export function everydayCluster(family: EverydayFamily, hosts: number, seed: number): ClusterFile {
  return toClusterFile(FAMILIES[family](hosts, new Random(seed * 7919 + hosts)));
}
