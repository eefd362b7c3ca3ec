import type { Rule } from './catalogue.ts';

export const DEFAULT_MIGRATIONS_PER_HOST = 2;
const DEFAULT_LIMIT: Rule = { maxMigrations: { perHost: DEFAULT_MIGRATIONS_PER_HOST } };

/**
 * An operator's rules, with the default limit on each host's migrations unless they set one for all VMs. A default
 * that an earlier call added gives way too.
 */
export function withDefaultRules(given: readonly Rule[]): readonly Rule[] {
  const rules = given.filter((rule) => rule !== DEFAULT_LIMIT);
  const setsLimit = (rule: Rule): boolean => {
    if (!('maxMigrations' in rule) || rule.maxMigrations === true) return false;
    return rule.maxMigrations.perHost !== undefined && rule.maxMigrations.vms === undefined;
  };
  return rules.some(setsLimit) ? rules : [...rules, DEFAULT_LIMIT];
}
