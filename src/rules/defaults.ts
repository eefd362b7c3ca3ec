import type { Rule } from './catalogue.ts';

export const DEFAULT_MIGRATIONS_PER_HOST = 2;

/** An operator's rules, with the default limit on each host's migrations unless they set one for all VMs. */
export function withDefaultRules(rules: readonly Rule[]): readonly Rule[] {
  const setsLimit = (rule: Rule): boolean => {
    if (!('maxMigrations' in rule) || rule.maxMigrations === true) return false;
    return rule.maxMigrations.perHost !== undefined && rule.maxMigrations.vms === undefined;
  };
  return rules.some(setsLimit) ? rules : [...rules, { maxMigrations: { perHost: DEFAULT_MIGRATIONS_PER_HOST } }];
}
