import { memoize, sumOf } from '../../core/collections.ts';
import type { Resource } from '../../core/problem.ts';
import { parseMbps, parseMemoryMiB, parseSeconds } from '../../core/units.ts';
import { partsOf, type Rule, type RuleParts } from '../catalogue.ts';
import { type FieldKind, fieldsOf, type HostSelection, type RuleDefinition, type VmSelection } from '../define.ts';
import type { Draft } from './draft.ts';
import { brief, expected, Fault, moved, under, unknown } from '../input/fault.ts';
import type { Flow } from '../input/flows.ts';
import { LIMITS } from '../input/limits.ts';
import { hasOnlyNamedResources } from './resources.ts';
import { softened, weightOf } from './soft.ts';
import { asList, isList, valueOf } from '../input/values.ts';

export function addRules(draft: Draft, rules: readonly Rule[]): void {
  const usesOf = memoize<RuleDefinition, Map<string, number>>(() => new Map<string, number>());
  let members = 0;
  const add = (parts: RuleParts): void => {
    const { key, definition, body, short } = parts;
    const values: Record<string, unknown> = {};
    for (const { name: field, kind } of fieldsOf(definition)) {
      const written = body[field];
      if (written === undefined) continue;
      try {
        values[field] = resolve(draft, kind, written, values);
      } catch (error) {
        throw moved(short ? [] : [field], error);
      }
      if (kind === 'vms' || kind === 'hosts') members += (values[field] as number[]).length;
      if (kind === 'vmSets') members += sumOf(values[field] as number[][], (set) => set.length);
    }
    if (members > LIMITS.ruleMembers || draft.primitives.length > LIMITS.primitives) {
      throw new Fault(
        [],
        `the rules pass the limit of ${LIMITS.ruleMembers} members or ${LIMITS.primitives} constraints`,
      );
    }
    // Explanations tell rules apart by name, and two rules may abbreviate alike.
    const about = describe(parts);
    const name = about === '' ? key : `${key}(${about})`;
    const uses = usesOf(definition);
    const use = (uses.get(about) ?? 0) + 1;
    uses.set(about, use);
    const rule = use === 1 ? name : `${name} #${use}`;
    const first = draft.primitives.length;
    definition.expand(values as never, draft, rule);
    if (body.soft === undefined) return;
    const weight = under(['soft'], () => weightOf(values));
    if (weight === undefined) return;
    for (const primitive of softened(draft, rule, draft.primitives.splice(first), weight)) draft.add(primitive);
  };
  const parsed = under(['rules'], () => asList(rules, partsOf));
  for (const late of [false, true]) {
    let index = 0;
    try {
      for (; index < parsed.length; index++) if ((parsed[index].definition.late ?? false) === late) add(parsed[index]);
    } catch (error) {
      throw moved(['rules', index, parsed[index].key], error);
    }
  }
}

/** `earlier` holds the values of the fields before this one. */
function resolve(draft: Draft, kind: FieldKind, value: unknown, earlier: Readonly<Record<string, unknown>>): unknown {
  const { names, resources } = draft;
  switch (kind) {
    case 'vms':
      return names.selectVms(value as VmSelection);
    case 'hosts':
      return names.hosts.select(value as HostSelection);
    case 'vmSets':
      return names.selectVmSets(value as VmSelection[]);
    case 'hostGroups':
      return names.partition(value as string | HostSelection[]);
    case 'resource': {
      const found = resources.find(({ name }) => name === value);
      if (found) return found;
      throw new Fault(
        [],
        unknown(
          'resource',
          String(value),
          resources.map(({ name }) => name),
        ),
      );
    }
    case 'amount': {
      const resource = earlier.resource as Resource;
      const hasUnit = resource.name === 'memory' && !draft.shared('plain', () => hasOnlyNamedResources(draft.cluster));
      if (hasUnit) return valueOf(parseMemoryMiB(value));
      if (typeof value !== 'number') throw expected(`a number, as ${resource.name} has no unit`, value);
      return Math.round(value * resource.scale * 1e6) / 1e6;
    }
    case 'duration':
      return valueOf(parseSeconds(value));
    case 'memory':
      return valueOf(parseMemoryMiB(value));
    case 'limit':
      return value === 'unlimited' ? Infinity : value;
    case 'rate':
      return valueOf(parseMbps(value));
    case 'flows':
      return (value as Flow[]).flatMap(({ from, to, rate }) => {
        const ends = [...names.vms.select(from), ...names.vms.select(to)];
        return ends.length === 2 ? { a: ends[0], b: ends[1], mbps: valueOf(parseMbps(rate)) } : [];
      });
    case 'text':
    case 'pattern':
    case 'count':
    case 'ratio':
    case 'flag':
    case 'softness':
      return value;
  }
}

function describe({ definition, body }: RuleParts): string {
  if (typeof body.name === 'string') return body.name;
  const parts: string[] = [];
  for (const { name: field, kind } of fieldsOf(definition)) {
    const value = body[field];
    if (value === undefined || kind === 'flag' || kind === 'softness') continue;
    if (kind === 'hostGroups') parts.push(isList(value) ? `${value.length} groups` : `by ${value as string}`);
    else if (kind === 'vms' || kind === 'hosts') parts.push(describeSelection(value as VmSelection));
    else if (kind === 'flows') parts.push(`${(value as Flow[]).length} flows`);
    else if (kind === 'vmSets') {
      const sets = value as VmSelection[];
      parts.push(sets.slice(0, 2).map(describeSelection).join(' | ') + (sets.length > 2 ? ' | ...' : ''));
    } else parts.push(`${kind === 'limit' ? `${field} ` : ''}${value as string | number}`);
  }
  return parts.length === 1 ? parts[0] : parts.join('; ');
}

function describeSelection(selection: VmSelection): string {
  if (typeof selection === 'string') return selection;
  if (isList(selection)) return brief(selection);
  const labels = Object.entries(selection.labels ?? {}).map(([label, value]) => `${label}=${value}`);
  return brief('job' in selection ? [`job ${selection.job}`, ...labels] : labels);
}
