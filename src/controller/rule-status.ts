import { bentRules } from '../check/bent-rules.ts';
import type { Cluster } from '../core/cluster.ts';
import { InputError } from '../core/input-error.ts';
import type { BentRule } from '../core/plan.ts';
import { partsOf, type Rule, RULES } from '../rules/catalogue.ts';
import { compile } from '../rules/compile.ts';
import { validateRule } from '../rules/input/validate.ts';
import { messageOf } from './clock.ts';

const isBuiltIn = (rule: Rule): boolean => RULES.has(Object.keys(rule)[0]);

/** A stored rule may be one of the user's own that the configuration no longer loads, or that now has other fields. */
export function faultIn(rule: Rule): string | undefined {
  try {
    if (!isBuiltIn(rule)) validateRule(rule);
    return undefined;
  } catch (error) {
    return messageOf(error).replace(/; expected one of.*/, '');
  }
}

/** For each rule, how it is bent in the cluster as it is, if it is. */
export function bentAmong(
  rules: readonly (Rule | undefined)[],
  cluster: Cluster,
): (Pick<BentRule, 'message' | 'breaches'> | undefined)[] {
  const numbered = rules.flatMap((rule, at) => {
    if (!rule) return [];
    const { key, body } = partsOf(rule);
    return body.soft || !isBuiltIn(rule) ? ({ [key]: { ...body, name: `${at}` } } as Rule) : [];
  });
  if (numbered.length === 0) return [];
  try {
    const bent = bentRules(compile(cluster, { rules: numbered }, 'cost', { live: true }));
    const byName = new Map(bent.map(({ rule, message, breaches }) => [rule, { message, breaches }]));
    return rules.map((rule, at) => rule && byName.get(`${Object.keys(rule)[0]}(${at})`));
  } catch (error) {
    // A rule that cannot be expanded stops each round, which says so. The list is needed then, to find and remove it.
    if (error instanceof InputError) return [];
    throw error;
  }
}
