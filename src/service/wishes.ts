/** What `apply` takes from a file. It may be a whole cluster file, such as an edited snapshot, or only the wishes. */
import type { z } from 'zod';
import type { Cluster, Host, Vm } from '../core/cluster.ts';
import { linksOf } from '../formats/cluster-file/network.ts';
import { sectionsOf } from '../formats/cluster-file/read.ts';
import { clusterFileSchema, hostFields, impliedState, vmFields } from '../formats/cluster-file/schema.ts';
import { parseWithRules } from '../formats/custom-rules.ts';
import { inFile } from '../formats/data-file.ts';
import { listOf } from '../formats/schemas.ts';
import type { Source } from '../formats/source.ts';
import { withMatrices } from '../formats/traffic-matrix.ts';
import { validate } from '../formats/validate.ts';
import { compile } from '../rules/compile.ts';
import { Fault, unknown } from '../rules/input/fault.ts';
import type { Goal } from '../rules/goal.ts';
import { trafficRulesOf } from '../rules/input/job-traffic.ts';
import { isMapping } from '../rules/input/values.ts';
import { Directory } from '../rules/compiler/names.ts';
import { withVmSettings } from '../config/settings.ts';

/** It comes over the API, so it names no code to load. */
export const wishesSchema = clusterFileSchema.omit({ customRules: true }).extend({
  hosts: listOf(hostFields.partial({ cpu: true, memory: true })),
  vms: listOf(vmFields.partial({ memory: true })),
});

export type Wishes = z.output<typeof wishesSchema>;

/** `written` is the file's data as the API takes it. */
export async function parseWishes(source: Source): Promise<{ readonly wishes: Wishes; readonly written: unknown }> {
  const data = await parseWithRules(source);
  if (isMapping(data)) delete data.customRules;
  return inFile(source, () => {
    const written = withMatrices(sectionsOf(data), source);
    return { wishes: validate(wishesSchema, written), written };
  });
}

/** A file may lower a host's capacity. What a host really has is the limit, since the file may be old. */
function limited(host: Host, written?: Wishes['hosts'][number]): Host {
  if (!written || written.state !== 'online') return host;
  return {
    ...host,
    cores: host.cores ?? Math.ceil(host.cpu),
    cpu: Math.min(host.cpu, written.cpu ?? Infinity),
    memoryMiB: Math.min(host.memoryMiB, written.memory ?? Infinity),
    labels: { ...written.labels, ...host.labels },
    resources: { ...written.resources, ...host.resources },
  };
}

/** The live cluster with what the file adds to it, and the file's goal. */
export function taskOf(wishes: Wishes, live: Cluster): { cluster: Cluster; goal: Goal } {
  const written = new Map(wishes.hosts.map((host) => [host.name, host]));
  const hosts = live.hosts.map((host) => limited(host, written.get(host.name)));
  const vms = withVmSettings(live.vms, wishes.vms);
  const present = new Set(vms.map(({ job }) => job));
  const jobs = new Map(live.jobs?.map((job) => [job.name, job]));
  for (const { want: _want, traffic: _traffic, ...job } of wishes.jobs)
    if (present.has(job.name)) jobs.set(job.name, job);
  const cluster: Cluster = {
    ...live,
    hosts,
    vms,
    jobs: [...jobs.values()],
    ...(wishes.network && { links: linksOf(wishes.network, hosts) }),
    durations: { ...live.durations, ...wishes.durations },
  };
  const names = new Set(vms.map(({ name }) => name));
  const wants = (items: readonly Pick<Wishes['jobs'][number], 'name' | 'want'>[]): Goal['vms'] =>
    Object.fromEntries(items.flatMap(({ name, want }) => (want ? [[name, want]] : [])));
  const goal: Goal = {
    jobs: wants(wishes.jobs.filter(({ name }) => present.has(name))),
    vms: wants(wishes.vms.filter(({ name }) => names.has(name))),
    rules: [...wishes.rules, ...wishes.jobs.flatMap(({ name, traffic }) => trafficRulesOf(name, traffic))],
    preferences: wishes.preferences,
    balance: wishes.balance,
    example: wishes.example && Object.fromEntries(Object.entries(wishes.example).filter(([vm]) => names.has(vm))),
  };
  return { cluster, goal };
}

/**
 * Refuses names that neither the cluster nor the file's own description knows, which are misspelt.
 * Returns remarks on where the file's description is not what the cluster shows.
 */
export function checkWishes(source: Source, wishes: Wishes, live: Cluster): string[] {
  return inFile(source, () => {
    const [hosts, vms] = [new Directory('host', 'hosts', live.hosts), new Directory('VM', 'vms', live.vms)];
    wishes.hosts.forEach(({ name }, at) => hosts.indexOf(name, 'hosts', at, 'name'));
    const remarks: string[] = [];
    const gone = new Set<string>();
    wishes.vms.forEach((vm, at) => {
      const isOnlyDescribed = vm.want === undefined && vm.memory !== undefined;
      if (!vms.indexes.has(vm.name) && (isOnlyDescribed || vm.want === 'terminated')) return void gone.add(vm.name);
      const actual = live.vms[vms.indexOf(vm.name, 'vms', at, 'name')];
      if (vm.want !== undefined && (vm.job ?? actual.job) !== undefined)
        throw new Fault(['vms', at, 'want'], 'the VM is in a job; set "want" on the job');
      if (vm.host !== undefined && (vm.host !== actual.host || (vm.state ?? impliedState(vm)) !== actual.state)) {
        remarks.push(
          `${vm.name} is ${placeOf(actual)}, unlike in the file. "host" only describes: to place a VM, use a fence rule.`,
        );
      }
    });
    const { cluster, goal } = taskOf(wishes, live);
    const jobs = new Set(cluster.jobs?.map(({ name }) => name));
    wishes.jobs.forEach(({ name, want }, at) => {
      if (!jobs.has(name) && want !== 'terminated')
        throw new Fault(['jobs', at, 'name'], `no VM is in this job: ${unknown('job', name, jobs)}`);
    });
    const stillNamed = [...gone].map((name): Vm => ({ name, state: 'terminated', vcpus: 1, cpu: 0, memoryMiB: 1 }));
    const onIgnored = (what: string): never => {
      throw new Fault([], `the cluster has no ${what}`);
    };
    compile({ ...cluster, vms: [...cluster.vms, ...stillNamed] }, goal, 'cost', { live: true, onIgnored });
    return [...remarks, ...[...gone].map((name) => `${name} is in the file, and not in the cluster.`)];
  });
}

function placeOf({ state, host, store }: Vm): string {
  return (store ?? host) === undefined ? state : `${state} on ${store ?? host}`;
}
