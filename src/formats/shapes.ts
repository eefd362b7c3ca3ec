/** The JSON Schemas of the values that functions check. They guide an editor; the functions have the last word. */
import { RULES } from '../rules/catalogue.ts';
import { type FieldKind, kindOf, type RuleDefinition } from '../rules/define.ts';
import { PATTERNS } from '../rules/input/flows.ts';
import type { Shape } from './json-schema.ts';

export const anyOf = (...shapes: Shape[]): Shape => ({ anyOf: shapes });
export const list = (items: Shape): Shape => ({ type: 'array', items });
export const record = (values: Shape): Shape => ({ type: 'object', additionalProperties: values });
export const mapping = (properties: Record<string, Shape>, ...required: string[]): Shape => ({
  type: 'object',
  properties,
  required,
  additionalProperties: false,
});
/** Zero needs no unit. */
const quantity = (...examples: string[]): Shape => anyOf({ type: 'string', examples }, { const: 0 });

export const TEXT: Shape = { type: 'string' };
export const NOTHING: Shape = { type: 'null' };
export const AMOUNT: Shape = { type: 'number', minimum: 0 };
export const FLAG: Shape = { type: 'boolean' };
export const NAME: Shape = anyOf(TEXT, { type: 'integer' });
export const NAMES: Shape = anyOf(NAME, list(NAME));
export const LABELS: Shape = record(anyOf(NAME, FLAG));
export const MEMORY: Shape = quantity('512MiB', '8GiB');
export const DURATION: Shape = quantity('90s', '2h');
export const RATE: Shape = quantity('40Mbit/s', '10Gbit/s');
export const HOSTS: Shape = anyOf(NAMES, mapping({ labels: LABELS }, 'labels'));
const WEIGHTS: Shape = anyOf(NAMES, record(AMOUNT));
export const BALANCE: Shape = anyOf(
  { const: true },
  mapping({ weights: WEIGHTS, maxMoves: { type: 'integer', minimum: 0 }, secondsPerPoint: AMOUNT }),
);
export const VMS: Shape = anyOf(NAMES, mapping({ job: NAME, labels: LABELS }));
const PATTERN: Shape = { enum: [...PATTERNS] };

const FIELDS: Record<FieldKind, Shape> = {
  vms: VMS,
  hosts: HOSTS,
  vmSets: list(VMS),
  hostGroups: anyOf(NAME, list(HOSTS)),
  resource: NAME,
  amount: anyOf(AMOUNT, MEMORY),
  text: NAME,
  memory: MEMORY,
  count: { type: 'integer', minimum: 0 },
  limit: anyOf({ type: 'integer', minimum: 1 }, { const: 'unlimited' }),
  ratio: AMOUNT,
  duration: DURATION,
  flag: FLAG,
  softness: anyOf(FLAG, { type: 'number', exclusiveMinimum: 0 }),
  pattern: PATTERN,
  rate: RATE,
  flows: list(mapping({ from: NAME, to: NAME, rate: RATE }, 'from', 'to', 'rate')),
};

function bodyOf({ fields, shorthand }: RuleDefinition): Shape {
  const shapes = Object.fromEntries(Object.entries(fields).map(([name, kind]) => [name, FIELDS[kindOf(kind)]]));
  const required = Object.keys(fields).filter((name) => !fields[name].endsWith('?'));
  // A file names a traffic matrix, which is read into flows.
  if ('flows' in fields) Object.assign(shapes, { matrix: TEXT, unit: TEXT });
  return anyOf(
    mapping({ ...shapes, name: NAME }, ...required),
    ...(shorthand === undefined ? [] : [shapes[shorthand]]),
    ...(required.length === 0 ? [{ const: true }] : []),
  );
}

export const RULE: Shape = {
  ...mapping(Object.fromEntries([...RULES].map(([key, definition]) => [key, bodyOf(definition)]))),
  // No built-in rule has a hyphen in its name, so such a key is taken for a user's own.
  patternProperties: { '-': {} },
  minProperties: 1,
  maxProperties: 1,
};

const FAMILY = anyOf(PATTERN, bodyOf(RULES.get('traffic')!));
export const JOB_TRAFFIC: Shape = anyOf(FAMILY, list(FAMILY));
