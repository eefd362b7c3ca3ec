/**
 * VMs that move only with approval. In auto mode, plans are first made without moving them, so that they hold up
 * nothing else. What is left to do with them is then proposed as a plan of its own.
 */
import type { Cluster, Vm } from '../../core/cluster.ts';
import type { Complaints } from '../alarms.ts';
import type { Context } from '../context.ts';
import type { Approval } from '../dispatch/approval.ts';
import type { Observation } from '../observe/observation.ts';
import type { PlanDraft } from '../state/plan-record.ts';

const isMarked = ({ needsApproval, state, migratable, frozen }: Vm): boolean =>
  needsApproval === true && state === 'running' && migratable !== false && frozen === undefined;

/** A request leaves such a VM alone. For the policy it is only pinned, since its job may still be switched. */
export function withMarkedHeld(cluster: Cluster, isForRequest: boolean): Cluster {
  if (!cluster.vms.some(isMarked)) return cluster;
  const hold = isForRequest
    ? { frozen: 'it moves only with approval' }
    : { migratable: false, pinnedBy: 'the approval that moving it needs' };
  return { ...cluster, vms: cluster.vms.map((vm) => (isMarked(vm) ? { ...vm, ...hold } : vm)) };
}

export function markedVmsMovedBy({ actions }: Pick<PlanDraft, 'actions'>, seen: Observation | undefined): string[] {
  const moved = actions.flatMap((step) => (step.kind === 'migrate' ? step.vm : []));
  return [...new Set(moved)].filter((vm) => seen?.vms.get(vm)?.needsApproval);
}

/** True if a plan that moves them is worth a search: there are some, and none awaits an answer already. */
export function mayAskApproval(
  context: Context,
  approval: Approval,
  seen: Observation,
  origin: PlanDraft['origin'],
): boolean {
  // A simulation has nobody to ask, and so gives a plan no time to wait.
  if (context.setup().planLifetimeMs === 0) return false;
  if (context.mode() !== 'auto' || !seen.cluster.vms.some(isMarked)) return false;
  return !approval.pending.some(({ record }) => record.origin === origin);
}

/** In auto mode nobody is watching for plans to approve. */
export function awaitedApprovals(context: Context, approval: Approval, seen: Observation | undefined): Complaints {
  if (context.mode() !== 'auto') return [];
  return approval.pending.flatMap(({ record }) => {
    const vms = record.origin === 'command' ? [] : markedVmsMovedBy(record, seen);
    const message = `plan ${record.id} moves ${vms.join(', ')}, which needs approval. See "vmshift plans ${record.id}"`;
    return vms.length > 0 ? [[String(record.id), message] as const] : [];
  });
}
