import type { Problem } from '../../core/problem.ts';
import { cheapestCureOf } from '../bounds/by-host/cure.ts';
import { movePrice, obligationsOf, type Fault } from '../bounds/obligations.ts';
import { slotsOf } from '../bounds/queues.ts';

/** The VMs that the cheapest cure of each fault moves, wherever they then go. */
export function cheapestCures(problem: Problem): number[] {
  const cureOf = ({ host, vms, cure }: Fault): readonly number[] => {
    const plain = cure(movePrice(problem))?.vms ?? [];
    if (host === undefined || problem.objective !== 'cost' || plain.length <= slotsOf(problem)) return plain;
    const queued = cheapestCureOf(problem, host)?.departures.map(({ vm }) => vm) ?? [];
    return queued.length > 0 ? queued.filter((vm) => vms.includes(vm)) : plain;
  };
  return obligationsOf(problem).faults.flatMap(cureOf);
}
