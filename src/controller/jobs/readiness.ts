/** Groups that wait for a signal. Their starts are planned with the rest, which keeps their room, and are held back. */
import type { Vm } from '../../core/cluster.ts';
import { flatten, type Group, predecessorsOf, vmsIn } from '../../core/groups.ts';
import { costOf, makespanOf, prerequisitesOf, type Plan } from '../../core/plan.ts';

/** `vms` are the job's, less those that have powered off. A group that has none left has nothing more to signal. */
export function readinessOf(
  groups: readonly Group[],
  ready: readonly string[] | undefined,
  vms: readonly Vm[],
): { readonly gated: ReadonlySet<string>; readonly awaited: readonly string[] } {
  const states = new Map(vms.map(({ name, state }) => [name, state]));
  const awaited = flatten(groups).filter(
    (group) => group.signalsReady && !ready?.includes(group.name) && vmsIn([group]).some((vm) => states.has(vm)),
  );
  const gated = new Set<string>();
  for (const [leaf, earlier] of awaited.length > 0 ? predecessorsOf(groups) : []) {
    if (!awaited.some((group) => earlier.has(group))) continue;
    for (const vm of leaf.vms ?? []) if (states.get(vm) === 'waiting') gated.add(vm);
  }
  return { gated, awaited: awaited.map(({ name }) => name) };
}

export function withoutGatedStarts(plan: Plan, gated: ReadonlySet<string>): Plan {
  if (gated.size === 0) return plan;
  const prerequisites = prerequisitesOf(plan);
  const dropped = new Set<string>();
  for (const action of plan.actions) {
    const isGated = action.kind === 'start' && gated.has(action.vm);
    if (isGated || prerequisites(action).some((id) => dropped.has(id))) dropped.add(action.id);
  }
  if (dropped.size === 0) return plan;
  const actions = plan.actions.filter(({ id }) => !dropped.has(id));
  const barriers = plan.barriers
    .map((barrier) => ({ ...barrier, actions: barrier.actions.filter((id) => !dropped.has(id)) }))
    .filter((barrier) => barrier.actions.length > 0);
  const status = plan.status === 'partial' ? 'partial' : 'feasible';
  const cost = costOf(actions);
  return {
    ...plan,
    actions,
    barriers,
    joins: plan.joins?.filter((join) => !join.actions.some((id) => dropped.has(id))),
    status,
    provedBy: null,
    cost,
    score: cost,
    lowerBound: 0,
    makespan: makespanOf(actions),
  };
}
