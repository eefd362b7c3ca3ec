import { memoize } from '../core/collections.ts';
import type { Action, Join, Violation } from '../core/plan.ts';
import { describeChange } from './describe.ts';
import { malformed } from './replay.ts';

/** Whether `earlier` is sure to have ended when `later` starts. */
export type Precedes = (earlier: Action, later: Action) => boolean;

export const byEstimates: Precedes = (earlier, later) => earlier.end <= later.start;

/**
 * The order that `after` guarantees, directly or not. `actions` are sorted by start and end after they start.
 * A dependency that contradicts the estimates is reported and ignored. Every cycle has one, so the rest are acyclic.
 */
export function byDependencies(
  actions: readonly Action[],
  violations: Violation[],
  joins: readonly Join[] = [],
): Precedes {
  const byId = new Map<string, Action>();
  for (const action of actions) {
    if (byId.has(action.id)) violations.push(malformed(action, 'dependencies', 'has the id of another action'));
    else byId.set(action.id, action);
  }
  const joined = membersOfJoins(joins, byId, violations);
  // Only actions that are waited for get a bit, and only those that wait get a row: most plans need few of either.
  const bitOf = new Map<Action, number>();
  const ancestorsOf = new Map<Action, Uint32Array>();
  const rowFor = (parents: readonly Action[], joinRows: readonly Uint32Array[] = []): Uint32Array => {
    if (parents.length === 0 && joinRows.length === 1) return joinRows[0];
    for (const parent of parents) if (!bitOf.has(parent)) bitOf.set(parent, bitOf.size);
    const ancestors = new Uint32Array((bitOf.size + 31) >>> 5);
    const inherit = (row: Uint32Array | undefined): void => {
      if (row) for (let word = 0; word < row.length; word++) ancestors[word] |= row[word];
    };
    for (const parent of parents) {
      const bit = bitOf.get(parent)!;
      ancestors[bit >>> 5] |= 1 << bit;
      inherit(ancestorsOf.get(parent));
    }
    joinRows.forEach(inherit);
    return ancestors;
  };
  const rowOfJoin = memoize((members: readonly Action[]) => rowFor(members));
  for (const action of actions) {
    if (action.after.length === 0) continue;
    const parents: Action[] = [];
    const joinRows: Uint32Array[] = [];
    for (const id of action.after) {
      const members = joined.get(id);
      const last = members?.at(-1) ?? byId.get(id);
      if (!last || !byEstimates(last, action)) {
        violations.push(malformed(action, 'dependencies', dependencyFault(action, last?.id ?? id, byId)));
      } else if (members) joinRows.push(rowOfJoin(members));
      else parents.push(last);
    }
    ancestorsOf.set(action, rowFor(parents, joinRows));
  }
  return (earlier, later) => {
    if (earlier.end > later.start) return false;
    const ancestors = ancestorsOf.get(later);
    const bit = bitOf.get(earlier);
    if (!ancestors || bit === undefined || bit >>> 5 >= ancestors.length) return false;
    return (ancestors[bit >>> 5] & (1 << bit)) !== 0;
  };
}

/** The actions of each well-formed join, by end time. */
function membersOfJoins(
  joins: readonly Join[],
  byId: ReadonlyMap<string, Action>,
  violations: Violation[],
): Map<string, Action[]> {
  const joined = new Map<string, Action[]>();
  for (const { id, actions } of joins) {
    const report = (fault: string): void =>
      void violations.push({
        when: 'during',
        rule: 'dependencies',
        message: `join ${id} ${fault}`,
        vms: [],
        hosts: [],
      });
    const unknown = actions.find((member) => !byId.has(member));
    if (byId.has(id) || joined.has(id)) report('has the id of an action or of another join');
    else if (unknown !== undefined) report(`lists the unknown action ${unknown}`);
    else if (actions.length === 0) report('lists no action');
    else
      joined.set(
        id,
        actions.map((member) => byId.get(member)!).sort((a, b) => a.end - b.end),
      );
  }
  return joined;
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
