import { type Rule, RULES } from '../../rules/catalogue.ts';
import { type FieldKind, kindOf } from '../../rules/define.ts';
import { expected, Fault, shown } from '../../rules/fault.ts';
import { LIMITS } from '../../rules/limits.ts';
import { asFlag, asList, asMapping, asName, asNumber, isList } from '../../rules/values.ts';
import { asAmount, type Elements, field, type Json, optionalField, sameItems } from './elements.ts';

/** BtrPlace's identifiers that differ from the rule's key. */
const KEYS = new Map([['seqVMTransitions', 'seq']]);

/** `postCopy` holds the names of the VMs that have that attribute. */
export function readConstraints(
  constraints: unknown,
  nodes: Elements,
  vms: Elements,
  postCopy: ReadonlySet<string>,
): Rule[] {
  const select = (elements: Elements) => (ids: unknown) => (isList(ids) ? elements.namesOf(ids) : elements.nameOf(ids));
  const converters: Readonly<Partial<Record<FieldKind, (value: unknown) => unknown>>> = {
    vms: select(vms),
    hosts: select(nodes),
    vmSets: (sets) => asList(sets, (ids) => vms.namesOf(ids)),
    hostGroups: partitionReader(nodes),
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
    const key = KEYS.get(id) ?? id;
    const { fields, btrplace } = RULES.get(key) ?? {};
    if (!fields || !btrplace) throw new Fault([], `the constraint ${shown(id)} is not supported`);
    const body: Record<string, unknown> = {};
    for (const name in btrplace) {
      const kind = kindOf(fields[name]);
      const value = (kind === 'flag' ? optionalField : field)(constraint, btrplace[name]!, converters[kind]!);
      if (value !== undefined) body[name] = value;
    }
    if ('postCopy' in fields) body.postCopy = [body.vms as string[]].flat().filter((vm) => postCopy.has(vm));
    return { [key]: body } as Rule;
  });
}

/** Thousands of constraints may repeat one partition of all the nodes. Equal ones give one array. */
function partitionReader(nodes: Elements): (parts: unknown) => unknown {
  const recent: { parts: (readonly unknown[])[]; groups: (readonly string[])[] }[] = [];
  return (parts) => {
    if (!isList(parts)) throw expected('a list of lists', parts);
    const seen = recent.find(
      (other) => other.parts.length === parts.length && other.parts.every((part, at) => sameItems(part, parts[at])),
    );
    if (seen) return seen.groups;
    const groups = asList(parts, (ids) => nodes.namesOf(ids));
    if (recent.unshift({ parts: parts as unknown[][], groups }) > 16) recent.pop();
    return groups;
  };
}

function asDelay(timestamp: unknown): string {
  const [, hours, minutes, seconds] =
    /^\+(\d{1,2}):(\d{1,2}):(\d{1,2})$/.exec(typeof timestamp === 'string' ? timestamp : '') ?? [];
  if (hours === undefined) throw expected('"+hh:mm:ss" (a deadline by the time of day is not supported)', timestamp);
  return `${Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)}s`;
}
