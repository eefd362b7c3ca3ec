/** The alarms that follow from what the loop sees, and that no one part of the engine owns. */
import type { Decided } from './decide/scheduler.ts';
import type { Engine } from './engine.ts';
import type { Observation } from './observe/observation.ts';
import { awaitedApprovals } from './vms/needs-approval.ts';

/** `busy` are the VMs that the engine's own operations freeze. Returns true if something seems to be half done. */
export function raiseVmAlarms(
  { context, table }: Engine,
  { cluster, unreachable, unreported }: Observation,
  busy: ReadonlySet<string | undefined>,
): boolean {
  const frozen = cluster.vms.filter((vm) => vm.frozen !== undefined && !busy.has(vm.name) && !unreachable.has(vm.host));
  const adopted = table.rowsUnderWay().filter(({ phase }) => phase === 'adopted');
  const paused = adopted.flatMap(({ action }) =>
    action.kind === 'suspend' && context.state.table('paused').has(action.vm) ? action.vm : [],
  );
  context.alarms.set('vm', [
    ...frozen.map(({ name, frozen: why }) => [name, `${name} is left alone: ${why}`] as const),
    ...paused.map(
      (vm) =>
        [vm, `${vm} stays paused until it is known whether an earlier controller's suspend of it still runs`] as const,
    ),
  ]);
  return adopted.length > 0 || frozen.some(({ name }) => !unreported.has(name));
}

export function raiseJobAlarms(
  { context, tracker, backoff, rules, approval, observer }: Engine,
  { jobs, policyFault }: Pick<Decided, 'jobs' | 'policyFault'>,
): void {
  const complaints: [string, string][] = [];
  for (const { name, state, reason, spent } of jobs) {
    if (state === 'terminated' || state === 'refused') continue;
    const { queued, frozen } = tracker.jobs.get(name)!;
    if (queued.want === 'terminated' && frozen !== undefined)
      complaints.push([name, `job ${name} is to end, and cannot: ${frozen}`]);
    else if (spent && queued.want === undefined) complaints.push([name, `job ${name} waits to be released: ${reason}`]);
  }
  context.alarms.set('job', complaints);
  context.alarms.set('policy', policyFault?.message);
  context.alarms.set('approval', awaitedApprovals(context, approval, observer.latest));
  context.alarms.set('failure', backoff.complaints);
  if (context.state.isDurable) rules.raiseAlarms();
}
