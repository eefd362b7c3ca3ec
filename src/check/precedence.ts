import type { Action, Violation } from '../core/plan.ts';
import { describeChange } from './describe.ts';
import { malformed } from './replay.ts';

/** Whether `earlier` is sure to have ended when `later` starts. */
export type Precedes = (earlier: Action, later: Action) => boolean;

export const byEstimates: Precedes = (earlier, later) => earlier.end <= later.start;

/**
 * The order that `after` guarantees, directly or not. `actions` are sorted by start and end after they start.
 * A dependency that contradicts the estimates is reported and ignored. Every cycle has one, so the rest are acyclic.
 */
export function byDependencies(actions: readonly Action[], violations: Violation[]): Precedes {
  const byId = new Map<string, Action>();
  for (const action of actions) {
    if (byId.has(action.id)) violations.push(malformed(action, 'dependencies', 'has the id of another action'));
    else byId.set(action.id, action);
  }
  // Only actions that are waited for get a bit, and only those that wait get a row: most plans need few of either.
  const bitOf = new Map<Action, number>();
  const ancestorsOf = new Map<Action, Uint32Array>();
  for (const action of actions) {
    const parents: Action[] = [];
    for (const id of action.after) {
      const parent = byId.get(id);
      if (parent && byEstimates(parent, action)) parents.push(parent);
      else violations.push(malformed(action, 'dependencies', dependencyFault(action, id, byId)));
    }
    if (parents.length === 0) continue;
    for (const parent of parents) if (!bitOf.has(parent)) bitOf.set(parent, bitOf.size);
    const ancestors = new Uint32Array((bitOf.size + 31) >>> 5);
    for (const parent of parents) {
      const bit = bitOf.get(parent)!;
      ancestors[bit >>> 5] |= 1 << bit;
      const inherited = ancestorsOf.get(parent);
      if (inherited) for (let word = 0; word < inherited.length; word++) ancestors[word] |= inherited[word];
    }
    ancestorsOf.set(action, ancestors);
  }
  return (earlier, later) => {
    if (earlier.end > later.start) return false;
    const ancestors = ancestorsOf.get(later);
    const bit = bitOf.get(earlier);
    if (!ancestors || bit === undefined || bit >>> 5 >= ancestors.length) return false;
    return (ancestors[bit >>> 5] & (1 << bit)) !== 0;
  };
}

function dependencyFault(action: Action, id: string, byId: ReadonlyMap<string, Action>): string {
  const parent = byId.get(id);
  if (!parent) return `waits for the unknown action ${id}`;
  const awaited = new Set([parent]);
  for (const next of awaited) {
    if (next === action) return `waits for itself, by a cycle through action ${id}`;
    for (const nextId of next.after) if (byId.has(nextId)) awaited.add(byId.get(nextId)!);
  }
  return `starts at ${action.start} s, but waits for ${describeChange(parent)}, which ends at ${parent.end} s`;
}
