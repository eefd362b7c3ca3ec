// All that the author of a rule needs.
export type { Cluster, Host, Vm } from '../../core/cluster.ts';
export type { Constraint } from '../../rules/custom/constraints.ts';
export { type CustomRule, defineRule, type RuleFields, type RuleSpec } from '../../rules/custom/define.ts';
