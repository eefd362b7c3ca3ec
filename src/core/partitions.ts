import { append, memoize, range } from './collections.ts';
import type { Partition } from './primitives.ts';

/** Thousands of rules may each have a few groups of their own, and reading every host for each would be quadratic. */
const knownMembers = new WeakMap<Partition, readonly (readonly number[])[]>();

const scanned = memoize((partition: Partition) => {
  const groups = new Map<number, number[]>();
  for (const host of range(partition.length)) append(groups, partition[host], host);
  return groups;
});

/** No host is in two of `members`, and each group is in ascending order. */
export function partitionOf(hostCount: number, members: readonly (readonly number[])[]): Partition {
  const partition = new Int32Array(hostCount).fill(-1);
  members.forEach((hosts, group) => hosts.forEach((host) => (partition[host] = group)));
  knownMembers.set(partition, members);
  return partition;
}

/** Group -1 gives the hosts that are in none. */
export function hostsIn(partition: Partition, group: number): readonly number[] {
  return knownMembers.get(partition)?.[group] ?? scanned(partition).get(group) ?? [];
}
