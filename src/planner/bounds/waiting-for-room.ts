import { sumOf } from '../../core/collections.ts';
import type { Problem, Resource } from '../../core/problem.ts';
import { earliestEnd, obligedSeconds } from './earliest.ts';
import { obligationsOf } from './obligations.ts';

/**
 * The least sum of the arrivals' start times. Migrations make no room in all, so the k smallest arrivals cannot all have
 * begun before the cluster as a whole has room for them.
 */
function leastStarts(problem: Problem, resource: Resource, arriving: number[], leaving: number[]): number {
  const { capacity, now, next } = resource;
  const held = (vm: number): number => Math.min(now[vm], next[vm]);
  const free = capacity.slice();
  problem.cluster.vms.forEach(({ state }, vm) => {
    if (state === 'running') free[problem.origin[vm]] -= held(vm);
  });
  let room = sumOf(free, (amount) => Math.max(0, amount));
  let [gone, time, sum] = [0, 0, 0];
  for (const amount of Float64Array.from(arriving, (vm) => next[vm]).sort()) {
    for (room -= amount; room < 0 && gone < leaving.length; gone++) {
      room += held(leaving[gone]);
      time = earliestEnd(problem, leaving[gone]);
    }
    sum += time;
  }
  return sum;
}

/** What starts and resumes must wait for the room of stops and suspends, beyond what orders make them wait. */
export function leastWaitForRoom(problem: Problem): number {
  const { stateChanges } = obligationsOf(problem);
  const arriving = stateChanges.filter((vm) => problem.wanted[vm] === 'running');
  const leaving = stateChanges.filter((vm) => problem.cluster.vms[vm].state === 'running');
  if (arriving.length === 0 || leaving.length === 0) return 0;
  leaving.sort((a, b) => earliestEnd(problem, a) - earliestEnd(problem, b));
  const ordered = sumOf(arriving, (vm) => earliestEnd(problem, vm) - obligedSeconds(problem, vm));
  const starts = problem.resources.map((each) => (each.endOnly ? 0 : leastStarts(problem, each, arriving, leaving)));
  const most = Math.max(...starts);
  return most > ordered ? most - ordered : 0;
}
