import type { Cluster } from '../../core/cluster.ts';
import type { HostContents } from '../../plugin/backend/backend.ts';
import { counted } from '../../core/wording.ts';

export interface RebootSafety {
  readonly safe: boolean;
  readonly lines: readonly string[];
}

/** `contents` is absent when the host cannot be read. `reasons` says why VMs were left running. */
export function rebootSafetyOf(
  host: string,
  contents: HostContents | undefined,
  cluster: Cluster,
  { keepImages = false, reasons }: { keepImages?: boolean; reasons: ReadonlyMap<string, string> },
): RebootSafety {
  if (cluster.hosts.some(({ name, state }) => name === host && state === 'offline'))
    return { safe: true, lines: [`${host} is powered off.`] };
  if (!contents)
    return { safe: false, lines: [`${host} is NOT safe to reboot: it cannot be read, so it may be running VMs.`] };
  const { running, savedImages, shutOff } = contents;
  const vms = new Map(cluster.vms.map((vm) => [vm.name, vm]));
  const hazards = running.map((vm) => `${vm} still runs there${reasons.has(vm) ? `: ${reasons.get(vm)}` : '.'}`);
  const remarks: string[] = [];
  for (const { vm, path } of savedImages) {
    const fact = `${vm} has a saved image that only this host holds${path === undefined ? '' : `, ${path}`}.`;
    if (keepImages) remarks.push(fact);
    else hazards.push(`${fact} It may not restore after an upgrade. Resume the VM first, or add --keep-images.`);
  }
  for (const { vm, autostart } of shutOff) {
    const { state, host: at, store } = vms.get(vm) ?? {};
    if (autostart && (state === 'running' || state === 'sleeping')) {
      hazards.push(
        `${vm} would boot with the host, although it is ${state} on ${store ?? at}. Turn its autostart off on ${host}.`,
      );
    } else remarks.push(`${vm} is shut off, and ${autostart ? 'boots with the host' : 'stays so'}.`);
  }
  const counts = [
    counted(running.length, 'running VM'),
    counted(savedImages.length, 'saved image'),
    counted(shutOff.length, 'shut-off domain'),
  ];
  const safe = hazards.length === 0;
  const title = `${host} is ${safe ? '' : 'NOT '}safe to reboot: ${counts.join(', ')}.`;
  return { safe, lines: [title, ...[...hazards, ...remarks].map((line) => `  ${line}`)] };
}
