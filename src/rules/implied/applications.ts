import { flatten, type Group, leavesOf, predecessorsOf, type Tree, vmsIn } from '../../core/groups.ts';
import type { Draft } from '../compiler/draft.ts';
import { Fault, type Path, shown, under, unknown } from '../input/fault.ts';
import { addScope, partitionAt } from './scopes.ts';

const MOST_GROUPS = 256;

function pathsOf(groups: readonly Tree<object>[], above: Path = []): [Tree<object>, Path][] {
  return groups.flatMap((group, at) => {
    const path = [...above, 'groups', at];
    return [[group, path] as [Tree<object>, Path], ...pathsOf(group.groups ?? [], path)];
  });
}

/** Refuses a tree that makes no sense on any cluster. Paths start at its job. */
export function checkGroups(groups: readonly Tree<object>[]): void {
  const paths = new Map(pathsOf(groups));
  if (paths.size > MOST_GROUPS)
    throw new Fault(['groups'], `it has ${paths.size} groups, and the limit is ${MOST_GROUPS}`);
  const byName = new Map<string, Tree<object>>();
  for (const [group, path] of paths) {
    if (byName.has(group.name)) throw new Fault([...path, 'name'], `there are two groups named ${shown(group.name)}`);
    byName.set(group.name, group);
  }
  for (const [group, path] of paths) {
    for (const [key, names] of Object.entries({ after: group.after, apart: group.apart?.from })) {
      for (const name of names ?? []) {
        const other = byName.get(name);
        if (!other) throw new Fault([...path, key], unknown('group', name, byName.keys()));
        if (flatten([group]).includes(other) || flatten([other]).includes(group))
          throw new Fault([...path, key], `${shown(name)} is this group, a part of it, or one that it is a part of`);
      }
    }
  }
  const earlier = predecessorsOf(groups);
  const [looped] = [...earlier].find(([leaf, others]) => others.has(leaf)) ?? [];
  if (!looped) return;
  const cycle = leavesOf(groups).filter((leaf) => earlier.get(looped)!.has(leaf) && earlier.get(leaf)!.has(looped));
  const names = cycle.map(({ name }) => name).join(', ');
  throw new Fault(paths.get(looped)!, `these groups start after each other in a cycle: ${names}`);
}

/** Wanted states must be settled by now. */
export function addGroups(draft: Draft, job: string, groups: readonly Group[]): void {
  const { cluster, names } = draft;
  if (!names.onIgnored) checkMembers(draft, job, groups);
  const byName = new Map(flatten(groups).map((group) => [group.name, group]));
  const indexesOf = (some: readonly Group[]): number[] =>
    vmsIn(some).flatMap((name) => names.vms.indexes.get(name) ?? []);

  for (const [group, path] of pathsOf(groups)) {
    const { spread, apart, beside } = group;
    const name = `${job}/${group.name}`;
    const vms = indexesOf([group]);
    under(path, () => addScope(draft, name, group, vms));
    if (spread && vms.length > 1) {
      const sets = vms.map((vm) => [vm]);
      draft.add({ kind: 'disjoint', rule: `spread(${name})`, sets, againstOthers: false, continuous: true });
    }
    const places = apart?.by === undefined ? undefined : under([...path, 'apart'], () => partitionAt(draft, apart.by!));
    for (const other of apart?.from ?? []) {
      draft.add({
        kind: 'disjoint',
        rule: `apart(${name}, ${other}${apart!.by === undefined ? '' : `: ${apart!.by}`})`,
        sets: [vms, indexesOf([byName.get(other)!])],
        againstOthers: false,
        groups: places && names.completed(places),
        continuous: false,
      });
    }
    if (beside === undefined) continue;
    const together = new Set([...vms, ...under([...path, 'beside'], () => names.vms.select(beside))]);
    draft.add({ kind: 'sameGroup', rule: `beside(${name}: ${beside})`, vms: [...together], continuous: false });
  }

  // A job's VMs are suspended and resumed as one, so only starts and stops have an order.
  const starts = (vm: number): boolean => cluster.vms[vm].state === 'waiting' && draft.wanted[vm] === 'running';
  for (const [leaf, others] of predecessorsOf(groups)) {
    const [earlier, own] = [indexesOf([...others].filter((other) => !other.groups)), indexesOf([leaf])];
    const rule = `after(${job}/${leaf.name})`;
    addOrder(draft, rule, earlier.filter(starts), own.filter(starts));
    addOrder(draft, rule, stopping(draft, own), stopping(draft, earlier));
  }
}

export function stopping({ cluster, wanted }: Draft, vms: readonly number[]): number[] {
  return vms.filter((vm) => cluster.vms[vm].state === 'running' && ['waiting', 'terminated'].includes(wanted[vm]));
}

export function addOrder(draft: Draft, rule: string, first: readonly number[], second: readonly number[]): void {
  if (first.length > 0 && second.length > 0)
    draft.add({ kind: 'order', rule, stages: [first, second], actions: 'stateChanges' });
}

function checkMembers({ cluster, names }: Draft, job: string, groups: readonly Group[]): void {
  checkGroups(groups);
  const grouped = new Set<string>();
  for (const [group, path] of pathsOf(groups)) {
    (group as Group).vms?.forEach((name, at) => {
      const where = [...path, 'vms', at];
      if (cluster.vms[names.vms.indexOf(name, ...where)].job !== job)
        throw new Fault(where, `VM ${shown(name)} is not in job ${shown(job)}`);
      if (grouped.has(name)) throw new Fault(where, `VM ${shown(name)} is in two groups`);
      grouped.add(name);
    });
  }
}
