import type { Cluster, MigrationMethod, Vm } from '../../core/cluster.ts';
import { InputError } from '../../core/input-error.ts';
import type { Action } from '../../core/plan.ts';
import { unknown } from '../../rules/input/fault.ts';
import type { Goal } from '../../rules/goal.ts';
import { pinnedAsBystander } from '../decide/snapshot-builder.ts';
import { drainExcept, type PlanningTask } from '../decide/snapshot.ts';
import type { DrainChoices } from '../state/plan-record.ts';

/** Seconds of cost that it is worth to spare a VM a second move. */
const SECOND_MOVE_WEIGHT = 60;

export interface DrainRequest {
  readonly hosts: readonly string[];
  readonly choices: DrainChoices;
  /** The hosts that will not be drained later. */
  readonly preferred?: readonly string[];
}

export interface Evacuation extends PlanningTask {
  /** Why each VM that stays does so. */
  readonly staying: ReadonlyMap<string, string>;
  /** One of those stays for a passing reason, such as a failure, so that nothing is proved impossible. */
  readonly leavesFrozen: boolean;
}

export function checkNames(cluster: Cluster, { hosts, choices }: DrainRequest): void {
  const check = (kind: string, names: readonly string[], items: readonly { name: string }[]): void => {
    const known = new Set(items.map(({ name }) => name));
    const odd = names.find((name) => !known.has(name));
    if (odd !== undefined) throw new InputError(unknown(kind, odd, known));
  };
  check('host', hosts, cluster.hosts);
  const chosen = [choices.copyStorage, choices.restart, choices.shutDown].flatMap((names) => [...new Set(names)]);
  check('VM', chosen, cluster.vms);
  const twice = chosen.find((name, index) => chosen.indexOf(name) < index);
  if (twice !== undefined) throw new InputError(`Choose one of --copy-storage, --restart, --shut-down for ${twice}.`);
}

/** For each VM on the hosts, its storage that no other host reaches. */
function localStorageOf({ hosts }: Cluster, drained: readonly string[]): (vm: Vm) => string[] {
  const elsewhere = new Set(hosts.filter(({ name }) => !drained.includes(name)).flatMap(({ storage = [] }) => storage));
  return (vm) => vm.storage?.filter((storage) => !elsewhere.has(storage)) ?? [];
}

/** What the back end is told, since it knows whether a VM can be moved so. */
export function methodsOf({ hosts, choices }: DrainRequest, cluster: Cluster | undefined): [string, MigrationMethod][] {
  const { copyStorage = [], restart = [], copyAllStorage } = choices;
  const local = cluster && copyAllStorage ? localStorageOf(cluster, hosts) : undefined;
  const implied =
    cluster?.vms.filter((vm) => local && hosts.includes(vm.host!) && !vm.pinnedByOperator && local(vm).length > 0) ??
    [];
  return [
    ...[...implied.map(({ name }) => name), ...copyStorage].map((vm): [string, MigrationMethod] => [vm, 'copyStorage']),
    ...restart.map((vm): [string, MigrationMethod] => [vm, 'restart']),
  ];
}

/** The task of emptying hosts of every VM that can leave, in the way that the operator chose for it. */
export function evacuationOf(observed: Cluster, { hosts, choices, preferred = [] }: DrainRequest): Evacuation {
  const localStorage = localStorageOf(observed, hosts);
  const staying = new Map<string, string>();
  const stops: string[] = [];
  const leaving: string[] = [];
  let leavesFrozen = false;
  const vms = observed.vms.map((vm): Vm => {
    const { name, state, host, frozen, migratingTo, migrationMethod = 'live' } = vm;
    if (state !== 'running') return vm;
    if (!hosts.includes(host!)) return migrationMethod === 'live' ? vm : pinnedAsBystander(vm);
    const stay = (reason: string): Vm => (staying.set(name, reason), vm);
    const isSilent = observed.hosts.some((each) => each.name === host && each.state === 'unreachable');
    if (frozen !== undefined || migratingTo !== undefined || isSilent) {
      leavesFrozen = true;
      return stay(frozen ?? (isSilent ? `${host} is unreachable` : `it is migrating to ${migratingTo}`));
    }
    if (choices.shutDown?.includes(name)) return (stops.push(name), vm);
    if (vm.migratable === false) {
      const others = vm.restartBlockedBy === undefined ? '--copy-storage or --restart' : '--copy-storage';
      const left =
        migrationMethod === 'live'
          ? `Choose --shut-down for it, or ${others} if it can move so.`
          : 'Only --shut-down is left.';
      return stay(`it is pinned${vm.pinnedBy ? ` by ${vm.pinnedBy}` : ''}. ${left}`);
    }
    const local = localStorage(vm);
    if (local.length > 0 && migrationMethod !== 'copyStorage')
      return stay(`its storage is local (${local.join(', ')}). Choose --copy-storage or --shut-down for it.`);
    return (leaving.push(name), vm);
  });
  const prefers = preferred.length > 0 && leaving.length > 0;
  const goal: Goal = {
    vms: Object.fromEntries(stops.map((name) => [name, 'waiting'])),
    rules: [staying.size === 0 ? { drain: hosts } : drainExcept(hosts, [...staying.keys()])],
    preferences: prefers ? [{ vms: leaving, hosts: preferred, weight: SECOND_MOVE_WEIGHT }] : [],
  };
  return { cluster: { ...observed, vms }, goal, staying, leavesFrozen };
}

/** Why an action of a drain's plan is there. `job` is its VM's. */
export function drainReasonOf(action: Action, hosts: readonly string[], job: string | undefined): string {
  if (action.kind === 'suspend') return `job ${job} is suspended to make room while ${hosts.join(', ')} is drained`;
  const leaves = (action.kind === 'migrate' || action.kind === 'stop') && hosts.includes(action.from!);
  return leaves ? `${action.from} is drained` : action.reason;
}
