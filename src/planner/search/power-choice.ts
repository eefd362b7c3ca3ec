import { range, sumOf } from '../../core/collections.ts';
import { type HostPower, ofKind, type PoweredLimit } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { cheapestShutdowns } from '../bounds/power.ts';
import { domainsOf } from '../problem/domains.ts';

function withPower(problem: Problem, rule: string, hosts: number[], online: boolean): Problem {
  const choice: HostPower = { kind: 'hostPower', rule, hosts, online };
  return hosts.length === 0 ? problem : { ...problem, primitives: [...problem.primitives, choice] };
}

function sizeOf({ resources }: Problem): (host: number) => number {
  const totals = resources.map(({ capacity }) => sumOf(capacity, Number) || 1);
  return (host) => resources.reduce((size, { capacity }, index) => size + capacity[host] / totals[index], 0);
}

/** Turns off, or keeps off, as many hosts as a limit asks: the cheapest to empty or, with `bySize`, the smallest. */
function withinLimit(problem: Problem, limit: PoweredLimit, bySize: boolean): Problem {
  const { hosts } = problem.cluster;
  const { wantedOn, wantedOff } = domainsOf(problem);
  const size = sizeOf(problem);
  const mayBeOn = limit.hosts.filter(
    (host) => !wantedOff.has(host) && (hosts[host].state !== 'offline' || hosts[host].powerControl !== false),
  );
  const spares = mayBeOn.filter((host) => hosts[host].state === 'offline' && !wantedOn.has(host));
  const { chosen: shutdowns } = cheapestShutdowns(problem, bySize ? { ...limit, max: 0 } : limit);
  const smallestFirst = (list: number[]): number[] => list.sort((a, b) => size(a) - size(b));
  const cheapestFirst = [...smallestFirst(spares), ...shutdowns.map(({ host }) => host)];
  const chosen = (bySize ? smallestFirst(cheapestFirst) : cheapestFirst).slice(
    0,
    Math.max(0, mayBeOn.length - limit.max),
  );
  return withPower(problem, limit.rule, chosen, false);
}

/**
 * The local search powers a host on to use it, and otherwise only as the rules say. Where the rules leave a choice of
 * hosts, these are stricter problems that make it, the most promising first. A plan for one is a plan for `problem`.
 */
export function powerChoices(problem: Problem): Problem[] {
  const limits = ofKind(problem, 'poweredLimit');
  const limited = (limits.length > 0 ? [false, true] : [false]).map((bySize) =>
    limits.reduce((narrowed, limit) => withinLimit(narrowed, limit, bySize), problem),
  );
  const failover = ofKind(problem, 'failover').at(0);
  if (!failover) return limited;
  const { hosts } = problem.cluster;
  const [first] = limited;
  const size = sizeOf(problem);
  const spares = range(hosts.length)
    .filter((host) => hosts[host].state === 'offline' && hosts[host].powerControl !== false)
    .filter((host) => !domainsOf(first).wantedOff.has(host))
    .sort((a, b) => size(b) - size(a));
  for (let count = 1; count < 2 * spares.length; count *= 2) {
    limited.push(withPower(first, failover.rule, spares.slice(0, count), true));
  }
  return limited;
}
