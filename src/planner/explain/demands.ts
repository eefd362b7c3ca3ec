import { sumOf } from '../../core/collections.ts';
import { isSoft } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import { withResources, withStatesKept } from '../problem/variants.ts';

const IMAGE_CAPACITY = 'capacity(images)';

/** The names of all that a goal demands: its rules, its changes of state, and the capacities. */
export function demandsOf(problem: Problem): string[] {
  // Any plan can be made to migrate one VM at a time, so a limit on migrations matters only beside a rule about time.
  const isTimed = problem.primitives.some(({ kind }) => kind === 'timeWindow' || kind === 'synchronised');
  const hard = problem.primitives.filter(
    (each) => !isSoft(each) && (each.kind !== 'migrationLimit' || isTimed || each.max < 1),
  );
  return [
    ...new Set([
      ...hard.map(({ rule }) => rule),
      ...problem.wantedBy.values(),
      ...problem.resources.map(({ name }) => `capacity(${name})`),
      ...(problem.imageCapacity.some(Number.isFinite) ? [IMAGE_CAPACITY] : []),
    ]),
  ];
}

/** The problem that makes only some of the demands. */
export function withDemands(problem: Problem, isKept: (demand: string) => boolean): Problem {
  const ruled = {
    ...problem,
    primitives: problem.primitives.filter((each) => !isSoft(each) && isKept(each.rule)),
    imageCapacity: isKept(IMAGE_CAPACITY) ? problem.imageCapacity : problem.imageCapacity.map(() => Infinity),
  };
  const roomy = withResources(ruled, (resource) => {
    if (isKept(`capacity(${resource.name})`)) return resource;
    // Room for every VM at once, since the solvers take no infinities.
    const room = sumOf(resource.now, Number) + sumOf(resource.next, Number);
    return { ...resource, capacity: resource.capacity.map(() => room) };
  });
  const unasked = [...problem.wantedBy].filter(([, demand]) => !isKept(demand)).map(([vm]) => vm);
  return withStatesKept(roomy, unasked);
}
