import type { RuleDefinition, Written } from './define.ts';
import { expected, Fault, unknown } from './input/fault.ts';
import { among } from './kinds/placement/among.ts';
import { ban } from './kinds/placement/ban.ts';
import { deadline } from './kinds/order/deadline.ts';
import { drain } from './kinds/placement/drain.ts';
import { fence } from './kinds/placement/fence.ts';
import { gather } from './kinds/placement/gather.ts';
import { killed } from './kinds/state/killed.ts';
import { lonely } from './kinds/placement/lonely.ts';
import { maxMigrations } from './kinds/order/max-migrations.ts';
import { maxOnline } from './kinds/state/max-online.ts';
import { maxVcpusPerCore } from './kinds/capacity/max-vcpus-per-core.ts';
import { maxVms } from './kinds/capacity/max-vms.ts';
import { nPlusOne } from './kinds/capacity/n-plus-one.ts';
import { noDelay } from './kinds/order/no-delay.ts';
import { offline } from './kinds/state/offline.ts';
import { online } from './kinds/state/online.ts';
import { overbook } from './kinds/capacity/overbook.ts';
import { precedence } from './kinds/order/precedence.ts';
import { preserve } from './kinds/capacity/preserve.ts';
import { quarantine } from './kinds/placement/quarantine.ts';
import { ready } from './kinds/state/ready.ts';
import { resourceCapacity } from './kinds/capacity/resource-capacity.ts';
import { root } from './kinds/placement/root.ts';
import { running } from './kinds/state/running.ts';
import { runningCapacity } from './kinds/capacity/running-capacity.ts';
import { seq } from './kinds/order/seq.ts';
import { serialize } from './kinds/order/serialize.ts';
import { sleeping } from './kinds/state/sleeping.ts';
import { split } from './kinds/placement/split.ts';
import { splitAmong } from './kinds/placement/split-among.ts';
import { spread } from './kinds/placement/spread.ts';
import { sync } from './kinds/order/sync.ts';
import { traffic } from './kinds/placement/traffic.ts';
import { isMapping } from './input/values.ts';

const CATALOGUE = {
  among,
  ban,
  deadline,
  drain,
  fence,
  gather,
  killed,
  lonely,
  maxMigrations,
  maxOnline,
  maxVcpusPerCore,
  maxVms,
  nPlusOne,
  noDelay,
  offline,
  online,
  overbook,
  precedence,
  preserve,
  quarantine,
  ready,
  resourceCapacity,
  root,
  running,
  runningCapacity,
  seq,
  serialize,
  sleeping,
  split,
  splitAmong,
  spread,
  sync,
  traffic,
};

type Catalogue = typeof CATALOGUE;

/** A rule, written as in a cluster file: `{ spread: ['db-1', 'db-2'] }`. */
export type Rule = { [Key in keyof Catalogue]: { readonly [Only in Key]: Written<Catalogue[Key]> } }[keyof Catalogue];

export const RULES = new Map(Object.entries(CATALOGUE)) as unknown as ReadonlyMap<string, RuleDefinition>;

/** Users' own rules that this thread knows. Only `useRule` adds to it. */
export const CUSTOM_RULES: Map<string, RuleDefinition> = new Map();

export function isKnownRule(rule: object): boolean {
  return Object.keys(rule).every((key) => RULES.has(key) || CUSTOM_RULES.has(key));
}

export interface RuleParts {
  readonly key: string;
  readonly definition: RuleDefinition;
  /** The rule's fields, in the long form. */
  readonly body: Readonly<Record<string, unknown>>;
  /** True when it was written as its shorthand field alone. */
  readonly short: boolean;
}

export function partsOf(rule: unknown): RuleParts {
  if (!isMapping(rule)) throw expected('a rule, such as { drain: n1 }', rule);
  const keys = Object.keys(rule);
  if (keys.length !== 1) {
    throw new Fault(keys.slice(1, 2), `a rule has exactly one key, and this has ${keys.length}; check its indentation`);
  }
  const [key] = keys;
  const definition = RULES.get(key) ?? CUSTOM_RULES.get(key);
  if (!definition) throw new Fault([key], unknown('rule', key, [...RULES.keys(), ...CUSTOM_RULES.keys()]));
  const { shorthand, fields } = definition;
  const value = rule[key];
  if (value === true) return { key, definition, body: {}, short: false };
  if (isMapping(value) && (shorthand === undefined || !('labels' in value || 'job' in value))) {
    return { key, definition, body: value, short: false };
  }
  if (shorthand === undefined) throw expected(`a mapping with ${Object.keys(fields).join(', ')}`, value, [key]);
  return { key, definition, body: { [shorthand]: value }, short: true };
}
