/** What the rest of the engine learns from the end of an operation. */
import { durationKindOf, withMeasurement } from './dispatch/durations.ts';
import {
  hasBegun,
  isOpen,
  type OperationRow,
  switchedJobOf,
  switchesOf,
  targetOf,
  vmOf,
} from './dispatch/operations.ts';
import type { Engine } from './engine.ts';
import { isLive } from './observe/observation.ts';

export function noteOperationEnded(engine: Engine, row: OperationRow): void {
  const { context, backoff, builder, tracker, observer, repairs, loop } = engine;
  const { action, typicalMiB, startedAtMs, endedAtMs } = row;
  backoff.record(row);
  if (action.status !== 'done') {
    if (hasBegun(row)) repairs.ask();
    if (action.status !== 'skipped' || hasBegun(row)) loop.noteOutcome(false);
  } else if (action.kind === 'start') {
    const vm = tracker.declared(action.vm) ?? observer.latest!.vms.get(action.vm);
    if (vm) builder.smoother.expect(vm.name, engine.protection.demandOf(vm), endedAtMs!);
  } else if (action.kind === 'stop') engine.noteRoomFreed();

  if (
    action.status === 'done' &&
    typicalMiB !== undefined &&
    context.state.isDurable &&
    !('copy' in action) &&
    action.kind !== 'fence'
  ) {
    const kind = durationKindOf(action);
    const moments = withMeasurement(
      context.state.table('durations').get(kind),
      typicalMiB,
      (endedAtMs! - startedAtMs!) / 1000,
    );
    context.state.record(['durations', kind, moments]);
  }
  const job = switchedJobOf(row);
  if (job !== undefined) noteSwitch(engine, job, row);
  // A policy's plan leaves what was foreseen. Any other end is news to it.
  else if (hasBegun(row) && (row.plan.record.origin !== 'policy' || action.kind !== 'migrate')) loop.wake();
}

function noteSwitch({ tracker, queue, observer, provisioning, loop }: Engine, job: string, row: OperationRow): void {
  const rows = switchesOf(row.plan).get(job)!;
  const tracked = tracker.jobs.get(job);
  if (rows.findLast(isOpen) || !tracked || !rows.some(hasBegun)) return;
  const target = targetOf(row)!;
  const atMs = rows.reduce((last, { endedAtMs = 0 }) => Math.max(last, endedAtMs), 0);
  // A plan may stop only the VMs that it can reach, and a job that has ended is not looked at again.
  const isLeft =
    target === 'terminated' && tracked.queued.vms.some(({ name }) => isLive(observer.latest?.vms.get(name)));
  tracker.noteSwitch(job, target, !isLeft && rows.every(({ action }) => action.status === 'done'), atMs);
  if (tracked.state === 'terminated') {
    queue.settle([tracker.report(tracked, () => '')]);
    return provisioning.clearAway();
  }
  // While it was being switched, no round looked at what else had become of it.
  const isAsPlanned = rows.every(({ action }) => observer.latest?.vms.get(vmOf(action)!)?.state === target);
  const { want, groups, checkpointSeconds } = tracked.queued;
  if (target === 'waiting' || !isAsPlanned || want !== undefined || groups || checkpointSeconds !== undefined)
    loop.wake();
}
