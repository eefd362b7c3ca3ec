/** A cluster as it would be with more hosts, or fewer. */
import { restartsAfter } from '../../check/failover.ts';
import { Replay } from '../../check/replay.ts';
import type { Cluster } from '../../core/cluster.ts';
import type { Problem } from '../../core/problem.ts';
import { Directory } from '../../rules/compiler/names.ts';

/** The first name of `stem-1`, `stem-2` and so on that is not taken. It takes it. */
export function freshName(stem: string, taken: Set<string>): string {
  let number = 1;
  while (taken.has(`${stem}-${number}`)) number++;
  taken.add(`${stem}-${number}`);
  return `${stem}-${number}`;
}

/** Each new host is an empty copy of one of `models`, with its labels. Rules that list hosts by name do not list it. */
export function withCopiesOf(cluster: Cluster, models: readonly string[]): Cluster {
  const directory = new Directory('host', 'hosts', cluster.hosts);
  const taken = new Set([...cluster.hosts, ...(cluster.stores ?? [])].map(({ name }) => name));
  const copies = models.map((model) => {
    const { takenBack: _takenBack, ...host } = cluster.hosts[directory.indexOf(model)];
    // Storage that no other host reaches is the model's own disk.
    const storage = host.storage?.filter((name) =>
      cluster.hosts.some((other) => other.name !== model && other.storage?.includes(name)),
    );
    return { ...host, storage, name: freshName(`${model}-like`, taken), state: 'online' as const };
  });
  return { ...cluster, hosts: [...cluster.hosts, ...copies] };
}

/**
 * The hosts stay in the list, switched off, since rules may name them. Their VMs restart on the others as they would
 * after a failure. If they cannot, `fault` says why, and they are left waiting.
 */
export function withoutHosts(
  cluster: Cluster,
  names: readonly string[],
  compileNow: (cluster: Cluster) => Problem,
): { cluster: Cluster; fault?: string } {
  if (names.length === 0) return { cluster };
  const directory = new Directory('host', 'hosts', cluster.hosts);
  const gone = new Set(names.map((name) => directory.indexOf(name)));
  const restart = restartsAfter(new Replay(compileNow(cluster), []))(...gone);
  const newHosts = new Map(restart.vms.map((vm, at) => [vm, restart.hosts && cluster.hosts[restart.hosts[at]].name]));
  return {
    fault: restart.fault,
    cluster: {
      ...cluster,
      hosts: cluster.hosts.map((host, at) =>
        gone.has(at) ? { ...host, state: 'offline', powerControl: false } : host,
      ),
      vms: cluster.vms.map((vm, at) => {
        const host = newHosts.get(at);
        return newHosts.has(at) ? { ...vm, host, state: host ? 'running' : 'waiting', migratingTo: undefined } : vm;
      }),
    },
  };
}
