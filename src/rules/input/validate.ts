import type { Labels, VmState } from '../../core/cluster.ts';
import { parseMemoryMiB, parseSeconds } from '../../core/units.ts';
import { partsOf, type Rule } from '../catalogue.ts';
import { type FieldKind, type HostSelection, kindOf, type VmSelection } from '../define.ts';
import { validateBalance } from './balance.ts';
import { Fault, under } from './fault.ts';
import type { Goal, HostPreference } from '../goal.ts';
import { asFlows, asPattern, asRate } from './flows.ts';
import { LIMITS } from './limits.ts';
import { asSoftness } from '../compiler/soft.ts';
import {
  asChoice,
  asFlag,
  asLabels,
  asList,
  asMapping,
  asName,
  asNames,
  asNumber,
  asRecord,
  asWhole,
  isList,
  isMapping,
  valueOf,
} from './values.ts';

export const VM_STATES = ['waiting', 'running', 'sleeping', 'terminated'] as const satisfies readonly VmState[];

function asSelection(value: unknown, keys: readonly string[]): VmSelection {
  if (!isMapping(value)) return isList(value) ? asNames(value) : asName(value);
  const { job, labels } = asMapping(value, keys);
  const byLabels = (): { labels: Labels } => ({ labels: under(['labels'], () => asLabels(labels)) });
  if (job === undefined) return byLabels();
  return { job: under(['job'], () => asName(job)), ...(labels !== undefined && byLabels()) };
}

export const asVms = (value: unknown): VmSelection => asSelection(value, ['labels', 'job']);
export const asHosts = (value: unknown): HostSelection => asSelection(value, ['labels']) as HostSelection;

const FIELD_CHECKS: Readonly<Record<FieldKind, (value: unknown) => unknown>> = {
  vms: asVms,
  hosts: asHosts,
  vmSets: (value) => asList(value, asVms),
  hostGroups: (value) => (isList(value) ? asList(value, asHosts) : asName(value)),
  resource: asName,
  amount(value) {
    asNumber(typeof value === 'string' ? valueOf(parseMemoryMiB(value)) : value, 0, LIMITS.amount);
    return value;
  },
  text: asName,
  memory(value) {
    asNumber(valueOf(parseMemoryMiB(value)), 0, LIMITS.memoryMiB);
    return value;
  },
  count: (value) => asWhole(value, 0, LIMITS.amount),
  limit: (value) =>
    typeof value === 'string' ? asChoice(value, 'limit', ['unlimited']) : asWhole(value, 1, LIMITS.amount),
  ratio: (value) => asNumber(value, 1 / LIMITS.ratio, LIMITS.ratio),
  duration(value) {
    asNumber(valueOf(parseSeconds(value)), 0, LIMITS.amount);
    return value;
  },
  flag: asFlag,
  softness: asSoftness,
  pattern: asPattern,
  rate: asRate,
  flows: asFlows,
};

/** People add `soft` to a rule's short form, beside its key or beside its labels. That is read as the long form. */
function withSoftInside(rule: unknown): unknown {
  if (!isMapping(rule)) return rule;
  const { soft: outer, ...rest } = rule;
  if (Object.keys(rest).length !== 1) return rule;
  const { key, definition, body, short } = partsOf(rest);
  const choice = short ? body[definition.shorthand!] : undefined;
  if (!isMapping(choice) || !('soft' in choice))
    return outer === undefined ? rule : { [key]: { soft: outer, ...body } };
  const { soft, ...selection } = choice;
  return { [key]: { [definition.shorthand!]: selection, soft } };
}

/** Checks a rule's shape against the fields that its definition declares. `compile` checks the names in it. */
export function validateRule(value: unknown): Rule {
  const rewritten = withSoftInside(value);
  try {
    return checkedRule(rewritten);
  } catch (error) {
    // A path in the long form leads nowhere in what was written, where it would be taken for a missing key.
    throw rewritten !== value && error instanceof Fault ? new Fault([], error.message) : error;
  }
}

function checkedRule(value: unknown): Rule {
  const { key, definition, body, short } = partsOf(value);
  const { fields, shorthand } = definition;
  return under([key], () => {
    const missing = Object.keys(fields).find((field) => body[field] === undefined && !fields[field].endsWith('?'));
    if (short && missing) throw new Fault([], `"${missing}" is missing`);
    if (short) return { [key]: FIELD_CHECKS[kindOf(fields[shorthand!])](body[shorthand!]) } as Rule;
    if (body.soft !== undefined && !('soft' in fields))
      throw new Fault(['soft'], `only a rule about where VMs run can be soft, and ${key} cannot`);
    asMapping(body, [...Object.keys(fields), 'name']);
    const checked: Record<string, unknown> = {};
    if (body.name !== undefined) checked.name = under(['name'], () => asName(body.name));
    for (const [field, kind] of Object.entries(fields)) {
      if (body[field] !== undefined) checked[field] = under([field], () => FIELD_CHECKS[kindOf(kind)](body[field]));
      else if (!kind.endsWith('?')) throw new Fault([], `"${field}" is missing`);
    }
    return { [key]: checked } as Rule;
  });
}

export function validatePreference(value: unknown): HostPreference {
  const { vms, hosts, avoid, weight } = asMapping(value, ['vms', 'hosts', 'avoid', 'weight']);
  return {
    vms: under(['vms'], () => asNames(vms)),
    hosts: under(['hosts'], () => asNames(hosts)),
    ...(avoid !== undefined && { avoid: under(['avoid'], () => asFlag(avoid)) }),
    weight: under(['weight'], () => asNumber(weight, 0, LIMITS.amount)),
  };
}

const asStates = (value: unknown): Goal['jobs'] => asRecord(value, (state) => asChoice(state, 'state', VM_STATES));

const GOAL_CHECKS: { readonly [Key in keyof Goal]-?: (value: unknown) => Goal[Key] } = {
  jobs: asStates,
  vms: asStates,
  rules: (value) => asList(value, validateRule),
  preferences: (value) => asList(value, validatePreference),
  balance: validateBalance,
  example: (value) => asRecord(value, asName),
};

/** For a goal from code that no compiler has checked, such as a policy. Gives a plain copy, or throws an InputError. */
export function validateGoal(value: unknown): Goal {
  const parts = Object.entries(asMapping(value, Object.keys(GOAL_CHECKS))).filter(([, part]) => part !== undefined);
  return Object.fromEntries(
    parts.map(([key, part]) => [key, under([key], () => GOAL_CHECKS[key as keyof Goal](part))]),
  );
}
