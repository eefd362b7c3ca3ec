import { checkPlan } from '../../check/check-plan.ts';
import { describeNames } from '../../check/describe.ts';
import type { Problem } from '../../core/problem.ts';
import { refute } from '../bounds/refute.ts';
import { explainLimit } from '../balance/solve.ts';
import type { Budget } from '../budget.ts';
import { domainsOf } from '../problem/domains.ts';
import type { Explanation, PlanOptions } from '../options.ts';
import { vmsNamedBy, withoutVms } from '../problem/variants.ts';
import { causesFor, describeCauses } from './causes.ts';
import { conflictOf, obligedVms } from './conflict.ts';
import { irreducible, Oracle } from './oracle.ts';
import { remediesFor } from './remedies.ts';

/** Hosts are counted for at most this many VMs. */
const MOST_STUCK_VMS = 10;
const BRIEF_MS = 400;

function stuckAmong(problem: Problem, vms: readonly number[]): { vm: number; causes: Explanation['causes'] }[] {
  return vms
    .filter((vm) => problem.wanted[vm] === 'running' && !domainsOf(problem).pin(vm))
    .slice(0, 10 * MOST_STUCK_VMS)
    .flatMap((vm) => {
      const causes = causesFor(problem, vm);
      return causes ? [{ vm, causes }] : [];
    })
    .slice(0, MOST_STUCK_VMS);
}

function explainUnsolved(problem: Problem): Explanation {
  const violations = checkPlan(problem, { actions: [], barriers: [] });
  const rules = [...new Set(violations.map(({ rule }) => rule))];
  const stuck = stuckAmong(problem, obligedVms(problem));
  const hardest = stuck.length > 0 ? `; as things stand, ${describeCauses(problem, stuck[0].vm, stuck[0].causes)}` : '';
  return {
    summary: `nothing was found that meets ${describeNames(rules) || 'the goal'}${hardest}`,
    rules,
    vms: stuck.map(({ vm }) => problem.cluster.vms[vm].name),
    minimal: false,
    causes: stuck.flatMap(({ causes }) => causes),
    remedies: [],
  };
}

async function explainImpossible(problem: Problem, whole: Budget, solver: string | undefined): Promise<Explanation> {
  // With no stated limit, a goal that was refuted at once is also explained at once.
  const budget = whole.stopsEarly && refute(problem) ? whole.portion(Math.min(1, BRIEF_MS / whole.remainingMs)) : whole;
  const oracle = new Oracle(budget.portion(0.7), solver);
  const isImpossible = async (variant: () => Problem): Promise<boolean> =>
    (await oracle.decide(variant)) === 'impossible';
  const { rules, core } = await conflictOf(problem, oracle);

  // VMs that no rule of the conflict concerns stay where they are, as part of the cluster.
  const suspects = [
    ...new Set([...(refute(core)?.vms ?? []), ...obligedVms(core), ...core.primitives.flatMap(vmsNamedBy)]),
  ];
  const among = (vms: readonly number[]): Problem => {
    const kept = new Set(vms);
    return withoutVms(core, new Set(suspects.filter((vm) => !kept.has(vm))));
  };
  const vms = (await irreducible(suspects, (kept) => isImpossible(() => among(kept)), oracle.isOutOfTime)).sort(
    (a, b) => a - b,
  );
  const minimal = oracle.unknowns === 0;

  const remedyOracle = new Oracle(budget, solver);
  const remedies = await remediesFor(problem, { rules, vms }, remedyOracle);
  if (remedies.length === 0) {
    const partial = await remediesFor(among(vms), { rules, vms }, remedyOracle);
    remedies.push(...partial.map((remedy) => `${remedy} (other conflicts may remain)`));
  }

  const obliged = new Set(obligedVms(core));
  const stuck = stuckAmong(
    problem,
    vms.filter((vm) => obliged.has(vm)),
  );
  const names = vms.map((vm) => problem.cluster.vms[vm].name);
  const refutation = refute(core);
  const together = `no plan meets ${describeNames(rules)}${names.length > 0 ? ` for ${describeNames(names)}` : ''}`;
  const oneIsStuck = stuck.length > 0 && vms.filter((vm) => obliged.has(vm)).length === 1;
  return {
    summary: oneIsStuck ? describeCauses(problem, stuck[0].vm, stuck[0].causes) : (refutation?.summary ?? together),
    rules,
    vms: names,
    minimal,
    causes: stuck.flatMap(({ causes }) => causes),
    remedies,
  };
}

/** Says why `problem` has no plan, in as much detail as the budget allows. */
export async function explain(
  asked: Problem,
  outcome: 'impossible' | 'unsolved',
  budget: Budget,
  { solver }: PlanOptions,
): Promise<Explanation> {
  const problem = asked.objective === 'balance' ? explainLimit(asked, budget) : asked;
  if ('summary' in problem) return problem;
  return outcome === 'impossible' ? explainImpossible(problem, budget, solver) : explainUnsolved(problem);
}
