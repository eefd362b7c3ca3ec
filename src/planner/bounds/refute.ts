import { describeAmount, describeNames } from '../../check/describe.ts';
import { memoize, range, sumOf } from '../../core/collections.ts';
import { hostsIn } from '../../core/partitions.ts';
import type { Disjoint, PoweredLimit, SameGroup, TimeWindow } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { domainsOf, groupOf } from '../domains.ts';
import { changesState, dimensionsOf, nativesOf } from '../loads.ts';
import { quickestChangeSeconds } from './lower-bound.ts';
import { movePrice, obligationsOf } from './obligations.ts';

/** A proof that a goal is impossible, short enough to tell in one line. */
export interface Refutation {
  readonly summary: string;
  /** The VMs that it turns on, if it turns on a few. */
  readonly vms: readonly number[];
}

type Argument = (problem: Problem) => Refutation | undefined;

function firstOf<T>(items: Iterable<T>, argue: (item: T) => Refutation | undefined): Refutation | undefined {
  for (const item of items) {
    const refutation = argue(item);
    if (refutation) return refutation;
  }
  return undefined;
}

const vmName = (problem: Problem, vm: number): string => problem.cluster.vms[vm].name;
const hostName = (problem: Problem, host: number): string => problem.cluster.hosts[host].name;

/** Whether a VM may end on a host, and would fit beside the VMs that could not end anywhere else. */
const couldEnd = memoize((problem: Problem): ((vm: number, host: number) => boolean) => {
  const domains = domainsOf(problem);
  const dimensions = dimensionsOf(problem).filter(({ weights }) => weights);
  const fitsBeside = (vm: number, host: number, others: readonly number[]): boolean =>
    domains.whyNotEnd(vm, host) === undefined &&
    dimensions.every(({ landing, endCapacity }) => {
      const beside = sumOf(others, (other) => (other === vm ? 0 : landing[other]));
      return landing[vm] === 0 || beside + landing[vm] <= endCapacity[host];
    });
  const isFixed = (vm: number): boolean =>
    problem.wanted[vm] === 'running' &&
    !changesState(problem, vm) &&
    (domains.pin(vm) !== undefined ||
      !domains.candidates(vm).some((host) => host !== problem.origin[vm] && fitsBeside(vm, host, [])));
  const fixed: (readonly number[] | undefined)[] = problem.cluster.hosts.map(() => undefined);
  return (vm, host) => fitsBeside(vm, host, (fixed[host] ??= nativesOf(problem)[host].filter(isFixed)));
});

function* possibleHosts(problem: Problem, vm: number): Generator<number> {
  const origin = problem.cluster.vms[vm].state === 'running' ? problem.origin[vm] : -1;
  if (origin >= 0 && couldEnd(problem)(vm, origin)) yield origin;
  for (const host of domainsOf(problem).candidates(vm)) if (host !== origin && couldEnd(problem)(vm, host)) yield host;
}

const heldVm: Argument = (problem) => {
  const { stateChanges, evacuees } = obligationsOf(problem);
  const domains = domainsOf(problem);
  const frozen = stateChanges.find((vm) => domains.pin(vm)?.frozen);
  if (frozen !== undefined) {
    const summary = `${problem.wantedBy.get(frozen)}, but ${domains.pin(frozen)!.rule} forbids that`;
    return { summary, vms: [frozen] };
  }
  return firstOf(evacuees, ([vm, rule]) => {
    const pin = domains.pin(vm);
    const mustLeave = `${vmName(problem, vm)} must leave ${hostName(problem, problem.origin[vm])} for ${rule}`;
    return pin && { summary: `${mustLeave}, but ${pin.rule} keeps it there`, vms: [vm] };
  });
};

const impossiblePower: Argument = (problem) => {
  const { wantedOn, wantedOff } = domainsOf(problem);
  return firstOf([...wantedOn, ...wantedOff], ([host, rule]) => {
    const { name, state, powerControl } = problem.cluster.hosts[host];
    const refuse = (why: string, vms: number[] = []): Refutation => ({ summary: `${rule} cannot hold: ${why}`, vms });
    if (wantedOn.has(host) && wantedOff.has(host)) return refuse(`${wantedOff.get(host)} wants ${name} off`);
    if (state === (wantedOn.has(host) ? 'online' : 'offline')) return undefined;
    if (state === 'unreachable') return refuse(`${name} is unreachable`);
    if (powerControl === false) return refuse(`${name} has no power control`);
    const asleep = nativesOf(problem)[host].find(
      (vm) => problem.wanted[vm] === 'sleeping' && !changesState(problem, vm),
    );
    if (asleep === undefined || wantedOn.has(host)) return undefined;
    return refuse(`${name} holds the image of ${vmName(problem, asleep)}`, [asleep]);
  });
};

const homelessVm: Argument = (problem) => {
  const { stateChanges, evacuees } = obligationsOf(problem);
  const vms = [...stateChanges, ...evacuees.keys()].filter((vm) => problem.wanted[vm] === 'running');
  const vm = vms.find((each) => possibleHosts(problem, each).next().done);
  return vm === undefined ? undefined : { summary: `no host can take ${vmName(problem, vm)}`, vms: [vm] };
};

const incurableFault: Argument = (problem) =>
  firstOf(obligationsOf(problem).faults, ({ rules, host, vms, cure }) => {
    const where = host === undefined ? '' : ` on ${hostName(problem, host)}`;
    const held = vms.filter((vm) => domainsOf(problem).pin(vm));
    const names = describeNames(held.map((vm) => vmName(problem, vm)));
    if (!cure(movePrice(problem))) {
      return { summary: `${rules.join(' and ')} cannot hold${where}, since ${names} cannot move`, vms: held };
    }
    const fitsNowhere = (vm: number): boolean => possibleHosts(problem, vm).next().done === true;
    const vm = host === undefined ? undefined : vms.find(fitsNowhere);
    return vm === undefined ? undefined : { summary: `no host can take ${vmName(problem, vm)}`, vms: [vm] };
  });

/** Adds up each resource over the hosts that can be used, less what N+1 or a limit on powered hosts holds back. */
const tooLittleRoom: Argument = (problem) => {
  const { hosts } = problem.cluster;
  const usable = range(hosts.length).filter((host) => domainsOf(problem).mayHoldVms(host));
  const isUsable = new Set(usable);
  const isCounted = (vm: number): boolean =>
    problem.wanted[vm] === 'running' && hosts[problem.origin[vm]]?.state !== 'unreachable';
  const running = range(problem.origin.length).filter(isCounted);
  return firstOf(problem.resources, (resource) => {
    const { next, capacity } = resource;
    const demand = sumOf(running, (vm) => next[vm]);
    const total = sumOf(usable, (host) => Math.max(0, capacity[host]));
    const argue = (room: number, under = ''): Refutation | undefined => {
      if (demand <= room) return undefined;
      const [needed, offered] = [demand, room].map((amount) => describeAmount(resource, amount));
      return {
        summary: `the VMs that are to run need ${needed}, and the usable hosts have ${offered}${under}`,
        vms: [],
      };
    };
    const ascending = (listed: readonly number[]): number[] =>
      listed
        .filter((host) => isUsable.has(host))
        .map((host) => Math.max(0, capacity[host]))
        .sort((a, b) => a - b);
    return (
      argue(total) ??
      firstOf(problem.primitives, (each) => {
        if (each.kind !== 'failover' && each.kind !== 'poweredLimit') return undefined;
        const sizes = ascending(each.hosts);
        const lost = each.kind === 'failover' ? sizes.slice(-1) : sizes.slice(0, Math.max(0, sizes.length - each.max));
        return argue(total - sumOf(lost, Number), ` under ${each.rule}`);
      })
    );
  });
};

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
    const names = describeNames(vms.map((each) => vmName(problem, each)));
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
  const names = describeNames(vms.map((vm) => vmName(problem, vm)));
  return { summary: `${rule} cannot hold: no ${groups ? 'group of hosts' : 'host'} can take ${names} together`, vms };
}

function tooManyPowered(problem: Problem, { rule, hosts, max }: PoweredLimit): Refutation | undefined {
  const stayOn = hosts.filter((host) => {
    const { state, powerControl } = problem.cluster.hosts[host];
    return (
      domainsOf(problem).wantedOn.has(host) || state === 'unreachable' || (state === 'online' && powerControl === false)
    );
  });
  const names = describeNames(stayOn.map((host) => hostName(problem, host)));
  return stayOn.length > max ? { summary: `${rule} cannot hold, since ${names} must be on`, vms: [] } : undefined;
}

function tooSlow(problem: Problem, { rule, vms, latestEnd = Infinity }: TimeWindow): Refutation | undefined {
  return firstOf(vms, (vm) => {
    const evacuation = obligationsOf(problem).evacuees.has(vm) ? problem.seconds.migrate[vm] : 0;
    const seconds = changesState(problem, vm) ? quickestChangeSeconds(problem, vm) : evacuation;
    if (seconds <= latestEnd) return undefined;
    return { summary: `${rule} cannot hold: the action on ${vmName(problem, vm)} takes ${seconds} s`, vms: [vm] };
  });
}

const impossibleRule: Argument = (problem) =>
  firstOf(problem.primitives, (primitive) => {
    if (primitive.kind === 'disjoint') return tooFewGroups(problem, primitive);
    if (primitive.kind === 'sameGroup') return noCommonGroup(problem, primitive);
    if (primitive.kind === 'poweredLimit') return tooManyPowered(problem, primitive);
    return primitive.kind === 'timeWindow' ? tooSlow(problem, primitive) : undefined;
  });

const ARGUMENTS = [heldVm, impossiblePower, homelessVm, incurableFault, impossibleRule, tooLittleRoom];

/** Looks for a simple reason why no end state meets the goal. It takes about linear time, and misses subtle ones. */
export function refute(problem: Problem): Refutation | undefined {
  return firstOf(ARGUMENTS, (argue) => argue(problem));
}
