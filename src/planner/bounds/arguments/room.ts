/** Arguments that count room. */
import { describeAmount, describeNames } from '../../../check/describe.ts';
import { range, sumOf } from '../../../core/collections.ts';
import type { Problem } from '../../../core/problem.ts';
import { whatBindsToHost } from '../../../core/protection.ts';
import { domainsOf } from '../../problem/domains.ts';
import { runningDimensionsOf, type Dimension } from '../../problem/loads.ts';
import { cheapestShutdowns } from '../power.ts';
import { guardsEveryHost, refugePrice } from '../refuge.ts';
import { firstOf, hostName, type Argument, type Refutation } from './argument.ts';

/** Room is counted in pieces of this many sizes at most: those that add up to the most. */
const MOST_PIECE_SIZES = 12;

/** Hosts whose room is held back: the largest of them under N+1, or all but the `max` largest under a limit on powered hosts. */
type Reserve = Extract<Problem['primitives'][number], { kind: 'failover' | 'poweredLimit' }>;

/**
 * Whether `vms` need more of something than `hosts` have. It is also counted in whole pieces of each common size, since what is
 * left over on one host cannot be joined to what is left on another.
 */
function lackOfRoom(
  problem: Problem,
  { name, weights, landing, endCapacity }: Dimension,
  { vms, hosts, subject }: { vms: readonly number[]; hosts: readonly number[]; subject: string },
  reserves: readonly Reserve[] = [],
): Refutation | undefined {
  const roomOn = (host: number): number => Math.max(0, endCapacity[host]);
  let [demand, biggest] = [0, 0];
  for (const vm of vms) {
    demand += landing[vm];
    biggest = Math.max(biggest, landing[vm]);
  }
  const resource = problem.resources.find((each) => each === weights);
  const show = (amount: number): string =>
    resource ? describeAmount(resource, amount) : `${amount} of what ${name} counts`;
  return firstOf([undefined, ...reserves], (reserve) => {
    const usable = reserve && new Set(hosts);
    const listed = reserve?.hosts.filter((host) => usable!.has(host)).sort((a, b) => roomOn(b) - roomOn(a) || 0) ?? [];
    // A drained host stays on, and so takes one of the limit's places though it can hold nothing.
    const idle =
      reserve?.hosts.filter((host) => !usable!.has(host) && domainsOf(problem).wantedOn.has(host)).length ?? 0;
    const lost = new Set(
      reserve?.kind === 'poweredLimit' ? listed.slice(Math.max(0, reserve.max - idle)) : listed.slice(0, 1),
    );
    const kept = lost.size > 0 ? hosts.filter((host) => !lost.has(host)) : hosts;
    const counting =
      reserve?.kind === 'poweredLimit' && idle > 0 ? ', which counts hosts that stay on but are to hold nothing' : '';
    const under = reserve ? ` under ${reserve.rule}${counting}` : '';
    const room = sumOf(kept, roomOn);
    if (demand > room)
      return { summary: `${subject} need ${show(demand)}, and the usable hosts have ${show(room)}${under}`, vms: [] };
    if (demand + kept.length * biggest <= room) return undefined;
    const counts = new Map<number, number>();
    for (const vm of vms) if (landing[vm] > 1) counts.set(landing[vm], (counts.get(landing[vm]) ?? 0) + 1);
    const common = [...counts].sort(([a, many], [b, others]) => b * others - a * many).slice(0, MOST_PIECE_SIZES);
    return firstOf(new Set([biggest, ...common.map(([size]) => size)]), (piece) => {
      const needed = sumOf(counts, ([size, count]) => count * Math.floor(size / piece));
      const offered = sumOf(kept, (host) => Math.floor(roomOn(host) / piece));
      if (needed <= offered) return undefined;
      return {
        summary: `${subject} need ${show(piece)} in one piece ${needed} times, and the usable hosts have ${offered} such pieces${under}`,
        vms: [],
      };
    });
  });
}

/** Counts each dimension over the whole cluster, and over the hosts that each `fence` leaves to its VMs. */
export const tooLittleRoom: Argument = (problem) => {
  const { cluster, wanted, origin, primitives } = problem;
  const isUsable = (host: number): boolean => domainsOf(problem).mayHoldVms(host);
  const isCounted = (vm: number): boolean =>
    wanted[vm] === 'running' && cluster.hosts[origin[vm]]?.state !== 'unreachable';
  const dimensions = runningDimensionsOf(problem);
  const whole = {
    vms: range(origin.length).filter(isCounted),
    hosts: range(cluster.hosts.length).filter(isUsable),
    subject: 'the VMs that are to run',
  };
  const reserves = primitives.filter((each) => each.kind === 'failover' || each.kind === 'poweredLimit');
  return (
    firstOf(dimensions, (dimension) => lackOfRoom(problem, dimension, whole, reserves)) ??
    firstOf(primitives, (each) => {
      if (
        each.kind !== 'allowedHosts' ||
        each.exclude ||
        each.arrivalsOnly ||
        each.vms === 'all' ||
        each.vms.length < 2
      )
        return undefined;
      // One that is this much wider than it has VMs is passed over, which keeps the time linear.
      if (each.hosts.length > 4 * each.vms.length) return undefined;
      const fenced = {
        vms: each.vms.filter(isCounted),
        hosts: each.hosts.filter(isUsable),
        subject: `the VMs of ${each.rule}`,
      };
      return firstOf(dimensions, (dimension) => lackOfRoom(problem, dimension, fenced));
    })
  );
};

export const tooManyPowered: Argument = (problem) =>
  firstOf(problem.primitives, (limit) => {
    if (limit.kind !== 'poweredLimit') return undefined;
    const { needed, chosen, staying } = cheapestShutdowns(problem, limit);
    if (chosen.length === needed) return undefined;
    const names = describeNames(staying.map((host) => hostName(problem, host)));
    return { summary: `${limit.rule} cannot hold, since ${names} must be on`, vms: [] };
  });

/** Wherever such a VM goes, what it needs to boot goes with it. */
export const boundToHost: Argument = (problem) => {
  const { cluster, wanted } = problem;
  const rule = guardsEveryHost(problem);
  return firstOf(rule === undefined ? [] : range(wanted.length), (vm) => {
    const bond = wanted[vm] === 'running' ? whatBindsToHost(cluster, cluster.vms[vm]) : undefined;
    if (bond === undefined) return undefined;
    return {
      summary: `${rule} cannot hold: only its own host has what ${cluster.vms[vm].name} needs to boot: ${bond}`,
      vms: [vm],
    };
  });
};

export const noRefuge: Argument = (problem) =>
  refugePrice(problem) < Infinity
    ? undefined
    : {
        summary: `${guardsEveryHost(problem)} cannot hold: no other host can be left with room for the largest VM`,
        vms: [],
      };
