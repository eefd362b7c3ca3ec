import { leastOf } from '../../../core/collections.ts';
import type { Problem } from '../../../core/problem.ts';
import { quickestChangeSeconds } from '../../bounds/earliest.ts';
import { sortBySize } from '../../bounds/sizes.ts';
import { domainsOf } from '../../problem/domains.ts';
import { runningDimensionsOf } from '../../problem/loads.ts';
import { activeVms } from '../subproblem/scope.ts';

/** VMs that count as alike on their way: as the smallest and quickest of them. */
export interface Stream {
  readonly vms: readonly number[];
  /** What each takes where it arrives, in each of the running dimensions. */
  readonly amounts: readonly number[];
  readonly seconds: number;
  /** When the first of them could be stopped or suspended, or Infinity if they are to run. */
  readonly until: number;
  /** Whether any of them is expected to arrive somewhere. */
  readonly isExpected: boolean;
}

/** When a running VM is gone at the earliest if it does not migrate. */
export function untilOf(problem: Problem, vm: number): number {
  return problem.wanted[vm] === 'running' ? Infinity : quickestChangeSeconds(problem, vm);
}

/** Sorts the VMs that could arrive anywhere into about `most` streams, keeping apart above all those that are `expected` to act. */
export function sortIntoStreams(problem: Problem, expected: ReadonlySet<number>, most: number): Stream[] {
  const { cluster, wanted, seconds } = problem;
  const domains = domainsOf(problem);
  const measures = runningDimensionsOf(problem);
  const mayArrive = (vm: number): boolean =>
    cluster.vms[vm].state === 'running'
      ? !domains.pin(vm) && seconds.migrate[vm] < untilOf(problem, vm)
      : wanted[vm] === 'running';
  const vms = activeVms(problem).filter(mayArrive);
  const byFate = [true, false].map((runs) => vms.filter((vm) => (wanted[vm] === 'running') === runs));
  return sortBySize(problem, measures, byFate, { most, bySeconds: true, expected }).map((vms) => ({
    vms,
    isExpected: vms.some((vm) => expected.has(vm) && wanted[vm] === 'running'),
    amounts: measures.map(({ weights }) => leastOf(vms, (vm) => weights!.next[vm])),
    seconds: leastOf(vms, (vm) => seconds.migrate[vm]),
    until: leastOf(vms, (vm) => untilOf(problem, vm)),
  }));
}
