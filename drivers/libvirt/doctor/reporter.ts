import type { Finding } from '../../../src/plugin/backend/index.ts';

type Fault = (message: string, fix: string) => Finding;

/** By the kind of thing that a host lacks. */
const FIXES: Record<string, string> = {
  network: 'Define the network on every host.',
  bridge: 'Make the bridge on every host.',
  machine: "Upgrade that host's QEMU, or give the VM an older machine type.",
  'host-cpu': 'Pin the VM to CPUs that every host has.',
  'numa-node': 'Bind the VM to NUMA nodes that every host has.',
  'free-cpu': 'Pin the VMs to different CPUs.',
};

/** `need` is one of a VM's `cpuFeatures` or `networks`. */
export const fixForLacking = (need: string): string =>
  FIXES[need.split(':')[0]] ?? 'Give the VM a CPU model that every host offers.';

export function reporter(
  check: Finding['check'],
  subject: Pick<Finding, 'host' | 'vm'> = {},
): { ok: (message: string) => Finding; warning: Fault; error: Fault } {
  const fault =
    (severity: Finding['severity']): Fault =>
    (message, fix) => ({ severity, check, ...subject, message, fix });
  return {
    ok: (message) => ({ severity: 'ok', check, ...subject, message }),
    warning: fault('warning'),
    error: fault('error'),
  };
}
