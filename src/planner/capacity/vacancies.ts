/** How many more VMs of one kind each host can take, with no VM moved and every hard rule kept. */
import { finalLoads } from '../../check/capacities.ts';
import { Replay } from '../../check/replay.ts';
import { append, largest, range, sumOf } from '../../core/collections.ts';
import type { Disjoint, Partition, SameGroup } from '../../core/primitives.ts';
import { NOWHERE, type Problem } from '../../core/problem.ts';
import { domainsOf, groupOf } from '../problem/domains.ts';

export interface Vacancy {
  count: number;
  /** What keeps one more off the host: a rule's name, `capacity(memory)`, or the host's state. */
  limitedBy: string;
}

/** Hosts that take only so many together. */
interface Quota {
  readonly rule: string;
  readonly hosts: readonly number[];
  readonly count: number;
}

function hostsByGroup(hostCount: number, groups: Partition | undefined): Map<number, number[]> {
  const members = new Map<number, number[]>();
  for (const host of range(hostCount)) append(members, groupOf(groups, host), host);
  return members;
}

function keptApart({ problem, lastHost }: Replay, primitive: Disjoint, [one, another]: readonly number[]): Quota[] {
  const { rule, sets, groups, againstOthers } = primitive;
  const sides = new Map(sets.flatMap((set, side) => set.map((vm) => [vm, side])));
  const sideOf = (vm: number): number | undefined => sides.get(vm) ?? (againstOthers ? -1 : undefined);
  if (sideOf(one) === undefined) return [];
  const isRival = (vm: number): boolean => (sideOf(vm) ?? sideOf(one)) !== sideOf(one);
  const suspects = sides.has(one) && againstOthers ? range(lastHost.length) : [...sides.keys()];
  const rivals = suspects.filter((vm) => lastHost[vm] !== NOWHERE && isRival(vm));
  const taken = new Set(rivals.map((vm) => groupOf(groups, lastHost[vm])));
  return [...hostsByGroup(problem.cluster.hosts.length, groups)].flatMap(([group, hosts]) =>
    group < 0 || !(taken.has(group) || isRival(another)) ? [] : { rule, hosts, count: taken.has(group) ? 0 : 1 },
  );
}

/** The newcomers join the VMs that run, or else all go to the group with the most room. */
function keptTogether({ lastHost }: Replay, { rule, vms, groups }: SameGroup, vacancies: readonly Vacancy[]): Quota {
  const members = hostsByGroup(vacancies.length, groups);
  const present = vms.filter((vm) => lastHost[vm] !== NOWHERE).map((vm) => groupOf(groups, lastHost[vm]));
  const choices = [...(present.length > 0 ? new Set(present) : members.keys())].filter((group) => group >= 0);
  const rooms = choices.map((group) => sumOf(members.get(group)!, (host) => vacancies[host].count));
  const home = choices[rooms.indexOf(largest(rooms))];
  return { rule, hosts: range(vacancies.length).filter((host) => groupOf(groups, host) !== home), count: 0 };
}

/**
 * `newcomers` are two like VMs that are to start. The second tells whether the rules keep such VMs from each other.
 * The counts can all be used at once. Their sum is the most there is, unless two quotas cut across each other.
 */
export function vacanciesFor(problem: Problem, newcomers: readonly [number, number]): Vacancy[] {
  const [one] = newcomers;
  const replay = new Replay(problem, []);
  const vacancies = problem.cluster.hosts.map(({ state }, host): Vacancy => {
    const closedBy = state === 'online' ? domainsOf(problem).whyNotEnd(one, host) : state;
    return closedBy === undefined ? { count: Infinity, limitedBy: '' } : { count: 0, limitedBy: closedBy };
  });
  const lower = (host: number, count: number, limitedBy: string): void => {
    if (count < vacancies[host].count) vacancies[host] = { count: Math.max(0, count), limitedBy };
  };
  for (const resource of problem.resources.filter(({ next }) => next[one] > 0)) {
    finalLoads(replay, resource).forEach((load, host) =>
      lower(host, Math.floor((resource.capacity[host] - load) / resource.next[one]), `capacity(${resource.name})`),
    );
  }

  const quotas = problem.primitives.flatMap((each): Quota | Quota[] => {
    if (each.kind === 'disjoint') return keptApart(replay, each, newcomers);
    if (each.kind !== 'limit' || each.weights.next[one] === 0) return [];
    const { next } = each.weights;
    const load = sumOf(replay.visitorsOf(each.hosts), (vm) => next[vm]);
    return { rule: each.rule, hosts: each.hosts, count: Math.max(0, Math.floor((each.max - load) / next[one])) };
  });
  const impose = ({ rule, hosts, count }: Quota): void => hosts.forEach((host) => lower(host, count, rule));
  quotas.forEach(impose);
  for (const each of problem.primitives) {
    if (each.kind === 'sameGroup' && each.vms.includes(one)) impose(keptTogether(replay, each, vacancies));
  }

  const quotasOf = new Map<number, { rule: string; count: number }[]>();
  for (const { rule, hosts, count } of quotas) {
    const left = { rule, count };
    for (const host of hosts) append(quotasOf, host, left);
  }
  for (const [host, own] of quotasOf) {
    for (const { rule, count } of own) lower(host, count, rule);
    for (const left of own) left.count -= vacancies[host].count;
  }
  return vacancies;
}
