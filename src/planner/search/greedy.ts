import { range } from '../../core/collections.ts';
import type { Random } from '../../core/random.ts';
import { movePrice, obligationsOf } from '../bounds/obligations.ts';
import type { Candidate } from './candidate.ts';

/** A VM's scan of the hosts ends once this many could take it at once, or this many have been looked at. */
const ENOUGH_CHOICES = 12;
const ENOUGH_WITH_PENALTIES = 256;
const PATIENCE_WHEN_CROWDED = 200;
/** Above this share of a capacity, VMs are packed tightly so that the last ones fit. Below it they are spread. */
const CROWDED = 0.7;
const LAST_RESORT = 1e9;

function isCrowded({ space }: Candidate): boolean {
  const { width, landing, endCapacity, bootSeconds } = space;
  return range(width).some((dimension) => {
    let [demand, capacity] = [0, 0];
    for (let at = dimension; at < landing.length; at += width) demand += landing[at];
    for (let host = 0; host < space.hostCount; host++) {
      const room = endCapacity[host * width + dimension];
      if (room < Infinity && bootSeconds[host] === 0) capacity += room;
    }
    return capacity > 0 && demand > CROWDED * capacity;
  });
}

/** Sends each VM that has to act, and the cheapest cure of each fault, to the best place that it sees, largest first. */
export function placeGreedily(candidate: Candidate, random: Random): void {
  const { space, assignment, legs } = candidate;
  const { problem, width, landing, endCapacity, duringCapacity, perTypicalVm } = space;
  const { stateChanges, evacuees, faults } = obligationsOf(problem);
  const cures = faults.flatMap((fault) => fault.cure(movePrice(problem))?.vms ?? []);
  const tightness = (isCrowded(candidate) ? 1 : -1) * 1e-3;
  const queues =
    problem.primitives.some(({ kind }) => kind === 'migrationLimit') || problem.network.linkMbps.length > 0;
  const enough = assignment.terms.some(({ soft }) => soft) ? ENOUGH_WITH_PENALTIES : ENOUGH_CHOICES;
  const busyLoad = space.restingLoad.slice();
  const allPlaces = range(space.placeCount);

  const sizeOf = (vm: number): number => {
    let size = 0;
    for (let dimension = 0; dimension < width; dimension++)
      size += landing[vm * width + dimension] * perTypicalVm[dimension];
    return size;
  };

  /** A guess at how long the VM would wait for the place. */
  const waitSeconds = (vm: number, place: number): number => {
    const boot = space.bootSeconds[place] * (legs.into[place].length > 0 ? 1 : 2);
    const queue = queues && space.action[vm] === 'migrate' ? legs.into[place].length * space.typicalSeconds * 0.2 : 0;
    for (let dimension = 0, at = place * width; dimension < width; dimension++, at++) {
      const amount = landing[vm * width + dimension];
      if (amount === 0 || busyLoad[at] + amount <= duringCapacity[at]) continue;
      const soonest = legs.outOf[place].reduce((least, leg) => Math.min(least, legs.seconds[leg]), Infinity);
      return boot + queue + (soonest < Infinity ? soonest : space.typicalSeconds);
    }
    return boot + queue;
  };

  const spareShare = (vm: number, place: number): number => {
    let share = 0;
    for (let dimension = 0, at = place * width; dimension < width; dimension++, at++) {
      if (endCapacity[at] === Infinity || endCapacity[at] === 0) continue;
      share += 1 - (assignment.load[at] + landing[vm * width + dimension]) / endCapacity[at];
    }
    return share;
  };

  const bestPlace = (vm: number, optional: boolean): number => {
    const places = space.action[vm] === 'suspend' ? allPlaces : space.domains.candidates(vm);
    const terms = assignment.termsOf(vm);
    const valuesBefore = terms.map(({ value }) => value);
    const example = problem.example?.[vm] ?? -1;
    const hints = [problem.origin[vm], example, ...terms.map((term) => term.suggest(vm, assignment.hosts, random))];
    const first = random.below(places.length);
    let [best, least, choices] = [-1, Infinity, 0];
    let [fallback, leastOverload] = [-1, Infinity];
    for (let offset = -hints.length; offset < places.length && choices < enough; offset++) {
      if (offset > PATIENCE_WHEN_CROWDED && best >= 0) break;
      const place = offset < 0 ? hints[hints.length + offset] : places[(first + offset) % places.length];
      if (place < 0 || place === assignment.to[vm] || (place >= space.hostCount && places !== allPlaces)) continue;
      const overload = assignment.overloadChange(vm, place, 1);
      if ((overload > 0 && (optional || overload >= leastOverload)) || !space.mayEnd(vm, place)) continue;
      if (overload > 0) {
        [fallback, leastOverload] = [place, overload];
        continue;
      }
      const wait = waitSeconds(vm, place);
      assignment.set(vm, place);
      const change = assignment.delta;
      const breaksRule = terms.some((term, index) => !term.soft && term.value > valuesBefore[index]);
      assignment.undo();
      if (breaksRule && optional) continue;
      if (wait === 0 && !breaksRule) choices++;
      const tieBreak = place === example ? -0.01 : tightness * spareShare(vm, place);
      const price = (breaksRule ? LAST_RESORT : 0) + change + space.perSecond * wait + tieBreak;
      if (price < least) [best, least] = [place, price];
    }
    return best >= 0 ? best : fallback;
  };

  const forced = new Set([...stateChanges, ...evacuees.keys()]);
  const movers = [...new Set([...forced, ...cures])].filter((vm) => space.action[vm] && space.action[vm] !== 'stop');
  const size = new Map(movers.map((vm) => [vm, sizeOf(vm)]));
  // Suspends go first, since they only make room. Resumes come next, to claim the hosts that hold their images.
  const turn = (vm: number): number => (space.action[vm] === 'suspend' ? 0 : space.action[vm] === 'resume' ? 1 : 2);
  movers.sort((a, b) => turn(a) - turn(b) || size.get(b)! - size.get(a)!);
  for (const vm of movers) {
    const place = bestPlace(vm, !forced.has(vm));
    if (place < 0) continue;
    assignment.set(vm, place);
    if (candidate.settle(Infinity)) legs.land(2 * vm, busyLoad, place * width);
  }
}
