import type { Labels } from '../core/cluster.ts';
import { memoize } from '../core/collections.ts';
import type { Partition } from '../core/primitives.ts';
import type { Resource } from '../core/problem.ts';
import type { Draft } from './compiler/draft.ts';
import type { Flow, Pattern } from './input/flows.ts';

/** One name, several, or whatever has all of some labels. */
export type HostSelection = string | readonly string[] | { readonly labels: Labels };
export type VmSelection = HostSelection | { readonly job: string; readonly labels?: Labels };

/** For each kind of field, how it is written and what a rule's `expand` receives. */
interface FieldTypes {
  vms: [VmSelection, readonly number[]];
  hosts: [HostSelection, readonly number[]];
  /** No VM is in two of the sets. */
  vmSets: [readonly VmSelection[], readonly (readonly number[])[]];
  /** A label, whose values are the groups, or the groups themselves. */
  hostGroups: [string | readonly HostSelection[], Partition];
  resource: [string, Resource];
  /** Of the rule's `resource`. Memory has a unit. */
  amount: [number | string, number];
  text: [string, string];
  /** MiB. */
  memory: [string, number];
  count: [number, number];
  limit: [number | 'unlimited', number];
  ratio: [number, number];
  duration: [string, number];
  flag: [boolean, boolean];
  /** Only for the field `soft`, which makes the whole rule soft. Its `expand` need not look at it. */
  softness: [boolean | number, boolean | number];
  pattern: [Pattern, Pattern];
  /** Mbit/s. */
  rate: [string, number];
  flows: [readonly Flow[], readonly { readonly a: number; readonly b: number; readonly mbps: number }[]];
}

export type FieldKind = keyof FieldTypes;

/** A question mark makes a field optional. */
export type Fields = Readonly<Record<string, FieldKind | `${FieldKind}?`>>;

export type Values<F extends Fields, Form extends 0 | 1> = {
  readonly [K in keyof F as F[K] extends FieldKind ? K : never]: FieldTypes[F[K] & FieldKind][Form];
} & {
  readonly [K in keyof F as F[K] extends FieldKind ? never : K]?: F[K] extends `${infer Kind extends FieldKind}?`
    ? FieldTypes[Kind][Form]
    : never;
};

export interface RuleDefinition<F extends Fields = Fields, Short = string> {
  readonly fields: F;
  /** The field that may stand for the whole rule, as in `spread: [a, b]`. */
  readonly shorthand?: Short;
  /** The key of each field in BtrPlace's constraint of the same name. Absent when BtrPlace has no such constraint. */
  readonly btrplace?: { readonly [K in keyof F]?: string };
  /** Fields that BtrPlace's constraint has no key for, with the values that give its meaning. */
  readonly btrplaceImplies?: { readonly [K in keyof F]?: boolean };
  /** True to be expanded after the other rules. */
  readonly late?: boolean;
  /** Adds the rule to the problem. `rule` is its name, for explanations. */
  expand(values: Values<F, 1>, draft: Draft, rule: string): void;
}

/** What follows a rule's key in a cluster file. `name` replaces the members in the rule's name. */
export type Written<Definition> =
  Definition extends RuleDefinition<infer F, infer Short>
    ? | (Values<F, 0> & { readonly name?: string })
      | NonNullable<Values<F, 0>[Short & keyof Values<F, 0>]>
      | (object extends Values<F, 0> ? true : never)
    : never;

/** For the built-in rules. Users' own are defined in custom/define.ts. */
export function defineBuiltIn<const F extends Fields, const Short extends keyof F = never>(
  definition: RuleDefinition<F, Short>,
): RuleDefinition<F, Short> {
  return definition;
}

export interface Field {
  readonly name: string;
  readonly kind: FieldKind;
}

/** A definition's fields as a list, since a file may use it in thousands of rules. */
export const fieldsOf = memoize(({ fields }: RuleDefinition): readonly Field[] =>
  Object.entries(fields).map(([name, field]) => ({ name, kind: kindOf(field) })),
);

export function kindOf(field: Fields[string]): FieldKind {
  return (field.endsWith('?') ? field.slice(0, -1) : field) as FieldKind;
}
