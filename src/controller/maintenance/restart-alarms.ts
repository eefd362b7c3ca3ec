import { append } from '../../core/collections.ts';
import { brief, shown } from '../../rules/input/fault.ts';
import type { Context } from '../context.ts';
import type { Observation } from '../observe/observation.ts';
import type { Protection } from './protection.ts';
import type { Wait } from './restarts.ts';

const CRASHES_BEFORE_ALARM = 3;

/** Who is down and why, who keeps crashing, and who is not protected although the operator thinks so. */
export function raiseRestartAlarms(
  context: Context,
  protection: Protection,
  { cluster, vms, hosts, unreachable }: Observation,
  waits: ReadonlyMap<string, Wait>,
): void {
  const complaints: [subject: string, message: string][] = [];
  for (const [vm, { why, isStuck }] of waits) {
    const loss = `${context.state.table('lostVms').get(vm)}, is protected (priority ${protection.priorityOf(vms.get(vm))})`;
    if (isStuck) complaints.push([`down ${vm}`, `${loss}, and waits to be restarted: ${why}`]);
  }
  const unfenced = new Map<string, string[]>();
  for (const { name, ha, state, host } of cluster.vms) {
    if (!ha) continue;
    const [job, crashes] = [protection.jobOf(name), protection.crashesOf(name)];
    if (job !== undefined)
      complaints.push([
        `job ${name}`,
        `${name} is not protected while it is in job ${job}, which decides when it runs`,
      ]);
    else if (state === 'running' && unreachable.has(host) && !context.settings().fencing) append(unfenced, host!, name);
    if (crashes >= CRASHES_BEFORE_ALARM)
      complaints.push([`crashes ${name}`, `${name} has crashed ${crashes} times in a row, soon after each start`]);
  }
  for (const [host, names] of unfenced)
    complaints.push([
      `host ${host}`,
      `${brief(names)} cannot be restarted until ${host} is fenced, and "loop.fencing" is not set; if it is down, run vmshift fence on it`,
    ]);
  const isAllInView = [...hosts.values()].every(({ state }) => state === 'online');
  for (const name of isAllInView ? (context.setup().protectedNames ?? []) : [])
    if (!vms.has(name))
      complaints.push([`name ${name}`, `the configuration protects the VM ${shown(name)}, which the cluster lacks`]);
  context.alarms.set('restart', complaints);
}
