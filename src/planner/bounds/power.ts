/** What powering hosts on and off adds to a plan. */
import { largest, memoize, range, sumOf } from '../../core/collections.ts';
import { wattsPerWork } from '../../core/power.ts';
import { ofKind, type PoweredLimit } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { domainsOf } from '../problem/domains.ts';
import { changesState, nativesOf } from '../problem/loads.ts';
import { quickestChangeSeconds } from './earliest.ts';
import { obligationsOf } from './obligations.ts';
import { leastSpan, leastWait, leastWaitAndSpan, slotsOf } from './queues.ts';

export interface Shutdown {
  readonly host: number;
  /** What emptying it and powering it off adds to the objective at the least. For `makespan`, when it is off. */
  readonly price: number;
}

const isIn = (problem: Problem, state: string) => (host: number) => problem.cluster.hosts[host].state === state;

/** When a host could be empty and off. */
export function earliestOff(problem: Problem, host: number): number {
  const { seconds, cluster } = problem;
  const natives = nativesOf(problem)[host];
  const leavingSeconds = (vm: number): number =>
    Math.min(cluster.vms[vm].state === 'running' ? seconds.migrate[vm] : Infinity, quickestChangeSeconds(problem, vm));
  const changes = natives.filter((vm) => changesState(problem, vm)).map(leavingSeconds);
  const migrations = natives.filter((vm) => !changesState(problem, vm)).map((vm) => seconds.migrate[vm]);
  return Math.max(largest(changes), leastSpan(migrations, slotsOf(problem))) + seconds.powerOff[host];
}

/** The price of a shutdown, beyond that of the host's evacuees and their queue. Infinity if the host cannot go off. */
function shutdownPrice(problem: Problem, host: number, exactly: boolean): number {
  const { seconds, cluster, wanted, objective } = problem;
  const domains = domainsOf(problem);
  const natives = nativesOf(problem)[host];
  const keepers = natives.filter((vm) => !changesState(problem, vm));
  if (cluster.hosts[host].powerControl === false || domains.wantedOn.has(host)) return Infinity;
  if (keepers.some((vm) => wanted[vm] !== 'running' || domains.pin(vm))) return Infinity;
  const evacuees = keepers.filter((vm) => obligationsOf(problem).evacuees.has(vm));
  if (objective === 'migrations') return keepers.length - evacuees.length;

  const off = earliestOff(problem, host);
  if (objective === 'makespan') return off;
  const slots = slotsOf(problem);
  const [durations, counted] = [keepers, evacuees].map((vms) => vms.map((vm) => seconds.migrate[vm]));
  const delays = Math.max(
    leastWait(durations, slots) + off,
    exactly ? leastWaitAndSpan(durations, slots) + seconds.powerOff[host] : 0,
  );
  return sumOf(durations, Number) + delays - sumOf(counted, Number) - leastWait(counted, slots);
}

/** The shutdowns that rules ask for by name. */
export const demandedShutdowns = memoize((problem: Problem): readonly Shutdown[] =>
  [...domainsOf(problem).wantedOff.keys()]
    .filter(isIn(problem, 'online'))
    .map((host) => ({ host, price: shutdownPrice(problem, host, true) })),
);

/** The further hosts to power off under a limit: as many as it takes, and the cheapest. Too few if it cannot hold. */
export function cheapestShutdowns(
  problem: Problem,
  { hosts, max }: PoweredLimit,
): { needed: number; chosen: Shutdown[]; staying: number[] } {
  const { wantedOn, wantedOff } = domainsOf(problem);
  const isOffline = isIn(problem, 'offline');
  const powered = hosts.filter((host) => !wantedOff.has(host) && (!isOffline(host) || wantedOn.has(host)));
  const needed = Math.max(0, powered.length - max);
  if (needed === 0) return { needed, chosen: [], staying: powered };
  const waste = ({ host }: Shutdown): number => {
    const spec = problem.cluster.hosts[host];
    return spec.watts ? wattsPerWork(spec) : 0;
  };
  const cheapestFirst = (a: Shutdown, b: Shutdown): number => a.price - b.price || waste(b) - waste(a);
  const priced = (candidates: readonly number[], exactly: boolean): Shutdown[] =>
    candidates
      .map((host) => ({ host, price: shutdownPrice(problem, host, exactly) }))
      .filter(({ price }) => price < Infinity)
      .sort(cheapestFirst);
  const refined = (rough: readonly Shutdown[]): Shutdown[] =>
    priced(
      rough.map(({ host }) => host),
      true,
    );
  // An exact price is never below the rough one, so only the hosts near the cut need it.
  const rough = priced(powered.filter(isIn(problem, 'online')), false);
  const likely = refined(rough.slice(0, needed));
  const rivals = refined(rough.slice(needed).filter(({ price }) => price < likely.at(-1)!.price));
  const chosen = [...likely, ...rivals].sort(cheapestFirst).slice(0, needed);
  const off = new Set(chosen.map(({ host }) => host));
  return { needed, chosen, staying: powered.filter((host) => !off.has(host)) };
}

/** For each resource, what the VMs that are to run need of it, leaving out those on unreachable hosts. */
const demandOf = memoize((problem: Problem): readonly number[] => {
  const { wanted, origin, cluster } = problem;
  const demands = problem.resources.map(() => 0);
  for (let vm = 0; vm < origin.length; vm++) {
    if (wanted[vm] !== 'running' || (origin[vm] >= 0 && cluster.hosts[origin[vm]]?.state === 'unreachable')) continue;
    for (let index = 0; index < demands.length; index++) demands[index] += problem.resources[index].next[vm];
  }
  return demands;
});

/** The durations of the boots that rules ask for, and of those without which there is too little room, N+1 included. */
export function unavoidableBoots(problem: Problem): number[] {
  const { cluster, seconds, resources } = problem;
  if (!cluster.hosts.some(({ state }) => state === 'offline')) return [];
  const domains = domainsOf(problem);
  const isOffline = isIn(problem, 'offline');
  const isSpare = (host: number): boolean => isOffline(host) && !domains.wantedOn.has(host);
  const usable = range(cluster.hosts.length).filter((host) => domains.mayHoldVms(host));
  const [spares, present] = [usable.filter(isSpare), usable.filter((host) => !isSpare(host))];
  const guarded = new Set(ofKind(problem, 'failover').flatMap(({ hosts }) => hosts));
  const counts = resources.map(({ capacity }, index) => {
    const size = (host: number): number => Math.max(0, capacity[host]);
    const reserve = largest(present.filter((host) => guarded.has(host)).map(size));
    let [lacking, count] = [demandOf(problem)[index] + reserve - sumOf(present, size), 0];
    for (const room of spares.map(size).sort((a, b) => b - a)) {
      if (lacking > 0) count++;
      lacking -= room;
    }
    return count;
  });
  const bootSeconds = (hosts: readonly number[]): number[] => hosts.map((host) => seconds.powerOn[host]);
  const quickestSpares = bootSeconds(spares).sort((a, b) => a - b);
  return [...bootSeconds([...domains.wantedOn.keys()].filter(isOffline)), ...quickestSpares.slice(0, largest(counts))];
}
