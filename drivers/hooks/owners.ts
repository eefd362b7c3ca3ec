import {
  type Backend,
  type Cluster,
  deadline,
  extend,
  type Host,
  type SshSettings,
} from '../../src/plugin/backend/index.ts';
import { type CommandHook, commandHook } from './methods.ts';

const TIMEOUT_MS = 10_000;
/** A plan's actions each observe the cluster, and a measurement of load takes a while. */
const READING_LASTS_MS = 2000;

export interface LentHost extends Pick<Host, 'name' | 'lend'> {
  /** Prints the cores that the owner is using. */
  readonly ownerCpuHook?: CommandHook;
}

/** Adds to each lent host its owner's terms and load. A hook that fails or prints no number leaves the load unknown. */
export function withOwners(backend: Backend, hosts: readonly LentHost[], ssh?: SshSettings): Backend {
  const owners = new Map(
    hosts.flatMap(({ name, lend, ownerCpuHook }) => {
      const hook = ownerCpuHook && commandHook(`the ownerCpu hook of ${name}`, name, ownerCpuHook, ssh);
      return lend
        ? [[name, { lend, hook, atMs: -Infinity, load: Promise.resolve<number | undefined>(undefined) }] as const]
        : [];
    }),
  );
  if (owners.size === 0) return backend;

  async function withOwner(host: Host): Promise<Host> {
    const owner = owners.get(host.name);
    if (!owner) return host;
    if (owner.hook && host.state === 'online' && performance.now() > owner.atMs + READING_LASTS_MS) {
      const load = owner.hook(deadline(TIMEOUT_MS)).then((result) => {
        Object.assign(owner, { atMs: performance.now() });
        return result.ok && /^\d+(\.\d+)?$/.test(result.stdout.trim()) ? Number(result.stdout) : undefined;
      });
      Object.assign(owner, { atMs: Infinity, load });
    }
    return { ...host, lend: owner.lend, ownerCpu: await owner.load };
  }

  async function observe(signal?: AbortSignal): Promise<Cluster> {
    const cluster = await backend.monitor.observe(signal);
    return { ...cluster, hosts: await Promise.all(cluster.hosts.map(withOwner)) };
  }
  return extend(backend, { monitor: { observe } });
}
