import { append, sumOf } from '../../core/collections.ts';
import { transition } from '../../core/life-cycle.ts';
import type { Problem } from '../../core/problem.ts';
import { domainsOf } from '../domains.ts';
import { nativesOf } from '../loads.ts';
import { movePrice, obligationsOf, type Fault } from './obligations.ts';

const one = (): number => 1;

function largest(values: readonly number[]): number {
  return values.reduce((most, value) => Math.max(most, value), 0);
}

/** The least time that a VM's start, stop, suspend or resume can take. */
export function quickestChangeSeconds(problem: Problem, vm: number): number {
  const { seconds, origin, cluster } = problem;
  const kind = transition(cluster.vms[vm].state, problem.wanted[vm])!;
  if (kind === 'suspend') return Math.min(seconds.suspendLocal[vm], seconds.suspendRemote[vm]);
  if (kind !== 'resume') return seconds[kind][vm];
  const local = origin[vm] < cluster.hosts.length && domainsOf(problem).whyNotArrive(vm, origin[vm]) === undefined;
  return Math.min(seconds.resumeRemote[vm], local ? seconds.resumeLocal[vm] : Infinity);
}

/** The earliest end of each power action that the rules demand. */
function powerEnds(problem: Problem): number[] {
  const { wantedOn, wantedOff } = domainsOf(problem);
  const { seconds, cluster } = problem;
  const leavingSeconds = (vm: number): number =>
    Math.min(
      cluster.vms[vm].state === 'running' ? seconds.migrate[vm] : Infinity,
      problem.wanted[vm] === cluster.vms[vm].state ? Infinity : quickestChangeSeconds(problem, vm),
    );
  return [
    ...[...wantedOn.keys()]
      .filter((host) => cluster.hosts[host].state === 'offline')
      .map((host) => seconds.powerOn[host]),
    ...[...wantedOff.keys()]
      .filter((host) => cluster.hosts[host].state === 'online')
      .map((host) => seconds.powerOff[host] + largest(nativesOf(problem)[host].map(leavingSeconds))),
  ];
}

/** The dearest faults that share no VM, whose prices therefore add up. */
function independentFaults(problem: Problem): { fault: Fault; price: number }[] {
  const taken = new Set<number>();
  return obligationsOf(problem)
    .faults.map((fault) => ({ fault, price: fault.cure(movePrice(problem))?.leastPrice ?? Infinity }))
    .sort((a, b) => b.price - a.price)
    .filter(({ fault }) => {
      if (fault.vms.some((vm) => taken.has(vm))) return false;
      for (const vm of fault.vms) taken.add(vm);
      return true;
    });
}

/** Shortest first gives the least total wait in a queue with `slots` servers. */
export function leastWait(durations: readonly number[], slots: number): number {
  return durations
    .toSorted((a, b) => b - a)
    .reduce((wait, seconds, longer) => wait + seconds * Math.floor(longer / slots), 0);
}

/** Under each migration limit, the queues that unavoidable migrations form, as durations that they cannot beat. */
function unavoidableQueues(problem: Problem, faults: readonly Fault[]): { queues: number[][]; slots: number }[] {
  const limits = problem.primitives.filter((each) => each.kind === 'migrationLimit').filter(({ vms }) => vms === 'all');
  if (limits.length === 0) return [];
  const { migrate } = problem.seconds;
  const byHost = new Map<number, number[]>();
  for (const vm of obligationsOf(problem).evacuees.keys()) append(byHost, problem.origin[vm], migrate[vm]);
  for (const { host, vms, cure } of faults) {
    if (host === undefined) continue;
    const shortest = vms.map((vm) => migrate[vm]).sort((a, b) => a - b);
    for (const seconds of shortest.slice(0, cure(one)?.leastPrice)) append(byHost, host, seconds);
  }
  const queues = [...byHost.values()];
  return limits.map(({ per, max }) => ({ queues: per === 'host' ? queues : [queues.flat()], slots: Math.max(1, max) }));
}

/** A fault is not mended before its quickest VMs that suffice have moved. */
function quickestCureSeconds(problem: Problem, { vms, cure }: Fault): number {
  const { migrate } = problem.seconds;
  const thresholds = [...new Set(vms.map((vm) => migrate[vm]))].sort((a, b) => a - b);
  const prohibitive = vms.length + 1;
  const suffices = (threshold: number): boolean =>
    (cure((vm) => (migrate[vm] <= threshold ? 1 : prohibitive))?.leastPrice ?? Infinity) < prohibitive;
  return thresholds.find(suffices) ?? Infinity;
}

/** A score that no plan beats: the actions that must happen, plus the cheapest cure of each overload and broken rule. */
export function lowerBoundOf(problem: Problem): number {
  const { stateChanges, evacuees, faults } = obligationsOf(problem);
  const independent = independentFaults(problem);
  const curePrice = sumOf(independent, ({ price }) => price);
  if (problem.objective === 'migrations') return evacuees.size + curePrice;
  const ends = [
    ...stateChanges.map((vm) => quickestChangeSeconds(problem, vm)),
    ...Array.from(evacuees.keys(), (vm) => problem.seconds.migrate[vm]),
    ...powerEnds(problem),
  ];
  const limits = unavoidableQueues(problem, faults);
  if (problem.objective === 'cost') {
    const waits = limits.map(({ queues, slots }) => sumOf(queues, (queue) => leastWait(queue, slots)));
    return sumOf(ends, Number) + curePrice + largest(waits);
  }
  return largest([
    ...ends,
    ...faults.map((fault) => quickestCureSeconds(problem, fault)),
    ...limits.flatMap(({ queues, slots }) => queues.map((queue) => Math.ceil(sumOf(queue, Number) / slots))),
  ]);
}
