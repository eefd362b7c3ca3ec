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
  return asList(constraints, (item) => {
    const constraint: Json = asMapping(item);
    const id = field(constraint, 'id', asName);
    // BtrPlace capitalises a few identifiers, such as "Deadline".
    const key = id[0].toLowerCase() + id.slice(1);
    const { fields, btrplace, btrplaceImplies } = RULES.get(key) ?? {};
    if (!fields || !btrplace) throw new Fault([], `the constraint ${shown(id)} is not supported`);
    const body: Record<string, unknown> = { ...btrplaceImplies };
    for (const name in btrplace) {
      const kind = kindOf(fields[name]);
      const value = (kind === 'flag' ? optionalField : field)(constraint, btrplace[name]!, converters[kind]!);
      if (value !== undefined) body[name] = value;
    }
    if ('postCopy' in fields) body.postCopy = [body.vms as string[]].flat().filter((vm) => postCopy.has(vm));
    return { [key]: body } as Rule;
  });
}

function asDelay(timestamp: unknown): string {
  const [, hours, minutes, seconds] =
    /^\+(\d{1,2}):(\d{1,2}):(\d{1,2})$/.exec(typeof timestamp === 'string' ? timestamp : '') ?? [];
  if (hours === undefined) throw expected('"+hh:mm:ss" (a deadline by the time of day is not supported)', timestamp);
  return `${Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)}s`;
}
