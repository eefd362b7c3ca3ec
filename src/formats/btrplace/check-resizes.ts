import { sumOf } from '../../core/collections.ts';
import type { Action, Violation } from '../../core/plan.ts';
import type { Problem, Resource } from '../../core/problem.ts';

/** An `allocate` action on a host, or an `allocate` event in a hook of another action. */
export interface Resize {
  readonly vm: number;
  readonly resource: string;
  readonly amount: number;
  readonly time: number;
  readonly host?: number;
  readonly hookOf?: Action;
}

/** What happens first at one instant. */
const PHASE = { hook: 0, end: 1, shrink: 2, start: 3 } as const;

/**
 * The checker takes every VM to get its next amounts at the best time. This verifies that a plan's own allocations give
 * those amounts, and that the hosts have room at the times at which they give them.
 */
export function checkResizes(problem: Problem, actions: readonly Action[], resizes: readonly Resize[]): Violation[] {
  const violations: Violation[] = [];
  const asked = resizes.filter(({ vm, resource, amount }) => {
    if (problem.resources.find(({ name }) => name === resource)?.next[vm] === amount) return true;
    const { name } = problem.cluster.vms[vm];
    const message = `${name} is allocated ${amount} ${resource}, which no preserve asks for`;
    violations.push({ when: 'during', rule: `allocate(${resource})`, message, vms: [name], hosts: [] });
    return false;
  });
  const resized = problem.resources.filter(({ now, next }) => now.some((amount, vm) => amount !== next[vm]));
  const own = (name: string): Resize[] => asked.filter(({ resource }) => resource === name);
  return [...violations, ...resized.flatMap((resource) => replay(problem, resource, actions, own(resource.name)))];
}

function replay(
  problem: Problem,
  resource: Resource,
  actions: readonly Action[],
  resizes: readonly Resize[],
): Violation[] {
  const { hosts, vms } = problem.cluster;
  const { name, now, next, capacity } = resource;
  const hostIndexes = new Map(hosts.map((host, index) => [host.name, index]));
  const vmIndexes = new Map(vms.map((vm, index) => [vm.name, index]));
  const violations: Violation[] = [];
  const report = (when: Violation['when'], vm: number | undefined, host: number, message: string): void => {
    violations.push({
      when,
      rule: `allocate(${name})`,
      message,
      vms: vm === undefined ? [] : [vms[vm].name],
      hosts: [hosts[host].name],
    });
  };

  const hostOf = problem.origin.map((host, vm) => (vms[vm].state === 'running' ? host : -1));
  const allocated = now.slice();
  const held = now.slice();
  const busy = new Uint8Array(vms.length);
  const load = new Float64Array(hosts.length);
  // What a host holds beyond what the checker counts. Without any, an excess is the checker's to report.
  const uncounted = new Float64Array(hosts.length);
  const counted = now.slice();
  for (const action of actions) if ('vm' in action) busy[vmIndexes.get(action.vm)!] = 1;
  const hold = (vm: number, sign: 1 | -1): void => {
    if (hostOf[vm] < 0) return;
    load[hostOf[vm]] += sign * held[vm];
    uncounted[hostOf[vm]] += sign * (held[vm] - counted[vm]);
  };
  vms.forEach((_, vm) => {
    if (!busy[vm]) counted[vm] = Math.min(now[vm], next[vm]);
    hold(vm, 1);
  });
  busy.fill(0);
  const checkRoom = (vm: number, host: number, time: number): void => {
    if (load[host] <= capacity[host] || load[host] - uncounted[host] > capacity[host]) return;
    report(
      'during',
      vm,
      host,
      `at ${time} s, ${vms[vm].name} takes ${hosts[host].name} to ${load[host]} ${name} of ${capacity[host]}`,
    );
  };

  const events: [time: number, phase: number, happen: () => void][] = [];
  for (const action of actions) {
    if (!('vm' in action)) continue;
    const vm = vmIndexes.get(action.vm)!;
    const to = action.kind === 'stop' || action.kind === 'suspend' ? -1 : hostIndexes.get(action.to)!;
    const begin = (): void => {
      busy[vm] = 1;
      if (to < 0 || next[vm] === 0) return;
      load[to] += next[vm];
      checkRoom(vm, to, action.start);
    };
    const finish = (): void => {
      busy[vm] = 0;
      hold(vm, -1);
      if (to >= 0) load[to] -= next[vm];
      [hostOf[vm], held[vm], counted[vm]] = [to, Math.max(next[vm], allocated[vm]), next[vm]];
      hold(vm, 1);
    };
    events.push([action.start, PHASE.start, begin], [action.end, PHASE.end, finish]);
  }
  for (const { vm, time, host, hookOf } of resizes) {
    if (host === undefined) {
      if (hookOf && 'vm' in hookOf && hookOf.vm === vms[vm].name)
        events.push([time, PHASE.hook, () => (allocated[vm] = next[vm])]);
      continue;
    }
    const resize = (): void => {
      if (busy[vm] || hostOf[vm] !== host) {
        return report(
          'during',
          vm,
          host,
          `at ${time} s, ${vms[vm].name} is not at rest on ${hosts[host].name} to be allocated ${name}`,
        );
      }
      hold(vm, -1);
      held[vm] = allocated[vm] = next[vm];
      hold(vm, 1);
      if (next[vm] > now[vm]) checkRoom(vm, host, time);
    };
    events.push([time, next[vm] < now[vm] ? PHASE.shrink : PHASE.start, resize]);
  }
  for (const [, , happen] of events.sort((a, b) => a[0] - b[0] || a[1] - b[1])) happen();

  const unshrunk = new Float64Array(hosts.length);
  hostOf.forEach((host, vm) => {
    if (host < 0) return;
    if (allocated[vm] < next[vm]) report('end', vm, host, `${vms[vm].name} is never allocated its ${next[vm]} ${name}`);
    else unshrunk[host] += allocated[vm] - next[vm];
  });
  const checkEnd = (group: readonly number[], max: number): void => {
    const culprit = group.find((host) => unshrunk[host] > 0);
    if (culprit === undefined || sumOf(group, (host) => load[host]) <= max) return;
    report(
      'end',
      undefined,
      culprit,
      `${hosts[culprit].name} ends over its limit of ${name}, with VMs that were never shrunk`,
    );
  };
  capacity.forEach((max, host) => checkEnd([host], max));
  for (const limit of problem.primitives)
    if (limit.kind === 'limit' && limit.weights === resource) checkEnd(limit.hosts, limit.max);
  return violations;
}
