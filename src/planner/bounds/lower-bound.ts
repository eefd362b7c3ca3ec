import { append, largest, sumOf } from '../../core/collections.ts';
import { ofKind } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { earliestEnd, earliestStartsOf } from './earliest.ts';
import { movePrice, obligationsOf, type Fault } from './obligations.ts';
import { leastPenalty } from './penalties.ts';
import { cheapestShutdowns, demandedShutdowns, earliestOff, unavoidableBoots, type Shutdown } from './power.ts';
import { leastSpan, leastWait, slotsOf, unavoidableQueues } from './queues.ts';
import { refugePrice } from './refuge.ts';
import { leastWaitForRoom } from './waiting-for-room.ts';

const priceOf = ({ price }: { readonly price: number }): number => price;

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

/** A fault is not mended before its quickest VMs that suffice have moved. */
function quickestCureSeconds(problem: Problem, { vms, cure }: Fault): number {
  const { migrate } = problem.seconds;
  const thresholds = [...new Set(vms.map((vm) => migrate[vm]))].sort((a, b) => a - b);
  const prohibitive = vms.length + 1;
  const suffices = (threshold: number): boolean =>
    (cure((vm) => (migrate[vm] <= threshold ? 1 : prohibitive))?.leastPrice ?? Infinity) < prohibitive;
  return thresholds.find(suffices) ?? Infinity;
}

/** For each limit on powered hosts, the cheapest way to keep it. */
function shutdownsForLimits(problem: Problem): (readonly Pick<Shutdown, 'price'>[])[] {
  return ofKind(problem, 'poweredLimit')
    .map((limit) => cheapestShutdowns(problem, limit))
    .map(({ needed, chosen }) => (chosen.length < needed ? [{ price: Infinity }] : chosen));
}

function leastMakespan(problem: Problem): number {
  const { stateChanges, evacuees, faults } = obligationsOf(problem);
  const queues = unavoidableQueues(problem).flat();
  return largest([
    ...[...stateChanges, ...evacuees.keys()].map((vm) => earliestEnd(problem, vm)),
    ...unavoidableBoots(problem),
    ...[demandedShutdowns(problem), ...shutdownsForLimits(problem)].flat().map(priceOf),
    ...faults.map((fault) => quickestCureSeconds(problem, fault)),
    ...queues.map(({ durations, slots }) => leastSpan(durations, slots)),
  ]);
}

/** What the evacuees wait for the slots of their own hosts. */
function evacuationWait(problem: Problem): number {
  const byHost = new Map<number, number[]>();
  for (const vm of obligationsOf(problem).evacuees.keys())
    append(byHost, problem.origin[vm], problem.seconds.migrate[vm]);
  return sumOf(byHost.values(), (durations) => leastWait(durations, slotsOf(problem)));
}

/** The least that unavoidable migrations wait in all, for the slots of any one limit or for an order. */
function leastMigrationWait(problem: Problem): number {
  const { evacuees } = obligationsOf(problem);
  return largest([
    sumOf(earliestStartsOf(problem), ([vm, start]) => (evacuees.has(vm) ? start : 0)),
    ...unavoidableQueues(problem).map((queues) => sumOf(queues, ({ durations, slots }) => leastWait(durations, slots))),
  ]);
}

/**
 * A score that no plan beats, in about linear time. It adds to the actions that must happen the dearest of three needs, which
 * the same migrations could serve: the cures of overloads and broken rules, the hosts to power off, and a refuge for N+1.
 */
export function lowerBoundOf(problem: Problem): number {
  const { objective, seconds } = problem;
  const unescapable = leastPenalty(problem, () => 0);
  if (objective === 'makespan') return leastMakespan(problem) + unescapable;
  const { stateChanges, evacuees } = obligationsOf(problem);
  const faults = independentFaults(problem);
  const curing = new Set(faults.flatMap(({ fault }) => fault.vms));
  const escaping = leastPenalty(problem, (vm) => (curing.has(vm) ? 0 : movePrice(problem)(vm)));
  const cures = Math.max(sumOf(faults, priceOf) + escaping, refugePrice(problem) + unescapable);
  const shutdowns =
    sumOf(demandedShutdowns(problem), priceOf) +
    largest(shutdownsForLimits(problem).map((chosen) => sumOf(chosen, priceOf))) +
    unescapable;
  if (objective === 'migrations') return evacuees.size + Math.max(cures, shutdowns);

  const certain =
    sumOf(stateChanges, (vm) => earliestEnd(problem, vm)) +
    leastWaitForRoom(problem) +
    sumOf(evacuees.keys(), (vm) => seconds.migrate[vm]) +
    sumOf(unavoidableBoots(problem), Number);
  const wait = leastMigrationWait(problem);
  const powerOffs = sumOf(demandedShutdowns(problem), ({ host }) => earliestOff(problem, host));
  return certain + Math.max(cures + wait + powerOffs, shutdowns + evacuationWait(problem));
}
