import { ofKind } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { createDimension, type Dimension } from '../problem/loads.ts';

/** Each `spread` over hosts with at least `leastVms`, as a dimension: its VMs weigh one, and a host has room for one. */
export function spreadDimensions(problem: Problem, leastVms: number, most = Infinity): Dimension[] {
  return ofKind(problem, 'disjoint')
    .filter(({ groups, sets }) => !groups && sets.length >= leastVms && sets.every((set) => set.length === 1))
    .slice(0, most)
    .map(({ rule, sets, continuous }) => {
      const members = new Float64Array(problem.origin.length);
      for (const [vm] of sets) members[vm] = 1;
      const dimension = createDimension(problem, rule, { now: members, next: members });
      dimension.endCapacity.fill(1);
      if (continuous) dimension.duringCapacity.fill(1);
      return dimension;
    });
}
