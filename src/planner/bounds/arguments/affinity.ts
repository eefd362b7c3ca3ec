/** Arguments about VMs that must be together or apart. */
import { describeNames } from '../../../check/describe.ts';
import { append, getOrCreate, largest, memoize, range, sumOf } from '../../../core/collections.ts';
import { hostsIn } from '../../../core/partitions.ts';
import type { Disjoint, Partition, SameGroup } from '../../../core/primitives.ts';
import type { Problem } from '../../../core/problem.ts';
import { domainsOf, groupOf } from '../../problem/domains.ts';
import { dimensionsOf } from '../../problem/loads.ts';
import { guardsEveryHost } from '../refuge.ts';
import { couldEnd, firstOf, possibleHosts, vmNames, type Argument, type Refutation } from './argument.ts';

/** Each set needs a group of its own, so there must be a matching of sets to groups. */
function tooFewGroups(problem: Problem, { rule, sets, groups }: Disjoint): Refutation | undefined {
  const envoys = sets.flatMap((set) => set.find((vm) => problem.wanted[vm] === 'running') ?? []);
  const holder = new Map<number, number>();
  const seat = (vm: number, seen: Set<number>): boolean => {
    const taken: number[] = [];
    for (const host of possibleHosts(problem, vm)) {
      const group = groupOf(groups, host);
      if (group < 0) return true;
      if (!holder.has(group)) return Boolean(holder.set(group, vm));
      if (!seen.has(group)) taken.push(group);
      seen.add(group);
    }
    const freed = taken.find((group) => seat(holder.get(group)!, seen));
    return freed !== undefined && Boolean(holder.set(freed, vm));
  };
  return firstOf(envoys, (vm) => {
    const seen = new Set<number>();
    if (seat(vm, seen)) return undefined;
    const vms = [...Array.from(seen, (group) => holder.get(group)!), vm].sort((a, b) => a - b);
    const names = vmNames(problem, vms);
    const places = `${vms.length} ${groups ? 'groups of hosts' : 'hosts'}`;
    return { summary: `${rule} needs ${places} for ${names}, and only ${seen.size} can take them`, vms };
  });
}

function noCommonGroup(problem: Problem, { rule, vms: listed, groups }: SameGroup): Refutation | undefined {
  const vms = listed.filter((vm) => problem.wanted[vm] === 'running');
  if (vms.length === 0) return undefined;
  const tried = new Set([-1]);
  for (const first of possibleHosts(problem, vms[0])) {
    const group = groupOf(groups, first);
    if (tried.has(group)) continue;
    tried.add(group);
    const hosts = groups ? hostsIn(groups, group) : [first];
    const hasRoom = dimensionsOf(problem).every(
      ({ landing, endCapacity }) =>
        sumOf(vms, (vm) => landing[vm]) <= sumOf(hosts, (host) => Math.max(0, endCapacity[host])),
    );
    if (hasRoom && vms.every((vm) => hosts.some((host) => couldEnd(problem)(vm, host)))) return undefined;
  }
  const names = vmNames(problem, vms);
  return { summary: `${rule} cannot hold: no ${groups ? 'group of hosts' : 'host'} can take ${names} together`, vms };
}

/** The `sameGroup` primitives, with those that share a running VM and a partition made into one. */
const unitedGroups = memoize((problem: Problem): SameGroup[] => {
  const byPartition = new Map<Partition | undefined, Map<number, SameGroup[]>>();
  const primitives = problem.primitives.filter((each) => each.kind === 'sameGroup');
  const running = ({ vms }: SameGroup): number[] => vms.filter((vm) => problem.wanted[vm] === 'running');
  for (const each of primitives) {
    const byVm = getOrCreate(byPartition, each.groups, () => new Map<number, SameGroup[]>());
    for (const vm of running(each)) append(byVm, vm, each);
  }
  const seen = new Set<SameGroup>();
  return primitives.flatMap((first) => {
    if (seen.has(first)) return [];
    const [linked, vms] = [new Set([first]), new Set<number>()];
    for (const each of linked) {
      seen.add(each);
      for (const vm of running(each).filter((member) => !vms.has(member))) {
        vms.add(vm);
        for (const other of byPartition.get(first.groups)!.get(vm)!) linked.add(other);
      }
    }
    return { ...first, rule: describeNames([...new Set(Array.from(linked, ({ rule }) => rule))]), vms: [...vms] };
  });
});

/** The most sets that `apart` lets into one group of `together`. */
function mostSetsIn(together: Partition | undefined, apart: Partition | undefined): number {
  if (!together) return apart?.includes(-1) ? Infinity : 1;
  const inside = new Map<number, Set<number>>();
  together.forEach(
    (group, host) => group >= 0 && getOrCreate(inside, group, () => new Set()).add(groupOf(apart, host)),
  );
  return largest(Array.from(inside.values(), (groups) => (groups.has(-1) ? Infinity : groups.size)));
}

/** VMs that one rule brings together are parted by another. */
export const togetherAndApart: Argument = (problem) => {
  const united = unitedGroups(problem);
  if (united.length === 0) return undefined;
  const unitsOf = new Map<number, SameGroup[]>();
  for (const unit of united) for (const vm of unit.vms) append(unitsOf, vm, unit);
  const known = new Map<Partition | undefined, Map<Partition | undefined, number>>();
  return firstOf(problem.primitives, (apart) => {
    if (apart.kind !== 'disjoint') return undefined;
    /** For each unit, one of its VMs from each set. */
    const envoys = new Map<SameGroup, Map<number, number>>();
    apart.sets.forEach((set, side) => {
      for (const vm of set)
        for (const unit of unitsOf.get(vm) ?? []) getOrCreate(envoys, unit, () => new Map()).set(side, vm);
    });
    const listed = apart.againstOthers ? new Set(apart.sets.flat()) : undefined;
    return firstOf(envoys, ([unit, sides]) => {
      const vms = [...sides.values(), ...(listed ? unit.vms.filter((vm) => !listed.has(vm)).slice(0, 1) : [])];
      const limits = getOrCreate(known, unit.groups, () => new Map<Partition | undefined, number>());
      if (
        vms.length < 2 ||
        vms.length <= getOrCreate(limits, apart.groups, () => mostSetsIn(unit.groups, apart.groups))
      )
        return undefined;
      return {
        summary: `${unit.rule} keeps ${vmNames(problem, vms)} together, and ${apart.rule} keeps them apart`,
        vms,
      };
    });
  });
};

/** Each set needs a host of its own among those that may be powered, and N+1 needs one more. */
export const tooFewHosts: Argument = (problem) => {
  const limits = problem.primitives.filter((each) => each.kind === 'poweredLimit');
  const failover = guardsEveryHost(problem);
  if (!failover && limits.length === 0) return undefined;
  const usable = new Set(range(problem.cluster.hosts.length).filter((host) => domainsOf(problem).mayHoldVms(host)));
  let [most, under] = [usable.size, ''];
  for (const { hosts, max, rule } of limits) {
    const count = usable.size - hosts.filter((host) => usable.has(host)).length + max;
    if (count < most) [most, under] = [count, ` under ${rule}`];
  }
  const mayMove = (vm: number): boolean =>
    problem.wanted[vm] === 'running' && problem.cluster.hosts[problem.origin[vm]]?.state !== 'unreachable';
  return firstOf(problem.primitives, (each) => {
    if (each.kind !== 'disjoint' || each.groups) return undefined;
    const vms = each.sets.flatMap((set) => set.find(mayMove) ?? []);
    const needed = vms.length + Number(failover !== undefined);
    if (vms.length === 0 || needed <= most) return undefined;
    const rules = failover ? `${each.rule} and ${failover} need` : `${each.rule} needs`;
    return {
      summary: `${rules} ${needed} hosts for ${vmNames(problem, vms)}, and only ${most} can be used${under}`,
      vms,
    };
  });
};

export const noPlaceForGroup: Argument = (problem) =>
  firstOf(problem.primitives, (each) => (each.kind === 'disjoint' ? tooFewGroups(problem, each) : undefined)) ??
  firstOf(unitedGroups(problem), (unit) => noCommonGroup(problem, unit));
