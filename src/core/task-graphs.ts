import { range } from './collections.ts';

/** A VM computes its tasks one at a time, in the order of the job's list. */
export interface Task {
  /** An index into the job's VMs. */
  readonly vm: number;
  /** Its length on a host of speed 1 that is not overloaded. */
  readonly seconds: number;
  /** Cores in demand while it computes. Default: the VM's vCPUs. */
  readonly cpu?: number;
  /** Indexes of earlier tasks that must end first. */
  readonly after?: readonly number[];
}

/** The four shapes of the NAS Grid benchmarks: ED, HC, VP and MB. */
export const GRAPH_SHAPES = ['independent', 'chain', 'pipeline', 'layers'] as const;
export type GraphShape = (typeof GRAPH_SHAPES)[number];

/**
 * One task for each VM. `pipeline` and `layers` lay the tasks out in rows, as near a square as can be. In a pipeline a
 * task follows the ones to its left and above it, and in layers it follows the whole row above.
 */
export function taskGraph(shape: GraphShape, count: number, seconds: number): Task[] {
  const width = Math.ceil(Math.sqrt(count));
  const before: Record<GraphShape, (task: number) => number[]> = {
    independent: () => [],
    chain: (task) => [task - 1],
    pipeline: (task) => (task % width === 0 ? [task - width] : [task - width, task - 1]),
    layers: (task) => range(width).map((column) => task - (task % width) - width + column),
  };
  return range(count).map((vm) => ({ vm, seconds, after: before[shape](vm).filter((task) => task >= 0) }));
}

/** How long the tasks take when nothing slows or interrupts them. */
export function criticalPathSeconds(tasks: readonly Task[]): number {
  const ends: number[] = [];
  const freeAt: number[] = [];
  let latest = 0;
  for (const { vm, seconds, after = [] } of tasks) {
    freeAt[vm] = after.reduce((start, task) => Math.max(start, ends[task]), freeAt[vm] ?? 0) + seconds;
    ends.push(freeAt[vm]);
    latest = Math.max(latest, freeAt[vm]);
  }
  return latest;
}
