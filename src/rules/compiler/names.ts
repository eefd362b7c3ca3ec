import type { Cluster, Labels } from '../../core/cluster.ts';
import { append, getOrCreate } from '../../core/collections.ts';
import { buildNameIndex } from '../../core/name-index.ts';
import { partitionOf } from '../../core/partitions.ts';
import type { Partition } from '../../core/primitives.ts';
import type { HostSelection, VmSelection } from '../define.ts';
import { Fault, type Path, shown, under, unknown } from '../input/fault.ts';
import { isList } from '../input/values.ts';

/** Told of each name or label in a rule that matches nothing, which is then ignored instead of refused. */
export type OnIgnored = (what: string) => void;

const SHORT_LIST = 32;

/** The hosts, VMs or stores of a cluster, by name and by label. */
export class Directory {
  readonly indexes: ReadonlyMap<string, number>;
  private readonly kind: string;
  private readonly items: readonly { readonly name: string; readonly labels?: Labels }[];
  private readonly selections = new Map<object, readonly number[]>();
  private readonly onIgnored?: OnIgnored;
  private labelIndex?: Map<string, Map<string, number[]>>;

  constructor(kind: string, section: string, items: Directory['items'], onIgnored?: OnIgnored) {
    this.onIgnored = onIgnored;
    this.kind = kind;
    this.items = items;
    this.indexes = buildNameIndex(items);
    if (this.indexes.size === items.length) return;
    const seen = new Set<string>();
    const index = items.findIndex((item, at) => seen.add(item.name).size <= at);
    const { name } = items[index];
    const first = items.findIndex((item) => item.name === name);
    throw new Fault(
      [section, index, 'name'],
      `duplicate ${kind} name ${shown(name)}, first used by ${section}[${first}]`,
    );
  }

  indexOf(name: string, ...path: Path): number {
    const index = this.indexes.get(name);
    if (index === undefined) throw new Fault(path, unknown(this.kind, name, this.indexes.keys()));
    return index;
  }

  /** For each label, who has each of its values. */
  get labels(): ReadonlyMap<string, ReadonlyMap<string, readonly number[]>> {
    if (this.labelIndex) return this.labelIndex;
    const labels = new Map<string, Map<string, number[]>>();
    this.items.forEach((item, index) => {
      for (const [label, value] of Object.entries(item.labels ?? {})) {
        append(
          getOrCreate(labels, label, () => new Map<string, number[]>()),
          value,
          index,
        );
      }
    });
    return (this.labelIndex = labels);
  }

  valuesOf(label: string): ReadonlyMap<string, readonly number[]> {
    const values = this.labels.get(label);
    if (!values) throw new Fault([], unknown(`${this.kind} label`, label, this.labels.keys()));
    return values;
  }

  /** Those, of `among` if given, that have all the labels. */
  matching(labels: Labels, among?: readonly number[]): readonly number[] {
    const wanted = Object.entries(labels);
    const lists = wanted.map(([label, value]) => this.labels.get(label)?.get(value) ?? []);
    const candidates = among ?? lists.sort((a, b) => a.length - b.length)[0] ?? [...this.items.keys()];
    return candidates.filter((index) => wanted.every(([label, value]) => this.items[index].labels?.[label] === value));
  }

  private find(name: string, ...path: Path): number[] {
    if (!this.onIgnored || this.indexes.has(name)) return [this.indexOf(name, ...path)];
    this.onIgnored(`${this.kind} ${shown(name)}`);
    return [];
  }

  private findAll(names: readonly string[]): number[] {
    const found = names.map((name, at) => this.indexes.get(name) ?? this.find(name, at)[0] ?? -1);
    const isTidy = found.length <= SHORT_LIST && found.every((index, at) => index >= 0 && found.indexOf(index) === at);
    return isTidy ? found : [...new Set(found)].filter((index) => index >= 0);
  }

  /** In the order written, without repeats. Labels that choose nothing are taken for a mistake. */
  select(selection: HostSelection, among?: readonly number[]): readonly number[] {
    if (typeof selection === 'string') {
      const index = this.indexes.get(selection);
      return index === undefined ? this.find(selection) : [index];
    }
    if (isList(selection)) {
      if (selection.length <= SHORT_LIST) return this.findAll(selection);
      // Thousands of rules may share one long list.
      return getOrCreate(this.selections, selection, () => this.findAll(selection));
    }
    const chosen = this.matching(selection.labels, among);
    if (chosen.length > 0) return chosen;
    if (this.onIgnored) {
      this.onIgnored(`${this.kind} labels ${JSON.stringify(selection.labels)}`);
      return [];
    }
    for (const [label, value] of Object.entries(selection.labels)) {
      const values = under(['labels', label], () => this.valuesOf(label));
      if (!values.has(value)) throw new Fault(['labels', label], unknown(label, value, values.keys()));
    }
    throw new Fault(['labels'], `no ${this.kind} has all of these labels`);
  }
}

/** Turns the names and labels that users write into indexes. */
export class Names {
  readonly hosts: Directory;
  readonly vms: Directory;
  /** The VMs of every job that is listed or that a VM names. */
  readonly jobs = new Map<string, number[]>();
  private readonly cluster: Cluster;
  private readonly partitions = new Map<unknown, Partition>();
  private readonly partitionsByContent = new Map<string, Partition>();
  /** Set for a live cluster, where what a rule names may be gone. */
  readonly onIgnored?: OnIgnored;

  constructor(cluster: Cluster, onIgnored?: OnIgnored) {
    this.onIgnored = onIgnored;
    this.cluster = cluster;
    this.hosts = new Directory('host', 'hosts', cluster.hosts, onIgnored);
    this.vms = new Directory('VM', 'vms', cluster.vms, onIgnored);
    for (const name of new Directory('job', 'jobs', cluster.jobs ?? []).indexes.keys()) this.jobs.set(name, []);
    cluster.vms.forEach(({ job }, vm) => job !== undefined && append(this.jobs, job, vm));
  }

  vmsOfJob(job: string, ...path: Path): readonly number[] {
    const vms = this.jobs.get(job);
    if (!vms) throw new Fault(path, unknown('job', job, this.jobs.keys()));
    return vms;
  }

  selectVms(selection: VmSelection): readonly number[] {
    if (typeof selection === 'string' || !('job' in selection)) return this.vms.select(selection);
    if (this.onIgnored && !this.jobs.has(selection.job)) {
      this.onIgnored(`job ${shown(selection.job)}`);
      return [];
    }
    const vms = this.vmsOfJob(selection.job, 'job');
    return selection.labels ? this.vms.select({ labels: selection.labels }, vms) : vms;
  }

  selectVmSets(selections: readonly VmSelection[]): (readonly number[])[] {
    const seen = new Set<number>();
    return selections.map((selection, at) => {
      const vms = under([at], () => this.selectVms(selection));
      for (const vm of vms) {
        if (seen.has(vm)) throw new Fault([at], `VM ${shown(this.cluster.vms[vm].name)} is in two of the sets`);
        seen.add(vm);
      }
      return vms;
    });
  }

  partition(by: string | readonly HostSelection[]): Partition {
    return getOrCreate(this.partitions, by, () => {
      const members =
        typeof by === 'string'
          ? [...this.hosts.valuesOf(by).values()]
          : by.map((selection, at) => under([at], () => this.hosts.select(selection)));
      const seen = new Set<number>();
      members.forEach((hosts, group) => {
        const shared = hosts.find((host) => seen.has(host));
        if (shared !== undefined)
          throw new Fault([group], `host ${shown(this.cluster.hosts[shared].name)} is in two of the groups`);
        for (const host of hosts) seen.add(host);
      });
      const sorted = members.map((hosts) => hosts.toSorted((a, b) => a - b));
      return getOrCreate(this.partitionsByContent, sorted.join(';'), () =>
        partitionOf(this.cluster.hosts.length, sorted),
      );
    });
  }

  /** The same groups, and one more for all the hosts that were in none. */
  completed(groups: Partition): Partition {
    return getOrCreate(this.partitions, groups, () => {
      const rest = groups.reduce((most, group) => Math.max(most, group), -1) + 1;
      return groups.includes(-1) ? groups.map((group) => (group < 0 ? rest : group)) : groups;
    });
  }
}
