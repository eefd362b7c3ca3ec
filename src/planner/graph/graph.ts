import { getOrCreate } from '../../core/collections.ts';
import type { ActionGraph, Barrier, Change } from '../../core/plan.ts';
import { NOWHERE, placeName, type Problem, type Step } from '../../core/problem.ts';
import { dependenciesOf, jobOfVm } from './dependencies.ts';

export function inPlanOrder(steps: readonly Step[]): Step[] {
  return steps.toSorted((a, b) => a.start - b.start || a.end - b.end || a.vm - b.vm || a.to - b.to);
}

function changeOf({ cluster, wanted }: Problem, { kind, vm, from, to }: Step): Change {
  const place = (index: number): string => placeName(cluster, index);
  if (kind === 'powerOn' || kind === 'powerOff') return { kind, host: place(to) };
  const { name, migrationMethod: method } = cluster.vms[vm];
  if (kind === 'start') return { kind, vm: name, to: place(to) };
  if (kind === 'stop') {
    const leaves = wanted[vm] === 'waiting' ? 'waiting' : 'terminated';
    return { kind, vm: name, ...(from !== NOWHERE && { from: place(from) }), leaves };
  }
  return { kind, vm: name, from: place(from), to: place(to), ...(kind === 'migrate' && method && { method }) };
}

/** Turns timed steps into named actions, in plan order, with dependencies and barriers. Reasons are left empty. */
export function buildGraph(problem: Problem, steps: readonly Step[]): ActionGraph {
  const ordered = inPlanOrder(steps);
  const dependencies = dependenciesOf(problem, ordered);
  const numbers = new Map([...ordered, ...dependencies.joins].map((item, index) => [item, index + 1]));
  const idsOf = (items: Iterable<Step | readonly Step[]>): string[] =>
    Array.from(items, (item) => numbers.get(item)!)
      .sort((a, b) => a - b)
      .map((number) => (number <= ordered.length ? `a${number}` : `j${number - ordered.length}`));
  const barriers = new Map<object, Barrier & { actions: string[] }>();
  const actions = ordered.map((step, index) => {
    const id = `a${index + 1}`;
    const job = (step.kind === 'suspend' || step.kind === 'resume') && jobOfVm(problem).get(step.vm);
    if (job) {
      const kind: Barrier['kind'] = step.kind === 'suspend' ? 'pause' : 'unpause';
      getOrCreate(barriers, job, () => ({ kind, job: job.name, actions: [] })).actions.push(id);
    }
    const after = idsOf(dependencies.after.get(step)!);
    return { id, ...changeOf(problem, step), start: step.start, end: step.end, after, reason: '' };
  });
  const joins = dependencies.joins.map((members, index) => ({ id: `j${index + 1}`, actions: idsOf(members) }));
  return { actions, barriers: [...barriers.values()], ...(joins.length > 0 && { joins }) };
}
