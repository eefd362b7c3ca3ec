import type { Primitive, Weights } from '../../core/primitives.ts';
import { NOWHERE, type Problem, type Resource } from '../../core/problem.ts';

/** Replaces resources, and keeps each limit weighing the very object that is its resource. */
export function withResources(problem: Problem, change: (resource: Resource) => Resource): Problem {
  const changed = new Map<Weights, Resource>(problem.resources.map((resource) => [resource, change(resource)]));
  return {
    ...problem,
    resources: [...changed.values()],
    primitives: problem.primitives.map((each) =>
      each.kind === 'limit' ? { ...each, weights: changed.get(each.weights) ?? each.weights } : each,
    ),
  };
}

/** The problem in which CPU may be exceeded in passing, or nothing if that is no different. */
export function relaxCpu(problem: Problem): Problem | undefined {
  if (!problem.resources.some(({ elastic, endOnly }) => elastic && !endOnly)) return undefined;
  return withResources(problem, (resource) => (resource.elastic ? { ...resource, endOnly: true } : resource));
}

/** The problem in which these VMs keep their present state. */
export function withStatesKept(problem: Problem, vms: Iterable<number>): Problem {
  const wanted = [...problem.wanted];
  const wantedBy = new Map(problem.wantedBy);
  for (const vm of vms) {
    wanted[vm] = problem.cluster.vms[vm].state;
    wantedBy.delete(vm);
  }
  return { ...problem, wanted, wantedBy };
}

/** The VMs that a primitive names. */
export function vmsNamedBy(primitive: Primitive): readonly number[] {
  if (primitive.kind === 'disjoint') return primitive.sets.flat();
  if (primitive.kind === 'order') return primitive.stages.flat();
  return 'vms' in primitive && primitive.vms !== 'all' ? primitive.vms : [];
}

/** A primitive that names only the VMs that are kept. */
export function narrowed(primitive: Primitive, isKept: (vm: number) => boolean): Primitive {
  const narrow = (vms: readonly number[]): number[] => vms.filter(isKept);
  switch (primitive.kind) {
    case 'disjoint':
      return { ...primitive, sets: primitive.sets.map(narrow).filter((set) => set.length > 0) };
    case 'order':
      return { ...primitive, stages: primitive.stages.map(narrow) };
    case 'synchronised':
      return { ...primitive, vms: narrow(primitive.vms), postCopy: narrow(primitive.postCopy) };
    case 'traffic':
      return { ...primitive, pairs: primitive.pairs.filter(({ a, b }) => isKept(a) && isKept(b)) };
    default:
      return 'vms' in primitive && primitive.vms !== 'all' ? { ...primitive, vms: narrow(primitive.vms) } : primitive;
  }
}

/** The problem as it would be had these VMs been terminated beforehand. Indexes stay as they are. */
export function withoutVms(problem: Problem, gone: ReadonlySet<number>): Problem {
  if (gone.size === 0) return problem;
  const isKept = (vm: number): boolean => !gone.has(vm);
  const vms = problem.cluster.vms.map((vm, index) => (isKept(index) ? vm : { ...vm, state: 'terminated' as const }));
  const emptied = {
    ...problem,
    cluster: { ...problem.cluster, vms },
    origin: problem.origin.map((place, vm) => (isKept(vm) ? place : NOWHERE)),
    jobs: problem.jobs.map((job) => ({ ...job, vms: job.vms.filter(isKept) })).filter((job) => job.vms.length > 0),
    primitives: problem.primitives.map((primitive) => narrowed(primitive, isKept)),
  };
  return withStatesKept(emptied, gone);
}
