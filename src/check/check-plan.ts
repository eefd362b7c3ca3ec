import type { Action, ActionGraph, Violation } from '../core/plan.ts';
import type { Primitive } from '../core/primitives.ts';
import type { Problem } from '../core/problem.ts';
import { Audit } from './audit.ts';
import { checkMaxMoves } from './balance.ts';
import {
  checkImageStores,
  checkLimit,
  checkLinks,
  checkMigrationLimit,
  checkPoweredLimit,
  checkResource,
} from './capacities.ts';
import { checkFailover } from './failover.ts';
import {
  checkJobs,
  checkLifeCycles,
  checkOrder,
  checkSynchronised,
  checkTimeWindow,
  type Unpauses,
} from './ordering.ts';
import { checkAllowedHosts, checkDisjoint, checkPinned, checkSameGroup } from './placement.ts';
import { checkHostPower, checkPower } from './power.ts';
import { byDependencies } from './precedence.ts';
import { malformed, Replay } from './replay.ts';

export interface CheckOptions {
  /** Judge the estimated times alone, and ignore `after` and the barriers. */
  readonly timesOnly?: boolean;
  /** For a caller that asks only whether there is any violation: the dearer checks end at the first. */
  readonly anyWillDo?: boolean;
}

function hasSoundTimes({ start, end }: Action): boolean {
  return Number.isSafeInteger(start) && Number.isSafeInteger(end) && start >= 0 && end > start;
}

/**
 * Everything that a plan breaks or leaves undone. With no actions, that is what keeps the cluster from its goal.
 * A plan with no violation is safe in every order of events that its dependencies allow.
 */
export function checkPlan(problem: Problem, graph: ActionGraph, options: CheckOptions = {}): Violation[] {
  const actions = graph.actions.filter(hasSoundTimes).sort((a, b) => a.start - b.start);
  const replay = new Replay(problem, actions);
  for (const action of graph.actions) {
    if (hasSoundTimes(action)) continue;
    const fault = `runs from ${action.start} s to ${action.end} s, but times are whole seconds from 0 and an end follows its start`;
    replay.violations.push(malformed(action, 'duration', fault));
  }
  const dependencies = options.timesOnly ? undefined : byDependencies(actions, replay.violations, graph.joins);
  const audit = new Audit(replay, dependencies, graph.joins);
  checkLifeCycles(audit);
  checkPower(audit);
  const unpauses = checkJobs(audit, graph.barriers);
  for (const resource of problem.resources) checkResource(audit, resource);
  checkImageStores(audit);
  checkLinks(audit);
  checkMaxMoves(replay);
  for (const primitive of problem.primitives) checkPrimitive(audit, primitive, unpauses, options);
  return replay.violations;
}

function checkPrimitive(audit: Audit, primitive: Primitive, unpauses: Unpauses, { anyWillDo }: CheckOptions): void {
  const { replay } = audit;
  switch (primitive.kind) {
    case 'allowedHosts':
      return checkAllowedHosts(replay, primitive);
    case 'pinned':
      return checkPinned(replay, primitive);
    case 'limit':
      return checkLimit(audit, primitive);
    case 'sameGroup':
      return checkSameGroup(replay, primitive);
    case 'disjoint':
      return checkDisjoint(audit, primitive);
    case 'hostPower':
      return checkHostPower(replay, primitive);
    case 'poweredLimit':
      return checkPoweredLimit(audit, primitive);
    case 'failover':
      return checkFailover(replay, primitive, anyWillDo);
    case 'order':
      return checkOrder(audit, primitive, unpauses);
    case 'migrationLimit':
      return checkMigrationLimit(audit, primitive);
    case 'timeWindow':
      return checkTimeWindow(replay, primitive);
    case 'synchronised':
      return checkSynchronised(replay, primitive);
    default:
      // Soft primitives cost points and break nothing. A new hard one does not compile until it is checked.
      primitive.kind satisfies 'preference' | 'bendable' | 'traffic';
  }
}
