/** What would become of the protected VMs if a host were lost. It asks what a real restart asks, and changes nothing. */
import { restartsAfter } from '../../check/failover.ts';
import { Replay } from '../../check/replay.ts';
import type { Cluster, Vm } from '../../core/cluster.ts';
import { byRestartOrder } from '../../core/protection.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { compile } from '../../rules/compile.ts';
import type { Planner } from '../decide/plan-with-fallbacks.ts';
import type { SchedulingSnapshot } from '../decide/snapshot.ts';
import { afterSteps } from '../dispatch/projection.ts';
import { RestartPlanner } from './restart-plan.ts';

export interface Forecast {
  /** Why each VM that would stay down would. */
  readonly stuck: ReadonlyMap<string, string>;
  /** Those for which other VMs would have to move first, or hosts be powered on. */
  readonly delayed: readonly string[];
}

const snapshotOf = (cluster: Cluster, rules: readonly Rule[]): SchedulingSnapshot => ({
  nowSeconds: 0,
  cluster,
  jobs: [],
  terms: new Map(),
  held: new Set(),
  forcedTransitions: new Map(),
  joining: new Map(),
  gated: new Set(),
  unready: new Set(),
  operator: { rules },
  closed: [],
  resting: [],
  unresolvedViolations: [],
});

/** The hosts that N+1 does not hold for. Every VM of any other host has room, protected or not. */
export function hostsAtRisk(cluster: Cluster, rules: readonly Rule[]): Set<string> {
  const restartOf = restartsAfter(new Replay(compile(cluster, { rules }, 'cost', { live: true }), []));
  return new Set(
    cluster.hosts.flatMap(({ name, state }, host) => (state === 'online' && restartOf(host).fault ? name : [])),
  );
}

export async function forecastLoss(
  planner: Planner,
  before: Cluster,
  rules: readonly Rule[],
  lost: string,
): Promise<Forecast> {
  const isThere = ({ state, host }: Vm): boolean => state === 'running' && host === lost;
  const stop = (vm: Vm): Vm => ({
    ...vm,
    state: 'waiting',
    memoryMiB: vm.bootMemoryMiB ?? vm.memoryMiB,
    host: undefined,
    migratingTo: undefined,
    frozen: undefined,
  });
  let cluster: Cluster = {
    ...before,
    hosts: before.hosts.map((host) => (host.name === lost ? { ...host, state: 'offline', powerControl: false } : host)),
    vms: before.vms.map((vm) => (isThere(vm) ? stop(vm) : vm)),
  };
  const guarded = before.vms.filter((vm) => vm.ha && isThere(vm)).sort(byRestartOrder);
  const stuck = new Map<string, string>();
  for (const { name, restartBlockedBy } of guarded)
    if (restartBlockedBy !== undefined) stuck.set(name, `only that host has ${restartBlockedBy}`);
  const delayed: string[] = [];
  for (;;) {
    const vms = new Map(cluster.vms.map((vm) => [vm.name, vm]));
    const queue = guarded.filter(({ name }) => !stuck.has(name) && vms.get(name)!.state === 'waiting');
    if (queue.length === 0) return { stuck, delayed };
    const admission = await new RestartPlanner(planner, snapshotOf(cluster, rules)).admit(queue);
    for (const [vm, why] of admission.stuck) stuck.set(vm, why);
    const { actions = [] } = admission.proposal?.plan ?? {};
    for (const action of actions) if (action.kind === 'start' && action.after.length > 0) delayed.push(action.vm);
    cluster = afterSteps(cluster, actions, (name) => vms.get(name));
  }
}
