import { describeMemory } from '../../check/describe.ts';
import type { Cluster, Host, Vm } from '../../core/cluster.ts';
import { sumOf } from '../../core/collections.ts';
import { ANYWHERE, flatten, HOST_LEVEL, isScoped } from '../../core/groups.ts';
import { InputError } from '../../core/input-error.ts';
import { suits } from '../../plugin/policy/host-loads.ts';
import { unknown } from '../../rules/input/fault.ts';
import type { Planner } from '../decide/plan-with-fallbacks.ts';
import type { QueuedJob } from './queue.ts';
import { exceeds } from '../observe/smoothing.ts';

/**
 * Why the job could not run even on the empty cluster with every host up, where that is proved. The operator's rules
 * are left out, because they come and go.
 */
export async function whyNeverFits(
  cluster: Cluster,
  job: Omit<QueuedJob, 'submittedAtMs'>,
  planner: Planner,
): Promise<string | undefined> {
  const { hosts } = cluster;
  const { name, vms, within, hostLabels, groups, rules = [] } = job;
  if (vms.length === 0) return 'it has no VMs';
  // A host that has never answered may be of any size.
  if (hosts.length === 0 || hosts.some((host) => host.state === 'unreachable' && host.memoryMiB === 0))
    return undefined;

  const cpu = sumOf(vms, (vm) => vm.cpu);
  const allCpu = sumOf(hosts, (host) => host.cpu);
  if (exceeds(cpu, allCpu)) return `it needs ${+cpu.toFixed(3)} cores, and the cluster has ${+allCpu.toFixed(3)}`;
  const memoryMiB = sumOf(vms, (vm) => vm.memoryMiB);
  const allMiB = sumOf(hosts, (host) => host.memoryMiB);
  if (memoryMiB > allMiB) {
    return `it needs ${describeMemory(memoryMiB)} of memory, and the cluster has ${describeMemory(allMiB)}`;
  }

  const kinds = vms.filter((vm, index) => index === 0 || !areAlike(vm, vms[index - 1]));
  for (const vm of kinds) {
    const count = vms.filter((other) => areAlike(vm, other)).length;
    let slots = 0;
    for (let at = 0; at < hosts.length && slots < count; at++) slots += slotsOn(hosts[at], vm);
    const kind = `${vm.vcpus} vCPUs and ${describeMemory(vm.memoryMiB)}`;
    if (slots === 0) return `no host is large enough for ${vm.name} (${kind}) and has all that it needs`;
    if (slots < count) return `it has ${count} VMs of ${kind}, and the hosts have room for ${slots} such`;
  }
  if (kinds.length === 1 && !isScoped(job) && rules.length === 0) return undefined;

  const labels = new Set([HOST_LEVEL, ANYWHERE, ...hosts.flatMap((host) => Object.keys(host.labels ?? {}))]);
  const levels = [within, ...flatten(groups).flatMap((group) => [group.within, group.apart?.by])].flat();
  const misspelt = levels.find((level) => level !== undefined && !labels.has(level));
  if (misspelt !== undefined) return unknown('host label', misspelt, labels);

  const empty: Cluster = {
    hosts: hosts.map((host) => ({ ...host, state: 'online', takenBack: undefined })),
    vms: vms.map((vm) => ({ ...vm, job: name, state: 'waiting', host: undefined, store: undefined })),
    jobs: [{ name, within, hostLabels, groups }],
  };
  try {
    const result = await planner(empty, { jobs: { [name]: 'running' }, rules }, { live: true });
    return result.outcome === 'impossible' ? `even on the empty cluster, ${result.explanation.summary}` : undefined;
  } catch (error) {
    if (error instanceof InputError) return error.message;
    throw error;
  }
}

function areAlike(a: Vm, b: Vm): boolean {
  const needs = ['vcpus', 'cpu', 'memoryMiB', 'resources', 'cpuFeatures', 'storage', 'networks'] as const;
  return needs.every((need) => a[need] === b[need]);
}

function slotsOn(host: Host, vm: Vm): number {
  if (!suits(host, vm)) return 0;
  const times = (offer: number, need: number): number => (need > 0 ? Math.floor(offer / need + 1e-6) : Infinity);
  const named = Object.entries(vm.resources ?? {}).map(([name, need]) => times(host.resources?.[name] ?? 0, need));
  return Math.min(times(host.cpu, vm.cpu), times(host.memoryMiB, vm.memoryMiB), ...named);
}
