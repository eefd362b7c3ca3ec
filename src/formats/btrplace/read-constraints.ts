import { getOrCreate } from '../../core/collections.ts';
import { type Rule, RULES } from '../../rules/catalogue.ts';
import { type FieldKind, kindOf } from '../../rules/define.ts';
import { expected, Fault, shown } from '../../rules/input/fault.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import { asFlag, asList, asMapping, asName, asNumber, isList } from '../../rules/input/values.ts';
import { asAmount, type Elements, field, type Json, optionalField } from './elements.ts';

/** `postCopy` holds the names of the VMs that have that attribute. */
export function readConstraints(
  constraints: unknown,
  nodes: Elements,
  vms: Elements,
  postCopy: ReadonlySet<string>,
): Rule[] {
  const select = (elements: Elements) => (ids: unknown) => (isList(ids) ? elements.namesOf(ids) : elements.nameOf(ids));
  const partitions = new Map<unknown, unknown>();
  const converters: Readonly<Partial<Record<FieldKind, (value: unknown) => unknown>>> = {
    vms: select(vms),
    hosts: select(nodes),
    vmSets: (sets) => asList(sets, (ids) => vms.namesOf(ids)),
    hostGroups: (parts) => getOrCreate(partitions, parts, () => asList(parts, (ids) => nodes.namesOf(ids))),
    resource: asName,
    amount: asAmount,
    count: asAmount,
    ratio: (value) => asNumber(value, 1, LIMITS.ratio),
    duration: asDelay,
    flag: asFlag,
  };
  const readerOf = (id: string): ((constraint: Json) => Rule) => {
    // BtrPlace capitalises a few identifiers, such as "Deadline".
    const key = id[0].toLowerCase() + id.slice(1);
    const definition = RULES.get(key);
    if (!definition?.btrplace) throw new Fault([], `the constraint ${shown(id)} is not supported`);
    const { fields, btrplace, btrplaceImplies } = definition;
    const parts = Object.entries(btrplace).map(([name, theirs]) => {
      const kind = kindOf(fields[name]);
      return { name, theirs: theirs!, read: kind === 'flag' ? optionalField : field, convert: converters[kind]! };
    });
    const takesPostCopy = 'postCopy' in fields;
    return (constraint) => {
      const body: Record<string, unknown> = btrplaceImplies ? { ...btrplaceImplies } : {};
      for (const { name, theirs, read, convert } of parts) {
        const value = read(constraint, theirs, convert);
        if (value !== undefined) body[name] = value;
      }
      if (takesPostCopy) body.postCopy = [body.vms as string[]].flat().filter((vm) => postCopy.has(vm));
      // A computed key in a literal takes several times as long.
      const rule: Record<string, unknown> = {};
      rule[key] = body;
      return rule as Rule;
    };
  };
  const readers = new Map<unknown, (constraint: Json) => Rule>();
  return asList(constraints, (item) => {
    const constraint: Json = asMapping(item);
    const { id } = constraint;
    if (!readers.has(id)) readers.set(id, readerOf(field(constraint, 'id', asName)));
    return readers.get(id)!(constraint);
  });
}

function asDelay(timestamp: unknown): string {
  const [, hours, minutes, seconds] =
    /^\+(\d{1,2}):(\d{1,2}):(\d{1,2})$/.exec(typeof timestamp === 'string' ? timestamp : '') ?? [];
  if (hours === undefined) throw expected('"+hh:mm:ss" (a deadline by the time of day is not supported)', timestamp);
  return `${Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)}s`;
}
