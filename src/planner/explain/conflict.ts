import { checkPlan } from '../../check/check-plan.ts';
import { sumOf } from '../../core/collections.ts';
import type { Problem } from '../../core/problem.ts';
import { obligationsOf } from '../bounds/obligations.ts';
import { refute } from '../bounds/refute.ts';
import { dimensionsOf } from '../problem/loads.ts';
import { vmsNamedBy } from '../problem/variants.ts';
import { demandsOf, withDemands } from './demands.ts';
import { irreducible, type Oracle } from './oracle.ts';

/** A quick argument may go on narrowing a conflict for this long after the budget has run out. */
const GRACE_MS = 400;

/** The VMs that must act, or of which some must. */
export function obligedVms(problem: Problem): number[] {
  const { stateChanges, evacuees, faults } = obligationsOf(problem);
  return [...new Set([...evacuees.keys(), ...stateChanges, ...faults.flatMap(({ vms }) => vms)])];
}

/** The demands that are unmet as things stand, those that bind a VM which must act, and the capacities that could fill. */
function demandsInPlay(problem: Problem): Set<string> {
  const violations = checkPlan(problem, { actions: [], barriers: [] });
  const obliged = new Set(obligedVms(problem));
  const binding = problem.primitives.filter((each) => {
    const vms = vmsNamedBy(each);
    return vms.length === 0 || vms.some((vm) => obliged.has(vm));
  });
  const scarce = dimensionsOf(problem).filter(({ landing, endCapacity }) => {
    const demand = sumOf(landing, Number);
    return endCapacity.some((capacity) => capacity < demand);
  });
  return new Set([
    ...[...violations, ...binding].map(({ rule }) => rule),
    ...scarce.map(({ name }) => `capacity(${name})`),
  ]);
}

/**
 * The demands of an impossible problem that are in conflict, and a problem with few demands that is still impossible.
 * Where the oracle could not rule a demand in or out, it is named only if it is in play.
 */
export async function conflictOf(problem: Problem, oracle: Oracle): Promise<{ rules: string[]; core: Problem }> {
  const keeping = (demands: readonly string[]): Problem => {
    const kept = new Set(demands);
    return withDemands(problem, (demand) => kept.has(demand));
  };
  const feasible: ReadonlySet<string>[] = [];
  const isImpossible = async (kept: readonly string[]): Promise<boolean> => {
    const answer = await oracle.decide(() => keeping(kept));
    if (answer === 'feasible') feasible.push(new Set(kept));
    return answer === 'impossible';
  };
  let suspects = demandsOf(problem);
  if (refute(problem)) {
    const deadlineMs = Math.max(oracle.deadlineMs, performance.now() + GRACE_MS);
    suspects = await irreducible(
      suspects,
      (kept) => refute(keeping(kept)) !== undefined,
      () => performance.now() > deadlineMs,
    );
  }
  const rules = await irreducible(suspects, isImpossible, oracle.isOutOfTime);
  const core = keeping(rules);
  if (oracle.unknowns === 0) return { rules, core };
  const inPlay = demandsInPlay(core);
  const isNeeded = (rule: string): boolean =>
    feasible.some((kept) => rules.every((other) => other === rule || kept.has(other)));
  return { rules: rules.filter((rule) => inPlay.has(rule) || isNeeded(rule)), core };
}
