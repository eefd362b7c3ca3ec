import { indexesByName } from '../../core/name-index.ts';
import type { Action, ActionGraph } from '../../core/plan.ts';
import type { Problem } from '../../core/problem.ts';
import type { BtrPlaceInstance } from './read-instance.ts';

interface Allocation {
  readonly id: 'allocate';
  readonly vm: number;
  readonly rc: string;
  readonly amount: number;
}

export interface BtrPlaceAction {
  readonly id: string;
  readonly start: number;
  readonly end: number;
  readonly vm?: number;
  readonly node?: number;
  readonly on?: number;
  readonly from?: number;
  readonly to?: number;
  readonly rc?: string;
  readonly amount?: number;
  readonly hooks?: { readonly pre: readonly Allocation[]; readonly post: readonly Allocation[] };
}

export interface BtrPlacePlan {
  readonly origin: unknown;
  readonly actions: readonly BtrPlaceAction[];
}

/** A plan for an instance in BtrPlace's format, with the allocations that its `preserve` constraints ask for. */
export function toBtrPlacePlan(instance: BtrPlaceInstance, problem: Problem, graph: ActionGraph): BtrPlacePlan {
  const { cluster, resources } = problem;
  const { nodeIds, vmIds } = instance;
  const [hosts, vms] = [indexesByName(cluster.hosts), indexesByName(cluster.vms)];
  const node = (name: string): number => nodeIds[hosts.get(name)!];
  const allocations = (vm: number): Allocation[] =>
    resources
      .filter(({ now, next }) => now[vm] !== next[vm])
      .map(({ name, next }) => ({ id: 'allocate', vm: vmIds[vm], rc: name, amount: next[vm] }));

  const acted = new Set<number>();
  const convert = (action: Action): Omit<BtrPlaceAction, 'start' | 'end'> => {
    if (!('vm' in action))
      return { id: action.kind === 'powerOn' ? 'bootNode' : 'shutdownNode', node: node(action.host) };
    const index = vms.get(action.vm)!;
    const vm = vmIds[index];
    const events = acted.has(index) ? [] : allocations(index);
    acted.add(index);
    switch (action.kind) {
      case 'start':
        return { id: 'bootVM', vm, on: node(action.to), hooks: { pre: events, post: [] } };
      case 'stop':
        return {
          id: action.leaves === 'terminated' ? 'killVM' : 'shutdownVM',
          vm,
          ...(action.from !== undefined && { on: node(action.from) }),
        };
      case 'migrate':
        return { id: 'migrateVM', vm, from: node(action.from), to: node(action.to), hooks: { pre: [], post: events } };
      case 'suspend':
        return { id: 'suspendVM', vm, from: node(action.from), to: node(action.to) };
      case 'resume':
        return { id: 'resumeVM', vm, from: node(action.from), to: node(action.to), hooks: { pre: events, post: [] } };
    }
  };
  const actions = graph.actions.map((action) => ({
    hooks: { pre: [], post: [] },
    ...convert(action),
    start: action.start,
    end: action.end,
  }));
  const inPlace = resizesInPlace(problem, graph, hosts, vms).map(({ vm, rc, amount, time }): BtrPlaceAction => {
    const on = nodeIds[problem.origin[vm]];
    return { id: 'allocate', vm: vmIds[vm], on, rc, amount, start: time, end: time, hooks: { pre: [], post: [] } };
  });
  return { origin: instance.model, actions: [...inPlace, ...actions].sort((a, b) => a.start - b.start) };
}

/** The same as JSON, in pieces to be written one after another. */
export function btrPlacePlanText(instance: BtrPlaceInstance, problem: Problem, graph: ActionGraph): string[] {
  const { origin, actions } = toBtrPlacePlan(instance, problem, graph);
  return ['{"origin":', instance.modelText ?? JSON.stringify(origin), `,"actions":${JSON.stringify(actions)}}\n`];
}

/**
 * A VM that stays shrinks at once. It grows when the last departure from its host has ended: from then on the load only
 * rises, to what it is at the end. Where a partial plan leaves no room at the end, it does not grow.
 */
function resizesInPlace(
  { cluster, origin, resources }: Problem,
  graph: ActionGraph,
  hosts: ReadonlyMap<string, number>,
  vms: ReadonlyMap<string, number>,
): { vm: number; rc: string; amount: number; time: number }[] {
  const resized = resources.filter(({ now, next }) => now.some((amount, vm) => amount !== next[vm]));
  if (resized.length === 0) return [];
  const lastDeparture = new Float64Array(cluster.hosts.length);
  const finalHost = origin.map((host, vm) => (cluster.vms[vm].state === 'running' ? host : -1));
  const acted = new Uint8Array(cluster.vms.length);
  for (const action of graph.actions) {
    if (!('vm' in action)) continue;
    const vm = vms.get(action.vm)!;
    const host = finalHost[vm];
    if (host >= 0) lastDeparture[host] = Math.max(lastDeparture[host], action.end);
    finalHost[vm] = action.kind === 'stop' || action.kind === 'suspend' ? -1 : hosts.get(action.to)!;
    acted[vm] = 1;
  }
  return resized.flatMap(({ name: rc, now, next, capacity }) => {
    const room = capacity.slice();
    const shrinking: number[] = [];
    const growing: number[] = [];
    finalHost.forEach((host, vm) => {
      if (host < 0) return;
      room[host] -= acted[vm] ? next[vm] : Math.min(now[vm], next[vm]);
      if (!acted[vm] && now[vm] !== next[vm]) (next[vm] < now[vm] ? shrinking : growing).push(vm);
    });
    const takeRoom = (vm: number): boolean => {
      const fits = next[vm] - now[vm] <= room[origin[vm]];
      if (fits) room[origin[vm]] -= next[vm] - now[vm];
      return fits;
    };
    return [
      ...shrinking.map((vm) => ({ vm, rc, amount: next[vm], time: 0 })),
      ...growing.filter(takeRoom).map((vm) => ({ vm, rc, amount: next[vm], time: lastDeparture[origin[vm]] })),
    ];
  });
}
