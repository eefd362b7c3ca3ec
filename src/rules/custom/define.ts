import type { Cluster, Host, Vm } from '../../core/cluster.ts';
import type { Rule } from '../catalogue.ts';
import type { Values } from '../define.ts';
import type { Constraint } from './constraints.ts';

/** What `expand` receives for each kind of field. */
export interface FieldValues {
  vms: readonly Vm[];
  hosts: readonly Host[];
  vmSets: readonly (readonly Vm[])[];
  hostGroups: readonly (readonly Host[])[];
  text: string;
  count: number;
  ratio: number;
  /** MiB. */
  memory: number;
  /** Seconds. */
  duration: number;
  flag: boolean;
}

type Kind = keyof FieldValues;

/** A question mark makes a field optional. */
export type RuleFields = Readonly<Record<string, Kind | `${Kind}?`>>;

type Resolved<F extends RuleFields> = {
  readonly [K in keyof F]: F[K] extends `${infer Optional extends Kind}?`
    ? FieldValues[Optional] | undefined
    : FieldValues[F[K] & Kind];
};

export interface RuleSpec<F extends RuleFields = RuleFields> {
  /** Its key in a list of rules. */
  readonly name: string;
  /** Every rule also takes `name` and `soft`. */
  readonly fields: F;
  /** The field that may stand for the whole rule, as in `spread: [a, b]`. */
  readonly shorthand?: keyof F & string;
  /**
   * What the rule demands of this cluster. It is called often, in several threads, and not always with every VM, so it
   * is quick and depends on its arguments alone. To refuse the fields, it throws.
   */
  expand(fields: Resolved<F>, cluster: Cluster): readonly Constraint[];
}

export type WrittenFields<F extends RuleFields> = Values<F, 0> & {
  readonly name?: string;
  readonly soft?: boolean | number;
};

export interface CustomRule<F extends RuleFields = RuleFields> extends RuleSpec<F> {
  /** The rule with these fields, for a goal or a policy's decision. */
  with(fields: WrittenFields<F>): Rule;
}

/** Gives the fields their types. A module's default export, named in `customRules`, or passed to `useRule`. */
export function defineRule<const F extends RuleFields>(spec: RuleSpec<F>): CustomRule<F> {
  return { ...spec, with: (fields) => ({ [spec.name]: fields }) as Rule };
}
