/** An application is a job whose VMs form a tree of groups. */
import type { Labels } from './cluster.ts';
import { memoize } from './collections.ts';

/** The level that makes each host a place of its own, and the one that makes the whole cluster one place. */
export const HOST_LEVEL = 'host';
export const ANYWHERE = 'anywhere';

/** Where the VMs of a job or a group may run. */
export interface Scope {
  /** A label of which their hosts share one value. Of a list, narrowest first, the first that has room is used. */
  readonly within?: string | readonly string[];
  /** Labels that each of their hosts has. */
  readonly hostLabels?: Labels;
}

/** What a group says of all the VMs in it and below it. It names other groups of the same job. */
export interface GroupTerms extends Scope {
  readonly name: string;
  /** No two of its VMs share a host. */
  readonly spread?: boolean;
  /** It shares no host or, with `by`, no value of that label with these groups. */
  readonly apart?: { readonly from: readonly string[]; readonly by?: string };
  /** A VM of another job, on whose host all its VMs run. */
  readonly beside?: string;
  /** It starts after these groups, and stops before them. */
  readonly after?: readonly string[];
  /** What starts after it also waits for its signal. */
  readonly signalsReady?: boolean;
}

/** A group has either groups below it, or what `Leaf` says of its VMs. */
export type Tree<Leaf> = GroupTerms & Partial<Leaf> & { readonly groups?: readonly Tree<Leaf>[] };

export type Group = Tree<{ readonly vms: readonly string[] }>;

/** Each group comes before those below it. */
export function flatten<Leaf>(groups: readonly Tree<Leaf>[] = []): Tree<Leaf>[] {
  return groups.flatMap((group) => [group, ...flatten(group.groups)]);
}

export function leavesOf<Leaf>(groups: readonly Tree<Leaf>[] = []): Tree<Leaf>[] {
  return flatten(groups).filter((group) => !group.groups);
}

export function vmsIn(groups: readonly Group[]): string[] {
  return leavesOf(groups).flatMap(({ vms = [] }) => vms);
}

export function withVms<Leaf>(groups: readonly Tree<Leaf>[], vmsOf: (leaf: string) => readonly string[]): Group[] {
  return groups.map(({ name, within, hostLabels, spread, apart, beside, after, signalsReady, groups: below }) => ({
    name,
    within,
    hostLabels,
    spread,
    apart,
    beside,
    after,
    signalsReady,
    ...(below ? { groups: withVms(below, vmsOf) } : { vms: vmsOf(name) }),
  }));
}

/** For each leaf, the groups that it starts after: by its own word or that of a group above it, and through others. */
export const predecessorsOf = memoize((groups: readonly Group[]): ReadonlyMap<Group, ReadonlySet<Group>> => {
  const all = flatten(groups);
  const byName = new Map(all.map((group) => [group.name, group]));
  const earlier = new Map(leavesOf(groups).map((leaf) => [leaf, new Set<Group>()]));
  for (const group of all) {
    const named = flatten(group.after?.map((name) => byName.get(name)!));
    for (const leaf of leavesOf([group])) for (const other of named) earlier.get(leaf)!.add(other);
  }
  for (const found of earlier.values()) {
    for (const other of found) for (const further of earlier.get(other) ?? []) found.add(further);
  }
  return earlier;
});

export function isScoped({ within, hostLabels, groups }: Scope & { readonly groups?: unknown }): boolean {
  return within !== undefined || hostLabels !== undefined || groups !== undefined;
}
