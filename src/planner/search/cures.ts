import type { Problem } from '../../core/problem.ts';
import { decompose } from '../bounds/by-host/decompose.ts';
import { HostSearch } from '../bounds/by-host/host-search.ts';
import type { Decomposition } from '../bounds/by-host/types.ts';
import { measuresFor } from '../bounds/by-host/valuations.ts';
import { movePrice, obligationsOf, type Fault } from '../bounds/obligations.ts';
import { slotsOf } from '../bounds/queues.ts';

/** The VMs whose leaving mends a host most cheaply, counting the time that they queue for its slots. */
function cureWithQueue(whole: Decomposition, host: number): number[] | undefined {
  const part = whole.partOf(host);
  if (part.alternatives.length !== 1) return undefined;
  const noTolls = new Float64Array(whole.sizes.length);
  const search = new HostSearch(whole, part, part.alternatives[0]);
  const { bound, departures } = search.solve(noTolls, measuresFor(whole.sizes, part.room.length), Infinity);
  return bound < Infinity && departures.length > 0 ? departures.map(({ vm }) => vm) : undefined;
}

/** The VMs that the cheapest cure of each fault moves, wherever they then go. */
export function cheapestCures(problem: Problem): number[] {
  let whole: Decomposition | undefined;
  const cureOf = ({ host, vms, cure }: Fault): readonly number[] => {
    const plain = cure(movePrice(problem))?.vms ?? [];
    if (host === undefined || problem.objective !== 'cost' || plain.length <= slotsOf(problem)) return plain;
    return cureWithQueue((whole ??= decompose(problem)), host)?.filter((vm) => vms.includes(vm)) ?? plain;
  };
  return obligationsOf(problem).faults.flatMap(cureOf);
}
