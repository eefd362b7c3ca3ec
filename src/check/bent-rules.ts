import { type Breach, breachesOf } from '../core/breaches.ts';
import { append, sumOf } from '../core/collections.ts';
import type { ActionGraph, BentRule } from '../core/plan.ts';
import { type Bendable, isSoftRule, ofKind, type Preference } from '../core/primitives.ts';
import type { Problem } from '../core/problem.ts';
import { describeNames } from './describe.ts';
import { Replay } from './replay.ts';

const MOST_PHRASES = 3;

function describeBreach(replay: Replay, primitive: Preference | Bendable, { vms, count }: Breach): string {
  const names = describeNames(vms.map((vm) => replay.vmName(vm)));
  const hosts = [...new Set(vms.map((vm) => replay.placeName(replay.lastHost[vm])))];
  const where = `${names} ${vms.length === 1 ? 'is' : 'are'} on ${describeNames(hosts)}`;
  if (primitive.kind === 'preference') return where;
  const { wish } = primitive;
  if (wish.kind === 'ceilings') return `${describeNames(hosts)} ${hosts.length === 1 ? 'is' : 'are'} ${count} over`;
  if (wish.kind === 'sameGroup') return `${where}, away from the rest`;
  return `${names} share ${hosts.length === 1 ? hosts[0] : `the group of ${describeNames(hosts)}`}`;
}

/** The soft rules that do not hold once a plan is done. With no plan, those that do not hold now. */
export function bentRules(problem: Problem, { actions }: Pick<ActionGraph, 'actions'> = { actions: [] }): BentRule[] {
  const soft = ofKind(problem, 'soft').filter(isSoftRule);
  if (soft.length === 0) return [];
  const replay = new Replay(
    problem,
    actions.toSorted((a, b) => a.start - b.start),
  );
  const byRule = new Map<string, (Breach & { primitive: Preference | Bendable })[]>();
  for (const primitive of soft) {
    for (const breach of breachesOf(primitive, replay.lastHost))
      append(byRule, primitive.rule, { ...breach, primitive });
  }
  return Array.from(byRule, ([rule, breaches]) => {
    const phrases = breaches.slice(0, MOST_PHRASES).map((breach) => describeBreach(replay, breach.primitive, breach));
    if (breaches.length > MOST_PHRASES) phrases.push(`and so on in ${breaches.length - MOST_PHRASES} more places`);
    const vms = [...new Set(breaches.flatMap((breach) => breach.vms))];
    return {
      rule,
      message: phrases.join('; '),
      breaches: sumOf(breaches, ({ count }) => count),
      penalty: sumOf(breaches, ({ count, primitive }) => count * primitive.penalty),
      vms: vms.map((vm) => replay.vmName(vm)),
      hosts: [...new Set(vms.map((vm) => replay.placeName(replay.lastHost[vm])))],
    };
  });
}
