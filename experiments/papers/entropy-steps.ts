/** Entropy's plans, which are series of steps, and its cost function. */
import {
  type ActionGraph,
  type Change,
  type Cluster,
  type HostLoad,
  hostLoads,
  prerequisitesOf,
  type Vm,
} from '../../src/index.ts';

type Steps = readonly (readonly Change[])[];

/** An action costs its VM's memory, or twice that for a remote resume, plus the dearest action of each earlier step. */
export function entropyCost({ vms }: Cluster, steps: Steps): number {
  const memoryOf = new Map(vms.map(({ name, memoryMiB }) => [name, memoryMiB]));
  const own = (change: Change): number => {
    if (change.kind !== 'migrate' && change.kind !== 'suspend' && change.kind !== 'resume') return 0;
    return memoryOf.get(change.vm)! * (change.kind === 'resume' && change.from !== change.to ? 2 : 1);
  };
  let [total, earlier] = [0, 0];
  for (const step of steps) {
    for (const change of step) total += earlier + own(change);
    earlier += Math.max(...step.map(own));
  }
  return total;
}

/** Each action goes in the step after the last of those that it depends on. */
export function stepsOf(graph: ActionGraph): Steps {
  const prerequisites = prerequisitesOf(graph);
  const steps: Change[][] = [];
  const stepOf = new Map<string, number>();
  for (const action of graph.actions) {
    const step = Math.max(0, ...prerequisites(action).map((id) => stepOf.get(id)! + 1));
    stepOf.set(action.id, step);
    (steps[step] ??= []).push(action);
  }
  return steps;
}

/** A host for each VM by first-fit decreasing, on memory and then CPU, if all fit. */
export function firstFitDecreasing({ hosts }: Cluster, vms: readonly Vm[]): Map<string, string> | undefined {
  const loads = hostLoads({ hosts, vms: [] });
  const placement = new Map<string, string>();
  for (const vm of vms.toSorted((a, b) => b.memoryMiB - a.memoryMiB || b.cpu - a.cpu)) {
    const load = loads.find((each) => hasRoom(each, vm));
    if (!load) return undefined;
    occupy(load, vm, 1);
    placement.set(vm.name, load.host.name);
  }
  return placement;
}

/**
 * The steps that lead to a placement: each holds every action that has room by then. When none has, the smallest VM
 * that stands in another's way goes through a pivot. A running VM that is not placed is suspended.
 */
export function stepsTo(cluster: Cluster, placement: ReadonlyMap<string, string>): Steps {
  const loads = new Map(hostLoads(cluster).map((load) => [load.host.name, load]));
  let pending = cluster.vms.filter((vm) => (vm.state === 'running' ? vm.host : undefined) !== placement.get(vm.name));
  const steps: Change[][] = [];
  while (pending.length > 0) {
    const moves = new Map<Vm, string | undefined>();
    const take = (vm: Vm, to: string | undefined): void => {
      if (to !== undefined) occupy(loads.get(to)!, vm, 1);
      moves.set(vm, to);
    };
    for (const vm of pending) {
      const to = placement.get(vm.name);
      if (to === undefined || hasRoom(loads.get(to)!, vm)) take(vm, to);
    }
    if (moves.size === 0) {
      const awaited = new Set(pending.map((vm) => placement.get(vm.name)));
      const [vm] = pending
        .filter((each) => each.state === 'running' && awaited.has(each.host))
        .sort((a, b) => a.memoryMiB - b.memoryMiB);
      take(vm, [...loads.values()].find((load) => !awaited.has(load.host.name) && hasRoom(load, vm))!.host.name);
    }
    for (const vm of moves.keys()) if (vm.state === 'running') occupy(loads.get(vm.host!)!, vm, -1);
    steps.push([...moves].map(([vm, to]) => changeOf(vm, to)));
    pending = pending.flatMap((vm) => {
      if (!moves.has(vm)) return [vm];
      return moves.get(vm) === placement.get(vm.name) ? [] : [{ ...vm, host: moves.get(vm) }];
    });
  }
  return steps;
}

function hasRoom({ host, cpu, memoryMiB }: HostLoad, vm: Vm): boolean {
  return cpu + vm.cpu <= host.cpu + 1e-9 && memoryMiB + vm.memoryMiB <= host.memoryMiB;
}

function occupy(load: HostLoad, vm: Vm, sign: 1 | -1): void {
  load.cpu += sign * vm.cpu;
  load.memoryMiB += sign * vm.memoryMiB;
}

function changeOf({ name: vm, state, host }: Vm, to: string | undefined): Change {
  if (to === undefined) return { kind: 'suspend', vm, from: host!, to: host! };
  if (state === 'waiting') return { kind: 'start', vm, to };
  return { kind: state === 'running' ? 'migrate' : 'resume', vm, from: host!, to };
}
