/** Moving VMs back to a host that was drained. */
import type { Cluster } from '../../../core/cluster.ts';
import type { HostView } from '../../../service/views/schemas.ts';
import type { HostChoiceView } from '../../../service/views/vm-schemas.ts';
import { at } from '../service/client.ts';
import type { ActingFlags } from './options.ts';
import { print } from './report.ts';
import type { Session } from './session.ts';

/** Asking why a VM stays away costs a check of every host, so it is asked for only this many. */
const MOST_EXPLAINED = 10;

export const runningOn = ({ vms }: Cluster, host: string): string[] =>
  vms.filter((vm) => vm.state === 'running' && vm.host === host).map(({ name }) => name);

/** Returns those that still run elsewhere, and says why they do. */
export async function bringHome(
  session: Session,
  host: string,
  vms: readonly string[],
  flags: ActingFlags,
): Promise<string[]> {
  const { shortfall } = await session.reach({ bringBack: { host, vms: [...vms] } });
  if (shortfall) throw shortfall;
  if (flags['dry-run']) return [];
  const away = (await session.observe()).vms.filter(
    (vm) => vm.state === 'running' && vm.host !== host && vms.includes(vm.name),
  );
  for (const vm of away.slice(0, MOST_EXPLAINED)) {
    const choices = await session.engine.call<HostChoiceView[]>('GET', at`/vms/${vm.name}/hosts`, { isSlow: true });
    const why = choices.find((choice) => choice.host === host)?.reasons.join('; ');
    print(`${vm.name} stays on ${vm.host}${why ? `. ${host}: ${why}` : ': "vmshift migrate" can move it'}.`);
  }
  return away.map(({ name }) => name);
}

/** The VMs that ran on the host `before`, and still exist. */
export async function bringOwnHome(session: Session, host: string, before: Cluster, flags: ActingFlags): Promise<void> {
  const now = new Map((await session.observe()).vms.map((vm) => [vm.name, vm]));
  const vms = runningOn(before, host).filter((vm) => now.get(vm)?.state === 'running' && now.get(vm)!.host !== host);
  if (vms.length === 0) return;
  print(`Bringing VMs back to ${host}.`);
  await bringHome(session, host, vms, flags);
}

/** Filling one host may empty another. Each gets back only its own VMs, so none is emptied twice. */
export async function refillEmpty(
  session: Session,
  hosts: readonly string[],
  before: Cluster,
  flags: ActingFlags,
): Promise<void> {
  for (const left = new Set(hosts); ;) {
    const now = await session.observe();
    const host = [...left].find((name) => runningOn(now, name).length === 0);
    if (host === undefined) return;
    left.delete(host);
    const { maintenance } = await session.engine.call<HostView>('GET', at`/hosts/${host}`, { isSlow: true });
    if (!maintenance) await bringOwnHome(session, host, before, flags);
  }
}
