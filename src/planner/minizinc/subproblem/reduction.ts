/** Leaves out of a problem the migrations that the bound already rules out. */
import type { Problem, Step } from '../../../core/problem.ts';
import { lowerBoundOf } from '../../bounds/lower-bound.ts';
import { domainsOf } from '../../problem/domains.ts';
import { changesState } from '../../problem/loads.ts';
import { withoutVms } from '../../problem/variants.ts';
import { wholeScope, type Freedom, type Scope } from './scope.ts';

/**
 * A scope that holds every plan that costs less than `below`, so that what is proved in it holds for the problem.
 * The other VMs' actions cost at least the bound of the problem without this VM, and only the rest is this VM's to spend.
 */
export function* reducedScope(problem: Problem, base: readonly Step[], below: number): Generator<void, Scope> {
  const whole = wholeScope(problem, base);
  // Taking a VM out of a group that must stay together can tie the others down, which is no relaxation.
  const tied = new Set(
    problem.primitives.flatMap((each) => (each.kind === 'sameGroup' && each.continuous ? each.vms : [])),
  );
  const acting = new Set(base.map(({ vm }) => vm));
  const free = new Map<number, Freedom>();
  for (const [vm, freedom] of whole.free) {
    const allowance = below - 1 - (tied.has(vm) ? 0 : lowerBoundOf(withoutVms(problem, new Set([vm]))));
    const seconds = problem.seconds.migrate[vm];
    // A second migration ends at twice the time of the first.
    const migrations = allowance >= 3 * seconds ? 2 : allowance >= seconds ? 1 : 0;
    const rests = !acting.has(vm) && !changesState(problem, vm) && domainsOf(problem).whyNotStay(vm) === undefined;
    if (migrations > 0 || !rests)
      free.set(vm, { places: freedom.places, migrations, latestEnd: Math.max(0, allowance) });
    yield;
  }
  return { ...whole, free };
}
