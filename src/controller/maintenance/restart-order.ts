import { costOf, makespanOf, type Plan } from '../../core/plan.ts';
import { isOpen, vmOf } from '../dispatch/operations.ts';
import type { FixedStep } from '../dispatch/projection.ts';
import type { FollowUp, Step } from '../state/plan-record.ts';

/** Without the starts of these VMs. */
export function withoutStartsOf(plan: Plan, vms: ReadonlySet<string>): Plan {
  const dropped = new Set(plan.actions.flatMap((each) => (each.kind === 'start' && vms.has(each.vm) ? each.id : [])));
  const kept = (ids: readonly string[]): string[] => ids.filter((id) => !dropped.has(id));
  return {
    ...plan,
    actions: plan.actions.flatMap((action) => (dropped.has(action.id) ? [] : { ...action, after: kept(action.after) })),
    joins: plan.joins?.map((join) => ({ ...join, actions: kept(join.actions) })),
  };
}

/**
 * Has each restart wait for those of a higher priority, in this plan or in the table. One that must itself wait for room
 * holds up no other.
 */
export function inPriorityOrder(
  plan: Plan,
  fixed: readonly FixedStep[],
  priorityOfVm: (vm: string) => number | undefined,
): Plan {
  const priorityOf = (step: Step): number | undefined =>
    step.kind === 'start' ? priorityOfVm(vmOf(step)!) : undefined;
  const hasRoom = (action: FollowUp): boolean =>
    priorityOf(action) !== undefined && action.after.length === 0 && !action.waitsFor;
  const prompt = plan.actions.filter(hasRoom).sort((a, b) => priorityOf(b)! - priorityOf(a)!);
  const earlier = fixed.filter(
    ({ row }) =>
      row?.plan.record.origin === 'restart' &&
      row.plan.isApproved &&
      row.prerequisites.every(({ rows }) => rows.every((other) => !isOpen(other) || other.action.kind === 'start')),
  );
  const joins = new Map(plan.joins?.map(({ id, actions }) => [id, actions]));
  const ends = new Map<string, number>();
  const actions = [...prompt, ...plan.actions.filter((action) => !hasRoom(action))].map((action: FollowUp) => {
    const own = priorityOf(action) ?? Infinity;
    const higher = prompt.filter((other) => priorityOf(other)! > own);
    // The next priority up has waited for all above it.
    const next = higher.filter((other) => priorityOf(other) === priorityOf(higher.at(-1)!));
    const after = [...new Set([...action.after, ...next.map(({ id }) => id)])];
    const awaited = earlier.filter(({ step }) => (priorityOf(step) ?? -Infinity) > own);
    const waitsFor = [...new Set([...(action.waitsFor ?? []), ...awaited.map(({ row }) => row!.key)])];
    const start = Math.max(
      action.start,
      ...after.flatMap((id) => joins.get(id) ?? id).map((id) => ends.get(id) ?? 0),
      ...awaited.map(({ secondsLeft }) => secondsLeft),
    );
    ends.set(action.id, start + action.end - action.start);
    return { ...action, after, start, end: ends.get(action.id)!, ...(waitsFor.length > 0 && { waitsFor }) };
  });
  const cost = costOf(actions);
  return {
    ...plan,
    ...(cost !== plan.cost && ({ status: 'feasible', provedBy: null } as const)),
    actions: actions.sort((a, b) => a.start - b.start),
    cost,
    score: plan.score - plan.cost + cost,
    lowerBound: Math.min(plan.lowerBound, cost),
    makespan: makespanOf(actions),
  };
}
