/** What each operation needs of the simulated cluster, and what it does to it. */
import type { VmState } from '../../core/cluster.ts';
import type { Operation } from '../../plugin/backend/driver.ts';
import { isReady, whereIs } from '../../plugin/backend/preconditions.ts';
import type { Guest } from './guest.ts';
import type { Machine } from './machine.ts';

export type GuestOperation = Extract<Operation, { vm: string }>;

/** The place where the operation expects the VM or its image, and the one where it leaves it. */
export function placesOf(operation: GuestOperation): { from?: string; to?: string } {
  return 'host' in operation ? { from: operation.host } : operation;
}

/** Why the operation does not suit the VM as it is, if it does not. */
export function mismatch(operation: GuestOperation, guest: Guest): string | undefined {
  const { kind, vm } = operation;
  if (guest.busy) return `another operation on ${vm} is under way`;
  // Real hosts keep the domain of a VM that was terminated.
  const seen = guest.state === 'terminated' ? { ...guest.observe(), state: 'waiting' as const } : guest.observe();
  return isReady(operation, seen) ? undefined : `cannot ${kind}: ${whereIs(seen)}`;
}

/** `to` is the destination, unless that is a shared store. */
export function apply(operation: GuestOperation, guest: Guest, to: Machine | undefined): void {
  switch (operation.kind) {
    case 'pause':
    case 'unpause':
      guest.paused = operation.kind === 'pause';
      return guest.changed();
    case 'stop':
      return halt(guest, operation.leaves, 'operator');
    case 'suspend':
      guest.paused = false;
      return put(guest, 'sleeping', to, to ? undefined : operation.to);
    case 'migrate':
      if (operation.method === 'restart') guest.restartTask();
      return put(guest, 'running', to);
    case 'start':
    case 'resume':
      guest.paused = operation.kind === 'resume';
      guest.stoppedBy = undefined;
      return put(guest, 'running', to);
  }
}

export function halt(guest: Guest, state: VmState, by: 'operator' | 'crash'): void {
  guest.paused = false;
  guest.stoppedBy = by;
  put(guest, state, undefined);
  guest.restartTask();
}

export function put(guest: Guest, state: VmState, machine: Machine | undefined, store?: string): void {
  if (guest.machine?.tenants.delete(guest)) guest.machine.refresh();
  guest.state = state;
  guest.machine = machine;
  guest.store = store;
  if (state === 'running') machine!.tenants.add(guest);
  guest.changed();
}
