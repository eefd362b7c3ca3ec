import type { Cluster, HostState } from '../../core/cluster.ts';
import { append, sumOf } from '../../core/collections.ts';
import type { Resource } from '../../core/problem.ts';
import { type HostChange, type HostChanges, NOT_DONE, type TimelineAction } from './data.ts';

/** Up to this many hosts are all shown. */
const FEW_HOSTS = 50;

const ARRIVALS = ['start', 'migrate', 'resume'];
const DEPARTURES = ['stop', 'suspend'];
const POWER: Partial<Record<TimelineAction['kind'], HostState>> = {
  powerOn: 'online',
  powerOff: 'offline',
  fence: 'offline',
};

function vmsByHost(hostOf: readonly (string | undefined)[]): (host: string) => readonly number[] {
  const vms = new Map<string | undefined, number[]>();
  hostOf.forEach((host, vm) => append(vms, host, vm));
  return (host) => vms.get(host) ?? [];
}

/**
 * What the actions do to each host. Those that were not done change nothing.
 * As in the plan's text, both sides show demand, so a host whose VMs are about to grow is overloaded before.
 */
export function hostChanges(
  { hosts, vms }: Cluster,
  resources: readonly Resource[],
  actions: readonly TimelineAction[],
  fewHosts = FEW_HOSTS,
): HostChanges {
  const indexOf = new Map<string | undefined, number>(vms.map(({ name }, vm) => [name, vm]));
  const firstHost = vms.map(({ state, host }) => (state === 'running' ? host : undefined));
  const lastHost = [...firstHost];
  const lastState = new Map<string | undefined, HostState>();
  const arrivals = new Map<string | undefined, number[]>();
  for (const { kind, vm: name, host, to, status } of actions) {
    if (NOT_DONE.includes(status)) continue;
    if (POWER[kind]) lastState.set(host, POWER[kind]);
    const vm = indexOf.get(name);
    if (vm === undefined) continue;
    if (DEPARTURES.includes(kind)) lastHost[vm] = undefined;
    if (ARRIVALS.includes(kind)) append(arrivals, (lastHost[vm] = to), vm);
  }

  const [before, after] = [firstHost, lastHost].map(vmsByHost);
  const namesOf = (some: readonly number[]): string[] => some.map((vm) => vms[vm].name);
  const changes = hosts.map(({ name, state }, host): HostChange => ({
    name,
    state: [state, lastState.get(name) ?? state],
    vms: [before(name).length, after(name).length],
    leaving: namesOf(before(name).filter((vm) => lastHost[vm] !== name)),
    arriving: namesOf(after(name).filter((vm) => firstHost[vm] !== name)),
    passing: namesOf(arrivals.get(name)?.filter((vm) => lastHost[vm] !== name) ?? []),
    loads: resources.map(({ capacity, next, scale }) => {
      const loadOf = (some: readonly number[]): number => sumOf(some, (vm) => next[vm]) / scale;
      return { capacity: capacity[host] / scale, used: [loadOf(before(name)), loadOf(after(name))] };
    }),
  }));
  const touched = new Set(actions.flatMap(({ host, from, to }) => [host, from, to]));
  const isNotable = ({ name, loads }: HostChange): boolean =>
    touched.has(name) || loads.some(({ capacity, used }) => Math.max(...used) > capacity);
  const shown = hosts.length <= fewHosts ? changes : changes.filter(isNotable);
  const hasMemory = hosts.some(({ memoryMiB }) => memoryMiB > 0);
  return {
    resources: resources.map(({ name }) => ({ name, inMiB: hasMemory && name === 'memory' })),
    hosts: shown,
    otherHosts: hosts.length - shown.length,
  };
}
