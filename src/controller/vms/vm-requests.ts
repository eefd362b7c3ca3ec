/** What `migrate`, `start`, `stop` and the return of VMs to a host ask of the planner. */
import { describeNames } from '../../check/describe.ts';
import type { Cluster, Vm, VmState } from '../../core/cluster.ts';
import { InputError } from '../../core/input-error.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { unknown } from '../../rules/input/fault.ts';
import type { Goal } from '../../rules/goal.ts';
import type { Identity } from '../context.ts';
import { withLabels } from '../decide/reasons.ts';
import { pinnedAsBystander } from '../decide/snapshot-builder.ts';
import type { Engine } from '../engine.ts';
import type { Request } from '../maintenance/requests.ts';
import { isLive } from '../observe/observation.ts';
import { disturbingLeast } from './least-disturbance.ts';

/** Seconds of cost that it is worth to have a VM back on its host: more than any migration and its wait. */
const HOMECOMING_WEIGHT = 86_400;

export interface Migration {
  readonly vm: string;
  readonly host?: string;
  /** The host to leave when none is named to go to. With it, asking again does not move the VM again. */
  readonly from?: string;
  readonly allowCpuOverload?: boolean;
}

export type VmRequest = Pick<Request, 'task' | 'refine' | 'allowsCpuOverload'>;

interface Terms {
  readonly vms: readonly string[];
  readonly hosts?: readonly (string | undefined)[];
  readonly areArriving: boolean;
  readonly makesRoom: boolean;
  readonly allowsCpuOverload: boolean;
  /** Given for each action on one of `vms`, and for the goal's own rules in an explanation. */
  readonly reason: string;
  readonly goalOf: (vms: readonly Vm[], cluster: Cluster) => Goal;
}

function named<Item extends { readonly name: string }>(
  kind: string,
  items: readonly Item[],
  names: readonly string[],
): Item[] {
  const byName = new Map(items.map((item) => [item.name, item]));
  return names.map((name) => {
    if (!byName.has(name)) throw new InputError(unknown(kind, name, byName.keys()));
    return byName.get(name)!;
  });
}

function requestOf({ vms, hosts = [], reason, goalOf, allowsCpuOverload, ...terms }: Terms): VmRequest {
  const subjects = new Set(vms);
  const own = new Set<Rule>();
  return {
    allowsCpuOverload,
    task(live) {
      named(
        'host',
        live.hosts,
        hosts.filter((host) => host !== undefined),
      );
      const goal = goalOf(named('VM', live.vms, vms), live);
      for (const rule of goal.rules ?? []) own.add(rule);
      // Only the word of the operator for this very VM is worth its reboot, or a copy of its disks.
      const isSpared = ({ name, state, migratable, migrationMethod = 'live' }: Vm): boolean =>
        state === 'running' &&
        migratable !== false &&
        migrationMethod !== 'live' &&
        !(terms.areArriving && subjects.has(name));
      return { cluster: { ...live, vms: live.vms.map((vm) => (isSpared(vm) ? pinnedAsBystander(vm) : vm)) }, goal };
    },
    refine(planner) {
      const labelled = withLabels(planner, (rule) => (own.has(rule) ? reason : undefined));
      const search = disturbingLeast(labelled, own, { vms: subjects, ...terms });
      return async (cluster, goal, options) => {
        const result = await search(cluster, goal, options);
        if (!result.plan) return result;
        const actions = result.plan.actions.map((action) =>
          'vm' in action && subjects.has(action.vm) ? { ...action, reason } : action,
        );
        return { ...result, plan: { ...result.plan, actions } };
      };
    },
  };
}

const wanting = (vms: readonly Vm[], state: VmState): Goal['vms'] =>
  Object.fromEntries(vms.map(({ name }) => [name, state]));

export function migrationRequest({ vm, host, from, allowCpuOverload = false }: Migration, who: string): VmRequest {
  return requestOf({
    vms: [vm],
    hosts: [host, from],
    areArriving: true,
    makesRoom: true,
    allowsCpuOverload: allowCpuOverload,
    reason: `${who}'s request`,
    goalOf([{ state, host: present }]) {
      if (state !== 'running') throw new InputError(`${vm} is not running. To run it, use "vmshift start".`);
      const rule: Rule =
        host === undefined
          ? { ban: { vms: [vm], hosts: [from ?? present!] } }
          : { fence: { vms: [vm], hosts: [host] } };
      return { rules: [rule] };
    },
  });
}

export function startRequest(starts: readonly { vm: string; host?: string }[], who: string): VmRequest {
  return requestOf({
    vms: starts.map(({ vm }) => vm),
    hosts: starts.map(({ host }) => host),
    areArriving: true,
    makesRoom: true,
    allowsCpuOverload: true,
    reason: `${who}'s request`,
    goalOf: (vms) => ({ vms: wanting(vms, 'running'), rules: placesOfStarts(starts) }),
  });
}

export const placesOfStarts = (starts: readonly { vm: string; host?: string }[]): Rule[] =>
  starts.flatMap(({ vm, host }) => (host === undefined ? [] : [{ fence: { vms: [vm], hosts: [host] } }]));

export function stopRequest(names: readonly string[], who: string): VmRequest {
  return requestOf({
    vms: names,
    areArriving: false,
    makesRoom: false,
    allowsCpuOverload: true,
    reason: `${who}'s request`,
    goalOf(vms, cluster) {
      const jobs = new Set(vms.map(({ job }) => job));
      const rest = cluster.vms.filter(
        (vm) => vm.job !== undefined && jobs.has(vm.job) && isLive(vm) && !vms.includes(vm),
      );
      if (rest.length > 0)
        throw new InputError(
          `the VMs of job ${rest[0].job} stop together, so name ${describeNames(rest.map(({ name }) => name))} too. A job that was submitted is held or cancelled instead.`,
        );
      return { vms: wanting(vms, 'waiting') };
    },
  });
}

/** Stopping a VM that is down already says that it is to stay so: it needs no alarm, and no restart. */
export async function keepStopped({ context, lostVms }: Engine, vms: readonly string[], who: Identity): Promise<void> {
  for (const vm of vms) if (context.state.table('lostVms').has(vm)) await lostVms.dismiss(vm, who);
}

/** As many of the VMs as fit go to the host. Those that no longer run are passed over, and no other VM moves. */
export function homecomingRequest(host: string, vms: readonly string[], who: string): VmRequest {
  return requestOf({
    vms,
    hosts: [host],
    areArriving: false,
    makesRoom: false,
    allowsCpuOverload: false,
    reason: `${who} brings it back to ${host}`,
    goalOf: () => ({ preferences: vms.length > 0 ? [{ vms, hosts: [host], weight: HOMECOMING_WEIGHT }] : [] }),
  });
}
