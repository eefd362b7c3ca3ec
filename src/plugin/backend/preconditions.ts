/** What every driver, real or simulated, demands before an operation and believes after it. */
import type { Cluster, Vm } from '../../core/cluster.ts';
import type { Operation, Outcome } from './driver.ts';

export type VmOperation = Extract<Operation, { vm: string }>;
export type Failure = Extract<Outcome, { ok: false }>;

export const DONE: Outcome = { ok: true };

export function failure(message: string, permanent = false): Failure {
  return permanent ? { ok: false, message, permanent } : { ok: false, message };
}

/** The hosts and stores that an operation names. */
export function placesOf(operation: VmOperation): string[] {
  if ('host' in operation) return [operation.host];
  const places = ['from' in operation ? operation.from : undefined, 'to' in operation ? operation.to : undefined];
  return places.filter((place) => place !== undefined);
}

export function whereIs(vm: Vm): string {
  const place = vm.store ?? vm.host;
  return `${vm.name} is ${vm.state}${place === undefined ? '' : ` on ${place}`}`;
}

/** The VM, if the operation is safe to begin on the cluster as it is. */
export function admit(operation: VmOperation, cluster: Cluster): { readonly ok: true; readonly vm: Vm } | Failure {
  for (const place of placesOf(operation)) {
    const host = cluster.hosts.find((candidate) => candidate.name === place);
    const mayBeStore =
      operation.kind === 'suspend' ? place !== operation.from : !('to' in operation && operation.to === place);
    if (!host && mayBeStore && cluster.stores?.some((store) => store.name === place)) continue;
    if (!host) return failure(`no host is named ${place}`, true);
    if (host.state !== 'online')
      return failure(`${place} is ${host.state}${host.unreachableBecause ? `: ${host.unreachableBecause}` : ''}`);
  }
  const vm = cluster.vms.find((candidate) => candidate.name === operation.vm);
  if (!vm) return failure(`no VM is named ${operation.vm}`);
  if (vm.frozen !== undefined) return failure(`${vm.name} is left alone: ${vm.frozen}`);
  return isReady(operation, vm) ? { ok: true, vm } : failure(`cannot ${operation.kind}: ${whereIs(vm)}`);
}

export function isReady(operation: VmOperation, vm: Vm): boolean {
  switch (operation.kind) {
    case 'start':
      return vm.state === 'waiting';
    case 'stop':
      return (vm.store ?? vm.host) === operation.from && (vm.state !== 'sleeping' || operation.leaves === 'terminated');
    case 'resume':
      return vm.state === 'sleeping' && (vm.store ?? vm.host) === operation.from;
    case 'migrate':
      return vm.state === 'running' && vm.host === operation.from && operation.from !== operation.to;
    default:
      return vm.state === 'running' && vm.host === placesOf(operation)[0];
  }
}

/** Believes the cluster, whatever a command said: one may fail after it has taken effect, or succeed without. */
export function judge(operation: VmOperation, cluster: Cluster, said: Outcome): Outcome {
  const vm = cluster.vms.find((candidate) => candidate.name === operation.vm);
  const silent = cluster.hosts.find((host) => host.state !== 'online' && placesOf(operation).includes(host.name));
  if (!silent && vm?.migratingTo === undefined && hasTakenEffect(operation, vm)) return DONE;
  const seen = vm ? `${whereIs(vm)}${vm.frozen ? ` (${vm.frozen})` : ''}` : `${operation.vm} is not listed`;
  const cause = said.ok ? `the ${operation.kind} was reported done` : said.message;
  return failure(`${cause}. Now ${silent ? `${silent.name} is ${silent.state}` : seen}`, !said.ok && said.permanent);
}

export function hasTakenEffect(operation: VmOperation, vm: Vm | undefined): boolean {
  if (operation.kind === 'stop') return vm?.state !== 'running' && vm?.state !== 'sleeping';
  if (operation.kind === 'suspend') return vm?.state === 'sleeping' && (vm.store ?? vm.host) === operation.to;
  if (vm?.state !== 'running' || vm.frozen !== undefined) return false;
  if ('to' in operation) return vm.host === operation.to;
  return vm.host === operation.host && Boolean(vm.paused) === (operation.kind === 'pause');
}
