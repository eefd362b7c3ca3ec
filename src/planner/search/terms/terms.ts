import { append, range, sumOf } from '../../../core/collections.ts';
import { hostsIn } from '../../../core/partitions.ts';
import type { Disjoint, Limit, Preference, SameGroup, Traffic } from '../../../core/primitives.ts';
import type { Network, Problem } from '../../../core/problem.ts';
import type { Random } from '../../../core/random.ts';
import { groupOf } from '../../problem/domains.ts';

/** A measure of the end state, kept up to date as VMs move. A hard term is zero exactly when its rule holds. */
export abstract class Term {
  /** Its place among a search's terms. */
  index = 0;
  value = 0;
  /** Soft terms are part of the score. */
  readonly soft: boolean = false;
  /** What each unit of a soft term's value adds to the score, and whether it counts the breaches of a soft rule. */
  readonly unitPenalty: number = 1;
  readonly isRule: boolean = false;
  /** The value that a best-effort plan may leave. */
  tolerated = 0;
  /** The assignment sets it. Had it begun as a whole number, V8 would then have to reshape every term. */
  weight = NaN;
  /** The VMs whose moves it must hear of. */
  abstract readonly vms: readonly number[];

  /** Updates `value`. A host of -1 is none. `hosts` already shows the move. */
  abstract move(vm: number, from: number, to: number, hosts: Int32Array): void;

  /** Whether moving this VM could lower the value. */
  blames(_vm: number, _hosts: Int32Array): boolean {
    return true;
  }

  /** A host that may suit the VM, or -1. */
  suggest(_vm: number, _hosts: Int32Array, _random: Random): number {
    return -1;
  }
}

function add(counts: Map<number, number>, key: number, change: number): void {
  counts.set(key, (counts.get(key) ?? 0) + change);
}

/** A VM that has no destination yet, or is still on a host that it must leave. */
export class Unplaced extends Term {
  readonly vms: readonly number[];
  private readonly badPlace: number;

  constructor(vm: number, badPlace: number) {
    super();
    this.vms = [vm];
    this.badPlace = badPlace;
    this.value = badPlace < 0 ? 1 : 0;
  }

  move(_vm: number, _from: number, to: number): void {
    this.value = to === this.badPlace ? 1 : 0;
  }
}

/** Looking at so many VMs is quicker than keeping a count for each group. */
const FEW_RIVALS = 12;

/** Counts the pairs of VMs from two sets that share a group. */
export class Clashes extends Term {
  readonly vms: readonly number[];
  readonly primitive: Disjoint;
  /** Absent when every VM is a set of its own, as in `spread`. */
  private readonly setOf: Map<number, number> | undefined;
  /** Absent when, besides, the VMs are few. */
  private readonly inGroup: Map<number, number> | undefined;
  private readonly inGroupAndSet: Map<number, number> | undefined;

  constructor(primitive: Disjoint) {
    super();
    const { sets } = primitive;
    this.primitive = primitive;
    const isPlain = sets.every((set) => set.length === 1);
    this.vms = isPlain ? sets.map((set) => set[0]) : sets.flat();
    if (!isPlain || sets.length > FEW_RIVALS) this.inGroup = new Map();
    if (sets.some((set) => set.length > 1)) {
      this.setOf = new Map(sets.flatMap((set, index) => set.map((vm) => [vm, index + 1] as const)));
      this.inGroupAndSet = new Map();
    }
  }

  /** For two of this term's VMs. */
  areRivals(a: number, b: number): boolean {
    return this.setOf ? this.setOf.get(a) !== this.setOf.get(b) : a !== b;
  }

  move(vm: number, from: number, to: number, hosts: Int32Array): void {
    if (!this.inGroup) {
      this.value += this.rivalsAt(vm, to, hosts) - this.rivalsAt(vm, from, hosts);
      return;
    }
    if (from >= 0) this.count(vm, from, -1, this.inGroup);
    if (to >= 0) this.count(vm, to, 1, this.inGroup);
  }

  override blames(vm: number, hosts: Int32Array): boolean {
    if (!this.inGroup) return this.rivalsAt(vm, hosts[vm], hosts) > 0;
    const group = hosts[vm] < 0 ? -1 : groupOf(this.primitive.groups, hosts[vm]);
    return group >= 0 && this.inGroup.get(group)! > (this.inGroupAndSet?.get(this.key(vm, group)) ?? 1);
  }

  /** Counts a whole state at once, if the VMs are few. Otherwise it must hear of each VM's first place by `move`. */
  countAtOnce(hosts: Int32Array): boolean {
    if (this.inGroup) return false;
    const { vms } = this;
    const { groups } = this.primitive;
    for (let at = 1; at < vms.length; at++) {
      const group = hosts[vms[at]] < 0 ? -1 : groupOf(groups, hosts[vms[at]]);
      for (let before = 0; before < at && group >= 0; before++)
        if (hosts[vms[before]] >= 0 && groupOf(groups, hosts[vms[before]]) === group) this.value++;
    }
    return true;
  }

  private rivalsAt(vm: number, host: number, hosts: Int32Array): number {
    const { vms } = this;
    const { groups } = this.primitive;
    const group = host < 0 ? -1 : groupOf(groups, host);
    let rivals = 0;
    for (let at = 0; at < vms.length && group >= 0; at++) {
      const other = vms[at];
      if (other !== vm && hosts[other] >= 0 && groupOf(groups, hosts[other]) === group) rivals++;
    }
    return rivals;
  }

  private key(vm: number, group: number): number {
    return group * (this.primitive.sets.length + 1) + (this.setOf!.get(vm) ?? 0);
  }

  private count(vm: number, host: number, sign: number, inGroup: Map<number, number>): void {
    const group = groupOf(this.primitive.groups, host);
    if (group < 0) return;
    const present = inGroup.get(group) ?? 0;
    const allies = this.inGroupAndSet ? (this.inGroupAndSet.get(this.key(vm, group)) ?? 0) : sign < 0 ? 1 : 0;
    this.value += sign * (present - allies);
    inGroup.set(group, present + sign);
    if (this.inGroupAndSet) add(this.inGroupAndSet, this.key(vm, group), sign);
  }
}

/** Counts the VMs outside the fullest group. */
export class Strays extends Term {
  readonly vms: readonly number[];
  readonly primitive: SameGroup;
  private readonly inGroup = new Map<number, number>();
  private placed = 0;
  /** The size of the fullest group, and for each size, how many groups have at least that. */
  private most = 0;
  private readonly groupsOfSize: number[];

  constructor(primitive: SameGroup) {
    super();
    this.primitive = primitive;
    this.vms = primitive.vms;
    this.groupsOfSize = range(this.vms.length + 1).fill(0);
  }

  move(_vm: number, from: number, to: number): void {
    if (from >= 0) this.count(from, -1);
    if (to >= 0) this.count(to, 1);
    this.value = this.placed - this.most;
  }

  /** The hosts in the same group as this one. */
  neighbours(host: number): readonly number[] {
    const { groups } = this.primitive;
    return groups ? hostsIn(groups, groups[host]) : [host];
  }

  override suggest(_vm: number, hosts: Int32Array, random: Random): number {
    const peerHost = hosts[random.pick(this.vms)];
    return peerHost < 0 ? -1 : random.pick(this.neighbours(peerHost));
  }

  private count(host: number, sign: number): void {
    const group = groupOf(this.primitive.groups, host);
    this.placed += sign;
    if (group < 0) return;
    const present = this.inGroup.get(group) ?? 0;
    const size = sign > 0 ? present + 1 : present;
    this.inGroup.set(group, present + sign);
    this.groupsOfSize[size] += sign;
    if (sign > 0) this.most = Math.max(this.most, size);
    else if (this.groupsOfSize[size] === 0) this.most = size - 1;
  }
}

/** How far a group of hosts is over its limit, in typical VMs. */
export class GroupExcess extends Term {
  readonly vms: readonly number[];
  private readonly primitive: Limit;
  private readonly inside: ReadonlySet<number>;
  private readonly typicalAmount: number;
  private load = 0;

  constructor(primitive: Limit) {
    super();
    const { next } = primitive.weights;
    this.primitive = primitive;
    this.inside = new Set(primitive.hosts);
    this.vms = range(next.length).filter((vm) => next[vm] > 0);
    this.typicalAmount = sumOf(this.vms, (vm) => next[vm]) / this.vms.length;
  }

  move(vm: number, from: number, to: number): void {
    const { weights, max } = this.primitive;
    this.load += weights.next[vm] * (Number(this.inside.has(to)) - Number(this.inside.has(from)));
    this.value = this.load > max ? 0.5 + (this.load - max) / this.typicalAmount : 0;
  }

  override blames(vm: number, hosts: Int32Array): boolean {
    return this.inside.has(hosts[vm]);
  }
}

export class Misplacement extends Term {
  override readonly soft = true;
  readonly vms: readonly number[];
  private readonly primitive: Preference;
  private readonly listed: ReadonlySet<number>;

  constructor(primitive: Preference) {
    super();
    this.primitive = primitive;
    this.vms = primitive.vms;
    this.listed = new Set(primitive.hosts);
  }

  move(_vm: number, from: number, to: number): void {
    this.value += this.primitive.penalty * (Number(this.dislikes(to)) - Number(this.dislikes(from)));
  }

  override blames(vm: number, hosts: Int32Array): boolean {
    return this.dislikes(hosts[vm]);
  }

  override suggest(_vm: number, _hosts: Int32Array, random: Random): number {
    const { exclude, hosts } = this.primitive;
    return exclude || hosts.length === 0 ? -1 : random.pick(hosts);
  }

  private dislikes(host: number): boolean {
    return host >= 0 && this.listed.has(host) === this.primitive.exclude;
  }
}

export class TrafficDistance extends Term {
  override readonly soft = true;
  readonly vms: readonly number[];
  private readonly peers = new Map<number, { vm: number; penalty: number }[]>();
  private readonly network: Network;
  private readonly hostsBehind = new Map<number, number[]>();

  constructor({ pairs }: Traffic, { network }: Problem) {
    super();
    for (const { a, b, penalty } of pairs) {
      if (a === b) continue;
      append(this.peers, a, { vm: b, penalty });
      append(this.peers, b, { vm: a, penalty });
    }
    this.vms = [...this.peers.keys()];
    this.network = network;
    network.linksOf.forEach((links, host) => links.forEach((link) => append(this.hostsBehind, link, host)));
  }

  move(vm: number, from: number, to: number, hosts: Int32Array): void {
    for (const peer of this.peers.get(vm)!) {
      const there = hosts[peer.vm];
      if (there >= 0) this.value += peer.penalty * (this.distance(to, there) - this.distance(from, there));
    }
  }

  override suggest(vm: number, hosts: Int32Array, random: Random): number {
    const there = hosts[random.pick(this.peers.get(vm)!).vm];
    if (there < 0) return -1;
    const links = this.network.linksOf[there];
    const link = links.at(random.below(links.length + 1));
    return link === undefined ? there : random.pick(this.hostsBehind.get(link)!);
  }

  private distance(host: number, other: number): number {
    if (host < 0) return 0;
    const { linksOf } = this.network;
    let links = linksOf[host].length + linksOf[other].length;
    for (const link of linksOf[host]) if (linksOf[other].includes(link)) links -= 2;
    return links;
  }
}
