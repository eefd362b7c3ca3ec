import { append, memoize } from '../../core/collections.ts';
import type { Disjoint } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { domainsOf, groupOf } from '../problem/domains.ts';
import { changesState, dimensionsOf } from '../problem/loads.ts';
import type { Explanation } from '../options.ts';

type Cause = Explanation['causes'][number];

const disjointsByVm = memoize((problem: Problem) => {
  const byVm = new Map<number, Disjoint[]>();
  for (const each of problem.primitives) {
    if (each.kind === 'disjoint') for (const vm of each.sets.flat()) append(byVm, vm, each);
  }
  return byVm;
});

/**
 * Why each other host cannot take a VM as the cluster stands, or nothing if one can.
 * A host counts once, and under a rule before a lack of room, since more room would not help there.
 */
export function causesFor(problem: Problem, vm: number): Cause[] | undefined {
  const { cluster, origin, wanted } = problem;
  const domains = domainsOf(problem);
  const stays = (other: number): boolean => wanted[other] === 'running' && !changesState(problem, other);
  const rivalries = (disjointsByVm(problem).get(vm) ?? []).map(({ rule, sets, groups }) => {
    const rivals = sets.filter((set) => !set.includes(vm)).flatMap((set) => set.filter(stays));
    return {
      rule,
      groups,
      taken: new Set(rivals.map((rival) => groupOf(groups, origin[rival])).filter((group) => group >= 0)),
    };
  });
  const lacking = (host: number): string | undefined => {
    const full = dimensionsOf(problem).find(
      ({ weights, landing, endLoad, endCapacity }) =>
        weights && landing[vm] > 0 && endLoad[host] + landing[vm] > endCapacity[host],
    );
    return full && (full.limitedBy.get(host) ?? `capacity(${full.name})`);
  };
  const counts = new Map<string, number>();
  for (let host = 0; host < cluster.hosts.length; host++) {
    if (host === origin[vm] && stays(vm)) continue;
    const cause =
      domains.whyNotEnd(vm, host) ??
      rivalries.find(({ groups, taken }) => taken.has(groupOf(groups, host)))?.rule ??
      lacking(host);
    if (cause === undefined) return undefined;
    counts.set(cause, (counts.get(cause) ?? 0) + 1);
  }
  return Array.from(counts, ([cause, hosts]) => ({ vm: cluster.vms[vm].name, cause, hosts })).sort(
    (a, b) => b.hosts - a.hosts,
  );
}

/** Such as `db-2 cannot leave n1: 9 hosts lack memory, 3 are excluded by spread(db)`. */
export function describeCauses(problem: Problem, vm: number, causes: readonly Cause[]): string {
  const { name, state } = problem.cluster.vms[vm];
  const stuck =
    state === 'running'
      ? `leave ${problem.cluster.hosts[problem.origin[vm]].name}`
      : state === 'sleeping'
        ? 'resume'
        : 'start';
  const counts = causes.map(({ cause, hosts }, index) => {
    const subject = index > 0 ? `${hosts}` : hosts === 1 ? '1 host' : `${hosts} hosts`;
    const resource = problem.resources.find((each) => cause === `capacity(${each.name})`);
    if (resource) return `${subject} ${hosts === 1 ? 'lacks' : 'lack'} ${resource.name}`;
    const predicate = cause === 'offline' || cause === 'unreachable' ? cause : `excluded by ${cause}`;
    return `${subject} ${hosts === 1 ? 'is' : 'are'} ${predicate}`;
  });
  return `${name} cannot ${stuck}: ${counts.join(', ') || 'there is no other host'}`;
}
