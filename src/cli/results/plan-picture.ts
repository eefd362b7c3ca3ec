import { finalLoads } from '../../check/capacities.ts';
import { Replay } from '../../check/replay.ts';
import { append } from '../../core/collections.ts';
import type { Action } from '../../core/plan.ts';
import type { Problem } from '../../core/problem.ts';
import type { HostChange, PlanPicture } from '../../formats/report/data.ts';

/** Up to this many hosts are all shown. */
const FEW_HOSTS = 50;

/** As in the plan's text, both sides show demand, so a host whose VMs are about to grow is overloaded before. */
export function planPicture(problem: Problem, actions: readonly Action[]): PlanPicture {
  const { cluster, resources } = problem;
  const [before, after] = [new Replay(problem, []), new Replay(problem, actions)];
  const loads = resources.map((resource) => [finalLoads(before, resource), finalLoads(after, resource)]);
  const [vmsBefore, vmsAfter] = [before, after].map(({ lastHost }) => {
    const vmsByHost = new Map<number, number[]>();
    lastHost.forEach((host, vm) => append(vmsByHost, host, vm));
    return (host: number): number[] => vmsByHost.get(host) ?? [];
  });
  const absentIn = ({ lastHost }: Replay, host: number, vms: number[]): string[] =>
    vms.filter((vm) => lastHost[vm] !== host).map((vm) => cluster.vms[vm].name);

  const hosts = cluster.hosts.map(({ name, state }, host): HostChange => ({
    name,
    state: [state, after.lastPower(host)],
    vms: [vmsBefore(host).length, vmsAfter(host).length],
    leaving: absentIn(after, host, vmsBefore(host)),
    arriving: absentIn(before, host, vmsAfter(host)),
    loads: resources.map(({ capacity, scale }, index) => ({
      capacity: capacity[host] / scale,
      used: [loads[index][0][host] / scale, loads[index][1][host] / scale],
    })),
  }));
  const shown = hosts.length <= FEW_HOSTS ? hosts : hosts.filter(isNotable);
  const hasMemory = cluster.hosts.some(({ memoryMiB }) => memoryMiB > 0);
  return {
    actions,
    resources: resources.map(({ name }) => ({ name, inMiB: hasMemory && name === 'memory' })),
    hosts: shown,
    otherHosts: hosts.length - shown.length,
  };
}

function isNotable({ state, leaving, arriving, loads }: HostChange): boolean {
  const isOverloaded = loads.some(({ capacity, used }) => Math.max(...used) > capacity);
  return state[0] !== state[1] || leaving.length + arriving.length > 0 || isOverloaded;
}
