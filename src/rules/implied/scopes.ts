import { ANYWHERE, HOST_LEVEL, type Scope } from '../../core/groups.ts';
import type { Partition, SameGroup } from '../../core/primitives.ts';
import type { Draft } from '../compiler/draft.ts';
import { Fault, under } from '../input/fault.ts';

/** Undefined makes each host its own group. A live cluster may have lost every host with the label, which is then in none. */
export function partitionAt({ names, cluster }: Draft, level: string): Partition | undefined {
  if (names.hosts.labels.has(level)) return names.partition(level);
  if (level === HOST_LEVEL) return undefined;
  return names.onIgnored ? new Int32Array(cluster.hosts.length).fill(-1) : names.partition(level);
}

/** Only the widest level of `within` binds a plan. The planner tries the narrower ones first. */
export function addScope(draft: Draft, name: string, { within, hostLabels }: Scope, vms: readonly number[]): void {
  if (hostLabels) {
    const hosts = under(['hostLabels'], () => draft.names.hosts.select({ labels: hostLabels }));
    const rule = `hostLabels(${name}: ${Object.entries(hostLabels)
      .map((label) => label.join('='))
      .join(', ')})`;
    if (vms.length > 0) draft.add({ kind: 'allowedHosts', rule, vms, hosts, exclude: false, arrivalsOnly: false });
  }
  const levels = [within ?? []].flat();
  if (levels.slice(0, -1).includes(ANYWHERE))
    throw new Fault(['within'], `"${ANYWHERE}" is the widest, and comes last`);
  const running = vms.filter((vm) => draft.wanted[vm] === 'running');
  const rungs = levels
    .filter((level) => level !== ANYWHERE)
    .map((level) => {
      const groups = under(['within'], () => partitionAt(draft, level));
      const rule = `within(${name}: ${level})`;
      const primitive: SameGroup = { kind: 'sameGroup', rule, vms: running, groups, continuous: false };
      return { level, primitive };
    });
  if (running.length === 0 || rungs.length === 0) return;
  const widest = levels.at(-1)!;
  if (widest !== ANYWHERE) draft.add(rungs.pop()!.primitive);

  // VMs that have spread out are not gathered again.
  const hosts = running.filter((vm) => draft.cluster.vms[vm].state === 'running').map((vm) => draft.origin[vm]);
  const open = rungs.filter(
    ({ primitive: { groups } }) => new Set(hosts.map((host) => groups?.[host] ?? host)).size < 2,
  );
  if (open.length > 0) draft.ladders.push({ name, rungs: open, widest });
}
