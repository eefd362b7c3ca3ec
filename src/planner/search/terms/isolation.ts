import { getOrCreate } from '../../../core/collections.ts';
import type { Disjoint } from '../../../core/primitives.ts';
import type { Random } from '../../../core/random.ts';
import { discard } from '../index-set.ts';
import { Term } from './terms.ts';

const NOBODY: readonly Isolation[] = [];

/** How many VMs end on each host, and the terms that want a host to themselves. They alone hear of a stranger's move. */
export class Occupancy {
  readonly counts: Int32Array;
  readonly claimants = new Map<number, Isolation[]>();
  /** Whether any of the terms holds throughout a plan. */
  continuous = false;

  constructor(hostCount: number) {
    this.counts = new Int32Array(hostCount);
  }

  claimantsOf(host: number): readonly Isolation[] {
    return this.claimants.get(host) ?? NOBODY;
  }
}

/** Counts the pairs of one of its VMs and a stranger that share a host. */
export class Isolation extends Term {
  readonly vms: readonly number[];
  readonly members: ReadonlySet<number>;
  readonly continuous: boolean;
  private readonly occupancy: Occupancy;
  private readonly onHost = new Map<number, number>();

  constructor({ sets, continuous }: Disjoint, occupancy: Occupancy) {
    super();
    this.vms = sets.flat();
    this.members = new Set(this.vms);
    this.continuous = continuous;
    this.occupancy = occupancy;
    occupancy.continuous ||= continuous;
  }

  /** The occupancy does not show the move yet. */
  move(_vm: number, from: number, to: number): void {
    if (from >= 0) this.count(from, -1);
    if (to >= 0) this.count(to, 1);
  }

  /** A stranger comes to a host that this term claims or, with `sign` -1, leaves it. */
  meet(host: number, sign: number): void {
    this.value += sign * this.onHost.get(host)!;
  }

  override blames(vm: number, hosts: Int32Array): boolean {
    return hosts[vm] >= 0 && this.occupancy.counts[hosts[vm]] > this.onHost.get(hosts[vm])!;
  }

  override suggest(_vm: number, hosts: Int32Array, random: Random): number {
    return hosts[random.pick(this.vms)];
  }

  private count(host: number, sign: number): void {
    const { counts, claimants } = this.occupancy;
    const present = this.onHost.get(host) ?? 0;
    this.value += sign * (counts[host] - present);
    this.onHost.set(host, present + sign);
    if (present === 0) getOrCreate(claimants, host, () => []).push(this);
    else if (present + sign === 0) discard(claimants.get(host)!, this);
  }
}
