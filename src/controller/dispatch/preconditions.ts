/** Whether an observation allows a step, and whether it shows the step done. */
import type { Vm } from '../../core/cluster.ts';
import { hasTakenEffect, isReady, whereIs } from '../../plugin/backend/preconditions.ts';
import type { Observation } from '../observe/observation.ts';
import type { Step } from '../state/plan-record.ts';
import { placesOf } from './operations.ts';

/** True when the cluster is as the step would leave it. What an unreachable host last showed proves nothing. */
export function shows(step: Step, { vms, hosts, unreachable }: Observation): boolean {
  if ('copy' in step) return false;
  if (!('vm' in step)) return hosts.get(step.host)?.state === (step.kind === 'powerOn' ? 'online' : 'offline');
  const vm = vms.get(step.vm);
  if (vm?.migratingTo !== undefined || unreachable.has(vm?.host)) return false;
  if (step.kind === 'stop' && unreachable.has(step.from)) return false;
  return vm?.frozen === undefined && hasTakenEffect(step, vm);
}

/** Why the VM is not where, or not as, the step expects it. Its hosts' power is another matter. */
export function whyMisplaced(step: Step, vm: Vm | undefined): string | undefined {
  if (!('vm' in step)) return undefined;
  if (!vm) return `${step.vm} no longer exists`;
  if ('copy' in step)
    return vm.state === (step.kind === 'checkpoint' ? 'sleeping' : 'waiting') ? undefined : whereIs(vm);
  const sent = step.kind === 'stop' ? ({ ...step, leaves: 'terminated' } as const) : step;
  return isReady(sent, vm) ? undefined : whereIs(vm);
}

/** Why the step cannot be sent now, room and rules aside. `vm` is its VM, if it has one. */
export function whyNotReady(step: Step, vm: Vm | undefined, { hosts, cluster }: Observation): string | undefined {
  if (!('vm' in step)) {
    const host = hosts.get(step.host);
    if (!host) return `${step.host} is no longer in the cluster`;
    const isRight = (host.state === 'unreachable') === (step.kind === 'fence');
    return isRight ? undefined : `${host.name} is ${host.state}`;
  }
  if (vm?.frozen !== undefined) return `${vm.name} is frozen: ${vm.frozen}`;
  if (vm?.migratingTo !== undefined) return `${vm.name} is already migrating to ${vm.migratingTo}`;
  for (const name of placesOf(step)) {
    const host = hosts.get(name);
    if (host && host.state !== 'online') return `${name} is ${host.state}`;
    if (!host && !cluster.stores?.some((store) => store.name === name)) return `${name} is no longer in the cluster`;
  }
  return whyMisplaced(step, vm);
}
