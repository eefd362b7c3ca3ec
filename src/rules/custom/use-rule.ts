import type { Cluster } from '../../core/cluster.ts';
import { InputError } from '../../core/input-error.ts';
import { hostsIn } from '../../core/partitions.ts';
import type { Partition } from '../../core/primitives.ts';
import { CUSTOM_RULES, RULES } from '../catalogue.ts';
import { type FieldKind, kindOf, type RuleDefinition } from '../define.ts';
import { expected, Fault, shown, under } from '../input/fault.ts';
import { asChoice, asList, asMapping, asRecord, isList } from '../input/values.ts';
import { primitivesOf } from './constraints.ts';
import type { FieldValues, RuleFields, RuleSpec } from './define.ts';

const KINDS = [
  'vms',
  'hosts',
  'vmSets',
  'hostGroups',
  'text',
  'count',
  'ratio',
  'memory',
  'duration',
  'flag',
] as const satisfies readonly (keyof FieldValues)[];

/** Every rule takes the first two. The others would make the long form look like a choice of VMs. */
const RESERVED = ['name', 'soft', 'labels', 'job'];

/** Where each name's definition came from. */
const origins = new Map<string, unknown>();

function checkSpec(spec: unknown): void {
  const { name, fields, shorthand, expand } = asMapping(spec);
  if (typeof name !== 'string' || !/^[a-z][a-z\d-]{0,63}$/i.test(name))
    throw expected('a word of letters, digits and hyphens', name, ['name']);
  if (RULES.has(name)) throw new Fault(['name'], `${shown(name)} is a built-in rule`);
  if (typeof expand !== 'function') throw expected('a function', expand, ['expand']);
  const asKind = (kind: unknown): string =>
    asChoice(typeof kind === 'string' ? kind.replace(/\?$/, '') : kind, 'kind of field', KINDS);
  const keys = Object.keys(under(['fields'], () => asRecord(fields, asKind)));
  const reserved = keys.find((key) => RESERVED.includes(key) || key in Object.prototype);
  if (reserved !== undefined) throw new Fault(['fields', reserved], 'this name is reserved');
  if (shorthand !== undefined) under(['shorthand'], () => asChoice(shorthand, 'field', keys));
}

/** The VMs and hosts themselves, in place of their indexes. */
function asAuthorSees({ hosts, vms }: Cluster, kind: FieldKind, value: unknown): unknown {
  if (value === undefined) return undefined;
  if (kind === 'vms') return (value as number[]).map((vm) => vms[vm]);
  if (kind === 'hosts') return (value as number[]).map((host) => hosts[host]);
  if (kind === 'vmSets') return (value as number[][]).map((set) => set.map((vm) => vms[vm]));
  if (kind !== 'hostGroups') return value;
  const groups = [...new Set(value as Partition)].filter((group) => group >= 0).sort((a, b) => a - b);
  return groups.map((group) => hostsIn(value as Partition, group).map((host) => hosts[host]));
}

function definitionOf(spec: RuleSpec): RuleDefinition {
  return {
    fields: { ...spec.fields, soft: 'softness?' },
    shorthand: spec.shorthand,
    expand(values: Record<string, unknown>, draft, rule) {
      const fields = Object.entries(spec.fields).map(
        ([field, kind]) => [field, asAuthorSees(draft.cluster, kindOf(kind), values[field])] as const,
      );
      try {
        const constraints: unknown = spec.expand(Object.fromEntries(fields) as never, draft.cluster);
        if (!isList(constraints)) throw expected('a list of constraints', constraints);
        for (const primitive of asList(constraints, (each) => primitivesOf(draft, rule, each)).flat())
          draft.add(primitive);
      } catch (error) {
        if (error instanceof Fault) throw new Fault([], `its expand() gave a bad constraint: ${error.message}`);
        throw new Fault([], error instanceof Error ? error.message : String(error));
      }
    },
  };
}

/**
 * Lets this thread's goals name the rule from now on. A name keeps its meaning for the life of the process, so a second
 * definition is refused unless it has the same `origin`.
 */
export function useRule<F extends RuleFields>(spec: RuleSpec<F>, origin: unknown = spec): void {
  checkSpec(spec);
  const earlier = origins.get(spec.name) ?? origin;
  if (earlier !== origin) {
    const where = typeof earlier === 'string' ? ` by ${earlier}` : '';
    throw new InputError(`a rule named ${shown(spec.name)} is already defined${where}`);
  }
  origins.set(spec.name, origin);
  CUSTOM_RULES.set(spec.name, definitionOf(spec as unknown as RuleSpec));
}
